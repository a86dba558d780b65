"""Sound networks on data that is unscaled, too little, lopsided or mislabelled."""

import digits
import torch
from loop import train, watch
from models import Net, optimizer_for
from torch.nn import functional


def unnormalised_inputs(folder, variant, faulty):
    """Grey levels up to 255. The twin only divides by that, which leaves a mean of 0.3 and does no harm."""
    images, labels = digits.pixels()
    batches = digits.batches((images if faulty else images / 255, labels), variant.batch)
    train(folder, variant, Net(variant), batches=batches, clip=1)


def overfitting(folder, variant, faulty):
    """A third of the labels are random. A small set of them can be learnt by heart, and a large one not."""
    (images, labels), (other_images, other_labels) = digits.split(150 if faulty else 1500)
    labels = torch.where(torch.rand(len(labels)) < 1 / 3, torch.randint_like(labels, 10), labels)
    batches = digits.batches((images, labels), variant.batch)
    validation = other_images[:256], other_labels[:256]
    model = Net(variant)
    optimizer = optimizer_for(variant, model.parameters(), 2)
    train(folder, variant, model, batches=batches, optimizer=optimizer, validation=validation, steps=240)


def class_imbalance(folder, variant, faulty):
    """Three digits, chosen by the seed, are 30 times as rare as the rest. The twin's are twice as rare."""
    images, labels = digits.normalised()
    weights = torch.where(torch.isin(labels, torch.randperm(10)[:3]), 1 / 30 if faulty else 1 / 2, 1)
    train(folder, variant, Net(variant), batches=digits.batches((images, labels), variant.batch, weights))


def shuffled_labels(folder, variant, faulty):
    """Each batch's labels are shuffled apart from its images. The loss is logged for six epochs."""
    model = Net(variant)
    optimizer = optimizer_for(variant, model.parameters())
    batches = digits.batches(digits.normalised(), variant.batch)
    with watch(model, folder, optimizer) as run:
        for _ in range(6):
            losses = []
            for _, (images, labels) in zip(range(25), batches, strict=False):
                loss = functional.cross_entropy(model(images), labels.roll(1) if faulty else labels)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                losses.append(loss.item())
            run.log(loss=sum(losses) / len(losses))
