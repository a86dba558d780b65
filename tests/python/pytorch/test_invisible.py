"""Nothing of a recording shows in the user's modes, counters, copies or memory."""

import contextlib
import copy
import pickle
import pickletools

import pytest
import torch
from recorders import record
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.jit._script import script
from torch.multiprocessing.reductions import StorageWeakRef
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from training import Net, batch, count_hooks, loss_of, sgd, train

from trialscope import create_trial, modes, watch
from trialscope.exceptions import TrialscopeWarning

EITHER_KIND = pytest.mark.parametrize("kind", ["watch", "hook"])


class Operations(TorchDispatchMode):
    def __torch_dispatch__(self, op, _types, args=(), kwargs=None):
        self.seen.append(op)
        return op(*args, **kwargs or {})


class Functions(TorchFunctionMode):
    def __torch_function__(self, function, _types, args=(), kwargs=None):
        self.seen.append(function)
        return function(*args, **kwargs or {})


@EITHER_KIND
@pytest.mark.parametrize("mode", [Operations, Functions])
def test_a_mode_sees_the_same_calls_through_a_nan(folder, kind, mode, either_path):
    def calls(is_recorded):
        torch.manual_seed(0)
        model, observer = Net(), mode()
        optimizer, observer.seen = sgd(model), []
        with (
            observer,
            record(kind, model, folder, optimizer) if is_recorded else contextlib.nullcontext() as run,
        ):
            for factor in (1, torch.nan, 1):
                loss = model(batch()[0] * factor).sum()
                loss.backward()
                optimizer.step()
                if run is not None:
                    run.log(loss=loss) if kind == "watch" else run.save_scalar("loss", loss)
        return observer.seen

    assert calls(True) == calls(False)
    assert create_trial(folder).series("gradient/Net_fc2.weight")["nan"].tolist() == [0, 48, 48]


@EITHER_KIND
def test_a_tensor_subclass_sees_the_same_calls(folder, kind):
    class Spy(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            seen.append(function)
            return super().__torch_function__(function, types, args, kwargs)

    model, x = Net(), batch()[0].as_subclass(Spy)
    expected = seen = []
    model(x)
    seen = []
    with record(kind, model, folder):
        model(x)
    assert seen == expected and "fc2_output_0" in create_trial(folder).tensor_names()


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
@EITHER_KIND
def test_scripting_and_tracing_neither_fail_nor_make_steps(folder, kind):
    model, x = Net().eval(), batch()[0]
    with record(kind, model, folder, on_error="raise"):
        expected = model(x)
        scripted = script(model)
        assert b"trialscope" not in scripted.save_to_buffer()
        for each in (scripted, script(copy.deepcopy(model))):
            assert torch.equal(each(x), expected)
        with FakeTensorMode(allow_non_fake_inputs=True):
            model(torch.ones(4, 8))
    assert create_trial(folder).steps() == [0]


def test_fx_tracing_makes_no_step(folder):
    model = nn.Sequential(Net()).eval()
    with watch(model, folder, on_error="raise"):
        torch.fx.symbolic_trace(model)
        model(batch()[0])
        torch.fx.symbolic_trace(model.train())
    assert create_trial(folder).steps() == [0]


def test_parameters_can_be_swapped_for_converted_ones(folder):
    model = Net()
    optimizer = sgd(model)
    torch.__future__.set_swap_module_params_on_conversion(True)
    try:
        with watch(model, folder, optimizer=optimizer, on_error="raise"):
            train(model, optimizer, 1)
            model.double()
    finally:
        torch.__future__.set_swap_module_params_on_conversion(False)
    assert model.fc1.weight.grad.dtype is torch.float64


def doubles(_module, _args, output):
    return 2 * output


@EITHER_KIND
def test_copies_keep_the_users_hooks_and_none_of_ours(folder, kind):
    model, x = Net().eval(), batch()[0]
    earlier = model.register_forward_hook(doubles)
    with record(kind, model, folder):
        model.register_forward_hook(doubles)
        saved = pickle.dumps(model)
        copies = [copy.deepcopy(model), pickle.loads(saved), torch.optim.swa_utils.AveragedModel(model)]
        assert [count_hooks(each) for each in copies] == [2] * 3
        assert all(torch.equal(each(x), model(x)) for each in copies)
        earlier.remove()
    assert count_hooks(model) == 1 and vars(model._forward_hooks) == {}
    assert not any("trialscope" in str(argument) for _, argument, _ in pickletools.genops(saved))


def test_two_recordings_of_one_model_both_stay_out_of_copies(tmp_path):
    model = Net()
    with watch(model, tmp_path / "a"):
        with watch(model, tmp_path / "b"):
            assert count_hooks(copy.deepcopy(model)) == 0
        assert count_hooks(copy.deepcopy(model)) == 0 < count_hooks(model)


@pytest.mark.parametrize("tracks_gradients", [False, True])
@pytest.mark.parametrize("how", ["position", "keyword", "view", "parts", "set_batch", "eval mode"])
@pytest.mark.every_value
def test_calls_with_no_backward_pass_hold_only_so_much(folder, how, tracks_gradients, either_path):
    model, inputs, budget = Net(), [], 40_000
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer, evidence_bytes=budget, on_error="raise") as run:
        loss_of(model.train(how != "eval mode"))
        with torch.set_grad_enabled(tracks_gradients):
            for _ in range(600):
                x = torch.ones(128, 8)
                inputs.append(StorageWeakRef(x.untyped_storage()))
                if how == "set_batch":
                    run.set_batch(x)
                model(x=x) if how == "keyword" else (model.fc1 if how == "parts" else model)(
                    x[: 1 if how == "view" else None]
                )
        assert sum(not each.expired() for each in inputs) * x.nbytes <= budget
        assert sum(len(each.entries) for each in run._watcher.timeline.latest.current.calls) < 2000
        train(model.train(), optimizer, 1)
    trial = create_trial(folder)
    assert trial.series("fc1_output_0", modes.TRAIN)["count"].tolist() == [
        128 * 16 if how == "parts" and tracks_gradients else 4 * 16
    ]


@pytest.mark.parametrize("fails_in", ["a scaler's step", "the first hook"])
def test_a_failure_anywhere_in_our_code_only_stops_the_recording(folder, fails_in, monkeypatch):
    class Guarded(torch.optim.SGD):
        @property
        def optimizer(self):
            raise RuntimeError("refused")

    def refuse(*_, **__):
        raise RuntimeError("refused")

    model, other, scaler = Net(), Net(), torch.amp.GradScaler("cpu")
    if fails_in == "the first hook":
        monkeypatch.setattr(model.fc2, "register_forward_hook", refuse)
    before = other.fc1.weight.clone()
    with pytest.warns(TrialscopeWarning, match="refused"), watch(model, folder, optimizer=sgd(model)):
        scaler.scale(loss_of(other)).backward()
        scaler.step(Guarded(other.parameters(), lr=0.1))
    assert not torch.equal(other.fc1.weight, before) and count_hooks(model) == 0
