"""Neither the tape nor a rerun shows in the run."""

import contextlib
import gc
import traceback
import weakref

import numpy as np
import pytest
import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import checkpoint
from tracing import SQRT, blame, distances, mlp, plain_loop, plain_loss, stored_traces, train
from training import Apply, sgd

import trialscope
from trialscope.pytorch._observe.close_look import CloseLook
from trialscope.pytorch._observe.data.preparation import Preparation
from trialscope.pytorch._trace import tape


class Counting(TorchFunctionMode):
    def __init__(self):
        self.calls = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.calls.append(function.__name__)
        return function(*args, **(kwargs or {}))


def modes():
    """But for those of a look, which last only for its first steps."""
    stack = torch.overrides._get_current_function_mode_stack()
    return [
        each for each in stack if not isinstance(getattr(each, "listener", None), CloseLook | Preparation)
    ]


@pytest.mark.parametrize("block", [Counting, lambda: torch.device("cpu")])
@pytest.mark.parametrize("within", ["model", "loss", "backward", "model loss", "loss backward"])
def test_the_users_blocks_may_begin_and_end_anywhere(folder, block, within):
    seen = []

    def loop(model, optimizer, data, loss_of, run):
        seen.append(mode := block())
        for step, (x, _) in enumerate(data):
            optimizer.zero_grad()
            value, stack = x, contextlib.ExitStack()
            for stage in "model", "loss", "backward":
                if stage == within.split()[0]:
                    stack.enter_context(mode)
                if stage == "backward":
                    value.backward()
                else:
                    value = model(value) if stage == "model" else distances(value).mean()
                if stage == within.split()[-1]:
                    stack.close()
            assert modes() == [] or step == 0  # which shows whether the loop clips by hand
            optimizer.step()
            assert modes() == []

    assert train(folder, mlp(), loop=loop) == SQRT
    assert getattr(seen[0], "calls", None) == getattr(seen[1], "calls", None)


def test_a_teacher_keeps_its_fused_kernel(folder):
    teacher, x = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval(), torch.randn(2, 5, 8)
    model, original = mlp(), torch.overrides.has_torch_function
    with trialscope.watch(model, folder):
        outputs = model(torch.randn(2, 4))
        with torch.no_grad(), torch.profiler.profile() as profile:
            teacher(x)
        outputs.sum().backward()
    assert "aten::_transformer_encoder_layer_fwd" in {each.name for each in profile.events()}
    assert torch.overrides.has_torch_function is original


def test_a_compiled_loss_is_not_compiled_again(folder):
    torch.compiler.reset()
    graphs, model = [], mlp()
    compiled = torch.compile(
        distances, backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True
    )
    compiled(model(torch.randn(6, 4))).sum().backward()
    with trialscope.watch(model, folder):
        compiled(model(torch.randn(6, 4))).sum().backward()
    assert len(graphs) == 1


def test_warnings_and_errors_name_the_users_line(folder):
    model = mlp()
    with trialscope.watch(model, folder):
        outputs = model(torch.randn(3, 4))
        with pytest.warns(UserWarning, match="target size") as caught:
            nn.functional.mse_loss(outputs, torch.zeros(3))
        with pytest.raises(RuntimeError, match="must match") as raised:
            outputs + torch.zeros(2)
    assert caught[0].filename == __file__
    assert [each.line for each in traceback.extract_tb(raised.tb)] == ["outputs + torch.zeros(2)"]
    assert modes() == []


def test_a_loader_runs_with_no_mode_on(folder):
    class Modes(torch.utils.data.Dataset):
        def __len__(self):
            return 4

        def __getitem__(self, index):
            return torch.full((4,), float(torch._C._len_torch_function_stack()))

    model = mlp()
    with trialscope.watch(model, folder):
        pending = model(torch.randn(2, 4))
        for workers in 0, 1:
            for x in torch.utils.data.DataLoader(Modes(), 2, num_workers=workers):
                assert not x.any()
        pending.sum().backward()
        with torch.no_grad():
            for x in torch.utils.data.DataLoader(Modes(), 2):
                model.eval()(x)
        assert modes() == []


def test_the_tape_holds_no_tensor_that_it_can_make_again(folder):
    model = mlp()
    with trialscope.watch(model, folder):
        between = model(torch.randn(2, 4)) * 2
        alive, loss = weakref.ref(between), between.sum()
        del between
        assert alive() is None
        loss.backward()


@pytest.mark.parametrize(("budget", "is_held"), [(1 << 20, True), (1000, False)])
def test_the_tape_keeps_to_its_budget(folder, budget, is_held):
    model = mlp()
    with trialscope.watch(model, folder, optimizer=(optimizer := sgd(model)), evidence_bytes=budget):
        offsets = torch.ones(1000, 1, 1)
        alive, loss = weakref.ref(offsets), (model(torch.randn(2, 4)) + offsets).sum()
        del offsets
        assert (alive() is not None) == is_held
        loss.backward()
        optimizer.step()
        gc.collect()
        assert alive() is None


def test_a_batch_beyond_the_budget_is_traced_while_the_loop_has_it(folder):
    assert train(folder, mlp(), evidence_bytes=0) == SQRT


def test_a_pass_of_too_many_calls_says_so(folder, monkeypatch):
    monkeypatch.setattr(tape, "MOST_CALLS", 3)
    assert train(folder, mlp()).op is None
    assert "more than 3 torch calls" in stored_traces(folder)[0]["reason"]


CALLS = 0


def test_a_rerun_undoes_what_the_model_does(folder, capsys):
    class Cache:
        def __init__(self):
            self.layers = [[]]

    class Busy(nn.Module):
        instances_called = 0

        def __init__(self):
            super().__init__()
            self.inner, self.draws = mlp(nn.BatchNorm1d(8)), np.random.default_rng(0)
            self.table, self.total = nn.Embedding(3, 4, max_norm=0.1), torch.zeros(())

        def forward(self, x, cache):
            global CALLS
            nonlocal count
            print("called")
            CALLS, count, Busy.instances_called = CALLS + 1, count + 1, Busy.instances_called + 1
            self.total += self.draws.random() + np.random.random()
            self.inner[0].bias.data = self.inner[0].bias.data + 1
            cache.layers[0].append(len(x))
            outside(x.detach())
            return self.inner(x + self.table.weight[0] + self.table(torch.tensor(0))).log()

    def run_once(is_watched):
        global CALLS
        nonlocal count, outside
        torch.manual_seed(0)
        np.random.seed(0)
        CALLS = count = Busy.instances_called = 0
        model, cache, hooked, outside = Busy(), Cache(), [], nn.BatchNorm1d(4)
        model.inner.register_forward_hook(lambda *_: hooked.append(1))
        with trialscope.watch(model, folder) if is_watched else contextlib.nullcontext():
            model(torch.randn(6, 4), cache).nansum().backward()
        tensors = [*model.state_dict().values(), *outside.buffers(), model.total, model.table.weight.grad]
        counts = CALLS, count, Busy.instances_called, hooked, cache.layers, capsys.readouterr().out
        return counts, model.draws.random(), np.random.random(), [each.numpy().tobytes() for each in tensors]

    count = outside = None
    assert run_once(True) == run_once(False)
    assert blame(folder).op == "log"


def test_a_rerun_within_a_checkpoint_leaves_it_whole(folder):
    def loss_of(model, x, y):
        return checkpoint(lambda x: model(x).nan_to_num().sum(), x, use_reentrant=False)

    assert train(folder, mlp(Apply(torch.log)), loss_of).op == "log"


def test_a_forward_pass_that_trains_is_not_rerun(folder):
    class Adapting(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = mlp()

        def forward(self, x):
            self.inner(x).sum().backward()
            return self.inner(x).log()

    assert train(folder, Adapting(), plain_loss).op is None


def test_a_rerun_leaves_the_loops_generator_as_it_was(folder):
    def loop(model, optimizer, data, loss_of, run):
        generator = torch.Generator().manual_seed(0)
        for x, _ in data:
            optimizer.zero_grad()
            noise = (outputs := model(x)) * torch.rand((), generator=generator)
            generator.manual_seed(generator.initial_seed() + 1)
            (distances(outputs).mean() + noise.sum()).backward()
            optimizer.step()
        torch.manual_seed(generator.initial_seed())

    assert train(folder, mlp(), loop=loop) == SQRT


def test_a_rerun_leaves_a_hidden_generator_and_a_gradients_hook_as_they_were(folder):
    class Hidden:
        __slots__ = ("generator",)

    def loop(model, optimizer, data, loss_of, run):
        hidden.generator, hooked = torch.Generator().manual_seed(0), []
        model[0].weight.register_hook(lambda _: hooked.append(1))
        plain_loop(model, optimizer, data, loss_of, run)
        torch.manual_seed(len(hooked) + int(torch.randint(1000, (), generator=hidden.generator)))

    hidden = Hidden()
    model = mlp(Apply(lambda x: x + torch.rand((), generator=hidden.generator)))
    assert train(folder, model, loop=loop) == SQRT


class Box:
    def __init__(self, x):
        self.x = x


@pytest.mark.parametrize(("has_gradients", "most"), [(False, 0), (True, 8)])
def test_an_evaluations_objects_are_let_go(folder, has_gradients, most):
    model, boxes = nn.Sequential(Apply(lambda box: box.x), mlp()), weakref.WeakSet()
    with trialscope.watch(model, folder), torch.set_grad_enabled(has_gradients):
        for _ in range(60):
            boxes.add(box := Box(torch.ones(2, 4)))
            outputs = model(box)
        del box
        assert len(boxes) <= most
        assert outputs.requires_grad == has_gradients


def test_the_tape_keeps_no_array_beyond_its_budget(folder):
    model = mlp()
    with trialscope.watch(model, folder, evidence_bytes=1000):
        outputs = model(torch.ones(2, 4))
        arrays = [np.zeros(1000), np.zeros(1000, int)]
        alive = list(map(weakref.ref, arrays))
        torch.tensor(arrays[0]), outputs.detach()[arrays[1]]
        del arrays
        assert [each() for each in alive] == [None, None]


def test_a_long_evaluation_with_gradients_is_not_all_run_again(folder):
    model = mlp(Apply(lambda x: x.abs().log()))
    nn.init.zeros_(model[0].bias)
    with trialscope.watch(model, folder):
        for step in range(100):
            outputs = model(torch.full((2, 4), float(step < 99)))
    assert not outputs.isfinite().any()
    assert blame(folder).op == "log"
    assert len(stored_traces(folder)[0]["ops"]) <= 16 * 4


@pytest.mark.parametrize("budget", [1 << 20, 100])
@pytest.mark.parametrize("is_by_hand", [False, True])
def test_only_clipping_by_hand_that_fits_is_taped_for_good(folder, is_by_hand, budget):
    model = mlp()
    with trialscope.watch(model, folder, optimizer=(optimizer := sgd(model)), evidence_bytes=budget):
        for _ in range(2):
            model(torch.ones(2, 4)).sum().backward()
            total = nn.utils.clip_grad_norm_(model.parameters(), 1)
            for weight in model.parameters():
                total += weight.grad.norm()
                if is_by_hand:
                    weight.grad.data.clamp_(-1, 1)
            is_taped = bool(modes())
            optimizer.step()
            assert modes() == []
    assert is_taped == (is_by_hand and budget > 100)


def test_a_gradient_that_the_loss_has_read_may_be_zeroed_in_place(folder):
    model = nn.Linear(4, 1)
    model.weight.grad = torch.ones(1, 4)
    with trialscope.watch(model, folder, optimizer=(optimizer := sgd(model))):
        for step in range(41):  # by when no look has a mode on
            loss = model(torch.ones(1, 4)).sum() + (1.5 - (step == 40) - model.weight.grad.mean()).log()
            optimizer.zero_grad(set_to_none=False)
            loss.backward()
            optimizer.step()
    assert blame(folder).op == "log"
