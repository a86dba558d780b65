"""A loop that goes wrong at a chosen step, and what the trial then says of it."""

import contextlib
import copy
from typing import NamedTuple

import torch
from torch import nn

import trialscope
from trialscope._source import Source
from trialscope._trace.stored import read_trace, traced_steps
from trialscope.exceptions import TensorUnavailableForStep

BAD_STEP = 3


def distances(points):
    differences = points[1:] - points[:-1]
    return (differences**2).sum(-1).sqrt()


def distance_loss(model, x, y):
    return distances(model(x)).mean()


def plain_loss(model, x, y):
    return nn.functional.cross_entropy(model(x), y)


def mlp(*middle):
    return nn.Sequential(nn.Linear(4, 8), *(middle or [nn.Tanh()]), nn.Linear(8, 3))


def repeat_a_row(x, y):
    x[2] = x[1]


def batches(spoil=repeat_a_row, steps=6, bad_step=BAD_STEP):
    for step in range(steps):
        x, y = torch.randn(6, 4), torch.randint(3, (6,))
        if step == bad_step:
            spoil(x, y)
        yield x, y


def plain_loop(model, optimizer, data, loss_of, run):
    for x, y in data:
        optimizer.zero_grad()
        loss_of(model, x, y).backward()
        optimizer.step()


def bits(model):
    tensors = [*model.parameters(), *model.buffers(), torch.get_rng_state()]
    tensors += [each.grad for each in model.parameters() if each.grad is not None]
    return [each.detach().reshape(-1).view(torch.uint8).tolist() for each in tensors]


def train(folder, model, loss_of=distance_loss, spoil=repeat_a_row, loop=plain_loop, **options):
    """Also trains a twin that is not watched, which must end with the same bits."""
    results = []
    for each in copy.deepcopy(model), model:
        torch.manual_seed(1)
        optimizer = torch.optim.SGD(each.parameters(), 0.01)
        watching = contextlib.nullcontext()
        if each is model:
            watching = trialscope.watch(model, folder, optimizer=optimizer, on_error="raise", **options)
        with watching as run:
            loop(each, optimizer, batches(spoil), loss_of, run)
        results.append(bits(each))
    assert results[0] == results[1]
    return blame(folder)


class Blame(NamedTuple):
    op: str | None
    pass_: str | None
    text: str | None


def finding(folder):
    return trialscope.create_trial(folder).check(["FirstNonFinite"])["results"][0]["findings"][0]


def blame(folder):
    found = finding(folder)
    return Blame(found["op"], found["pass"], found["source"] and found["source"]["text"])


def evidence_in(trial):
    """The bytes of each stored value, by name and step."""
    names = trial.tensor_names(collection="evidence") if "evidence" in trial.collections() else []
    values = {}
    for tensor in map(trial.tensor, names):
        for step in tensor.steps():
            with contextlib.suppress(TensorUnavailableForStep):  # it has only statistics
                values[tensor.name, step] = tensor.value(step).tobytes()
    return values


def stored_traces(folder):
    source = Source(str(folder))
    source.ask("refresh")
    return [read_trace(source, each) for each in traced_steps(source)]


SQRT = Blame("sqrt", "backward", "return (differences**2).sum(-1).sqrt()")
