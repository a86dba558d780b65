"""NaNs that are hard to keep hold of: late in a long pass, in dropped batches, and just before a kill."""

import os
import signal

import pytest
import torch
from late import read_if_late
from recorders import start_job
from support import assert_sound, finish, messages
from torch import nn
from training import Apply, Net, assert_measured, batch, loss_of, sgd, trace, train

from trialscope import create_trial, modes, watch

EITHER_PATH = pytest.mark.usefixtures("either_path")


def findings(folder):
    (result,) = create_trial(folder).check(["FirstNonFinite"])["results"]
    return [(each["tensor"], each["step"]) for each in result["findings"]]


def ruins(loss):
    """Finite, with a NaN derivative."""
    return (loss * 0).sqrt()


class Recurrent(nn.Module):
    def __init__(self, wrap):
        super().__init__()
        self.wrap, self.cell, self.head = (
            wrap,
            Apply(lambda pair: wrap(pair[1] / 2 + pair[0].log())),
            nn.Linear(4, 1),
        )

    def forward(self, xs):
        state = torch.zeros(4)
        for x in xs:
            state = self.cell((x, state))
            state = state["state"] if isinstance(state, dict) else state
        return self.head(state)


@EITHER_PATH
@pytest.mark.parametrize("call", [255, 256, 700])
@pytest.mark.parametrize(
    ("wrap", "stem"), [(lambda x: x, "cell_output"), (lambda x: {"state": x}, "cell_output_state")]
)
@pytest.mark.every_value
def test_a_cell_is_named_at_any_call(folder, capsys, call, wrap, stem):
    model, xs = Recurrent(wrap), torch.ones(800, 4)
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer):
        for step in range(2):
            xs[call] = -1 if step == 1 else 1
            model(xs).sum().backward()
            optimizer.step()
    assert f"step 1, in {stem}_{call} (forward pass)" in capsys.readouterr().err
    assert findings(folder)[0] == (f"{stem}_{call}", 1)
    trial = create_trial(folder)
    assert len(trial.tensor_names(regex="^cell_output")) == 256 + (call > 255)
    assert trial.tensor("cell_input_0").value(1).tolist() == [-1] * 4


@EITHER_PATH
def test_a_watched_cell_that_the_loop_calls_is_named_at_any_call(folder, capsys):
    model = nn.Sequential(nn.Linear(2, 2), Apply(lambda x: x))
    with watch(model, folder, optimizer=sgd(model)):
        state = torch.ones(2)
        for call in range(400):
            model[1].function = (lambda x: x * torch.nan) if call == 300 else torch.tanh
            state = model(state)
        state.sum().backward()
    assert "in 1_output_300 (forward pass)" in capsys.readouterr().err


@EITHER_PATH
@pytest.mark.parametrize("fatal_at", [2, 3, 6])
@pytest.mark.parametrize("dropped", ["forward", "backward", "given"])
@pytest.mark.every_pair
def test_a_dropped_batch_leaves_the_next_its_record_and_a_fatal_one_its_evidence(
    folder, capsys, dropped, fatal_at
):
    model, gradients = Net(), []
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer, on_error="raise") as run:
        for step in range(fatal_at + 1):
            if step in (2, 4) and dropped == "backward":
                ruins(loss_of(model)).backward()
                assert not model.fc1.weight.grad.isfinite().all()
                if step == fatal_at:  # to an observer, the same as one bad batch among accumulated ones
                    optimizer.zero_grad()
                    loss_of(model).backward()
            elif step in (2, 4):
                x = torch.full((4, 8), torch.nan)
                if dropped == "given":
                    run.set_batch(x)
                model(x)
            x = batch()[0]
            if dropped == "given":
                run.set_batch(x)
            optimizer.zero_grad()
            loss = model(x).square().mean()
            (ruins(loss) if step == fatal_at else loss).backward()
            gradients.append(model.fc2.weight.grad.clone())
            optimizer.step()
            run.log(loss=loss)
    told = messages(capsys)
    assert len(told) <= 2 and "NaN at TRAIN step 2" in told[0]
    assert f"more NaN at TRAIN step {fatal_at}, in gradient/Net_fc2" in told[-1]
    trial = create_trial(folder)
    assert trial.steps() == list(range(fatal_at + 1))
    for step, gradient in enumerate(gradients[:-1]):
        assert_measured(trace(trial, step)["gradient/Net_fc2.weight"], gradient)
    assert trial.tensor("Net_input_0").value(fatal_at).tolist() == x.tolist()
    fatal, *harmless = findings(folder)
    assert fatal == ("gradient/Net_fc2.bias", fatal_at) and 2 in [step for _, step in harmless]
    assert_sound(folder)


@EITHER_PATH
@pytest.mark.parametrize("how", ["no_grad", "detach"])
def test_a_target_that_no_gradient_reaches_is_still_the_origin(folder, capsys, how):
    model = Net()
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer) as run:
        train(model, optimizer, 1, run)
        with torch.set_grad_enabled(how == "detach"):
            target = model(batch()[0] * torch.nan).detach()
        loss = (model(batch()[0]) - target).square().mean()
        loss.backward()
        optimizer.step()
        run.log(loss=loss)
        with torch.no_grad():
            model(batch()[0])
        train(model, optimizer, 2, run)
    (told,) = messages(capsys)
    assert "first NaN at TRAIN step 1, in Net_input_0" in told
    assert findings(folder) == [("Net_input_0", 1)]


def test_the_second_of_two_views_is_a_batch_too(folder):
    model = Net()
    with watch(model, folder):
        (model(batch()[0]) + model(batch()[0] * torch.nan)).sum().backward()
    (finding,) = create_trial(folder).check(["FirstNonFinite"])["results"][0]["findings"]
    assert (finding["tensor"], finding["pass"]) == ("Net_input_1", "input")
    assert finding["message"].endswith("in mul, as the batch was prepared")


@pytest.mark.parametrize("is_trained_on", [False, True])
def test_a_nan_in_eval_mode_is_written_before_its_mode_is_known(folder, capsys, is_trained_on):
    model = Net()
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer):
        train(model, optimizer, 2)
        loss = model.eval()(batch()[0] * torch.nan).sum()
        read_if_late(loss)
        assert findings(folder) == [("Net_input_0", 2)]
        if is_trained_on:
            loss.backward()
            optimizer.step()
        with torch.no_grad():
            loss_of(model)
    trial = create_trial(folder)
    steps = [f"{trial.mode(step).name} step {trial.mode_step(step)}" for step in trial.steps()[2:]]
    assert steps == (["TRAIN step 2", "EVAL step 0"] if is_trained_on else ["EVAL step 0", "EVAL step 1"])
    assert f"first NaN at {steps[0]}" in capsys.readouterr().err
    assert_sound(folder)


@EITHER_PATH
@pytest.mark.parametrize("logs_first", [False, True])
def test_a_bad_batch_is_named_at_a_step_that_every_leaves_out(folder, capsys, logs_first):
    model = Net()
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer, every=10) as run:
        train(model, optimizer, 3, run)
        loss = model(batch()[0] * torch.nan).sum()
        if logs_first:
            run.log(loss=loss)
        loss.backward()
        optimizer.step()
        run.log(loss=loss)
        train(model, optimizer, 3, run)
    assert "first NaN at TRAIN step 3, in Net_input_0 (batch)" in capsys.readouterr().err
    assert findings(folder)[0] == ("Net_input_0", 3)


@EITHER_PATH
def test_a_nan_that_a_scaler_skips_for_good_is_reported_after_an_earlier_one(folder, capsys):
    model, scaler = Net(), torch.amp.GradScaler("cpu")
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer):
        for step in range(20):
            optimizer.zero_grad()
            scaler.scale(model(batch()[0] * (torch.nan if step == 1 or step >= 5 else 1)).sum()).backward()
            scaler.step(optimizer)
            scaler.update()
    assert capsys.readouterr().err.count("trialscope: ") == 2
    assert [
        step for step in range(20) if trace(create_trial(folder), step)["Net_input_0"]["saved"] == "values"
    ] == [1, 7]


@pytest.mark.parametrize("seen_in", ["forward", "backward", "loss", "evaluation"])
def test_a_step_that_goes_wrong_can_be_read_at_once_and_is_completed_later(folder, seen_in):
    model = Net()
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer) as run:
        train(model, optimizer, 2, run)
        model.train(seen_in != "evaluation")
        with torch.set_grad_enabled(model.training):
            loss = model(batch()[0] * (torch.nan if seen_in in ("forward", "evaluation") else 1)).sum()
        if seen_in == "backward":
            ruins(loss).backward()
        elif seen_in == "loss":
            run.log(loss=loss / 0)
        read_if_late(loss)
        if seen_in == "backward" and os.environ.get("LATE"):  # a read after that pass is not heard
            run.flush()
        follower = create_trial(folder)
        assert follower.steps() == [0, 1, 2] and findings(folder)[0][1] == 2
        evidence = follower.tensor("Net_input_0").value(2)
        (events,) = folder.glob("events/*/*")
        written = events.stat().st_ino
        if model.training:
            optimizer.step()
        run.log(score=5)
    for trial in (follower, create_trial(folder)):
        assert trial.steps() == [0, 1, 2] and trial.problems() == []
        assert trial.series("score")["step"].tolist() == [2]
        assert trial.tensor("Net_input_0").value(2).tobytes() == evidence.tobytes()
    assert events.stat().st_ino == written
    assert_sound(folder)


def test_a_step_that_was_written_twice_is_set_aside_whole(folder):
    model = Net()
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer) as run:
        train(model, optimizer, 1, run)
        model(batch()[0] * torch.nan)
        (loss,) = train(model, optimizer, 1, run)
    with watch(model, folder, optimizer=optimizer, resume=True, start_step=1) as run:
        train(model, optimizer, 1, run)
    assert findings(folder) == []
    earlier = create_trial(folder, attempt=0)
    assert earlier.series("loss", modes.TRAIN)["value"][1] == loss
    assert earlier.tensor("Net_input_0").value(1).shape == (4, 8)
    assert_sound(folder)


IS_TERMINATED = """
import signal
run = record(kind, model, folder, optimizer)
train(model, optimizer, 3, run)
loss = model(batch()[0] * torch.nan).sum()
loss.backward()
optimizer.step()
run.log(loss=loss)
os.kill(os.getpid(), signal.SIGTERM)
"""


def test_sigterm_does_not_lose_the_step_of_a_nan(folder, tmp_path):
    told = finish(start_job(tmp_path, IS_TERMINATED, "watch", folder), status=-signal.SIGTERM).stderr
    assert "first NaN at TRAIN step 3" in told
    assert findings(folder)[0] == ("Net_input_0", 3)
    assert create_trial(folder).series("loss")["nan"].tolist() == [0, 0, 0, 1]
    assert_sound(folder)
