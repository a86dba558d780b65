"""The op and the line of a NaN, in loops of each kind. tests/blowups has the kinds of NaN."""

import copy
import importlib
import inspect
import json
import linecache
import math
import random
import sys

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from tracing import (
    BAD_STEP,
    SQRT,
    batches,
    blame,
    distance_loss,
    distances,
    finding,
    mlp,
    plain_loss,
    stored_traces,
    train,
)
from training import Apply

import trialscope

pytestmark = pytest.mark.usefixtures("either_path")


def zero_a_row(x, y):
    x[2] = 0


def logarithm(x):
    return x.abs().log()


LOG = ("log", "forward", "return x.abs().log()")


def log_first(*rest):
    return nn.Sequential(nn.Linear(4, 4, bias=False), Apply(logarithm), *rest, mlp())


def test_the_terminal_and_check_name_the_same_line(folder, capsys):
    assert train(folder, mlp()) == SQRT
    found, printed = finding(folder), capsys.readouterr().err
    line = distances.__code__.co_firstlineno + 2
    assert found["source"] == {
        "file": "tests/python/tracing.py",
        "line": line,
        "function": "distances",
        "text": SQRT.text,
    }
    assert (found["step"], found["tensor"]) == (BAD_STEP, "gradient/Sequential_2.bias")
    assert printed.startswith(f"trialscope: {found['message']}")
    assert f"tests/python/tracing.py:{line} in distances:  {SQRT.text}" in printed
    assert "1 exact zero" in printed


@pytest.mark.parametrize("options", [{"every": 100}, {"activations": False}, {"include": "weight"}], ids=str)
def test_what_is_not_measured_is_traced(folder, tmp_path, options):
    assert train(folder, mlp(), **options) == SQRT
    assert train(tmp_path / "forward", log_first(), plain_loss, zero_a_row, **options) == LOG


def test_tracing_can_be_turned_off(folder):
    assert train(folder, mlp(), trace=False).op is None
    assert stored_traces(folder) == []


@pytest.mark.parametrize("every", [1, 100])
@pytest.mark.parametrize("size", [2, 3])
def test_accumulation(folder, size, every):
    def loop(model, optimizer, data, loss_of, run):
        for at, (x, y) in enumerate(data, 1):
            (loss_of(model, x, y) / size).backward()
            if at % size == 0:
                optimizer.step()
                optimizer.zero_grad()

    assert train(folder, mlp(), loop=loop, every=every) == SQRT


class Checkpointed(nn.Module):
    def __init__(self, inner, is_reentrant):
        super().__init__()
        self.first, self.inner, self.is_reentrant = nn.Linear(4, 4, bias=False), inner, is_reentrant

    def forward(self, x):
        return checkpoint(self.inner, self.first(x), use_reentrant=self.is_reentrant)


@pytest.mark.parametrize("is_reentrant", [False, True])
@pytest.mark.every_value
def test_checkpointing(folder, tmp_path, is_reentrant):
    model = Checkpointed(nn.Sequential(mlp(), Apply(distances), nn.Dropout(0.1)), is_reentrant)
    assert train(folder, model, lambda model, x, y: model(x).sum()) == SQRT
    assert train(tmp_path / "forward", Checkpointed(log_first(), is_reentrant), plain_loss, zero_a_row) == LOG

    def around(model, x, y):
        points = checkpoint(model, x.requires_grad_(), use_reentrant=is_reentrant)
        return checkpoint(distances, points, use_reentrant=is_reentrant).mean()

    assert train(tmp_path / "around", mlp(), around) == SQRT


def test_autocast(folder):
    def loss_of(model, x, y):
        with torch.autocast("cpu", torch.float16):
            outputs = model(x)
        return outputs.float().square().mean()

    def enlarge(x, y):
        x[4] = 6e4

    model = nn.Sequential(nn.Linear(4, 3))
    nn.init.ones_(model[0].weight)
    assert train(folder, model, loss_of, enlarge) == ("linear", "forward", "outputs = model(x)")
    assert finding(folder)["library"]["file"] == "torch/nn/modules/linear.py"
    assert stored_traces(folder)[0]["origin"]["output"]["dtype"] == "float16"


class Noisy(nn.Module):
    """It fails only on the draws, the buffer and the attribute that it had."""

    def __init__(self):
        super().__init__()
        self.inner, self.calls, self.generator = mlp(), 0, torch.Generator().manual_seed(0)
        self.register_buffer("count", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        self.count += 1
        drawn = torch.rand(()) + torch.rand((), generator=self.generator) + random.random()
        is_due = self.calls == self.count == BAD_STEP + 1 and DRAWS.setdefault(id(self), drawn) == drawn
        return self.inner(x) + logarithm(torch.tensor(0.0 if is_due else 1.0))


class Draws:
    """In slots, where a rerun does not undo a change."""

    __slots__ = ("setdefault",)


DRAWS = Draws()


def test_a_rerun_starts_from_the_state_that_the_pass_had(folder):
    DRAWS.setdefault = {}.setdefault
    model = Noisy()
    with trialscope.watch(model, folder):
        for _ in range(BAD_STEP + 1):
            model(torch.randn(2, 4)).sum().backward()
    assert blame(folder) == LOG
    assert model.calls == model.count == BAD_STEP + 1


@pytest.mark.parametrize(
    "test", [lambda loss: not loss.isfinite(), lambda loss: not math.isfinite(loss.item())]
)
def test_a_batch_that_the_loop_skips(folder, test):
    def loop(model, optimizer, data, loss_of, run):
        for x, y in data:
            loss = loss_of(model, x, y)
            if test(loss):
                continue
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    model = mlp(nn.BatchNorm1d(8), nn.Dropout(0.5))
    found = train(folder, model, plain_loss, lambda x, y: y.fill_(-100), loop)
    assert found == ("cross_entropy", "forward", "return nn.functional.cross_entropy(model(x), y)")


class Parts(nn.Module):
    def __init__(self):
        super().__init__()
        self.towers = nn.ModuleDict({"body": nn.Sequential(nn.Identity(), mlp()), "head": nn.Linear(3, 3)})

    def embed(self, x):
        return self.towers["head"](self.towers["body"](x).sin())


def test_a_loop_that_calls_parts_of_the_model(folder, tmp_path):
    assert train(folder, Parts(), lambda model, x, y: distances(model.embed(x)).mean()) == SQRT
    deeper = train(
        tmp_path / "deeper", Parts(), lambda model, x, y: distance_loss(model.towers["body"][1], x, y)
    )
    assert deeper == SQRT


def test_a_loss_that_a_layer_leaves_behind(folder):
    class Spreading(nn.Module):
        def forward(self, x):
            self.spread = distances(x).mean()
            return x

    def loss_of(model, x, y):
        return plain_loss(model, x, y) - 0.1 * model[1].spread

    assert train(folder, mlp(Spreading()), loss_of) == SQRT


class Root(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.root = x.sqrt().detach()
        return context.root.clone()

    @staticmethod
    def backward(context, gradient):
        return gradient / (2 * context.root)


def test_a_custom_function_in_the_loss(folder):
    def loss_of(model, x, y):
        return Root.apply(model(x).diff(dim=0).square().sum(-1)).mean()

    assert train(folder, mlp(), loss_of) == ("div", "backward", "return gradient / (2 * context.root)")


def test_a_generator_whose_critic_is_updated_first(folder):
    def loop(generator, optimizer, data, loss_of, run):
        critic = nn.Linear(3, 3)
        critics = torch.optim.SGD(critic.parameters(), 0.01)
        for x, _ in data:
            made = generator(x)
            critic(made.detach()).mean().backward()
            critics.step()
            optimizer.zero_grad()
            distances(critic(made)).mean().backward()
            optimizer.step()
            critics.zero_grad()

    assert train(folder, mlp(), loop=loop) == SQRT


def test_gradients_that_the_loop_assigns(folder):
    def loop(model, optimizer, data, loss_of, run):
        for x, y in data:
            gradients = torch.autograd.grad(loss_of(model, x, y), list(model.parameters()))
            for parameter, gradient in zip(model.parameters(), gradients, strict=True):
                parameter.grad = gradient
            optimizer.step()

    assert train(folder, mlp(), loop=loop) == SQRT


def test_a_closure(folder):
    def loop(model, optimizer, data, loss_of, run):
        for x, y in data:
            optimizer.zero_grad()
            optimizer.step(lambda x=x, y=y: loss_of(model, x, y).backward())

    assert train(folder, mlp(), loop=loop) == SQRT


def test_a_model_that_overwrites_its_input(folder):
    def overwrite(x):
        return x.abs_().log_()

    found = train(folder, nn.Sequential(Apply(overwrite), mlp()), plain_loss, zero_a_row)
    assert found == ("log", "forward", "return x.abs_().log_()")


def test_preparation_after_set_batch(folder):
    def loop(model, optimizer, data, loss_of, run):
        for x, y in data:
            if run is not None:
                run.set_batch((x, y))
            optimizer.zero_grad()
            loss_of(model, logarithm(x), y).backward()
            optimizer.step()

    assert train(folder, mlp(nn.ReLU()), plain_loss, zero_a_row, loop) == ("log", "input", LOG[2])


def test_the_examples_at_fault_in_a_batch(folder):
    def spoil(x, y):
        x[1, 2] = x[4, 0] = torch.nan

    assert train(folder, mlp(), plain_loss, spoil) == (None, "input", None)
    given = stored_traces(folder)[0]["origin"]["output"]
    assert (given["tensor"], given["examples"], given["firstNonFinite"]) == (
        "Sequential_input_0",
        [1, 4],
        [1, 2],
    )


def test_a_harmless_nan_that_comes_first_is_not_blamed(folder):
    def loss_of(model, x, y):
        points = model(x)
        unused = (-points.abs()).log().nan_to_num().detach().sum() * 0
        masked = points.masked_fill(torch.eye(6, 3, dtype=torch.bool), -math.inf).softmax(-1)
        return unused + masked.square().mean() + distances(points).mean()

    assert train(folder, mlp(), loss_of) == SQRT


def test_only_evaluation_fails(folder):
    def loop(model, optimizer, data, loss_of, run):
        for x, y in data:
            with torch.no_grad():
                loss = loss_of(model.eval(), x, y)
            if run is not None:
                run.log(val_loss=loss)
            optimizer.zero_grad()
            loss_of(model.train(), x, y.clamp(min=0)).backward()
            optimizer.step()

    assert train(folder, mlp(), plain_loss, lambda x, y: y.fill_(-100), loop).op == "cross_entropy"
    assert finding(folder)["mode"] == "EVAL"


@pytest.mark.parametrize("how", ["wrapper", "afterwards", "in place", "loss"])
@pytest.mark.every_value
def test_compiled_code_is_rerun_eagerly(folder, how):
    torch.compiler.reset()
    model = called = nn.Sequential(mlp(), Apply(lambda x: x if how == "loss" else distances(x)))
    if how == "in place":
        model.compile(backend="aot_eager")
    elif how != "loss":
        called = torch.compile(model, backend="aot_eager")
    loss_of = torch.compile(distances, backend="aot_eager", fullgraph=True) if how == "loss" else torch.abs
    with trialscope.watch(called if how == "wrapper" else model, folder):
        for step in range(3):
            x = torch.randn(6, 4) if step < 2 else torch.ones(6, 4)
            loss_of(called(x)).mean().backward()
    assert blame(folder) == SQRT
    assert "eagerly" in stored_traces(folder)[0]["notes"][0]


def test_a_failure_that_does_not_come_again_is_not_pinned_on_an_op(folder, capsys):
    factors = iter([1.0] * BAD_STEP + [math.nan] + [1.0] * 9)
    model = mlp(Apply(lambda x: x * next(factors)))
    with trialscope.watch(model, folder):
        for _ in range(BAD_STEP + 1):
            model(torch.randn(2, 4)).sum().backward()
    assert (finding(folder)["tensor"], blame(folder).op) == ("1_output_0", None)
    printed = capsys.readouterr().err
    assert "in 1_output_0 (forward pass)" in printed
    assert "finite numbers the second time" in printed


def normalized(scores):
    return scores.relu() / scores.relu().sum(-1, keepdim=True)


@pytest.mark.parametrize(
    "test",
    [
        lambda shares: torch.distributions.Categorical(shares, validate_args=True).entropy(),
        lambda shares: shares.gather(1, torch.multinomial(shares, 1)),
        lambda shares: nn.functional.binary_cross_entropy(shares, torch.ones_like(shares)),
    ],
    ids=["distribution", "sampler", "loss"],
)
@pytest.mark.parametrize("is_inside", [False, True])
@pytest.mark.every_pair
def test_a_nan_that_raises_before_there_is_a_loss(folder, test, is_inside):
    model = nn.Sequential(
        nn.Linear(4, 3, bias=False), Apply(lambda x: test(normalized(x)) if is_inside else x)
    )
    nn.init.ones_(model[0].weight)
    with pytest.raises((ValueError, RuntimeError)), trialscope.watch(model, folder, on_error="raise"):
        for sign in 1, 1, -1:
            outputs = model(sign * torch.rand(2, 4))
            (outputs if is_inside else test(normalized(outputs))).sum().backward()
    assert blame(folder) == ("div", "forward", "return scores.relu() / scores.relu().sum(-1, keepdim=True)")
    assert not trialscope.create_trial(folder).check()["ok"]


def test_another_exception_is_not_put_down_to_a_nan(folder):
    model = mlp()
    with pytest.raises(KeyError), trialscope.watch(model, folder):
        {}[model(torch.ones(4)).sub(9).log().nan_to_num().dim()]
    assert trialscope.create_trial(folder).check()["ok"]


def stepping(make_optimizer, folder, spoil=lambda model, step: None, dtype=torch.float32, **options):
    model = nn.Sequential(nn.Linear(4, 3)).to(dtype)
    optimizer = make_optimizer(model.parameters())
    with trialscope.watch(model, folder, optimizer=optimizer, on_error="raise", **options):
        for step in range(6):
            optimizer.zero_grad()
            (model(torch.randn(2, 4, dtype=dtype)).mean() * 1e-3).backward()
            spoil(model, step)
            optimizer.step()
    return blame(folder)


@pytest.mark.parametrize("foreach", [False, True])
def test_an_epsilon_that_is_zero_in_float16(folder, foreach):
    found = stepping(lambda each: torch.optim.Adam(each, foreach=foreach), folder, dtype=torch.float16)
    assert found == ("addcdiv", "update", "optimizer.step()")
    assert finding(folder)["library"]["file"] == "torch/optim/adam.py"
    assert finding(folder)["message"].endswith("in addcdiv, in the optimizer's update")


@pytest.mark.parametrize("every", [1, 100])
def test_a_second_moment_that_overflows(folder, every, capsys):
    def enlarge(model, step):
        model[0].bias.grad.mul_(1e30 if step == BAD_STEP else 1)

    assert stepping(torch.optim.Adam, folder, enlarge, every=every) == (
        "addcmul",
        "update",
        "optimizer.step()",
    )
    found = finding(folder)
    assert (found["tensor"], found["step"]) == ("optimizer_state/exp_avg_sq/Sequential_0.bias", BAD_STEP)
    assert found["message"] in capsys.readouterr().err


@pytest.mark.parametrize("every", [1, 100])
def test_gradients_that_the_loop_spoils_are_not_put_down_to_the_optimizer(folder, every):
    def divide(model, step):
        if step == BAD_STEP:  # too late for the tape
            model[0].bias.grad.div_(0)

    assert stepping(torch.optim.Adam, folder, divide, every=every) == (None, "update", None)


def in_place(weight):
    weight.grad /= weight.grad.norm()


def through_data(weight):
    factor = 1 / weight.grad.data.norm()
    weight.grad.data.mul_(factor)


def assigned(weight):
    weight.grad = weight.grad * weight.detach().norm() / weight.grad.norm()


def stepped(weight):
    with torch.no_grad():
        weight -= 0.1 * weight.grad / weight.grad.abs()


def stepped_through_data(weight):
    weight.data = weight.data - weight.grad / weight.grad.norm()


def division_in(change):
    return (
        "div",
        "update",
        next(each.strip() for each in inspect.getsource(change).splitlines() if "/" in each),
    )


@pytest.mark.parametrize("every", [1, 100])
@pytest.mark.parametrize("change", [in_place, through_data, assigned])
@pytest.mark.every_pair
def test_clipping_that_is_written_by_hand(folder, change, every):
    def loop(model, optimizer, data, loss_of, run):
        for step, (x, y) in enumerate(data):
            model.zero_grad()
            (loss_of(model, x, y) * (step != BAD_STEP)).backward()
            for weight in model.parameters():
                change(weight)
            optimizer.step()

    assert train(folder, mlp(), plain_loss, loop=loop, every=every) == division_in(change)


@pytest.mark.parametrize("every", [1, 100])
@pytest.mark.parametrize("change", [stepped, stepped_through_data])
def test_an_update_that_is_written_by_hand(folder, change, every, capsys):
    model = mlp()
    with trialscope.watch(model, folder, every=every, on_error="raise"):
        for step, (x, y) in enumerate(batches()):
            model.zero_grad()
            (plain_loss(model, x, y) * (step != BAD_STEP)).backward()
            for weight in model.parameters():
                change(weight)
    assert blame(folder) == division_in(change)
    assert f"just before TRAIN step {BAD_STEP + 1}, in div, in the update" in capsys.readouterr().err


@pytest.mark.parametrize("every", [1, 100])
def test_a_running_variance_that_overflows(folder, every, capsys):
    def loss_of(model, x, y):
        return model(x).square().mean()

    found = train(
        folder,
        nn.Sequential(nn.BatchNorm1d(4)).half(),
        lambda model, x, y: loss_of(model, x.half(), y),
        lambda x, y: x.mul_(5000),
        every=every,
    )
    assert found == ("batch_norm", "forward", "return model(x).square().mean()")
    assert (finding(folder)["tensor"], finding(folder)["step"]) == ("Sequential_0.running_var", BAD_STEP)
    assert "running_var" in capsys.readouterr().err


def test_a_penalty_that_comes_before_the_model(folder):
    def loss_of(model, x, y):
        penalty = distances(x @ model[0].weight.T).mean()
        return plain_loss(model, x, y) + penalty

    assert train(folder, mlp(), loss_of) == SQRT


def test_state_that_the_failed_pass_has_spoiled_is_no_origin(folder, tmp_path):
    head = nn.BatchNorm1d(4)
    linear = nn.Sequential(nn.Linear(4, 4, bias=False))
    assert (
        train(folder, linear, lambda model, x, y: head(logarithm(model(x))).square().mean(), zero_a_row)
        == LOG
    )

    class Centring(nn.Module):
        def __init__(self):
            super().__init__()
            self.total = torch.zeros(())

        def forward(self, x):
            return x - self.total.add_(x.detach().mean())

    found = train(tmp_path / "centred", log_first(Centring()), plain_loss, zero_a_row)
    assert (found.op, found.text) in (("log", LOG[2]), (None, None))
    assert (
        "origin" not in (trace := stored_traces(tmp_path / "centred")[0]) or "outside" not in trace["origin"]
    )


@pytest.mark.parametrize("kind", ["torch", "numpy", "python", "argument"])
def test_a_generator_that_is_not_the_models_attribute(folder, kind):
    generator, draw = {
        "numpy": (np.random.default_rng(0), np.random.Generator.random),
        "python": (random.Random(0), random.Random.random),
    }.get(kind, (torch.Generator().manual_seed(0), lambda each: torch.rand((), generator=each).item()))
    twin = copy.deepcopy(generator)
    fatal = [draw(twin) for _ in range(BAD_STEP + 1)][-1]
    own = None if kind == "argument" else generator

    class Drawing(nn.Linear):
        def forward(self, x, given):
            return logarithm(super().forward(x) * (draw(given or own) - fatal))

    model = Drawing(4, 3)
    with trialscope.watch(model, folder):
        for _ in range(BAD_STEP + 1):
            model(torch.randn(2, 4), None if own else generator).sum().backward()
    assert blame(folder) == LOG
    assert draw(generator) == draw(twin)


def test_a_gradient_penalty_that_sets_requires_grad(folder):
    def loss_of(model, x, y):
        between = (model(x).detach().mean() + x).detach()
        between.requires_grad = True
        (slopes,) = torch.autograd.grad(model(between).sum(), between, create_graph=True)
        return distances(slopes).mean()

    assert train(folder, mlp(), loss_of) == SQRT


def test_a_batch_that_is_made_of_an_array_after_an_earlier_call(folder):
    def loss_of(model, x, y):
        with torch.no_grad():
            model(torch.ones(1, 4))
        return plain_loss(model, torch.tensor(x.numpy()), y)

    assert train(folder, mlp(), loss_of, lambda x, y: x[1].fill_(torch.nan)) == (None, "input", None)


def test_an_infinity_in_other_elements_is_not_blamed_for_a_nan(folder):
    def loss_of(model, x, y):
        outputs, inverse = model(x), 1 / x
        roots = inverse.sqrt()
        return outputs.sum() + roots[:, 1:].sum()

    model = mlp()
    with trialscope.watch(model, folder):
        loss_of(model, torch.tensor([[0.0, 1, 1, -1]]), None).backward()
    assert blame(folder) == ("sqrt", "forward", "roots = inverse.sqrt()")


def test_a_backward_pass_that_was_not_seen_is_not_said_to_be_finite(folder):
    def loss_of(model, x, y):
        outputs = model(x)
        with pytest.raises(RuntimeError):
            model(x[:, :2])
        return distances(outputs).mean()

    assert train(folder, mlp(), loss_of).op is None
    assert stored_traces(folder)[0]["reason"] == "its backward pass was not seen"


def test_a_file_that_is_edited_during_the_run(folder, tmp_path, monkeypatch):
    (file := tmp_path / "edited.py").write_text(
        f"DATA = '{tmp_path}/data'\ndef loss(x):\n    return x.log()\n"
    )
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "edited", edited := importlib.import_module("edited"))
    model = mlp()
    with trialscope.watch(model, folder):
        file.write_text("import torch\n\nSIZE = 3\n" + file.read_text())
        linecache.checkcache()
        edited.loss(-model(torch.ones(4)).abs()).sum().backward()
    assert blame(folder) == ("log", "forward", "return x.log()")
    stored = json.dumps(stored_traces(folder))
    assert "DATA = '~/data'" in stored
    assert str(tmp_path) not in stored


def test_a_mask_among_the_weights_is_not_blamed_for_the_batch(folder):
    model = nn.Sequential(nn.Linear(4, 4))
    with torch.no_grad():
        model[0].bias[3] = -math.inf
    assert train(folder, model, plain_loss, lambda x, y: x[1, 2].fill_(math.inf)) == (None, "input", None)


@pytest.mark.parametrize("is_whole_layer", [False, True])
def test_a_padded_row_in_the_fused_attention_of_evaluation(folder, is_whole_layer):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    x, padding = torch.randn(2, 3, 8), torch.tensor([[False] * 3, [True] * 3])

    class Encoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = layer

        def forward(self, x):
            if is_whole_layer:
                return self.layer(x, src_key_padding_mask=padding)
            return self.layer.self_attn(x, x, x, key_padding_mask=padding)[0]

    with trialscope.watch(model := Encoder().eval(), folder), torch.no_grad():
        model(x)
    assert blame(folder).op == ("transformer_encoder_layer" if is_whole_layer else "multi_head_attention")
    assert "Its mask had 1 row that was all -inf (at [1])" in " ".join(finding(folder)["details"])
