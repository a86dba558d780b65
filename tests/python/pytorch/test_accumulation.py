"""Gradients are measured once for each update, and are those from before clipping."""

import pytest
import torch
from torch import nn
from tracing import finding
from training import Net, assert_measured, loss_of, sgd, trace
from usual_loops import Loop

from trialscope import create_trial, watch
from trialscope.pytorch._watch.meter import TorchMeter

pytestmark = pytest.mark.usefixtures("either_path")
NAME = "gradient/Net_fc2.weight"


def clip_by_hand(model):
    for each in model.parameters():
        each.grad.data.clamp_(-1e-3, 1e-3)


CLIPS = {
    "none": lambda _: None,
    "norm": lambda model: nn.utils.clip_grad_norm_(model.parameters(), 1e-3),
    "value": lambda model: nn.utils.clip_grad_value_(model.parameters(), 1e-3),
    "by hand": clip_by_hand,
}
if hasattr(nn.utils, "clip_grads_with_norm_"):
    CLIPS["as Accelerate does"] = lambda model: nn.utils.clip_grads_with_norm_(
        model.parameters(), 1e-3, nn.utils.get_total_norm([each.grad for each in model.parameters()])
    )


@pytest.fixture
def measured(monkeypatch):
    """The step of each time."""
    steps, original = [], TorchMeter.measure_gradients

    def spy(meter, step, *arguments, **keywords):
        steps.append(step.mode_step)
        original(meter, step, *arguments, **keywords)

    monkeypatch.setattr(TorchMeter, "measure_gradients", spy)
    return steps


def accumulate(folder, passes, clip, scales=False):
    """Gives each step's gradient from before clipping."""
    model, gradients = Net(), []
    optimizer, scaler = sgd(model), torch.amp.GradScaler("cpu", init_scale=64, enabled=scales)
    with watch(model, folder, optimizer=optimizer, on_error="raise"):
        for step, count in enumerate(passes):
            optimizer.zero_grad()
            for _ in range(count):
                scaler.scale(loss_of(model)).backward()
            with torch._C.DisableTorchFunction():  # or the loop would be seen to look at them
                gradients.append(model.fc2.weight.grad / scaler.get_scale())
            scaler.unscale_(optimizer)
            clip[step](model) if isinstance(clip, list) else clip(model)
            scaler.step(optimizer)
            scaler.update()
    return gradients


@pytest.mark.parametrize("scales", [False, True])
@pytest.mark.parametrize("clip", CLIPS)
@pytest.mark.every_pair
def test_an_update_that_comes_early_has_its_gradients_too(folder, measured, clip, scales):
    gradients = accumulate(folder, [4, 4, 4, 2], CLIPS[clip], scales)
    trial = create_trial(folder)
    for step, gradient in enumerate(gradients):
        assert_measured(trace(trial, step)[NAME], gradient)
    assert [measured.count(step) for step in range(4)] == (
        [4, 4, 4, 2] if clip == "by hand" else [4, 1, 1, 1]
    )


def test_gradients_that_were_changed_unheard_are_left_out_once(folder):
    def halve(model):
        model.fc2.weight.grad /= 2

    gradients = accumulate(folder, [3, 2, 1], [CLIPS["none"], halve, halve])
    trial = create_trial(folder)
    assert not {NAME, "optimizer/gradient_norm"} & trace(trial, 1).keys()
    assert_measured(trace(trial, 2)[NAME], gradients[2])


def test_a_loop_that_clips_by_hand_only_now_and_then(folder):
    def look(model):
        assert model.fc2.weight.grad.norm() < 1e3

    gradients = accumulate(folder, [3, 3, 2], [look, look, clip_by_hand])
    assert_measured(trace(create_trial(folder), 2)[NAME], gradients[2])


def test_a_run_that_ends_before_the_update_has_those_so_far(folder):
    model = Net()
    with watch(model, folder, optimizer=(optimizer := sgd(model)), on_error="raise"):
        for batch in range(5):
            loss_of(model).backward()
            if batch == 2:
                optimizer.step()
    assert_measured(trace(create_trial(folder), 1)[NAME], model.fc2.weight.grad)


@pytest.mark.parametrize("place", range(3))
def test_a_nan_of_any_backward_pass_is_traced_to_its_line(folder, place):
    loop = Loop(passes=3, clips=True, fault="backward", bad_batches=range(6 + place, 7 + place))
    with loop.start(folder):
        loop.train(4)
    found = finding(folder)
    assert (found["step"], found["pass"], found["source"]["text"]) == (
        2,
        "backward",
        "return (loss * 0).sqrt()",
    )
