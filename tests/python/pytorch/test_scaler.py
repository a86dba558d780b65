"""Under a GradScaler, a NaN that no scale mends is named, and an overflow is not."""

import pytest
import torch
from torch import nn
from tracing import SQRT, batches, distance_loss, finding, mlp, plain_loss, stored_traces, train
from training import Apply

import trialscope
from trialscope._watcher.overflows import Overflows
from trialscope.exceptions import NonFiniteValue
from trialscope.pytorch._watch.tracing import Tracing

pytestmark = pytest.mark.usefixtures("either_path")


def scaled_loop(bad_steps, steps=16, passes=1, **of_scaler):
    """At a bad step, the first batch has two rows that are the same."""

    def loop(model, optimizer, _, loss_of, run):
        scaler = torch.amp.GradScaler("cpu", **{"init_scale": 64} | of_scaler)
        for step in range(steps):
            optimizer.zero_grad()
            for x, y in batches(steps=passes, bad_step=0 if step in bad_steps else None):
                with torch.autocast("cpu", torch.float16):
                    loss = loss_of(model, x, y)
                scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()

    return loop


def watch(folder, loop, loss_of=plain_loss, **options):
    """Gives the findings, and how many steps were skipped."""
    torch.manual_seed(0)
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), 1e-20)  # too small to move a weight
    with trialscope.watch(model, folder, optimizer=optimizer, on_error="raise", **options) as run:
        loop(model, optimizer, None, loss_of, run)
    trial = trialscope.create_trial(folder)
    skips = trial.series("optimizer/skipped")["value"].sum()
    return trial.check(["FirstNonFinite"])["results"][0]["findings"], skips


@pytest.fixture
def reruns(monkeypatch):
    scales, original = [], Tracing.fails_without
    monkeypatch.setattr(Tracing, "fails_without", lambda *args: scales.append(args[1]) or original(*args))
    return scales


@pytest.mark.parametrize("options", [{}, {"every": 100}, {"include": "weight"}], ids=str)
@pytest.mark.parametrize("passes", [1, 2])
@pytest.mark.every_pair
def test_the_third_skip_in_a_row_is_traced(folder, capsys, reruns, options, passes):
    assert train(folder, mlp(), loop=scaled_loop(range(4, 16), passes=passes), **options) == SQRT
    found, printed = finding(folder), capsys.readouterr().err
    assert (found["step"], found["recovered"], reruns) == (6, False, [16])
    assert printed.startswith(f"trialscope: {found['message']}") and printed.count("trialscope: ") == 1
    assert SQRT.text in printed and "with the scale of 16 taken out" in printed


def test_the_step_is_replayed_with_no_scaler(folder):
    train(folder, mlp(), loop=scaled_loop(range(4, 16)))
    model = mlp()
    with (
        pytest.raises(NonFiniteValue, match="backward pass of sqrt"),
        trialscope.replay(model, folder) as step,
    ):
        distance_loss(model, *step.args, None).backward()


def test_a_run_that_never_finds_a_scale(folder):
    assert train(folder, mlp(), loop=scaled_loop(range(16), init_scale=2.0**16)) == SQRT
    assert finding(folder)["step"] == 5


def test_the_collapse_of_the_scale_is_told_too(folder):
    train(folder, mlp(), loop=scaled_loop(range(4, 16)))
    results = trialscope.create_trial(folder).check()["results"]
    assert {each["rule"] for each in results if each["findings"]} >= {"FirstNonFinite", "LossScaleCollapse"}


@pytest.mark.parametrize("every", [1, 5])
def test_skips_that_come_often_lower_the_scale_for_good(folder, every):
    assert train(folder, mlp(), loop=scaled_loop(range(2, 22, 3), steps=22), every=every) == SQRT
    found = finding(folder)
    assert (found["step"], found["recovered"], len(stored_traces(folder))) == (8, False, 1)
    assert any("the loss scale went on falling" in each for each in found["details"])


def test_a_scale_that_falls_to_nothing_is_blamed_for_the_weights(folder):
    assert train(folder, mlp(), loop=scaled_loop(range(2, 44, 2), steps=44, backoff_factor=2.0**-8)) == SQRT
    assert any("too small to divide by" in each for each in finding(folder)["details"])


def test_a_run_recovers_from_a_few_skips(folder):
    assert train(folder, mlp(), loop=scaled_loop(range(4, 8))) == SQRT
    assert finding(folder)["recovered"]


def test_a_lone_skip_is_left_to_the_scaler(folder, reruns):
    assert (*watch(folder, scaled_loop([4]), distance_loss), reruns) == ([], 1, [])


def masked_root(model, x, y):
    gaps = (output := model(x))[1:] - output[:-1]
    return torch.where(gaps > 0, gaps.sqrt(), 0).mean()


def test_a_nan_that_where_hides(folder):
    blame = train(folder, mlp(), masked_root, loop=scaled_loop([]))
    assert blame == ("sqrt", "forward", "return torch.where(gaps > 0, gaps.sqrt(), 0).mean()")


@pytest.mark.parametrize("every", [1, 100])
def test_a_forward_overflow_of_float16_is_named_at_once(folder, reruns, every):
    def overflow(x):
        return x * 60000 * 60000

    model = nn.Sequential(mlp(), Apply(overflow))
    blame = train(folder, model, plain_loss, loop=scaled_loop([], steps=8), every=every)
    assert (*blame, finding(folder)["step"], reruns) == ("mul", "forward", "return x * 60000 * 60000", 0, [])


def test_a_search_of_17_skips_is_no_fault(folder, capsys, reruns):
    def steep(model, x, y):
        return model(x * 0)[0, 0].float() * 70000  # whose gradient is too large for float16 at a scale of 1

    assert watch(folder, scaled_loop([], steps=20, init_scale=2.0**16), steep) == ([], 17)
    assert (len(reruns), stored_traces(folder), capsys.readouterr().err) == (2, [], "")


def test_probes_for_a_higher_scale_are_no_fault(folder, capsys, reruns):
    findings, skips = watch(folder, scaled_loop([], steps=40, init_scale=2.0**16, growth_interval=2))
    assert (findings, stored_traces(folder), capsys.readouterr().err) == ([], [], "")
    assert skips > 6 and 1 <= len(reruns) <= 3


@pytest.mark.parametrize(("search", "interval", "expected"), [(5, 2001, 0), (17, 2001, 2), (0, 10, 3)])
def test_a_long_healthy_run_pays_for_few_reruns(search, interval, expected):
    overflows, count = Overflows(), 0
    for step in range(1, 50_000):
        overflows.count_step()
        if step <= search or step % interval == 0:
            count += overflows.count_overflow()
    assert count == expected
