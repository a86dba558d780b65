"""Under torch.compile."""

import contextlib

import pytest
import torch
from numpy.testing import assert_array_equal
from torch import nn
from training import Net, assert_measured, loss_of, sgd, trace, train

import trialscope.pytorch as smd
from trialscope import create_trial, modes, watch
from trialscope.pytorch._versions import HAS_GRAPH_TAPS, RELEASE


@pytest.fixture(autouse=True)
def _uncompiled():
    torch.compiler.reset()


class Graphs(list):
    def __call__(self, graph, _):
        self.append(graph)
        return graph.forward


def compiled(how, model, record, **options):
    """Gives what to call, and the recorder."""
    if how == "the wrapper is recorded":
        wrapper = torch.compile(model, **options)
        return wrapper, record(wrapper)
    recorder = record(model)
    if how == "in place":
        model.compile(**options)
        return model, recorder
    return torch.compile(model if how == "wrapped afterwards" else lambda x: model(x), **options), recorder


WAYS = pytest.mark.parametrize(
    "how", ["the wrapper is recorded", "wrapped afterwards", "in place", "within a function"]
)
MODELS = pytest.mark.parametrize(
    "make", [Net, lambda: nn.Sequential(nn.Linear(8, 4), nn.ReLU(), nn.Linear(4, 3))]
)


def hooked(folder, **options):
    def record(model):
        hook = smd.Hook(folder, save_config=smd.SaveConfig(save_interval=1), **options)
        hook.register_module(model)
        return hook

    return record


@WAYS
@MODELS
@pytest.mark.every_value
def test_watch_breaks_no_graph(folder, how, make):
    model, graphs = make(), Graphs()
    optimizer = sgd(model)
    call, run = compiled(
        how, model, lambda each: watch(each, folder, optimizer=optimizer), backend=graphs, fullgraph=True
    )
    with run:
        losses = train(call, optimizer, 12, run)
        model.eval()
        for _ in range(12):
            run.log(loss=loss_of(call))
    assert len(graphs) <= 2  # one for each mode
    trial = create_trial(folder)
    assert (trial.series("loss", modes.TRAIN)["value"].tolist(), trial.steps(modes.EVAL)) == (
        losses,
        list(range(12)),
    )
    name, parameter = next(model.named_parameters())
    assert_measured(trace(trial, 11)[f"gradient/{type(model).__name__}_{name}"], parameter.grad)


@WAYS
@MODELS
@pytest.mark.every_value
def test_the_hook_breaks_no_graph_for_weights_and_gradients(folder, how, make):
    model, graphs = make(), Graphs()
    call, hook = compiled(
        how,
        model,
        hooked(folder, include_collections=["weights", "gradients"]),
        backend=graphs,
        fullgraph=True,
    )
    name, parameter = next(model.named_parameters())
    with hook:
        hook.set_mode(modes.TRAIN)
        train(call, sgd(model), 11)
        before = parameter.detach().clone()
        train(call, sgd(model), 1)
        hook.set_mode(modes.EVAL)
        for _ in range(12):
            loss_of(call)
    compiles_nothing = RELEASE == (2, 4) and how == "in place" and make is not Net  # even without the hook
    with_layers = [each for each in graphs if any("linear" in str(node.target) for node in each.graph.nodes)]
    assert len(with_layers) == (0 if compiles_nothing else 1)
    trial = create_trial(folder)
    assert trial.steps(modes.TRAIN) == trial.steps(modes.EVAL) == list(range(12))
    assert_array_equal(trial.tensor(f"{type(model).__name__}_{name}").value(11), before)
    assert_array_equal(trial.tensor(f"gradient/{type(model).__name__}_{name}").value(11), parameter.grad)


@WAYS
@pytest.mark.parametrize("kind", ["watch", "hook"])
@pytest.mark.every_value
def test_activations_that_are_asked_for_are_recorded(folder, how, kind):
    """At graph breaks by the hook, and by `watch` on an older PyTorch."""
    model = Net()
    optimizer = sgd(model)
    record = (
        hooked(folder, save_all=True)
        if kind == "hook"
        else lambda each: watch(each, folder, optimizer=optimizer, activations=True)
    )
    call, recorder = compiled(how, model, record, backend="aot_eager")
    with recorder:
        train(call, optimizer, 3)
    trial = create_trial(folder)
    assert trial.tensor_names(regex=r"^\w+_output_") == [
        f"{name}_output_0" for name in ("Net", "drop", "fc1", "fc2", "relu")
    ]
    assert trial.tensor("relu_output_0").steps() == trial.steps() == [0, 1, 2]


def test_inductors_results_are_bit_identical(tmp_path):
    def outcome(record):
        torch.compiler.reset()
        torch.manual_seed(0)
        model = nn.Sequential(Net(), nn.Dropout())
        optimizer = sgd(model)
        with record(model):
            return train(torch.compile(model, fullgraph=True), optimizer, 4)

    bare = outcome(lambda _: contextlib.nullcontext())
    assert outcome(lambda model: watch(model, tmp_path / "watch")) == bare
    assert outcome(hooked(tmp_path / "hook", include_collections=["gradients"])) == bare
    assert create_trial(tmp_path / "hook").steps() == create_trial(tmp_path / "watch").steps() == [0, 1, 2, 3]
    if HAS_GRAPH_TAPS:
        tapped = outcome(lambda model: watch(model, tmp_path / "all", activations=True, on_error="raise"))
        assert tapped == pytest.approx(bare, rel=1e-5)
        rows = trace(create_trial(tmp_path / "all"), 3)
        assert rows["0.relu_output_0"]["min"] == 0 > rows["0.fc1_output_0"]["min"]  # from before the ReLU
        assert 0 < rows["gradient/0.fc1_output_0"]["l2"] < rows["gradient/0.relu_output_0"]["l2"]
