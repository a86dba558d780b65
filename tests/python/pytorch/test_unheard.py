"""Updates that no hook hears, and loops that have none. A run's losses never become one point."""

import contextlib
import copy

import pytest
import torch
from torch import nn
from training import Net, assert_measured, batch, loss_of, sgd, trace

from trialscope import create_trial, modes, watch
from trialscope.exceptions import TrialscopeWarning
from trialscope.pytorch._versions import RELEASE


@contextlib.contextmanager
def omitting(what, model, folder, **options):
    with (
        pytest.warns(TrialscopeWarning, match=what),
        watch(model, folder, on_error="raise", **options) as run,
    ):
        yield run
    assert len(create_trial(folder).omissions()) == 1


def losses_in(folder, mode=modes.TRAIN):
    series = create_trial(folder).series("loss", mode)
    return dict(zip(series["step"].tolist(), series["value"].tolist(), strict=True))


def descend(parameter, gradient):
    """As a fused kernel does, with no new version."""
    parameter.data.sub_(gradient, alpha=0.1)


def by_hand(model):
    (loss := loss_of(model)).backward()
    for each in model.parameters():
        descend(each, each.grad)
        each.grad = None
    return loss


def within_backward(model):
    def update(parameter):
        descend(parameter, parameter.grad)
        parameter.grad = None

    with contextlib.ExitStack() as hooks:
        for each in model.parameters():
            hooks.enter_context(each.register_post_accumulate_grad_hook(update))
        (loss := loss_of(model)).backward()
    return loss


def without_backward(model):
    loss, parameters = loss_of(model), list(model.parameters())
    for each in zip(parameters, torch.autograd.grad(loss, parameters), strict=True):
        descend(*each)
    return loss


def out_of_sight(model):
    loss = by_hand(twin := copy.deepcopy(model))
    model.load_state_dict(twin.state_dict())
    return loss.item()


@pytest.mark.parametrize("steps", [4, 12])
@pytest.mark.parametrize(
    ("step", "logs"),
    [
        (by_hand, False),
        *((each, True) for each in (by_hand, within_backward, without_backward, out_of_sight)),
    ],
)
@pytest.mark.every_pair
def test_a_step_ends_when_the_weights_have_moved(folder, capsys, either_path, step, logs, steps):
    model, losses = Net(), []
    with omitting("cannot be heard", model, folder, optimizer=sgd(model)) as run:
        for _ in range(steps):
            losses.append(torch.as_tensor(step(model)).item())
            run.log({"length": 1, "loss": losses[-1]} if logs else {})
    assert losses_in(folder) == pytest.approx(dict(enumerate(losses)))
    assert capsys.readouterr().err == ""


class Unhooked(torch.optim.Optimizer):
    def __init__(self, parameters):
        self.param_groups = [{"params": list(parameters)}]

    def step(self): ...


@pytest.mark.parametrize("is_given", [True, False])
def test_unheard_updates_of_accumulated_batches(folder, is_given):
    model, losses = Net(), []
    optimizer = Unhooked(model.parameters())
    with omitting("cannot be heard", model, folder, optimizer=optimizer if is_given else None):
        for _ in range(12):
            (first := loss_of(model)).backward()
            weight = model.fc1.weight.detach().clone()
            losses.append(first.item() + by_hand(model).item())
    assert losses_in(folder) == pytest.approx(dict(enumerate(losses)))
    assert_measured(trace(create_trial(folder), 11)["Net_fc1.weight"], weight)


def test_a_loop_that_goes_out_of_sight_after_its_first_steps(folder):
    model, losses = Net(), []
    optimizer = sgd(model)
    with omitting("cannot be heard", model, folder) as run:
        for step in range(6):
            if step < 2:
                (loss := loss_of(model)).backward()
                optimizer.step()
                optimizer.zero_grad()
            losses.append(loss.item() if step < 2 else out_of_sight(model))
            run.log(loss=losses[-1])
    assert losses_in(folder) == pytest.approx(dict(enumerate(losses)))


def test_weights_that_are_perturbed_within_a_step_end_none(folder, late):
    model, waits = Net(), []
    with watch(model, folder, optimizer=(optimizer := sgd(model)), on_error="raise"):
        for _ in range(3):
            late.clear()
            for _ in range(3):
                by_hand(model)
            loss_of(model).backward()
            optimizer.step()
            optimizer.zero_grad()
            waits.append(len(late))
    assert (create_trial(folder).steps(), waits[1:]) == ([0, 1, 2], [4 + 1] * 2)


def moved_by_forward(model, optimizer, run):
    with model.register_forward_pre_hook(lambda *_: descend(model.fc1.weight, 0.01)):
        for _ in range(12):
            loss_of(model).backward()
    optimizer.step()


def attacked_and_restored(model, optimizer, run):
    for _ in range(6):
        loss_of(model).backward()
        weight = model.fc1.weight.data.clone()
        descend(model.fc1.weight, -model.fc1.weight.grad.sign())
        loss_of(model).backward()
        model.fc1.weight.data = weight
    optimizer.step()


def moved_before_a_rollout(model, optimizer, run):
    (loss := loss_of(model)).backward()
    optimizer.step()
    run.log(loss=loss)
    descend(model.fc1.weight, 0.01)
    for reward in range(3):
        run.log(reward=reward)


@pytest.mark.parametrize("step", [moved_by_forward, attacked_and_restored, moved_before_a_rollout])
def test_moves_that_are_no_updates_end_no_step(folder, step):
    optimizer = sgd(model := Net())
    with watch(model, folder, on_error="raise") as run:
        for _ in range(2):
            optimizer.zero_grad()
            step(model, optimizer, run)
    assert (create_trial(folder).steps(), create_trial(folder).omissions()) == ([0, 1], [])


def test_losses_of_a_model_that_never_trains_are_not_averaged(folder):
    with omitting("cannot be told apart", Net(), folder) as run:
        run.log(seed=1)
        for step in range(20):
            run.log(loss=step)
    assert create_trial(folder).tensor_names() == ["seed"]


@pytest.mark.parametrize("every", [1, 2])
@pytest.mark.parametrize("to_none", [True, False])
def test_optimizers_that_step_within_the_backward_pass(folder, either_path, to_none, every):
    model, gradients, losses = Net(), {}, []
    optimizers = {each: torch.optim.Adam([each]) for each in model.parameters()}

    def update(parameter):
        gradients[parameter] = parameter.grad.clone()
        optimizers[parameter].step()
        optimizers[parameter].zero_grad(to_none)

    for each in model.parameters():
        each.register_post_accumulate_grad_hook(update)
    with watch(model, folder, every=every, on_error="raise"):
        for _ in range(3):
            before = model.fc2.weight.detach().clone()
            (loss := loss_of(model)).backward()
            losses.append(loss.item())
    assert losses_in(folder) == dict(enumerate(losses))
    rows, weight = trace(create_trial(folder), 2), model.fc2.weight
    assert_measured(rows["Net_fc2.weight"], before)
    assert_measured(rows["gradient/Net_fc2.weight"], gradients[weight])
    assert_measured(
        rows["optimizer_state/exp_avg/Net_fc2.weight"], optimizers[weight].state[weight]["exp_avg"]
    )
    assert_measured(rows["update_ratio/Net_fc2.weight"], (weight - before).norm() / before.norm())
    norm = torch.cat([each.flatten() for each in gradients.values()]).norm()
    assert_measured(rows["optimizer/gradient_norm"], norm)


# On PyTorch 2.4 such code still calls the layers' hooks, as a loop does that calls only parts of its model.
@pytest.mark.parametrize("is_watched_first", [True, False] if RELEASE >= (2, 5) else [True])
def test_a_step_that_is_compiled_whole(folder, is_watched_first):
    torch.compiler.reset()
    model = Net()
    optimizer, loss_for = sgd(model), torch.compile(lambda x, y: score(x, y), backend="eager")

    def score(x, y):
        return nn.functional.cross_entropy(model(x), y)

    @torch.compile(backend="eager")
    def step(x, y):
        (loss := score(x, y)).backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    if not is_watched_first:
        step(*batch()), step(*batch())
        with torch.no_grad():
            model.eval(), loss_for(*batch()), model.train()
    losses = {modes.TRAIN: [], modes.EVAL: []}
    watching = (
        watch(model, folder, on_error="raise") if is_watched_first else omitting("compiled", model, folder)
    )
    with watching as run:
        for mode in [*[modes.TRAIN] * 3, modes.EVAL, modes.EVAL] * 2:
            model.train(mode is modes.TRAIN)
            with torch.set_grad_enabled(model.training):
                losses[mode].append(float((step if model.training else loss_for)(*batch())))
            run.log(loss=losses[mode][-1])
    for mode, expected in losses.items():
        assert losses_in(folder, mode) == dict(enumerate(expected))
