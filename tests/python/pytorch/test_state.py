"""Buffers and the optimizer's state, and what is noticed at the steps that `every` leaves out."""

import pytest
import torch
from torch import nn
from training import Net, assert_measured, batch, loss_of, sgd, trace, train

from trialscope import create_trial, modes, watch
from trialscope._recorder.labels import Label
from trialscope._watcher.faults import FaultFinder
from trialscope.pytorch import _measurer
from trialscope.pytorch._watch.finiteness import Labelled, Probe

pytestmark = pytest.mark.usefixtures("either_path")


def findings(folder):
    (result,) = create_trial(folder).check(["FirstNonFinite"])["results"]
    return [(each["tensor"], each["step"]) for each in result["findings"]]


def normalized():
    return nn.Sequential(nn.Linear(8, 4), nn.BatchNorm1d(4), nn.Linear(4, 3))


@pytest.fixture
def spoiled(monkeypatch):
    """The steps and names that the fault finder is told of."""
    told = []

    def spy(original):
        def method(finder, step, *others):
            told.append((step.mode_step, [label.name for label in others[-1]]))
            original(finder, step, *others)

        return method

    for name in ("on_spoiled_buffers", "on_spoiled_update"):
        monkeypatch.setattr(FaultFinder, name, spy(getattr(FaultFinder, name)))
    return told


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.cfloat])
def test_a_probe_tells_what_is_not_finite_from_what_is_large(dtype):
    def ending_in(value):
        return torch.cat([torch.ones(1000, dtype=dtype), torch.tensor([value], dtype=dtype)])

    tensors = {
        "large": torch.full((100,), torch.finfo(dtype).max, dtype=dtype),
        "empty": torch.ones(0, dtype=dtype),
        "fp8": torch.ones(3).to(torch.float8_e4m3fn),
        "inf": ending_in(-torch.inf),
        "nan": ending_in(torch.nan),
        "sparse": torch.tensor([0, torch.nan]).to_sparse(),
    }
    probe = Probe(_measurer.Measurer(), Labelled(list(map(Label, tensors)), list(tensors.values())))
    found = {label.name: has_nan for label, has_nan in probe.non_finite().items()}
    assert found == {"inf": False, "nan": True, "sparse": True}


@pytest.mark.parametrize("how", ["backward", "autograd.grad"])
def test_a_nan_that_only_the_gradients_show_is_seen_before_the_update(folder, capsys, either_path, how):
    model = Net()
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer, every=10, on_error="raise"):
        train(model, optimizer, 3)
        before, loss = model.fc2.bias.detach().clone(), (loss_of(model) * 0).sqrt()
        if how == "backward":
            loss.backward()
            is_told = "TRAIN step 3, in gradient/Net_fc2" in capsys.readouterr().err
            assert is_told == (either_path == "at once")
        else:
            (model.fc2.bias.grad,) = torch.autograd.grad(loss, model.fc2.bias)
        optimizer.step()
        train(model, optimizer, 3)
    assert findings(folder) == [("gradient/Net_fc2.bias", 3)]
    assert create_trial(folder).tensor("Net_fc2.bias").value(3).tolist() == before.tolist()


@pytest.mark.parametrize("options", [{}, {"foreach": True}, {"fused": True}])
def test_buffers_are_as_the_pass_left_them_and_state_as_the_update_did(folder, options):
    model = normalized()
    optimizer = torch.optim.Adam(model.parameters(), **options)
    selection = {"exclude": ["running_mean", r"_2\.", "avg_sq.*bias"]}
    with watch(model, folder, optimizer=optimizer, every=2, on_error="raise", **selection):
        train(model, optimizer, 3)
    trial = create_trial(folder)
    assert trial.tensor_names(collection="buffers") == ["Sequential_1.running_var"]
    assert len(trial.tensor_names(collection="optimizer_state")) == 6
    name = "optimizer_state/exp_avg_sq/Sequential_0.weight"
    assert trial.tensor(name).steps() == trial.tensor("Sequential_1.running_var").steps() == [0, 2]
    rows = trace(trial, 2)
    assert_measured(rows["Sequential_1.running_var"], model[1].running_var)
    assert_measured(rows[name], optimizer.state[model[0].weight]["exp_avg_sq"])
    assert [rows[name][key] for key in ("role", "module", "of")] == [
        "optimizer_state",
        "0",
        "Sequential_0.weight",
    ]


def test_odd_state_is_recorded_where_it_is_floating(folder):
    model = nn.Embedding(5, 2, sparse=True)
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    optimizer.state[model.weight] |= {
        "step": torch.ones(1),
        "product": torch.ones(()),
        "codes": torch.ones(10, dtype=torch.uint8),
        "none": None,
        "history": [None, *torch.ones(20, 2)],
        "parts": {"left": torch.ones(5, 5), "name": "text"},
    }
    with watch(model, folder, optimizer=optimizer, on_error="raise"):
        model(torch.tensor([1, 1, 3])).sum().backward()
        optimizer.step()
    trial = create_trial(folder)
    keys = {name.split("/")[1] for name in trial.tensor_names(collection="optimizer_state")}
    assert keys == {"momentum_buffer", "parts_left", *(f"history_{at}" for at in range(8))}
    momentum = optimizer.state[model.weight]["momentum_buffer"]
    assert_measured(trace(trial, 0)["optimizer_state/momentum_buffer/Embedding_weight"], momentum)


@pytest.mark.parametrize("every", [1, 10])
def test_a_buffer_shows_at_the_step_that_spoils_it(folder, spoiled, every):
    model = normalized()
    model.register_buffer("mask", torch.full((2,), -torch.inf))
    model.register_buffer("late_mask", None)
    with watch(model, folder, optimizer=(optimizer := sgd(model)), every=every, on_error="raise"):
        for step in range(6):
            model.late_mask = model.mask.clone() if step else None
            model[1].running_var *= {2: torch.inf, 4: torch.nan}.get(step, 1)
            train(model, optimizer, 1)
    assert spoiled == [(2, ["Sequential_1.running_var"]), (4, ["Sequential_1.running_var"])]
    series = create_trial(folder).series("Sequential_1.running_var")
    assert (series["step"][series["inf"] > 0][0], series["step"][series["nan"] > 0][0]) == (2, 4)


def test_an_evaluation_has_the_buffers_that_it_ran_with(folder):
    model = normalized().eval()
    with watch(model, folder, on_error="raise"), torch.no_grad():
        model(batch()[0])
    assert create_trial(folder).series("Sequential_1.running_var", modes.EVAL)["mean"].tolist() == [1]


@pytest.mark.parametrize("every", [1, 10])
def test_a_second_moment_shows_at_the_step_that_overflows_it(folder, spoiled, every):
    model = nn.Linear(8, 1, bias=False)
    optimizer = torch.optim.Adam(model.parameters())
    with watch(model, folder, optimizer=optimizer, every=every, on_error="raise"):
        for step in range(5):
            optimizer.zero_grad()
            (model(torch.ones(8)).sum() * (1e25 if step == 2 else 1)).backward()
            optimizer.step()
    assert spoiled == [(2, [name := "optimizer_state/exp_avg_sq/Linear_weight"])]
    assert findings(folder) == [(name, 2)]


@pytest.mark.parametrize("every", [1, 10])
def test_a_weight_that_an_update_spoils_shows_at_the_next_step(folder, spoiled, every):
    model = nn.Linear(8, 1, bias=False)
    with watch(model, folder, optimizer=(optimizer := sgd(model)), every=every, on_error="raise"):
        for step in range(5):
            optimizer.zero_grad()
            optimizer.param_groups[0]["lr"] = 1e30 if step == 2 else 0.1
            (model(torch.ones(8)).sum() * -1e10).backward()
            optimizer.step()
    assert spoiled == [(2, ["Linear_weight"])]
    assert findings(folder) == [("Linear_weight", 3)]
