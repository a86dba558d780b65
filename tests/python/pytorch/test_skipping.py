"""A loop that skips a bad batch is told the same of it when figures arrive late, as a GPU's do."""

import math
from itertools import pairwise

import numpy as np
import pytest
import torch
from late import late_figures
from torch import nn
from tracing import evidence_in, finding
from training import Apply, sgd

from trialscope import create_trial, watch

BAD = range(2, 7)  # more in a row than a pass holds the tensors of


def is_rejected(output):
    try:
        torch.distributions.Normal(output, 1)
    except ValueError:
        return True
    return False


TESTS = {
    "isnan": lambda output, loss: torch.isnan(loss),
    "isfinite": lambda output, loss: not loss.isfinite().all(),
    "item": lambda output, loss: math.isnan(loss.item()),
    "unequal": lambda output, loss: loss != loss,
    "bound": lambda output, loss: not loss < 1e4,
    "numpy": lambda output, loss: np.isnan(loss.detach().cpu().numpy()),
    "either": lambda output, loss: loss.isnan() | output.sum().isnan(),
    "output": lambda output, loss: output.isnan().any(),
    "except": lambda output, loss: is_rejected(output),
    "norm": None,
}


def train(folder, test, place, logs=None, **options):
    """The batches come in one buffer, as from a loader of pinned memory."""
    torch.manual_seed(0)
    model = nn.Sequential(Apply(torch.log), nn.Linear(4, 3))
    optimizer, buffer = sgd(model), torch.empty(5, 4)
    with watch(model, folder, optimizer=optimizer, on_error="raise", **options) as run:
        for number in range(9):
            inputs, weights = torch.rand(5, 4) + 0.1, torch.rand(5, 3)
            if number in BAD and place is not None:
                (inputs if place == "model" else weights)[1, 2] = -number
            output = model(buffer.copy_(inputs) if options.get("trace", True) else inputs)
            loss = (output.square() * weights.sqrt()).mean()
            if logs is not None:
                run.log(loss=logs(loss))
            if test is not None and test(output, loss):
                continue
            loss.backward()
            if nn.utils.clip_grad_norm_(model.parameters(), 1).isfinite():
                optimizer.step()
            optimizer.zero_grad()


def outcome(folder, capsys, *arguments, **options):
    train(folder, *arguments, **options)
    trial = create_trial(folder)
    rows = (row for step in trial.steps() for row in trial.trace(step))
    records = [repr(row) for row in rows if "update_ratio" not in row["name"]]  # which round differently
    found = finding(folder) | {"replay": None}
    return found, capsys.readouterr().err.replace(str(folder), ""), evidence_in(trial), records


def assert_same_when_late(tmp_path, capsys, *arguments, **options):
    expected = outcome(tmp_path / "at_once", capsys, *arguments, **options)
    with late_figures():
        assert outcome(tmp_path / "late", capsys, *arguments, **options) == expected
    return expected[0]


@pytest.mark.parametrize("test", TESTS)
def test_a_nan_from_the_model(tmp_path, capsys, test):
    found = assert_same_when_late(tmp_path, capsys, TESTS[test], "model")
    assert (found["op"], found["step"]) == ("log", 2)


@pytest.mark.parametrize("test", ["isnan", "item", "unequal", "either", "norm"])
def test_a_nan_from_the_loss(tmp_path, capsys, test):
    found = assert_same_when_late(tmp_path, capsys, TESTS[test], "loss")
    assert (found["op"], found["step"]) == ("sqrt", 2)


@pytest.mark.parametrize("options", [{}, {"trace": False}, {"every": 5}], ids=str)
@pytest.mark.parametrize("logs", [torch.Tensor.item, torch.Tensor.detach], ids=["number", "tensor"])
@pytest.mark.parametrize("place", ["model", "loss"])
@pytest.mark.every_pair
def test_a_nan_that_is_logged(tmp_path, capsys, place, logs, options):
    assert assert_same_when_late(tmp_path, capsys, TESTS["bound"], place, logs, **options)["step"] == 2


@pytest.mark.parametrize("test", ["isnan", "item", "output"])
def test_testing_a_sound_batch_costs_only_the_wait_that_the_loop_makes(tmp_path, late, test):
    counts = []

    def counted(output, loss):
        before = len(late)
        is_bad = bool(TESTS[test](output, loss))
        counts.append((before, len(late)))
        return is_bad

    train(tmp_path / "tested", counted, None)
    # The first step is waited for. After that, figures are fetched only where the loop reads.
    assert [later[0] - earlier[1] for earlier, later in pairwise(counts[1:])] == [0] * 7


def test_a_sound_batch_that_is_skipped_is_no_fault(folder, capsys, late):
    skips = iter([False, True, True] * 3)
    train(folder, lambda _, loss: loss.isnan() or next(skips), None)
    assert (create_trial(folder).steps(), capsys.readouterr().err) == ([0, 1, 2], "")
