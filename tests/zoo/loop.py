"""The training loop that most cases share. It is what a user would write."""

import digits
import torch
from models import optimizer_for
from torch.nn import functional

import trialscope

STEPS = 120


def watch(model, folder, optimizer):
    return trialscope.watch(model, folder, optimizer=optimizer, on_error="raise")


def train(
    folder,
    variant,
    model,
    *,
    batches=None,
    optimizer=None,
    criterion=functional.cross_entropy,
    steps=STEPS,
    schedule=None,
    clip=None,
    half=False,
    validation=None,
    oracle=None,
):
    batches = batches or digits.batches(digits.normalised(), variant.batch)
    optimizer = optimizer or optimizer_for(variant, model.parameters())
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, schedule or (lambda step: 1))
    scaler = torch.amp.GradScaler("cpu", enabled=half, growth_interval=25)
    with watch(model, folder, optimizer) as run:
        for step, (inputs, labels) in zip(range(steps), batches, strict=False):
            run.set_batch((inputs, labels))
            with torch.autocast("cpu", torch.float16, enabled=half):
                loss = criterion(model(inputs), labels)
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            if clip:
                scaler.unscale_(optimizer)
                torch.nn.utils.clip_grad_norm_(model.parameters(), clip)
            scaler.step(optimizer)
            scaler.update()
            scheduler.step()
            run.log(loss=loss)
            if validation and step % 20 == 19:
                evaluate(run, model, criterion, *validation)
            if oracle and oracle.has_seen_enough():
                break


@torch.no_grad()
def evaluate(run, model, criterion, inputs, labels):
    model.eval()
    run.log(loss=criterion(model(inputs), labels))
    model.train()
