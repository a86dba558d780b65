"""Recording neither changes nor stops a run, and however the run ends the trial is sound."""

import contextlib
import copy
import os
import random
import signal
import sys

import numpy as np
import pytest
import torch
from interrupts import Interrupter
from recorders import record, start_job
from support import ROOT, assert_sound, finish, run
from torch import nn
from training import Net, batch, count_hooks, sgd, train

from trialscope import create_trial, watch
from trialscope.exceptions import RecordingError, TrialscopeWarning
from trialscope.pytorch._versions import RELEASE


@pytest.fixture(params=["watch", "hook"])
def kind(request):
    return request.param


def convolutional():
    layers = [
        nn.Conv2d(3, 8, 3),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.Dropout2d(),
        nn.Flatten(),
        nn.Linear(288, 3),
    ]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last), (4, 3, 8, 8)


def transformer():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 64, batch_first=True), 2)
    return nn.Sequential(encoder, nn.Linear(32, 3)), (4, 10, 32)


def outcome(make, recorder, autocast):
    torch.manual_seed(1), random.seed(1), np.random.seed(1)
    model, shape = make()
    optimizer, losses = torch.optim.AdamW(model.parameters()), []
    with recorder(model, optimizer):
        for is_training in (True, True, False, True, False):
            is_cast = autocast and (is_training or RELEASE > (2, 4))  # whose fused layers fail under it
            with torch.set_grad_enabled(is_training), torch.autocast("cpu", torch.bfloat16, enabled=is_cast):
                output = model.train(is_training)(torch.randn(shape))
                losses.append(output.detach().clone())
            if is_training:
                optimizer.zero_grad()
                output.square().mean().backward()
                optimizer.step()
    return [
        *losses,
        *model.state_dict().values(),
        torch.get_rng_state(),
        torch.tensor([random.random(), np.random.rand()]),
    ]


@pytest.mark.parametrize("make", [convolutional, transformer])
@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.every_pair
def test_outputs_weights_and_random_state_are_bit_identical(kind, folder, make, autocast, either_path):
    bare = outcome(make, lambda *_: contextlib.nullcontext(), autocast)
    recorded = outcome(make, lambda model, optimizer: record(kind, model, folder, optimizer), autocast)
    assert all(map(torch.equal, bare, recorded))
    trial = create_trial(folder)
    assert trial.tensor(trial.tensor_names(regex=r"(linear1|^2)_output")[0]).steps()[:2] == [0, 1]
    assert 3 in trial.tensor(trial.tensor_names(regex=r"(linear1|^2)_output")[0]).steps()


def test_closing_removes_every_hook(kind, folder):
    model = Net()
    optimizer = sgd(model)
    with record(kind, model, folder, optimizer) as recorder:
        train(model, optimizer, 1)
        assert count_hooks(model) > 0
    recorder.close()
    from torch.optim.optimizer import _global_optimizer_pre_hooks

    assert count_hooks(model) == 0
    assert not (
        optimizer._optimizer_step_pre_hooks
        or optimizer._optimizer_step_post_hooks
        or _global_optimizer_pre_hooks
    )


def test_copies_of_the_model_are_not_recorded_and_need_no_trialscope(kind, folder, tmp_path):
    model = Net()
    optimizer = sgd(model)
    with record(kind, model, folder, optimizer) as recorder:
        train(model, optimizer, 1)
        twin, twin_optimizer, twin_recorder = copy.deepcopy((model, optimizer, recorder))
        train(twin, twin_optimizer, 2)
        twin_recorder.close()
        assert count_hooks(twin) == 0
        torch.save([model, twin], tmp_path / "model.pt")
        torch.export.export(model, (batch()[0],))
        train(model, optimizer, 1)
    assert create_trial(folder).steps() == [0, 1]
    load = f"torch.load({str(tmp_path / 'model.pt')!r}, weights_only=False)"
    source = (
        f"import sys, torch; [each(torch.ones(8)) for each in {load}]; print('trialscope' in sys.modules)"
    )
    assert run(sys.executable, "-c", source, PYTHONPATH=ROOT / "tests/python").stdout == "False\n"


def test_disabled_it_touches_nothing(kind, folder, monkeypatch):
    monkeypatch.setenv("TRIALSCOPE_DISABLE", "1")
    model = Net()
    optimizer = sgd(model)
    with record(kind, model, folder, optimizer) as recorder:
        train(model, optimizer, 1, recorder if kind == "watch" else None)
        assert count_hooks(model) == 0
    assert not folder.exists()


def test_a_folder_that_cannot_be_made_warns_or_raises(kind, tmp_path):
    (tmp_path / "file").touch()
    model = Net()
    with (
        pytest.warns(TrialscopeWarning, match="A file is in the way"),
        record(kind, model, tmp_path / "file/trial"),
    ):
        train(model, sgd(model), 1)
    with pytest.raises(RecordingError, match="A file is in the way"):
        record(kind, model, tmp_path / "file/trial", on_error="raise")


FILLS_THE_DISK = """
import resource
recorder = record(kind, model, folder, optimizer, on_error=rest[0])
train(model, optimizer, 4)
recorder._recording.writer.flush()
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
train(model, optimizer, 300)
recorder.close()
print("trained")
"""


def test_a_full_disk_gives_one_warning_and_keeps_the_earlier_steps(kind, folder, tmp_path):
    result = finish(start_job(tmp_path, FILLS_THE_DISK, kind, folder, "warn"))
    assert result.stdout == "trained\n"
    assert result.stderr.count("TrialscopeWarning:") == 1
    assert "Free some space" in result.stderr and str(folder) in result.stderr
    trial = create_trial(folder)
    assert (trial.steps(), trial.loaded_all_steps) == ([0, 1, 2], False)
    assert_sound(folder)


def test_or_raises_if_asked_to(folder, tmp_path):
    assert (
        "RecordingError"
        in finish(start_job(tmp_path, FILLS_THE_DISK, "watch", folder, "raise"), status=1).stderr
    )


FORKS_AND_NEVER_CLOSES = """
class Pairs(torch.utils.data.Dataset):
    def __len__(self): return 6
    def __getitem__(self, _): return model(torch.randn(8)).detach().repeat(3)[:8]

record(kind, model, folder, optimizer)
train(model, optimizer, 1)
if os.fork() == 0:
    train(model, optimizer, 5)
    sys.exit()
os.wait()
assert not os.path.exists(folder + "/training_job_end.ts")
for x in torch.utils.data.DataLoader(Pairs(), 2, num_workers=2, multiprocessing_context="fork"):
    model(x).sum().backward()
    optimizer.step()
"""

# A suite that a shell runs in the background would otherwise pass on an ignored SIGINT.
TRAINS_FOR_EVER = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
record(kind, model, folder, optimizer)
train(model, optimizer, 10**7)
"""

RECORDS_IN_A_CHILD = """
import multiprocessing
def work():
    record(kind, model, folder, optimizer)
    train(model, optimizer, 4)
child = multiprocessing.get_context("fork").Process(target=work)
child.start(), child.join()
"""


@pytest.mark.parametrize("body", [FORKS_AND_NEVER_CLOSES, RECORDS_IN_A_CHILD], ids=["forks", "in a child"])
def test_a_script_that_forks_and_never_closes(kind, folder, tmp_path, body):
    assert "TrialscopeWarning" not in finish(start_job(tmp_path, body, kind, folder)).stderr
    trial = create_trial(folder)
    assert (trial.steps(), trial.loaded_all_steps) == ([0, 1, 2, 3], True)
    assert_sound(folder)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run(kind, folder, tmp_path, stop):
    job = start_job(tmp_path, TRAINS_FOR_EVER, kind, folder)
    create_trial(folder, timeout=120).wait_for_steps([20], timeout=120)
    job.send_signal(stop)
    assert "TrialscopeWarning" not in finish(job, status=-stop).stderr
    trial = create_trial(folder)
    assert trial.loaded_all_steps == (stop == signal.SIGINT)
    assert trial.steps() == list(range(len(trial.steps())))
    assert_sound(folder)


def test_an_interrupt_at_any_line_of_ours_leaves_a_trial_that_closes(kind, tmp_path):
    stride = int(os.environ.get("STRIDE", {"watch": 44, "hook": 11}[kind]))
    for line in range(1, 10**6, stride):
        model, folder = nn.Linear(8, 3), tmp_path / str(line)
        interrupter = Interrupter(line, lambda code: "/trialscope/" in code.co_filename)
        optimizer = sgd(model)
        # Unlike a signal, a tracer can raise just before the exit of a `with`, which is then never run.
        with (
            torch._C._EnableTorchFunction(),
            torch.enable_grad(),
            record(kind, model, folder, optimizer, on_error="raise"),
            contextlib.suppress(KeyboardInterrupt),
        ):
            train(model, optimizer, 2)
            sys.settrace(interrupter)
            train(model, optimizer, 1)
            sys.settrace(None)
        assert torch._C._len_torch_function_stack() == 0
        assert torch.overrides.has_torch_function is torch._C._has_torch_function
        trial = create_trial(folder)
        assert trial.loaded_all_steps and trial.problems() == [] and trial.steps()[0] == 0
        if not interrupter.has_come:
            break
    assert line > 100


def test_an_optimizer_that_cannot_be_looked_into_does_not_reach_the_loop(folder):
    class Guarded(torch.optim.SGD):
        @property
        def optimizer(self):
            raise RuntimeError("not set up")

    model, other = Net(), Net()
    with watch(model, folder, optimizer=sgd(model)), pytest.warns(TrialscopeWarning, match="not set up"):
        before = other.fc1.weight.clone()
        train(other, Guarded(other.parameters(), lr=0.1), 2)
    assert not torch.equal(other.fc1.weight, before)
