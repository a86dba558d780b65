"""Whole training loops on a GPU, which `make test-gpu` runs.

Without one, most run on the CPU, with figures that arrive late as a GPU's do, and simulated CUDA graphs.
"""

import contextlib
import random

import pytest
import torch
from devices import simulated_graphs
from late import late_figures
from numpy.testing import assert_array_equal
from torch import nn
from training import Apply, assert_measured, trace

import trialscope.pytorch as smd
from trialscope import create_trial, modes, watch
from trialscope.exceptions import RunStopped, TrialscopeWarning

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
needs_cuda = pytest.mark.skipif(DEVICE == "cpu", reason="it needs a GPU")
WIDTH, STEPS = 96, 4  # so that tensors are too large to be fetched whole


@pytest.fixture(autouse=True)
def _device():
    with contextlib.ExitStack() as stack:
        if DEVICE == "cpu":
            stack.enter_context(late_figures(reduces=True))
            stack.enter_context(simulated_graphs())
        yield


def network(middle=None, **options):
    torch.manual_seed(0)
    random.seed(0)
    layers = (
        nn.Linear(WIDTH, WIDTH),
        middle or nn.Dropout(0.1),
        nn.ReLU(inplace=True),
        nn.Linear(WIDTH, WIDTH),
    )
    model = nn.Sequential(*layers).to(DEVICE)
    return model, torch.optim.AdamW(model.parameters(), **options)


def batch():
    return torch.randn(128, WIDTH, device=DEVICE)


def train(model, optimizer, log=lambda **_: None, dtype=None):
    """Gives each step's weights, outputs, loss and unscaled gradients."""
    scaler, seen = torch.amp.GradScaler(DEVICE, init_scale=256, enabled=dtype is torch.float16), []
    for _ in range(STEPS):
        weight = next(model.parameters())
        before = weight.detach().clone()
        optimizer.zero_grad()
        with torch.autocast(DEVICE, dtype, enabled=dtype is not None):
            output = model(batch())
        loss = output.float().square().mean()
        scaler.scale(loss).backward()
        gradient = weight.grad / scaler.get_scale()
        scaler.step(optimizer)
        scaler.update()
        log(loss=loss)
        seen.append(
            {
                "Sequential_0.weight": before,
                "Sequential_output_0": output.detach().clone(),
                "loss": loss.detach(),
                "gradient/Sequential_0.weight": gradient,
            }
        )
    return seen


def assert_recorded(folder, seen):
    trial = create_trial(folder)
    assert trial.steps(modes.TRAIN) == list(range(len(seen)))
    for step, tensors in enumerate(seen):
        rows = trace(trial, step)
        for name, tensor in tensors.items():
            assert_measured(rows[name], tensor)


@pytest.mark.parametrize("optimizer_options", [{}, {"fused": True}], ids=["default", "fused"])
@pytest.mark.parametrize("dtype", [None, torch.bfloat16, torch.float16], ids=str)
def test_a_run_has_the_same_bits_and_is_recorded_as_it_was(folder, dtype, optimizer_options):
    expected = train(*network(**optimizer_options), dtype=dtype)
    expected_draws = batch(), random.random()
    model, optimizer = network(**optimizer_options)
    with watch(model, folder, optimizer=optimizer, on_error="raise") as run:
        seen = train(model, optimizer, run.log, dtype)
    torch.testing.assert_close((seen, batch(), random.random()), (expected, *expected_draws), rtol=0, atol=0)
    assert_recorded(folder, seen)
    first, second = (each["Sequential_0.weight"] for each in seen[:2])
    ratios = create_trial(folder).series("update_ratio/Sequential_0.weight")["value"]
    assert ratios[0] == pytest.approx(float((second - first).norm() / first.norm()), rel=1e-4)


@pytest.mark.parametrize("fused", [False, True])
def test_a_step_that_the_scaler_skips_is_no_fault(folder, capsys, fused):
    model, optimizer = network(fused=fused)
    scaler = torch.amp.GradScaler(DEVICE, init_scale=2.0**60, backoff_factor=2.0**-55)
    with watch(model, folder, optimizer=optimizer, on_error="raise"):
        for _ in range(2):
            optimizer.zero_grad()
            with torch.autocast(DEVICE, torch.float16):
                scaler.scale(model(batch()).float().square().mean()).backward()
            scaler.step(optimizer)
            scaler.update()
    assert create_trial(folder).series("optimizer/skipped")["value"].tolist() == [1, 0]
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("loop", ["trains on", "skips the batch", "skips it unlogged"])
def test_a_bad_batch_is_named_and_kept(folder, capsys, loop):
    model, optimizer = network()
    batches = [batch() for _ in range(STEPS)]
    batches[2][5, 7] = torch.nan
    with watch(model, folder, optimizer=optimizer, on_error="raise") as run:
        for inputs in batches:
            loss = model(inputs).square().mean()
            if loop != "skips it unlogged":
                run.log(loss=loss)
            if loop == "trains on" or loss.isfinite():
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
    assert "first NaN at TRAIN step 2, in Sequential_input_0" in capsys.readouterr().err
    trial = create_trial(folder)
    assert_array_equal(trial.tensor("Sequential_input_0").value(2), batches[2].cpu())
    assert trial.check(["FirstNonFinite"])["results"][0]["findings"][0]["tensor"] == "Sequential_input_0"


def test_stop_on_spares_the_weights(folder):
    model, optimizer = network(Apply(lambda x: x.sqrt() + 1))
    with pytest.raises(RunStopped, match="1_output_0"):  # noqa: SIM117
        with watch(model, folder, optimizer=optimizer, stop_on=["FirstNonFinite"]) as run:
            train(model, optimizer, run.log)
    assert all(each.isfinite().all() for each in model.parameters())


def test_smdebugs_hook_stores_each_value_as_it_was(folder):
    model, optimizer = network()
    hook = smd.Hook(str(folder), save_all=True, save_config=smd.SaveConfig(save_interval=1))
    hook.register_module(model)
    seen = train(model, optimizer)
    hook.close()
    trial = create_trial(folder)
    for step, tensors in enumerate(seen):
        for name in tensors.keys() - {"loss"}:
            assert_array_equal(trial.tensor(name).value(step), tensors[name].cpu())


@needs_cuda
def test_a_loop_on_a_stream_of_its_own(folder):
    with torch.cuda.stream(torch.cuda.Stream()):
        model, optimizer = network(Apply(lambda x: torch.cuda._sleep(20_000_000) or x + 1))
        with watch(model, folder, optimizer=optimizer, on_error="raise") as run:
            seen = train(model, optimizer, run.log)
        assert_recorded(folder, seen)


@needs_cuda
@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_a_compiled_model(folder, mode):
    torch.compiler.reset()
    model, optimizer = network()
    compiled = torch.compile(model, mode=mode)
    with watch(compiled, folder, optimizer=optimizer, on_error="raise") as run:
        seen = train(compiled, optimizer, run.log)
    assert_recorded(folder, seen)


@needs_cuda
def test_a_long_run_takes_no_more_memory_than_a_short_one(folder):
    model, optimizer = network()
    with watch(model, folder, optimizer=optimizer, on_error="raise") as run:
        sizes = []
        for _ in range(60):
            train(model, optimizer, run.log)
            run.flush()
            sizes.append(torch.cuda.memory_allocated())
    assert max(sizes[30:]) <= max(sizes[:30]), sizes


# CUDA graphs


def sgd_network(middle=None):
    model, _ = network(middle or nn.Identity())
    return model, torch.optim.SGD(model.parameters(), 0.5, momentum=0.9)


def train_graphed(model, optimizer, log=lambda **_: None, captured="the step", spoils=False):
    """One eager step warms up. Gives what `train` does, but for the outputs."""
    inputs, graph, seen = batch(), torch.cuda.CUDAGraph(), []
    scaler = torch.amp.GradScaler(DEVICE, init_scale=256, enabled=captured == "scaled passes")
    has_update = captured.startswith("the step")

    def passes():
        loss = model(inputs).square().mean()
        scaler.scale(loss).backward()
        if "clipped" in captured:
            nn.utils.clip_grad_norm_(model.parameters(), 1e-3)
        if "logged" in captured:
            log(metric=2 * loss)
        return loss

    def update():
        scaler.step(optimizer)
        scaler.update()

    for step in range(STEPS):
        inputs.copy_(batch())
        if spoils and step == 2:
            inputs[5, 7] = torch.nan
        tensors = {
            "Sequential_0.weight": model[0].weight.detach().clone(),
            "Sequential_input_0": inputs.clone(),
        }
        if step == 0:
            torch.cuda.synchronize()
            with torch.cuda.stream(torch.cuda.Stream()):
                loss = passes().detach()
            torch.cuda.synchronize()
        elif step == 1:
            optimizer.zero_grad()
            with torch.cuda.graph(graph):
                loss = passes()
                gradient = model[0].weight.grad
                if has_update:
                    update()
                    optimizer.zero_grad()
        if step > 0:
            graph.replay()
            tensors["gradient/Sequential_0.weight"] = gradient / scaler.get_scale()
        if captured == "the passes":
            log(loss=loss)
        if step == 0 or not has_update:
            update()
        if captured != "the passes" and "logged" not in captured:
            log(loss=loss)
        seen.append(tensors | {"loss": loss.detach().clone()})
    return seen


def omitted(what):
    return pytest.warns(TrialscopeWarning, match=what)


def assert_quiet(folder, capsys):
    assert [each["rule"] for each in create_trial(folder).check()["results"] if each["findings"]] == []
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("captured", ["the step", "the step, logged within", "the passes", "scaled passes"])
def test_each_replay_is_a_step(folder, capsys, captured):
    expected = train_graphed(*sgd_network(), captured=captured)
    model, optimizer = sgd_network()
    with omitted("In a CUDA graph") as caught, watch(model, folder, on_error="raise") as run:
        seen = train_graphed(model, optimizer, run.log, captured)
    torch.testing.assert_close(seen, expected, rtol=0, atol=0)
    assert_recorded(folder, seen)
    assert_quiet(folder, capsys)
    trial = create_trial(folder)
    before, after = (each["Sequential_0.weight"] for each in seen[2:])
    ratio = trial.series("update_ratio/Sequential_0.weight")["value"][2]
    assert (ratio, len(caught)) == (
        pytest.approx(float((after - before).norm() / before.norm()), rel=1e-4),
        1,
    )
    if "logged" in captured:
        assert trial.series("metric")["value"].tolist() == [2 * each["loss"].item() for each in seen]


@needs_cuda
@pytest.mark.parametrize("fused", [False, True])
def test_a_capturable_optimizer(folder, fused):
    expected = train_graphed(*network(capturable=True, fused=fused))
    model, optimizer = network(capturable=True, fused=fused)
    with omitted("In a CUDA graph"), watch(model, folder, on_error="raise") as run:
        seen = train_graphed(model, optimizer, run.log)
    torch.testing.assert_close(seen, expected, rtol=0, atol=0)
    assert_recorded(folder, seen)


@pytest.mark.parametrize("captured", ["the step, clipped", "the passes, clipped"])
def test_gradients_that_a_graph_has_clipped_are_absent(folder, captured):
    model, optimizer = sgd_network()
    with omitted("CUDA graph"), watch(model, folder, on_error="raise") as run:
        train_graphed(model, optimizer, run.log, captured)
    trial = create_trial(folder)
    assert (trial.tensor("optimizer/gradient_norm").steps(), trial.tensor("loss").steps()) == (
        [0],
        [0, 1, 2, 3],
    )
    assert any("gradients are not recorded" in each for each in trial.omissions())


def test_a_graph_keeps_the_rate_that_it_was_captured_with(folder):
    model, optimizer = sgd_network()
    rates = iter([0.25, 2, 3, 4])
    with omitted("In a CUDA graph"), watch(model, folder, on_error="raise"):
        train_graphed(model, optimizer, lambda **_: optimizer.param_groups[0].update(lr=next(rates)))
    assert create_trial(folder).series("optimizer/lr")["value"].tolist() == [0.5, 0.25, 0.25, 0.25]
    assert optimizer.param_groups[0]["lr"] == 4


@pytest.mark.parametrize("every", [1, 10])
@pytest.mark.parametrize("captured", ["the step", "the passes"])
def test_a_nan_in_a_replay_is_found(folder, capsys, captured, every):
    model, optimizer = sgd_network()
    options = {"every": every, "stop_on": ["FirstNonFinite"], "on_error": "raise"}
    with omitted("In a CUDA graph"), pytest.raises(RunStopped), watch(model, folder, **options) as run:
        train_graphed(model, optimizer, run.log, captured, spoils=True)
    assert "first NaN at TRAIN step 2, in Sequential_input_0" in capsys.readouterr().err
    assert torch.from_numpy(create_trial(folder).tensor("Sequential_input_0").value(2))[5, 7].isnan()


@pytest.mark.parametrize("has_update", [True, False])
def test_a_graph_that_was_captured_before_watching(folder, has_update):
    model, optimizer = sgd_network()
    train_graphed(model, optimizer)
    inputs, graph, losses = batch(), torch.cuda.CUDAGraph(), []
    with torch.cuda.graph(graph):
        (loss := model(inputs).square().mean()).backward()
        if has_update:
            optimizer.step()
    with omitted("captured before|cannot be heard"), watch(model, folder, on_error="raise") as run:
        for _ in range(STEPS):
            graph.replay()
            run.log(loss=loss)
            losses.append(loss.item())
            if not has_update:
                optimizer.step()
    assert create_trial(folder).series("loss")["value"].tolist() == losses


@pytest.mark.parametrize(("updates", "omission"), [(1, "several optimizers"), (2, "several steps")])
def test_a_replay_with_several_updates_is_one_step(folder, updates, omission):
    model, _ = sgd_network()
    optimizers = [torch.optim.SGD(model[at].parameters(), 0.1) for at in (0, -1)]
    inputs, graph = batch(), torch.cuda.CUDAGraph()

    def step():
        model.zero_grad()
        model(inputs).square().mean().backward()
        for each in optimizers:
            each.step()

    with omitted("CUDA graph"), watch(model, folder, on_error="raise"):
        step()
        with torch.cuda.graph(graph):
            for _ in range(updates):
                step()
        graph.replay(), graph.replay()
    trial = create_trial(folder)
    assert trial.steps() == [0, 1, 2]
    assert trial.tensor("loss").steps() == ([0, 1, 2] if updates == 1 else [0])
    assert omission in " ".join(trial.omissions())


def test_each_replay_of_an_evaluation_is_a_step(folder):
    model, _ = sgd_network()
    inputs, graph, seen = batch(), torch.cuda.CUDAGraph(), []
    with omitted("In a CUDA graph"), watch(model.eval(), folder, on_error="raise"), torch.no_grad():
        model(inputs)
        with torch.cuda.graph(graph):
            output = model(inputs)
        for _ in range(2):
            inputs.copy_(batch())
            graph.replay()
            seen.append(output.clone())
    for step, each in enumerate(seen, 1):
        assert_measured(trace(create_trial(folder), step, mode=modes.EVAL)["Sequential_output_0"], each)


def test_graphed_callables(folder, capsys):
    def graphed(model):
        return torch.cuda.make_graphed_callables(model, (batch(),))

    model, optimizer = sgd_network()
    expected = train(graphed(model), optimizer)
    model, optimizer = sgd_network()
    with omitted("In a CUDA graph"), watch(model, folder, on_error="raise") as run:
        seen = train(graphed(model), optimizer, run.log)
    torch.testing.assert_close(seen, expected, rtol=0, atol=0)
    assert_recorded(folder, seen)
    assert_quiet(folder, capsys)
