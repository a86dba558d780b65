"""What PyTorch's versions do differently. It is run on the oldest too."""

import sys
import traceback

import pytest
import torch
from support import run, script
from torch import nn
from training import Net, batch, sgd, train

import trialscope.pytorch as smd
from trialscope import create_trial, replay, watch
from trialscope.exceptions import RecordingError, SMDebugRuntimeError, TrialscopeWarning

TOO_OLD = r"needs PyTorch 2\.4 or later, and this is 2\.3\.1\+cu121\."


@pytest.fixture(autouse=True)
def _uncompiled():
    torch.compiler.reset()


@pytest.fixture
def too_old(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.3.1+cu121")


def test_watch_says_that_pytorch_is_too_old_and_training_goes_on(folder, too_old):
    model = Net()
    with pytest.warns(TrialscopeWarning, match=TOO_OLD) as said, watch(model, folder) as watched:
        watched.set_batch(batch())
        assert len(train(model, sgd(model), 2, watched)) == 2
        watched.flush()
    assert (len(said), folder.exists()) == (1, False)
    with pytest.raises(RecordingError, match=TOO_OLD):
        watch(model, folder, on_error="raise")
    with pytest.raises(SMDebugRuntimeError, match=TOO_OLD):
        replay(model, folder)


def test_the_hook_says_so_too(folder, too_old):
    model = Net()
    with pytest.warns(TrialscopeWarning, match=TOO_OLD) as said, smd.Hook(folder, save_all=True) as hook:
        hook.register_module(model)
        hook.register_loss(nn.MSELoss())
        hook.record_tensor_value("loss", torch.ones(()))
        hook.save_scalar("rate", 0.1)
        assert len(train(model, sgd(model), 2)) == 2
    assert (len(said), folder.exists()) == (1, False)
    with pytest.raises(RecordingError, match=TOO_OLD):
        smd.Hook(folder, on_error="raise")


def test_preflight_does_not_let_a_script_train_on_unwatched(tmp_path):
    source = "import torch; torch.__version__ = '2.3.1'; torch.nn.ReLU()(torch.ones(1)); print('trained')"
    command = sys.executable, "-m", "trialscope", "preflight", script(tmp_path, source)[1]
    ended = run(*command, cwd=tmp_path, status=2)
    assert ("needs PyTorch 2.4" in ended.stderr, ended.stdout) == (True, "")


def test_a_vendors_early_build_counts_as_its_release(folder, monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.4.0a0+f70bd71a48.nv24.06")
    with watch(model := Net(), folder):
        train(model, sgd(model), 1)
    assert create_trial(folder).steps() == [0]


@pytest.mark.parametrize("is_strict", [True, False])
def test_activations_are_recorded_in_compiled_code_and_left_out_of_an_export(folder, is_strict):
    def ops():
        return [each.target for each in torch.export.export(model, batch()[:1], strict=is_strict).graph.nodes]

    model = Net()
    optimizer, compiled, unwatched = sgd(model), torch.compile(model, backend="eager"), ops()
    with watch(model, folder, activations=True):
        train(compiled, optimizer, 1)
        assert ops() == unwatched
        train(compiled, optimizer, 1)
    trial = create_trial(folder)
    assert trial.tensor("relu_output_0").steps() == trial.steps() == [0, 1]


def test_the_mode_of_a_compiled_model_is_known(folder):
    compiled = torch.compile(Net(), backend="eager")
    with watch(compiled, folder):
        train(compiled, sgd(compiled), 1)
        compiled.eval()(batch()[0])
    assert create_trial(folder).steps(smd.modes.EVAL) == [0]


def test_compiled_code_that_raises_has_no_frame_of_ours_and_is_left_as_it_was(folder):
    def variables():
        return [each.cell_contents for each in step.__closure__]

    @torch.compiler.disable
    def fail():
        raise KeyError

    model = Net()
    step = torch.compile(lambda inputs: (model(inputs), fail()), backend="eager")
    before = variables()
    with watch(model, folder), pytest.raises(KeyError) as raised:
        step(batch()[0])
    assert not [each for each in traceback.extract_tb(raised.tb) if "/trialscope/pytorch/" in each.filename]
    assert variables() == before
