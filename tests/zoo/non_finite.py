"""Runs that come to a NaN or an infinity. Each returns where the oracle saw the first."""

import digits
import torch
from loop import STEPS, train
from models import Apply, Net, without_norms
from oracle import Oracle
from torch import nn
from torch.nn import functional

# A fault that comes of training takes its time, and the run stops soon after.
MOST_STEPS = 1500


def train_to_the_fault(folder, variant, model, faulty, **options):
    # A loss scaler makes gradients overflow on purpose.
    oracle = Oracle(model, gradients=not options.get("half"))
    train(folder, variant, model, steps=MOST_STEPS if faulty else STEPS, oracle=oracle, **options)
    assert bool(oracle.first) == faulty, f"The oracle saw {oracle.first or 'nothing'} in {folder}"
    return oracle.first


def log_of_zero(folder, variant, faulty):
    """Odd or even. Once the model is sure, 1 - p rounds to zero. The twin stays in logarithms."""
    model = Net(without_norms(variant), outputs=1)
    if faulty:
        model.sigmoid = nn.Sigmoid()
        model.both = Apply(lambda p: torch.cat([1 - p, p], 1))
        model.log = Apply(torch.log)
    else:
        model.log = Apply(lambda z: functional.logsigmoid(torch.cat([-z, z], 1)))

    def criterion(logs, labels):
        return -(functional.one_hot(labels, 2) * logs).sum(1).mean()

    images, labels = digits.normalised()
    batches = digits.batches((images, labels % 2), variant.batch)
    return train_to_the_fault(folder, variant, model, faulty, batches=batches, criterion=criterion)


class LogSoftmax(nn.Module):
    def __init__(self, dtype):
        super().__init__()
        self.exp = Apply(lambda logits: logits.to(dtype).exp())
        self.total = Apply(lambda powers: powers.sum(1, keepdim=True))

    def forward(self, logits):
        return logits - self.total(self.exp(logits)).log()


def fp16_overflow(folder, variant, faulty):
    """A softmax written out in float16 overflows when a logit passes 11. The twin's is in float32."""
    model = Net(without_norms(variant))
    model.softmax = LogSoftmax(torch.float16 if faulty else torch.float32)
    return train_to_the_fault(folder, variant, model, faulty, half=True, criterion=functional.nll_loss)


def nan_in_a_batch(folder, variant, faulty):
    """One pixel of one batch is missing. The twin fills it in."""
    spoilt = int(torch.randint(20, STEPS - 20, ()))

    def batches():
        for step, (images, labels) in enumerate(digits.batches(digits.normalised(), variant.batch)):
            if step == spoilt:
                images[3, 17] = torch.nan
            yield images if faulty else images.nan_to_num(), labels

    return train_to_the_fault(folder, variant, Net(variant), faulty, batches=batches())


def nan_in_backward(folder, variant, faulty):
    """A contrastive loss. When an image meets itself the distance is 0, where a root has no slope."""

    def criterion(points, labels):
        squares = (points - points.roll(1, 0)).square().sum(1)
        distances = (squares if faulty else squares + 1e-8).sqrt()
        pairs = torch.where(labels == labels.roll(1), distances, (2 - distances).relu())
        return functional.cross_entropy(points, labels) + 0.01 * pairs.mean()

    return train_to_the_fault(folder, variant, Net(variant), faulty, criterion=criterion)
