"""Loops that stray from the usual one."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from training import Apply, Net, assert_measured, batch, loss_of, sgd, trace, train

import trialscope.pytorch as smd
from trialscope import create_trial, modes, watch
from trialscope.exceptions import TrialExists


def values(folder, name):
    series = create_trial(folder).series(name, modes.TRAIN)
    return dict(zip(series["step"].tolist(), series["value"].tolist(), strict=True))


def test_a_closure_has_its_own_steps_rate(folder):
    model = Net()
    optimizer = sgd(model)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
    with watch(model, folder, optimizer=optimizer, every=2):
        for _ in range(5):
            optimizer.step(lambda: loss_of(model).backward())
            scheduler.step()
    assert values(folder, "optimizer/lr") == {0: 0.1, 2: 0.025, 4: 0.00625}
    assert list(values(folder, "update_ratio/Net_fc1.weight")) == [0, 2, 4]


def test_a_new_head_and_a_new_optimizer_are_followed(folder):
    model = Net()
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer) as run:
        train(model, optimizer, 2, run)
        model.fc2 = nn.Linear(16, 3)
        head = model.fc2.weight.detach().clone()
        train(model, torch.optim.SGD(model.parameters(), lr=0.5), 3, run)
    assert values(folder, "optimizer/lr") == {0: 0.1, 1: 0.1, 2: 0.5, 3: 0.5, 4: 0.5}
    trial = create_trial(folder)
    assert_measured(trace(trial, 2)["Net_fc2.weight"], head)
    assert_measured(trace(trial, 4)["gradient/Net_fc2.weight"], model.fc2.weight.grad)
    assert trial.tensor("fc2_output_0").steps() == [0, 1, 2, 3, 4]


def test_the_hook_follows_replaced_parameters(folder):
    model, other = Net(), Net()
    with smd.Hook(folder, save_all=True, save_config=smd.SaveConfig(save_interval=1)) as hook:
        hook.register_module(model)
        loss_of(model)
        model.load_state_dict(other.state_dict(), assign=True)
        loss_of(model).backward()
    trial = create_trial(folder)
    assert trial.tensor("Net_fc1.weight").value(1).tolist() == other.fc1.weight.tolist()
    assert trial.tensor("gradient/Net_fc1.weight").value(1).tolist() == model.fc1.weight.grad.tolist()


def test_another_models_optimizer_is_not_taken_for_ours(folder):
    model, other = Net(), Net()
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer):
        train(other, torch.optim.SGD(other.parameters(), lr=0.5), 2)
        train(model, optimizer, 1)
    assert values(folder, "optimizer/lr") == {0: 0.1}


def test_a_saliency_map_does_not_swallow_later_evaluations(folder):
    model = Net()
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer):
        for _ in range(2):
            loss_of(model.eval()).backward()
            with torch.no_grad():
                loss_of(model), loss_of(model)
            train(model.train(), optimizer, 1)
    assert create_trial(folder).steps(modes.EVAL) == list(range(6))


def test_a_long_step_averages_all_that_is_logged(folder):
    with watch(Net(), folder) as run:
        for number in range(1001):
            run.log(score=number)
        assert len(run._watcher.timeline.latest.logged["score"].entries) < 300
    assert values(folder, "score") == {0: 500}


def test_a_look_between_backward_and_update_replaces_nothing(folder):
    model, (x, _) = Net(), batch()
    optimizer, expected = sgd(model), model.fc1(x)
    with watch(model, folder, optimizer=optimizer):
        model(x).sum().backward()
        with torch.no_grad():
            model(torch.randn(9, 8))
        optimizer.step()
    assert_measured(trace(create_trial(folder), 0)["fc1_output_0"], expected)


def test_reading_a_parametrized_weight_begins_no_step(folder):
    model = Net()
    nn.utils.parametrizations.weight_norm(model.fc1)
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer) as run:
        for _ in range(3):
            train(model, optimizer, 1)
            run.log(size=model.fc1.weight.norm())
    assert list(values(folder, "size")) == create_trial(folder).steps() == [0, 1, 2]


def test_patterns_find_derived_names(folder):
    model = Net()
    optimizer = sgd(model)
    with watch(
        model, folder, optimizer=optimizer, include=["ratio.*fc2.w", "dead_"], exclude=["optimizer", "loss"]
    ):
        train(model, optimizer, 1)
    assert create_trial(folder).tensor_names() == ["dead_units/relu_output_0", "update_ratio/Net_fc2.weight"]


def test_a_notebook_cell_can_be_run_again(folder):
    model = Net()
    optimizer = sgd(model)
    train(model, optimizer, 2, watch(model, folder, optimizer=optimizer))
    with pytest.raises(TrialExists, match="resume=True"):
        watch(model, folder, optimizer=optimizer)
    with watch(model, folder, optimizer=optimizer, resume=True) as run:
        train(model, optimizer, 2, run)
    assert list(values(folder, "loss")) == [0, 1, 2, 3]
    reference = weakref.ref(model)
    del model, optimizer
    gc.collect()
    assert reference() is None


def test_a_loss_that_is_logged_late_is_still_the_origin(folder, capsys):
    model = Net()
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer) as run:
        run.log(best_val_loss=torch.inf, first_loss=torch.inf)
        train(model, optimizer, 2, run)
        loss = (-model(batch()[0]).square()).sqrt().sum()
        loss.backward()
        optimizer.step()
        run.log(loss=loss)
    assert "first NaN at TRAIN step 2, in loss. Stored" in capsys.readouterr().err
    assert create_trial(folder).tensor("Net_output_0").value(2).shape == (4, 3)


def test_a_dropped_batch_is_the_only_one_in_the_evidence(folder):
    model = Net()
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer):
        model(torch.full((4, 8), torch.nan))
        train(model, optimizer, 1)
    assert create_trial(folder).tensor_names(collection="evidence", regex="Net_input") == ["Net_input_0"]


def test_an_output_over_the_budget_is_not_held(folder):
    model = nn.Linear(8, 1000)
    with watch(model, folder, optimizer=sgd(model), evidence_bytes=1000):
        output = model(batch()[0])
        storage = torch.multiprocessing.reductions.StorageWeakRef(output.untyped_storage())
        del output
        assert storage.expired()


def test_a_backward_pass_on_a_devices_thread_ends_a_call_that_has_raised(folder, monkeypatch):
    run_backward = torch.autograd._engine_run_backward
    model = nn.Sequential(nn.Linear(8, 3), Apply(lambda x: x.view(4, 3)))
    optimizer = sgd(model)
    with ThreadPoolExecutor(1) as device, watch(model, folder, optimizer=optimizer, on_error="raise"):
        monkeypatch.setattr(
            torch.autograd,
            "_engine_run_backward",
            lambda *args, **kwargs: device.submit(run_backward, *args, **kwargs).result(),
        )
        loss = loss_of(model)
        with pytest.raises(RuntimeError, match="shape"):
            model(torch.ones(5, 8))
        loss.backward()
        model[0](torch.ones(4, 8)).sum().backward()
        optimizer.step()
    names = create_trial(folder).tensor_names()
    assert {name for name in names if "_output_" in name} == {"0_output_0", "gradient/0_output_0"}
