"""What watch does at the first NaN or infinity."""

import re

import preloaded
import pytest
import torch
from numpy.testing import assert_array_equal
from support import ROOT, assert_sound, finish, start
from torch import nn
from training import Apply, Net, batch, sgd, train

from trialscope import create_trial, watch

pytestmark = pytest.mark.usefixtures("either_path")


class Faulty(nn.Linear):
    """Applies `fault` to its result at the given call."""

    def __init__(self, fault, at):
        super().__init__(8, 8)
        self.fault, self.calls_left = fault, at

    def forward(self, x):
        self.calls_left -= 1
        self.seen = (
            (x.detach().clone(), self.weight.detach().clone())
            if self.calls_left == -1
            else getattr(self, "seen", None)
        )
        return self.fault(super().forward(x)) if self.calls_left == -1 else super().forward(x)


def around(layer):
    return nn.Sequential(nn.Linear(8, 8), layer, nn.ReLU(inplace=True), nn.Linear(8, 3))


def watched(model, folder, steps=5, **options):
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer, **options) as run:
        train(model, optimizer, steps, run)
    return create_trial(folder)


def test_a_forward_fault_stores_the_module_and_the_batch_once(tmp_path, capsys):
    model, folder = around(Faulty(torch.log, at=2)), tmp_path / "a run"
    model[2].inplace = False
    trial = watched(model, folder)
    headline, *_, recorded = capsys.readouterr().err.splitlines(keepends=True)
    assert headline.startswith("trialscope: NaN first appeared at TRAIN step 2, in the forward pass of log")
    assert recorded == (
        "  In the trial: first NaN at TRAIN step 2, in 1_output_0 (forward pass). "
        f"Stored 5 tensors as evidence. Open with: trialscope view '{folder}'\n"
    )
    stored = [row["name"] for step in trial.steps() for row in trial.trace(step) if row["saved"] == "values"]
    assert stored == [
        "Sequential_1.weight",
        "Sequential_1.bias",
        "Sequential_input_0",
        "1_input_0",
        "1_output_0",
    ]
    assert trial.tensor_names(collection="evidence") == sorted(stored)
    assert_array_equal(trial.tensor("1_input_0").value(2), model[1].seen[0])
    assert_array_equal(trial.tensor("Sequential_1.weight").value(2), model[1].seen[1])
    assert_sound(folder)


def test_an_output_that_is_then_overwritten_is_kept_or_said_to_be_lost(folder, capsys, either_path):
    trial = watched(around(Faulty(lambda x: x.log() + 0, at=0)), folder)
    is_kept = "1_output_0" in trial.tensor_names(collection="evidence")
    assert is_kept == (either_path == "at once") == ("1 more had changed" not in capsys.readouterr().err)
    assert trial.series("1_output_0")["min"][0] < 0


def test_a_backward_fault_is_found_before_clipping_spreads_it(folder, capsys):
    model = around(Faulty(lambda x: x + (x * 0).sqrt(), at=0))
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer):
        model(batch()[0]).sum().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
    assert "step 0, in gradient/Sequential_1.bias (backward pass)" in capsys.readouterr().err
    trial = create_trial(folder)
    assert trial.series("gradient/Sequential_3.weight")["nan"].tolist() == [0]
    assert_array_equal(trial.tensor("1_input_0").value(0), model[1].seen[0])
    assert torch.tensor(trial.tensor("gradient/Sequential_1.weight").value(0)).isnan().any()


def test_a_bad_batch_among_accumulated_ones_is_kept_with_its_labels(folder, capsys):
    model = Net()
    optimizer, batches = sgd(model), [batch() for _ in range(3)]
    batches[1][0][2, 5] = torch.inf
    with watch(model, folder, optimizer=optimizer) as run:
        for x, y in batches:
            run.set_batch({"x": x, "y": y})
            nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
    assert "first +inf at TRAIN step 0, in batch_x (batch)" in capsys.readouterr().err
    assert_array_equal(create_trial(folder).tensor("batch_y").value(0), batches[1][1])


def test_a_loss_that_fails_by_itself_comes_with_the_models_output(folder, capsys):
    model = Net().eval()
    with watch(model, folder) as run:
        output = model(batch()[0]).detach()
        run.log(val_loss=(output * 0).log().mean())
    assert "first -inf at EVAL step 0, in val_loss (loss)" in capsys.readouterr().err
    assert_array_equal(create_trial(folder).tensor("Net_output_0").value(0), output)


def test_a_weight_that_an_update_ruined(folder, capsys):
    model = Net().half()
    optimizer = torch.optim.Adam(model.parameters(), eps=0)
    with watch(model, folder, optimizer=optimizer):
        for _ in range(2):
            model(torch.zeros(4, 8).half()).sum().backward()
            optimizer.step()
    assert "TRAIN step 1, in Net_fc1.weight (weights)" in capsys.readouterr().err


@pytest.mark.parametrize("fault_at", [0, 3, None])
def test_a_mask_is_neither_a_fault_nor_blamed_for_one(folder, capsys, fault_at):
    mask = Apply(lambda x: x.masked_fill(torch.arange(8) == 0, -torch.inf))
    layers = [
        nn.Linear(8, 8),
        mask,
        nn.Softmax(1),
        Faulty(torch.log, -5 if fault_at is None else fault_at),
        nn.Linear(8, 3),
    ]
    watched(nn.Sequential(*layers), folder)
    said = capsys.readouterr().err
    assert said == "" if fault_at is None else f"step {fault_at}, in 3_output_0" in said


def test_the_budget_holds(folder, capsys):
    trial = watched(around(Faulty(lambda x: x / 0, at=0)), folder, evidence_bytes=300)
    sizes = [trial.tensor(name).value(0).nbytes for name in trial.tensor_names(collection="evidence")]
    assert 0 < sum(sizes) <= 300
    assert f"({5 - len(sizes)} more had changed, or did not fit evidence_bytes)" in capsys.readouterr().err


def test_small_tensors_are_held_after_some_that_did_not_fit(folder):
    model = nn.Sequential(nn.Linear(8, 4096), nn.Linear(4096, 8), Faulty(lambda x: x / 0, at=2))
    trial = watched(model, folder, evidence_bytes=4096)
    assert {"2_input_0", "2_output_0"} <= set(trial.tensor_names(collection="evidence"))


def test_a_thinned_out_run_records_the_step_after_a_bad_loss(folder, capsys, either_path):
    trial = watched(around(Faulty(torch.log, at=2)), folder, steps=6, every=100)
    assert trial.tensor("1_output_0").steps() == [0, 3 if either_path == "at once" else 4]  # 3 had begun
    assert "TRAIN step 2, in loss" in capsys.readouterr().err


def test_the_example_is_traced_to_its_logarithm(folder):
    told = finish(start(*preloaded.python(), ROOT / "native/examples/watch_pytorch.py", folder)).stderr
    # The -inf reaches the loss only if it is the label's, and another processor meets another one first.
    headline = re.match(r"trialscope: (\S+) first appeared at \w+ step \d+, in the (\w+) pass of log\n", told)
    assert headline.groups() in [("-inf", "forward"), ("NaN", "backward")]
    assert re.search(r"In the trial: first -inf at \w+ step \d+, in log_output_0 \(forward pass\)", told)
    assert "log_input_0" in create_trial(folder).tensor_names(collection="evidence")
