"""A large frozen weight is measured once, until it changes."""

import pytest
import torch
from torch import nn

from trialscope import watch
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._watch import frozen
from trialscope.trials import create_trial

NAME = "Sequential_0.weight"


def record(folder, change, steps=6, **options):
    """Gives the frozen weight's true mean at each step."""
    model = nn.Sequential(nn.Linear(256, 256).requires_grad_(False), nn.Linear(256, 1))
    optimizer, means = torch.optim.SGD(model[1].parameters(), 0.01), []
    with watch(model, folder, optimizer=optimizer, on_error="raise", **options):
        for step in range(steps):
            change(step, model[0].weight)
            means.append(model[0].weight.double().mean().item())
            optimizer.zero_grad()
            model(torch.randn(4, 256)).square().mean().backward()
            optimizer.step()
    return means


def recorded(folder):
    series = create_trial(folder).tensor(NAME).series()
    return dict(zip(series["step"], series["mean"], strict=True))


def test_it_is_read_whole_only_now_and_then(folder, monkeypatch, either_path):
    sizes, measure_all = [], Measurer.measure_all

    def counting(self, tensors, *rest):
        sizes.extend(each.numel() for each in tensors)
        measure_all(self, tensors, *rest)

    monkeypatch.setattr(Measurer, "measure_all", counting)
    monkeypatch.setattr(frozen, "_MOST_REPEATS", 3)
    means = record(folder, lambda *_: None)
    assert sizes.count(256 * 256) == 2
    assert recorded(folder) == pytest.approx(dict(enumerate(means)), rel=1e-5)


@pytest.mark.parametrize("through_data", [False, True])
@pytest.mark.parametrize("steps", [[3], [2, 3, 4, 5]])
def test_a_change_is_never_recorded_as_none(folder, either_path, through_data, steps):
    means = dict(
        enumerate(
            record(
                folder,
                lambda at, weight: (weight.data if through_data else weight).add_(1) if at in steps else None,
            )
        )
    )
    if through_data and either_path == "late":  # it is heard of too late for that step and the next
        del means[steps[0]], means[steps[0] + 1]
    assert recorded(folder) == pytest.approx(means, rel=1e-5)


def test_one_nan_that_is_written_through_data_is_recorded(folder):
    def spoil(step, weight):
        if step == 3:
            weight.data[0, 100] = torch.nan

    record(folder, spoil, steps=4, evidence_bytes=0)  # or its stored value would show it
    assert create_trial(folder).tensor(NAME).series()["nan"].tolist() == [0, 0, 0, 1]


def test_a_view_that_is_assigned_to_data_is_measured(folder, either_path):
    def overlap(step, weight):
        if step == 3:
            weight.data = weight.data.as_strided((256, 256), (1, 1))

    means = record(folder, overlap)
    assert means[2] != means[3] and recorded(folder) == pytest.approx(dict(enumerate(means)), rel=1e-5)


def test_a_fault_does_not_bring_back_a_weight_that_was_replaced(folder):
    model = nn.Sequential(nn.Linear(256, 256).requires_grad_(False), nn.Linear(256, 1))
    with watch(model, folder, optimizer=[], on_error="raise", evidence_bytes=0):
        for step in range(4):
            if step == 2:
                model[0].weight = nn.Parameter(torch.ones(256, 256))
            model(torch.full((4, 256), torch.nan if step == 3 else 1.0)).mean().backward()
    assert recorded(folder)[3] == 1
