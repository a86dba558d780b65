"""Whole training loops on a GPU, which `make test-gpu` runs.

Without one, the loops that need nothing of CUDA run on the CPU, with figures that arrive late as a GPU's do.
"""

import random

import pytest
import torch
from numpy.testing import assert_array_equal
from torch import nn
from training import Apply, assert_measured, trace

import trialscope.pytorch as smd
from trialscope import create_trial, modes, watch
from trialscope.exceptions import RunStopped, TrialscopeWarning
from trialscope.pytorch import _measurer

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
needs_cuda = pytest.mark.skipif(DEVICE == "cpu", reason="it needs a GPU")
WIDTH, STEPS = 96, 4  # so that tensors are too large to be fetched whole


@pytest.fixture(autouse=True)
def _late_figures(monkeypatch):
    if DEVICE == "cpu":
        monkeypatch.setattr(_measurer, "is_asynchronous", lambda _: True)
        monkeypatch.setattr(_measurer, "_triton_kernel", lambda: None)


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
def test_a_captured_graph_still_trains(folder):
    model, optimizer = network(capturable=True)
    inputs, graph, losses = batch(), torch.cuda.CUDAGraph(), []

    def step():
        loss = model(inputs).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    with watch(model, folder, optimizer=optimizer, on_error="raise") as run:
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda.synchronize()
            run.log(loss=step())
        torch.cuda.synchronize()
        with pytest.warns(TrialscopeWarning, match="CUDA graph"), torch.cuda.graph(graph):
            loss = step()
        for _ in range(STEPS):
            graph.replay()
            losses.append(loss.item())
    assert losses == sorted(losses, reverse=True)
    assert create_trial(folder).steps() == [0]


@needs_cuda
def test_a_long_run_takes_no_more_memory_than_a_short_one(folder):
    model, optimizer = network()
    with watch(model, folder, optimizer=optimizer, on_error="raise") as run:
        train(model, optimizer, run.log)
        early = torch.cuda.memory_allocated()
        for _ in range(20):
            train(model, optimizer, run.log)
        assert torch.cuda.memory_allocated() <= early
