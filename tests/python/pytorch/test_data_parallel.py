"""nn.DataParallel, with stand-ins for CUDA's primitives."""

import contextlib
import copy

import pytest
import torch
from devices import several_devices
from launching import launch
from torch import nn
from tracing import Blame, bits, blame, stored_traces
from training import Apply, assert_measured, batch, count_hooks, sgd, trace

import trialscope
from trialscope import create_trial, modes, watch
from trialscope.exceptions import TrialscopeWarning


@pytest.fixture(autouse=True)
def _devices():
    with several_devices():
        yield


def root_of(x):
    return x.sqrt()


class Scorer(nn.Module):
    """With no dropout, since the replicas' threads would draw from one generator in any order."""

    def __init__(self):
        super().__init__()
        self.first = Apply(root_of)
        self.body = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 3))

    def forward(self, x, labels):
        logits = self.body(self.first(x))
        return {"loss": nn.functional.cross_entropy(logits, labels), "logits": logits}


def train(called, optimizer, spoil=lambda x: None, steps=4):
    seen = []
    called.train()
    for step in range(steps):
        x, labels = batch(16)
        x = x.abs()
        if step == 2:
            spoil(x)
        output = called(x, labels=labels)
        loss = output["loss"].mean()
        if loss.isfinite():
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        seen.append({"loss": loss, "Scorer_input_0": x, "Scorer_output_logits": output["logits"]})
    return seen


@torch.no_grad()
def evaluate(called, log=lambda **_: None):
    called.eval()
    outputs = []
    for x, labels in map(batch, (16, 7, 1)):
        outputs.append(called(x.abs(), labels=labels)["logits"])
        log(size=len(x))
    return outputs


def omitted(what):
    return pytest.warns(TrialscopeWarning, match=what)


def assert_healthy(trial):
    assert [each["rule"] for each in trial.check()["results"] if each["findings"]] == []


@pytest.mark.parametrize("given", ["the wrapper", "the model", "the model, before it is wrapped"])
def test_a_call_of_the_wrapper_is_one_call(folder, capsys, either_path, given):
    model = Scorer()
    twin, state = copy.deepcopy(model), torch.get_rng_state()
    train(nn.DataParallel(twin), sgd(twin))
    expected = bits(twin)
    torch.set_rng_state(state)
    optimizer, wrapper = sgd(model), None if "before" in given else nn.DataParallel(model)
    watched = wrapper if given == "the wrapper" else model
    with omitted("layers within") as caught, watch(watched, folder, on_error="raise"):
        seen = train(wrapper := wrapper or nn.DataParallel(model), optimizer)
        assert bits(model) == expected
        outputs = evaluate(nn.DataParallel(model))  # the Trainer wraps it anew
    trial = create_trial(folder)
    assert (trial.steps(modes.TRAIN), trial.steps(modes.EVAL)) == ([0, 1, 2, 3], [0, 1, 2])
    for step, tensors in enumerate(seen):
        for name, tensor in tensors.items():
            assert_measured(trace(trial, step)[name], tensor)
    for step, output in enumerate(outputs):
        assert_measured(trace(trial, step, mode=modes.EVAL)["Scorer_output_logits"], output)
    assert_measured(trace(trial, 3)["gradient/Scorer_body.0.weight"], model.body[0].weight.grad)
    assert trial.tensor("loss").steps() == [0, 1, 2, 3]
    assert trial.tensor_names(regex="^body") == []
    assert_healthy(trial)
    ours = [each for each in caught if each.category is TrialscopeWarning]
    assert (len(ours), capsys.readouterr().err, count_hooks(wrapper)) == (1, "", 0)
    assert "_call_impl" not in vars(nn.DataParallel)


@pytest.mark.parametrize("inside", [False, True], ids=["around the model", "within it"])
def test_a_nan_in_a_later_replica_is_traced(folder, either_path, inside):
    def spoil(x):
        x[13, 1] = -1

    def outcome(watching):
        torch.manual_seed(0)
        model = Scorer()
        if inside:
            model.first, model.body = nn.DataParallel(model.first), nn.DataParallel(model.body)
        with watching(model):
            train(model if inside else nn.DataParallel(model), sgd(model), spoil)
        return bits(model)

    with omitted("layers within"):
        watched = outcome(lambda model: watch(model, folder, on_error="raise"))
    assert watched == outcome(lambda _: contextlib.nullcontext())
    assert blame(folder) == Blame("sqrt", "forward", "return x.sqrt()")
    assert "one replica's part" in str(stored_traces(folder)[0])
    if not inside:
        with trialscope.replay(Scorer(), folder) as step:
            assert step.args[0][13, 1] == -1


def test_a_model_within_what_is_replicated_keeps_its_steps(folder):
    model = Scorer()
    wrapper = nn.DataParallel(model)
    with omitted("inputs and outputs are not recorded"), watch(model.body, folder, on_error="raise") as run:
        seen = train(wrapper, sgd(model))
        evaluate(wrapper, run.log)
    trial = create_trial(folder)
    assert trial.series("loss")["value"].tolist() == [each["loss"].item() for each in seen]
    assert (trial.steps(modes.EVAL), trial.tensor_names(regex="_output_")) == ([0, 1, 2], [])
    assert_healthy(trial)


@pytest.mark.parametrize("compiles", [False, True])
def test_with_one_device_all_is_recorded(folder, compiles):
    torch.compiler.reset()
    wrapper = nn.DataParallel(model := Scorer(), [0])
    with watch(wrapper, folder, on_error="raise"):
        train(torch.compile(wrapper, backend="eager") if compiles else wrapper, sgd(model))
        evaluate(wrapper)
    trial = create_trial(folder)
    assert (len(trial.steps()), len(trial.tensor("body.0_output_0").steps())) == (7, 3 if compiles else 7)


def test_an_unchanged_script(tmp_path):
    source = """
        import torch, warnings
        from training import Net, batch, sgd, train

        warnings.simplefilter("default")
        model = torch.nn.DataParallel(Net())
        train(model, sgd(model), 2)
        model.eval()
        with torch.no_grad():
            for _ in range(3):
                model(batch()[0])
    """
    status, log = launch(tmp_path, source)
    trial = create_trial(tmp_path / "trial")
    assert (status, trial.steps(modes.EVAL), len(trial.omissions())) == (0, [0, 1, 2], 1), log
    assert "Net_input_0" in trial.tensor_names(), (trial.tensor_names(), log)
    assert trial.series("Net_input_0")["count"].tolist() == [4 * 8] * 5
