"""The hook, beyond what test_smdebug.py compares with the real one."""

import dataclasses
import json

import pytest
import torch
from numpy.testing import assert_array_equal
from support import assert_sound
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn
from torch.utils.checkpoint import checkpoint
from training import Apply, Net, assert_measured, batch, count_hooks, loss_of, sgd, trace, train

import trialscope.pytorch as smd
from trialscope.exceptions import ShapeUnavailableForStep, TrialExists, TrialscopeWarning

pytestmark = pytest.mark.usefixtures("either_path")


def hooked(model, folder, **options):
    hook = smd.Hook(folder, **{"save_all": True, "save_config": smd.SaveConfig(save_interval=1)} | options)
    hook.register_module(model)
    return hook


@dataclasses.dataclass
class Result:
    logits: torch.Tensor
    note: str
    states: list


def test_outputs_of_any_structure_are_named(folder):
    model = Apply(
        lambda x: (x, {"extra": x + 1, "none": None}, Result(x + 2, "text", [x + 3, x + 4]), [x + 5])
    )
    with hooked(model, folder):
        model(x=torch.zeros(()))
    trial = smd.create_trial(folder)
    assert {name: trial.tensor(name).value(0) for name in trial.tensor_names()} == {
        "Apply_input_x": 0,
        "Apply_output_0": 0,
        "Apply_output_extra": 1,
        "Apply_output_logits": 2,
        "Apply_output_states_0": 3,
        "Apply_output_states_1": 4,
        "Apply_output_1": 5,
    }


def test_an_in_place_activation_has_its_true_input(folder):
    model = Net()
    with hooked(model, folder):
        model(batch()[0])
    trial = smd.create_trial(folder)
    before = trial.tensor("relu_input_0").value(0)
    assert before.min() < 0
    assert_array_equal(before, trial.tensor("fc1_output_0").value(0))
    assert_array_equal(before.clip(0), trial.tensor("relu_output_0").value(0))


def test_a_large_tensor_is_measured_again_if_the_same_memory_has_changed(folder):
    model = nn.Sequential(nn.Identity(), nn.ReLU(inplace=True), Apply(lambda x: x.view(torch.int32)))
    with hooked(model, folder):
        model(torch.randn(50_001))
    trial = smd.create_trial(folder)
    rows = trace(trial, 0)
    assert len({row["l2"] for row in rows.values()}) == 3
    for name, row in rows.items():
        assert_measured(row, torch.from_numpy(trial.tensor(name).value(0)))
        assert trial.tensor(name).histograms()[0]["upper"][-1] >= row["max"]
    assert_sound(folder)


def test_tied_frozen_sparse_and_twice_called(folder):
    tokens, frozen, head = (
        nn.Embedding(5, 4, sparse=True),
        nn.Linear(4, 4).requires_grad_(False),
        nn.Linear(4, 4),
    )
    tied = nn.Linear(4, 4)
    tied.weight = head.weight
    model = nn.Sequential(tokens, frozen, frozen, head, tied)
    with hooked(model, folder):
        model(torch.tensor([1, 1, 3])).sum().backward()
        gradients = {
            name: each.grad.to_dense().clone()
            for name, each in model.named_parameters()
            if each.grad is not None
        }
        frozen.requires_grad_(True)
        model(torch.tensor([1])).sum().backward()
    trial = smd.create_trial(folder)
    assert trial.tensor_names(step=0, collection="gradients") == sorted(
        f"gradient/Sequential_{name}" for name in gradients
    )
    for name, gradient in gradients.items():
        assert_array_equal(trial.tensor(f"gradient/Sequential_{name}").value(0), gradient)
    assert trial.tensor("gradient/Sequential_1.weight").steps() == [1]
    assert trial.tensor_names(regex="^1_output") == ["1_output_0", "1_output_1"]


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_a_recomputed_forward_pass_is_neither_saved_nor_a_step(folder, use_reentrant):
    model = Net()
    with hooked(model, folder):
        checkpoint(model, batch()[0].requires_grad_(), use_reentrant=use_reentrant).sum().backward()
    trial = smd.create_trial(folder)
    assert (trial.steps(), trial.tensor_names(regex="fc1_output")) == ([0], ["fc1_output_0"])
    assert_array_equal(trial.tensor("gradient/Net_fc1.weight").value(0), model.fc1.weight.grad)


def test_autocast_tensors_keep_their_dtype_and_reduce_in_float32(folder):
    model = Net()
    reductions = smd.ReductionConfig(["sum", "std"], norms=["l2"], save_raw_tensor=True)
    with hooked(model, folder, reduction_config=reductions), torch.autocast("cpu", torch.bfloat16):
        output = model(batch()[0]).detach().float()
    tensor = smd.create_trial(folder).tensor("fc2_output_0")
    assert_array_equal(tensor.value(0), output)
    assert tensor.reduction_value(0, "sum") == output.sum().item()
    assert_sound(folder)


def test_shapes_are_saved_alone_and_hide_no_value(folder):
    model = Net()
    with hooked(
        model, folder, save_all=False, include_collections=["weights", "biases", "gradients"]
    ) as hook:
        hook.get_collection("weights").reduction_config = smd.ReductionConfig(save_shape=True)
        hook.get_collection("biases").reduction_config = smd.ReductionConfig(
            save_shape=True, save_raw_tensor=True
        )
        hook.get_collection("gradients").reduction_config = smd.ReductionConfig(["max"])
        hook.get_collection("biases").save_config = hook.get_collection("gradients").save_config = (
            smd.SaveConfig(save_interval=2)
        )
        train(model, sgd(model), 2)
    trial = smd.create_trial(folder)
    assert trial.tensor("Net_fc1.weight").shape(1) == (16, 8)
    assert trial.tensor("Net_fc1.bias").value(0).shape == (16,)
    with pytest.raises(ShapeUnavailableForStep):
        trial.tensor("gradient/Net_fc1.bias").shape(0)
    assert_sound(folder)


def test_a_loss_module_of_any_name_is_a_loss(folder):
    model, criterion = Net(), Apply(torch.sum)
    with hooked(model, folder, save_all=False) as hook:
        hook.register_loss(criterion)
        criterion(model(batch()[0]))
    assert [(row["name"], row["role"]) for row in smd.create_trial(folder).trace(0)] == [
        ("Apply_output_0", "loss")
    ]


def test_given_values_are_copied_and_bad_ones_warn_once(folder):
    model, value = Net(), torch.ones(2)
    with hooked(model, folder, save_all=False) as hook:
        hook.save_tensor("given", value, ["first", "second"])
        value += 1
        with pytest.warns(TrialscopeWarning, match='"odd" is not saved') as warned:
            for _ in range(2):
                hook.save_tensor("odd", object())
        with pytest.raises(TypeError, match="one number"):
            hook.save_scalar("pair", value)
        model(batch()[0])
        hook.save_scalar("rate", 0.5, timestamp=1000)
    trial = smd.create_trial(folder)
    assert (len(warned), trial.tensor_names()) == (1, ["given", "scalar/rate"])
    assert trial.tensor_names(collection="first") == trial.tensor_names(collection="second") == ["given"]
    assert trial.tensor("given").value(0).tolist() == [1, 1]


def test_tensorboard_loads_the_export(folder):
    model, criterion = Net(), nn.CrossEntropyLoss()
    options = {
        "export_tensorboard": True,
        "include_collections": ["weights"],
        "save_config": smd.SaveConfig(save_interval=2),
    }
    with hooked(model, folder, save_all=False, **options) as hook:
        hook.register_loss(criterion)
        losses = []
        for step, mode in enumerate(["TRAIN"] * 3 + ["EVAL"]):
            hook.set_mode(mode)
            x, y = batch()
            losses.append(criterion(model(x), y).item())
            hook.save_scalar("count", step)
    training, evaluation = (
        EventAccumulator(str(folder / "tensorboard" / mode), {"histograms": 0}).Reload()
        for mode in ("TRAIN", "EVAL")
    )
    assert [(each.step, each.value) for each in training.Scalars("CrossEntropyLoss_output_0")] == [
        (0, losses[0]),
        (2, losses[2]),
    ]
    assert [(each.step, each.value) for each in training.Scalars("scalar/count")] == [(0, 0), (1, 1), (2, 2)]
    (histogram,) = evaluation.Histograms("weights/Net_fc1.weight")
    assert (histogram.step, histogram.histogram_value.num, histogram.histogram_value.max) == (
        3,
        128,
        model.fc1.weight.max().item(),
    )


def test_selectors_that_find_nothing_warn(folder):
    model = Net()
    with (
        pytest.warns(TrialscopeWarning) as warned,
        hooked(
            model, folder, save_all=False, include_regex=["ReLU_output", "fc1"], include_collections="weigths"
        ),
    ):
        train(model, sgd(model), 3)
    pattern, collection = (str(each.message) for each in warned)
    assert '"ReLU_output" has matched no tensor. The nearest names are: relu_output_0' in pattern
    assert '"weigths" selects nothing' in collection


def test_a_dry_run_writes_nothing(folder):
    model = Net()
    with hooked(model, folder, dry_run=True, export_tensorboard=True) as hook:
        train(model, sgd(model), 1)
        hook.save_scalar("x", 1)
    assert not folder.exists()


def test_an_existing_trial_is_refused_or_resumed(folder):
    model = Net()
    with hooked(model, folder) as hook:
        hook.set_mode(smd.modes.TRAIN)
        train(model, sgd(model), 2)
    assert count_hooks(model) == 0
    with pytest.raises(TrialExists, match=rf'such as "{folder}-2", or pass resume=True'):
        smd.Hook(folder)
    with hooked(model, folder, resume=True) as hook:
        hook.set_mode(smd.modes.TRAIN)
        train(model, sgd(model), 1)
        assert (hook.step, hook.mode_steps[smd.modes.TRAIN]) == (2, 2)
    assert smd.create_trial(folder).steps(smd.modes.TRAIN) == [0, 1, 2]


def test_a_restart_follows_a_checkpoint_that_kept_its_size(folder, tmp_path, monkeypatch):
    (checkpoints := tmp_path / "checkpoints").mkdir()
    (config := tmp_path / "spot.json").write_text(json.dumps({"LocalPath": str(checkpoints)}))
    monkeypatch.setenv("CHECKPOINT_CONFIG_FILE_PATH", str(config))
    model = Net()
    with hooked(model, folder):
        for step in range(6):
            loss_of(model)
            if step in (1, 3):
                (checkpoints / "model.pt").write_text(str(step))
    with hooked(model, folder) as hook:
        hook.set_mode(smd.modes.EVAL)
        loss_of(model)
    assert smd.create_trial(folder).mode_modestep(4) == (smd.modes.EVAL, 0)
    assert smd.create_trial(folder).steps() == [0, 1, 2, 3, 4]
    assert smd.create_trial(folder, attempt=0).steps() == [0, 1, 2, 3, 4, 5]

    (checkpoints / "metadata.json").write_text("[{")
    with pytest.raises(ValueError, match=r"metadata\.json is not a hook's saved state"):
        smd.Hook(folder)


def test_get_hook_uses_the_environments_configs(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("SMDEBUG_CONFIG_FILE_PATH", str(config := tmp_path / "hook.json"))
    monkeypatch.setenv("TENSORBOARD_CONFIG_FILE_PATH", str(board := tmp_path / "board.json"))
    assert smd.get_hook(create_if_not_exists=True) is None
    config.write_text(json.dumps({"LocalPath": str(folder)}))
    board.write_text(json.dumps({"LocalPath": "elsewhere"}))
    assert smd.get_hook() is None
    with smd.get_hook(create_if_not_exists=True) as hook:
        assert (smd.get_hook(), hook.tensorboard_dir) == (hook, "elsewhere")
