"""Under torch.compile, `activations=True` records what eager code would, with no graph break."""

import contextlib
import dataclasses
import importlib
import math
import os
from functools import partial

import numpy as np
import pytest
import torch
from devices import simulated_graphs
from ranks import on_ranks
from torch import nn
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.utils import counters
from torch._functorch.aot_autograd import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._inductor.decomposition import select_decomp_table
from torch.utils.checkpoint import CheckpointPolicy, checkpoint, create_selective_checkpoint_contexts
from tracing import blame, evidence_in, finding
from training import Apply, Net, batch, count_hooks, sgd

from trialscope import create_trial, modes, watch
from trialscope.exceptions import TrialscopeWarning

WHOLE = {"backend": "aot_eager", "fullgraph": True}


@dataclasses.dataclass
class Answer:
    loss: torch.Tensor
    parts: dict


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.tanh = nn.Sequential(nn.Linear(8, 8), nn.ReLU(inplace=True)), nn.Tanh()

    def forward(self, x):
        return x + self.tanh(self.body(x))


class Blocks(nn.Module):
    def __init__(self, count=1, call=lambda block, x: block(x)):
        super().__init__()
        self.first, self.blocks = nn.Linear(8, 8), nn.ModuleList(Block() for _ in range(count))
        self.call = call

    def forward(self, x, scale):
        hidden = self.first(x)
        for block in [*self.blocks, self.blocks[0]]:
            hidden = self.call(block, hidden)
        return Answer((hidden * scale).square().mean(), {"hidden": hidden.detach()})


def loss_of(call, size):
    return call(torch.randn(size, 2, 8), scale=torch.rand(8)).loss


def in_order(rows):
    """A graph gives all the parameters' gradients at once."""
    return sorted(rows, key=lambda row: row["name"] if row["role"] == "gradient" else "")


def record(folder, make, prepare=None, loss_of=loss_of, sizes=(3, 3), **options):
    """`prepare` gives what is watched, and what is called. Gives each step's rows, and the graphs' count."""
    torch.compiler.reset()
    counters.clear()
    torch.manual_seed(0)
    model = make()
    optimizer = sgd(model)
    watched, call = prepare(model) if prepare else (model, model)
    with watch(watched, folder, optimizer=optimizer, activations=True, on_error="raise", **options):
        for size in sizes:
            optimizer.zero_grad()
            loss_of(call, size).backward()
            optimizer.step()
    assert count_hooks(model) == 0
    trial = create_trial(folder)
    return [in_order(trial.trace(step)) for step in trial.steps()], counters["stats"]["unique_graphs"]


def assert_as_eager(tmp_path, make, prepare, graphs=1, **options):
    expected, _ = record(tmp_path / "eager", make, **options)
    found, count = record(tmp_path / "compiled", make, prepare, **options)
    assert {"activation", "output_gradient"} <= {row["role"] for row in found[0]}
    for rows, eager_rows in zip(found, expected, strict=True):
        assert [row["name"] for row in rows] == [row["name"] for row in eager_rows]
        for row, eager_row in zip(rows, eager_rows, strict=True):
            figures = {key: each for key, each in eager_row.items() if isinstance(each, float)}
            close = {key: pytest.approx(each, 1e-4, 1e-7, nan_ok=True) for key, each in figures.items()}
            assert row == eager_row | close
    assert count == graphs


def wrapper(model, **options):
    return (torch.compile(model, **WHOLE | options),) * 2


def afterwards(model, **options):
    return model, torch.compile(model, **WHOLE | options)


def in_place(model):
    model.compile(**WHOLE)
    return model, model


def within_a_function(model, **options):
    return model, torch.compile(lambda *args, **kwargs: model(*args, **kwargs), **WHOLE | options)


def block_by_block(model):
    for block in model.blocks:
        block.compile(**WHOLE)
    return model, model


def test_the_record_is_that_of_eager_code(tmp_path):
    assert_as_eager(tmp_path, Blocks, in_place)


def test_skipped_steps_and_other_sizes_share_the_graph(tmp_path):
    prepare = partial(within_a_function, dynamic=True)
    assert_as_eager(tmp_path, Blocks, prepare, sizes=(3, 4, 5, 6, 7), every=2)


def test_after_closing_the_graph_is_made_once_without_the_ops(folder):
    torch.compiler.reset()
    graphs = []
    call = torch.compile(Net(), backend=lambda graph, _: graphs.append(graph.code) or graph, fullgraph=True)
    with watch(call, folder, activations=True):
        call(batch()[0])
    for _ in range(2):
        call(batch()[0])
    assert ["trialscope" in each for each in graphs] == [True, False]


def test_no_more_is_saved_for_the_backward_pass(folder):
    def saved(recording):
        def note(graph, _):
            sizes.extend(each.meta["val"].nbytes for each in graph.graph.find_nodes(op="placeholder"))
            return make_boxed_func(graph)

        torch.compiler.reset()
        sizes, model = [], nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.ZeroPad1d(1))
        backend = aot_autograd(
            fw_compiler=lambda graph, _: make_boxed_func(graph),
            bw_compiler=note,
            decompositions=select_decomp_table(),
            partition_fn=min_cut_rematerialization_partition,
        )
        with recording(call := torch.compile(model, backend=backend, fullgraph=True)):
            call(batch(64)[0]).sum().backward()
        return sum(sizes)

    importlib.import_module("torch._inductor.lowering")  # as inductor has by the time that it partitions
    assert saved(partial(watch, out_dir=folder, activations=True)) == saved(contextlib.nullcontext)


def test_like_blocks_share_the_graph(tmp_path):
    assert_as_eager(tmp_path, partial(Blocks, 3), block_by_block)


def recomputing_all():
    return create_selective_checkpoint_contexts(lambda *_, **__: CheckpointPolicy.MUST_RECOMPUTE)


@pytest.mark.parametrize(
    ("prepare", "options", "graphs"),
    [
        (wrapper, {"use_reentrant": False, "context_fn": recomputing_all}, 1),
        (block_by_block, {"use_reentrant": False}, 1),
        (block_by_block, {"use_reentrant": True}, 2),
    ],
)
def test_a_checkpoint_is_recorded_once(tmp_path, prepare, options, graphs):
    def make():
        model = Blocks(call=lambda block, x: checkpoint(block, x, **options))
        model.blocks[0].body[1].inplace = "context_fn" not in options
        return model

    assert_as_eager(tmp_path, make, prepare, graphs)


def test_autocast_and_a_scaler(tmp_path):
    def scaled_loss(call, size):
        with torch.autocast("cpu"):
            return torch.amp.GradScaler("cpu").scale(call(batch(size)[0]).float().square().mean())

    assert_as_eager(tmp_path, Net, wrapper, loss_of=scaled_loss, sizes=[3])


def test_a_model_that_was_compiled_and_called_before(tmp_path):
    def called(model):
        model, call = afterwards(model, backend="eager")
        with torch.random.fork_rng([]):
            loss_of(call, 3)
        return model, call

    assert_as_eager(tmp_path, Blocks, called, graphs=2)


def test_a_model_with_graph_breaks_of_its_own(tmp_path):
    def with_break(block, x):
        torch._dynamo.graph_break()
        return block(x)

    assert_as_eager(
        tmp_path, partial(Blocks, call=with_break), partial(wrapper, backend="eager", fullgraph=False), 2
    )


def test_a_transformers_layers_are_recorded_after_an_evaluation(folder):
    torch.compiler.reset()
    model = nn.Sequential(nn.TransformerEncoderLayer(8, 2, 8, 0, batch_first=True))
    call, optimizer = torch.compile(model, backend="eager", fullgraph=True), sgd(model)
    with watch(model, folder, optimizer=optimizer, activations=True, on_error="raise"):
        for each in model, call:
            with torch.no_grad():
                each.eval()(torch.randn(2, 3, 8))
            call.train()(torch.randn(2, 3, 8)).sum().backward()
            optimizer.step()
    assert create_trial(folder).tensor("0.linear1_output_0").steps(modes.TRAIN) == [0, 1]


@pytest.mark.parametrize(
    "around",
    [
        lambda layer, x: torch.cond(x.sum() > 0, layer, lambda x: -layer(x), (x,)),
        lambda layer, x: torch.vmap(layer)(x),
    ],
)
def test_where_no_op_can_go_the_layer_is_left_out(folder, around):
    torch.compiler.reset()
    layer = nn.Tanh()
    model = nn.Sequential(nn.Linear(8, 8), Apply(lambda x: around(layer, x)))
    model[1].layer = layer
    call = torch.compile(model, backend="eager", fullgraph=True)
    with watch(call, folder, activations=True, on_error="raise"), torch.no_grad():
        call.eval()(batch()[0])
    names = create_trial(folder).tensor_names(collection="activations")
    assert names == ["0_output_0", "1_output_0", "Sequential_output_0"]


def test_nothing_is_lent_to_the_loops_own_cuda_graph(folder):
    torch.compiler.reset()
    model, inputs = Net().eval(), batch()[0]
    call = torch.compile(model, **WHOLE)
    with simulated_graphs(), watch(model, folder, activations=True, on_error="raise"), torch.no_grad():
        call(inputs)
        with (
            torch.cuda.graph(graph := torch.cuda.CUDAGraph()),
            torch.compiler.set_stance("eager_on_recompile"),
        ):
            call(inputs)
        with pytest.warns(TrialscopeWarning, match="layers' outputs are not recorded"):
            graph.replay()
    assert create_trial(folder).tensor("fc1_output_0").steps() == [0]


def _in_parallel(tmp_path):
    torch.distributed.init_process_group("gloo")
    torch.distributed._DEFAULT_FIRST_BUCKET_BYTES = 1  # the compiler splits the graph at each bucket

    def replicated(model):
        return (nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1e-4),) * 2

    def compiled(model):
        return wrapper(replicated(model)[0], fullgraph=False)

    def run(name, prepare):
        return record(tmp_path / name, Net, prepare, lambda call, _: call(batch()[0]).square().sum())[0][1]

    with torch._functorch.config.patch(unlift_effect_tokens=True):  # as inductor sets it
        as_inductor = run("unlifted", compiled)
    return run("eager", replicated), as_inductor, run("other", compiled)


def test_ddp_which_splits_the_graph(tmp_path):
    [(expected, as_inductor, otherwise)] = on_ranks(_in_parallel, tmp_path, count=1)
    assert [row["name"] for row in as_inductor] == [row["name"] for row in expected]
    assert [row["l2"] for row in as_inductor] == pytest.approx([row["l2"] for row in expected], rel=1e-5)
    assert [row["name"] for row in otherwise if row["role"] == "activation"] == ["Net_output_0"]


def rooted(x):
    return x.sqrt()


def trace_a_nan(folder, prepare):
    torch.compiler.reset()
    model = nn.Sequential(nn.Linear(2, 2), Apply(rooted), nn.ReLU(), Apply(torch.neg), nn.Linear(2, 2))
    nn.init.eye_(model[0].weight), nn.init.zeros_(model[0].bias)
    watched, call = prepare(model)
    with watch(watched, folder, activations=True, on_error="raise"):
        for first in 1.0, -1.0:
            call(torch.tensor([[first, 4.0]])).sum().backward()
    assert (finding(folder)["tensor"], *blame(folder)) == ("1_output_0", "sqrt", "forward", "return x.sqrt()")


@pytest.mark.parametrize("prepare", [wrapper, within_a_function])
def test_a_nan_is_named_and_traced(folder, prepare):
    trace_a_nan(folder, prepare)
    stored = evidence_in(create_trial(folder))
    if not os.environ.get("LATE"):  # on a GPU the graph has reused the output by the time that it is known
        np.testing.assert_array_equal(np.frombuffer(stored["1_output_0", 1], "f"), [math.nan, 2])
    np.testing.assert_array_equal(np.frombuffer(stored["Sequential_input_0", 1], "f"), [-1, 4])


@pytest.mark.usefixtures("late")
def test_no_buffer_of_the_graph_is_kept_for_figures_that_come_late(folder):
    trace_a_nan(folder, afterwards)
    names = {name for name, _ in evidence_in(create_trial(folder))}
    assert "Sequential_input_0" in names
    assert not any("_output_" in name for name in names)
