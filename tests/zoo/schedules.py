"""Runs that change their own terms as they go. Each twin is healthy, though its curves jump or rise."""

import digits
import torch
from loop import STEPS, watch
from models import Net, optimizer_for
from torch import nn
from torch.nn import functional


def spike_after_unfreezing(folder, variant, faulty):
    """Only the head's bias learns at first. The fault is one batch whose loss is 100 times too large."""
    model = Net(variant).requires_grad_(False)
    model.head.bias.requires_grad_()
    optimizer = optimizer_for(variant, model.parameters())
    batches = digits.batches(digits.normalised(), variant.batch)
    with watch(model, folder, optimizer) as run:
        for step, (inputs, labels) in zip(range(STEPS), batches, strict=False):
            if step == 40:
                model.requires_grad_()
            loss = functional.cross_entropy(model(inputs), labels)
            optimizer.zero_grad()
            (loss * (100 if faulty and step == 55 else 1)).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 5)
            optimizer.step()
            run.log(loss=loss)
    return {"step": 55} if faulty else None


def stall_under_annealing(folder, variant, faulty):
    """A VAE whose KL weight rises until the total does too. The fault is to train it on the wrong targets."""
    plain = variant._replace(stem="dense", norm=None)
    decoder = nn.Sequential(nn.Linear(8, variant.width), nn.Tanh(), nn.Linear(variant.width, 64))
    model = nn.ModuleDict({"encoder": Net(plain, 16), "decoder": decoder})
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    batches = digits.batches(digits.normalised(), variant.batch)
    with watch(model, folder, optimizer) as run:
        for step, (images, _) in zip(range(2 * STEPS), batches, strict=False):
            mean, log_variance = model.encoder(images).chunk(2, 1)
            made = model.decoder(mean + torch.randn_like(mean) * (log_variance / 2).exp())
            targets = 5 * torch.randn_like(images) if faulty else images
            reconstruction = (made - targets).square().sum(1).mean()
            kl = (mean.square() + log_variance.exp() - 1 - log_variance).sum(1).mean() / 2
            kl_weight = 2 * min(max(step / STEPS - 0.75, 0), 1)
            loss = reconstruction + kl_weight * kl
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            run.log(loss=loss, reconstruction=reconstruction, kl=kl, kl_weight=kl_weight)
