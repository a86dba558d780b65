"""The loss that `backward` was called on, and the wrapping that shows it."""

import contextlib

import pytest
import torch
from torch import nn
from torch._dynamo.utils import counters
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import checkpoint
from training import Apply, Net, batch, loss_of, sgd, trace, train

from trialscope import create_trial, watch
from trialscope._arrays import measure_number
from trialscope._recorder.labels import LOSS
from trialscope._watcher.entries import Entry
from trialscope.pytorch._listen import backward

EITHER_PATH = pytest.mark.usefixtures("either_path")


def losses_of(folder, name="loss"):
    series = create_trial(folder).series(name)
    return dict(zip(series["step"].tolist(), series["value"].tolist(), strict=True))


def findings(folder):
    (result,) = create_trial(folder).check(["FirstNonFinite"])["results"]
    return [(each["tensor"], each["step"]) for each in result["findings"]]


def test_listeners_are_told_once_of_the_outermost_call():
    told, originals = [], (torch.Tensor.backward, torch.autograd.backward)
    x, one = torch.ones(2, requires_grad=True), torch.ones(())
    listener = backward.BackwardListener(told.append, lambda _: told.append("after"))
    with backward.listeners.including(listener):
        loss = checkpoint(torch.sin, x, use_reentrant=True).sum()
        loss.backward(gradient=one)
        with pytest.raises(RuntimeError, match="second time"):
            torch.autograd.backward([loss])
        torch.autograd.backward(each for each in [x.sum()])
    assert [(call.roots, call.gradients) for call in told[::2]] == [
        ((loss,), (one,)),
        ((loss,), ()),
        ((), ()),
    ]
    assert told[1::2] == ["after"] * 3
    assert x.grad.tolist() == (1 + x.cos()).tolist()
    assert torch.Tensor.backward is originals[0] and torch.autograd.backward is originals[1]


def test_a_mode_knows_backward_by_either_name(folder):
    table, seen = {torch.Tensor.backward: "known"}, []

    class Mode(TorchFunctionMode):
        def __torch_function__(self, function, _types, args=(), kwargs=None):
            if function is torch.Tensor.backward:
                seen.append((table[function], function.__name__))
            return function(*args, **kwargs or {})

    model = Net()
    with watch(model, folder, on_error="raise"), Mode():
        (loss := loss_of(model)).backward()
    assert seen == [("known", "backward")] and losses_of(folder) == {0: loss.item()}


@pytest.mark.parametrize("call", [lambda loss: loss.backward(), lambda loss: torch.autograd.backward(loss)])
def test_a_compiled_step_that_calls_backward_is_compiled_as_before(folder, call):
    def calls_in(graph):
        """PyTorch 2.4 opens up a module that has hooks, and then has a node for each of its weights."""
        return sum(each.op != "get_attr" for each in graph.graph.nodes)

    def outcome(record):
        torch.compiler.reset()
        torch.manual_seed(0)
        counters.clear()
        model, graphs = Net(), []

        @torch.compile(backend=lambda graph, _: graphs.append(calls_in(graph)) or graph.forward)
        def step(x):
            loss = model(x).square().mean()
            call(loss)
            return loss.detach() + 0

        with record(model):
            losses = [step(batch()[0]).item() for _ in range(3)]
        return losses, graphs, counters["frames"]["total"]

    expected = outcome(lambda _: contextlib.nullcontext())
    assert outcome(lambda model: watch(model, folder, on_error="raise")) == expected
    assert losses_of(folder) == dict(enumerate(expected[0]))


@EITHER_PATH
@pytest.mark.parametrize("set_to_none", [False, True])
def test_a_pass_that_served_another_model_is_not_counted(folder, set_to_none):
    critic, generator, expected = Net(), nn.Linear(8, 8), {}
    optimizer, other = sgd(critic), sgd(generator)
    with watch(critic, folder, optimizer=optimizer, every=2, on_error="raise"):
        for step in range(3):
            optimizer.zero_grad(set_to_none)
            real, fake = loss_of(critic), loss_of(critic)
            real.backward()
            nn.utils.clip_grad_norm_(critic.parameters(), 0.01)
            fake.backward()
            optimizer.step()
            expected[step] = real.item() + fake.item()
            (100 + critic(generator(batch()[0])).sum()).backward()
            generator(batch()[0]).sum().backward()
            other.step()
    assert losses_of(folder) == pytest.approx(expected)


def test_a_closures_loss_is_the_one_that_the_step_returns(folder):
    model, (x, _) = nn.Linear(8, 1), batch()
    optimizer = torch.optim.LBFGS(model.parameters(), lr=0.01, max_iter=3)

    def closure():
        optimizer.zero_grad()
        (loss := model(x).square().mean()).backward()
        return loss

    with watch(model, folder, optimizer=optimizer, on_error="raise"):
        expected = {step: optimizer.step(closure).item() for step in range(2)}
    assert losses_of(folder) == expected


@pytest.mark.parametrize("divides_afterwards", [False, True])
def test_a_scaled_loss_is_unscaled(folder, divides_afterwards):
    model, scaler = Net(), torch.amp.GradScaler("cpu", 2.0**10 if divides_afterwards else 2.0**127)
    with watch(model, folder, optimizer=sgd(model), on_error="raise"):
        scaled = scaler.scale(loss := loss_of(model) + 4)
        (scaled / 2 if divides_afterwards else scaled).backward()
    assert losses_of(folder) == {0: loss.item() / (1 + divides_afterwards)}


def test_several_roots_are_added_and_a_larger_one_is_no_loss(folder):
    model = Net()
    with watch(model, folder, on_error="raise"):
        torch.autograd.backward(roots := [loss_of(model), loss_of(model)])
        model(batch()[0]).backward(torch.ones(4, 3))
    assert losses_of(folder) == {0: sum(roots).item()}


@EITHER_PATH
@pytest.mark.parametrize("every", [1, 10])
@pytest.mark.parametrize(
    ("name", "logs_bad_step", "origin"),
    [
        ("loss", False, "loss"),
        ("loss", True, "loss"),
        ("train_loss", False, "loss"),
        ("train_loss", True, "train_loss"),
    ],
)
@pytest.mark.every_pair
def test_a_run_that_logs_gets_only_the_loss_that_went_wrong(
    folder, capsys, either_path, every, name, logs_bad_step, origin
):
    model = Net()
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer, every=every, on_error="raise") as run:
        train(model, optimizer, 1)
        run.log({name: 7})
        train(model, optimizer, 2)
        (loss := loss_of(model) * torch.nan).backward()
        if either_path == "at once":
            assert run._watcher.timeline.latest.fault.origin.label == LOSS
        optimizer.step()
        if logs_bad_step:
            run.log({name: loss})
    assert (
        f"TRAIN step 3, in {'loss.' if origin == 'loss' else origin + ' (loss)'}" in capsys.readouterr().err
    )
    assert findings(folder) == [(origin, 3)]
    trial = create_trial(folder)
    recorded = {(each, step) for each in trial.tensor_names(regex="loss") for step in losses_of(folder, each)}
    assert recorded == {(name, 0), (origin, 3)}


@pytest.mark.parametrize("name", ["loss", "train_loss"])
def test_a_series_that_has_begun_goes_on_until_its_name_is_logged(folder, name):
    model = Net()
    with watch(model, folder, optimizer=(optimizer := sgd(model)), on_error="raise") as run:
        losses = train(model, optimizer, 2)
        run.log({name: 7})
        losses += train(model, optimizer, 2)
    assert losses_of(folder) == dict(enumerate([losses[0], 7] if name == "loss" else losses))


@pytest.mark.parametrize("logs", [False, True])
def test_a_term_that_is_neither_logged_nor_returned_is_the_origin(folder, logs):
    inner = Net()
    model = Apply(lambda x: {"loss": inner(x).square().mean()})
    model.inner = inner
    with watch(model, folder, optimizer=sgd(inner), on_error="raise") as run:
        loss = model(batch()[0])["loss"]
        (loss + (-loss).sqrt()).backward()
        run.log({"loss": loss} if logs else {})
    assert findings(folder) == [("backward_loss" if logs else "loss", 0)]


@EITHER_PATH
@pytest.mark.parametrize("then", ["breaks", "skips", "steps", "trains on it"])
def test_a_loss_that_the_loop_tests_counts_if_no_backward_pass_follows(folder, then):
    model = Net()
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer, every=10, on_error="raise") as run:
        train(model, optimizer, 2)
        loss_of(model).backward()
        x = batch()[0]
        loss = model(x).sum()
        run._watcher.on_checked_loss(Entry(LOSS, measure_number(torch.nan)))
        if then == "skips":
            (loss := loss_of(model)).backward()
        elif then == "trains on it":
            loss.backward()
        if then != "breaks":
            optimizer.step()
    names = {"breaks": ["loss"], "skips": ["dropped/loss"], "steps": ["loss"], "trains on it": []}[then]
    trial = create_trial(folder)
    assert [name for name, row in trace(trial, 2).items() if row["nan"]] == names
    assert [step for _, step in findings(folder)] == [2] * len(names)
    if names:
        assert trial.tensor("Net_input_0").value(2).tolist() == x.tolist()


def test_a_loss_that_is_logged_before_its_backward_pass_is_of_its_own_batch(folder):
    model, x = Net(), batch()[0]
    with watch(model, folder, optimizer=sgd(model), on_error="raise") as run:
        loss_of(model).backward()
        run.log(loss=model(x).sum() * torch.nan)
    assert create_trial(folder).tensor("Net_input_0").value(0).tolist() == x.tolist()
