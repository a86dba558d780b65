"""What a check and the terminal say of a trial whose failed step was traced."""

import shutil
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from traces import INF, LIBRARY, NAN, trace_of

import trialscope
from trialscope import _native, modes
from trialscope._recorder.labels import Label
from trialscope._trace.facts import Trace
from trialscope._trace.sources import SourceLine
from trialscope._trace.telling import explain

LABELS = {
    "w": Label("w", "weight", module="fc"),
    "out": Label("out", "activation", module="fc"),
    "loss": Label("loss", "loss"),
    "grad": Label("grad", "gradient", module="fc", of="w"),
    "var": Label("var", "buffer", module="fc"),
}
BAD_OUTPUT, BAD_GRADIENT = {"out": NAN, "loss": NAN, "grad": NAN}, {"grad": NAN}
UNKNOWN = dict.fromkeys(["op", "source", "library", "snippet", "replay"])


def record(folder, steps, worker=0, workers=1, has_norm=False):
    """Each step has the tensors that are not just 1, and may have a "trace" and a "mode"."""
    writer = _native.Writer(bytes(folder), f"worker_{worker}", workers, False)
    counts = dict.fromkeys(modes, 0)
    for number, step in enumerate(steps):
        if (trace := step.get("trace")) is not None:
            if trace.replay is not None:
                writer.write_replay(number, [b"stored"])
            writer.write_trace(number, trace.to_json().encode())
        mode = step.get("mode", modes.TRAIN)
        names = LABELS if mode is modes.TRAIN else ["out"]
        tensors = [(LABELS[name], _native.measure(np.array(step.get(name, 1), float))) for name in names]
        if has_norm:  # which shows that no scaler was at work
            norm = _native.measure(np.array(step.get("grad", 1), float))
            tensors.append((Label("norm", "gradient_norm"), norm))
        if trace is not None:  # its evidence
            tensors.append((Label("x", "input"), np.ones(2)))
        writer.write_step(number, mode.value, counts[mode], 1.0 + number, tensors, 0)
        counts[mode] += 1
    writer.finish()
    return folder


def checked(folder, form="text", **parameters):
    trial = trialscope.create_trial(str(folder))
    report = trial.check([{"rule": "FirstNonFinite", **parameters}])
    return report["results"][0]["findings"], trial.format_report(report, form)


def printed(folder, step, trace, location=None):
    worker = SimpleNamespace(name="worker_0")
    recording = SimpleNamespace(
        place=SimpleNamespace(local_folder=str(folder)), folder=location or str(folder), worker=worker
    )
    return explain(recording, step, trace)


def root_of_zero():
    return trace_of("sqrt", [[0, 1]], [NAN, 1], "backward", library=LIBRARY)


def test_the_finding_has_the_op_and_its_line(tmp_path):
    (found,), text = checked(record(tmp_path, [{}, {}, BAD_GRADIENT | {"trace": root_of_zero()}]))
    assert found["message"] == "NaN first appeared at TRAIN step 2, in the backward pass of sqrt"
    assert (found["tensor"], found["step"], found["op"], found["pass"]) == ("grad", 2, "sqrt", "backward")
    assert found["source"] == {
        "file": "losses.py",
        "line": 31,
        "function": "distance",
        "text": "return d.sqrt()",
    }
    assert found["library"]["file"] == "torch/nn/functional.py"
    assert found["snippet"] == {"start": 30, "lines": ["d = x @ x", "return d.sqrt()"]}
    assert found["replay"] == {"call": f'trialscope.replay(model, "{tmp_path}")', "missing": []}
    assert "grad is the first recorded tensor to hold NaN." in text and "last clean step" not in text


def test_a_line_stays_text_in_every_format(tmp_path):
    trace = root_of_zero()
    trace.origin.op.source = SourceLine('<a">.py', 3, "f", "x = a[0] * b & c\x1b")
    record(tmp_path, [{}, BAD_GRADIENT | {"trace": trace}])
    case = ElementTree.fromstring(checked(tmp_path, "junit")[1]).find(".//testcase")
    assert (case.get("file"), case.get("line")) == ('<a">.py', "3")
    assert '<a">.py:3 in f:  x = a[0] * b & c\\u001b' in case.find("failure").text
    assert r'&lt;a"&gt;.py:3 in f:  x = a\[0\] \* b &amp; c' in checked(tmp_path, "markdown")[1]


@pytest.mark.parametrize("trace", [None, Trace("pytorch", "not_run", "FSDP is in the way")])
def test_with_no_op_the_measurements_tell_what_they_can(tmp_path, trace):
    (found,), text = checked(record(tmp_path, [{}, BAD_GRADIENT | {"trace": trace}]))
    assert found.items() >= (UNKNOWN | {"pass": "backward"}).items()
    assert found["message"].startswith("grad is the first") and ("FSDP is in the way" in text) == bool(trace)


def test_a_damaged_trace_leaves_the_measurements(tmp_path):
    record(tmp_path, [{}, BAD_GRADIENT | {"trace": root_of_zero()}])
    next(tmp_path.glob("traces/*/*.json")).write_text("{")
    (found,), _ = checked(tmp_path)
    assert found.items() >= (UNKNOWN | {"tensor": "grad"}).items()


def test_a_lesser_event_has_its_own_op_and_says_which_step_to_replay(tmp_path):
    lesser = trace_of("log", [[0]], [-INF])
    record(tmp_path, [{}, {"loss": NAN, "trace": lesser}, {}, BAD_GRADIENT | {"trace": root_of_zero()}])
    (fatal, other), _ = checked(tmp_path)
    assert (fatal["op"], other["op"], other["source"]["line"]) == ("sqrt", "log", 31)
    assert (
        fatal["message"].startswith("NaN appeared at")
        and printed(tmp_path, 3, root_of_zero())[0] == fatal["message"]
    )
    assert "step=" not in fatal["replay"]["call"] and other["replay"]["call"].endswith(", step=1)")
    assert checked(tmp_path, end_step=3)[0][0]["replay"]["call"].endswith(", step=1)")
    assert printed(tmp_path, 3, root_of_zero())[-1].endswith(", step=3)")


def test_the_worker_that_reproduced_it_comes_first(tmp_path):
    for worker, trace in enumerate([Trace("pytorch", "not_reproduced"), root_of_zero()]):
        record(tmp_path, [{}, BAD_GRADIENT | {"trace": trace}], worker, 2)
    (found,), _ = checked(tmp_path)
    assert (found["worker"], found["op"]) == ("worker_1", "sqrt") and "step 1 on worker_1" in found["message"]


def test_an_update_is_dated_before_the_step_that_shows_its_weight(tmp_path):
    trace = trace_of("addcdiv", [[1], [0], [0]], [NAN], "update", tensor="w")
    (found,), _ = checked(record(tmp_path, [{}, {"w": NAN, "trace": trace} | BAD_OUTPUT]))
    assert found["message"] == "NaN first appeared just before TRAIN step 1, in addcdiv, in the update"


OVERFLOW, ZERO = ("exp", [[1, 89]], [1, INF]), ("log", [[1, 0]], [0, -INF])
NO_LABELS = "cross_entropy", [[[1, 2]], np.array([-100])], NAN
FAST = [{"loss": 1e4**step, "w": 100.0**step} for step in range(5)]
SLOW = [{"loss": 1.002**step} for step in range(5000)]
RISEN = [{"loss": 1.1**step} for step in range(40)]
LEARNING = [{"loss": 2 / (1 + step), "w": 1e-6 + step / 10, "out": 0.01 + 2 * step} for step in range(40)]
LARGE = [{"loss": 2 / (1 + step), "out": 1.2**step} for step in range(40)]
OUTLIER = [{}] * 20 + [{"loss": 1e12, "out": 1e9}]
FILLED = [{}] * 20 + [{"out": -3e38}] * 2
JUMPED = [{"loss": 2 / (1 + step), "w": 0.5} for step in range(40)] + [{"loss": 0.1, "w": 4}]
CAUSE, BESIDES = "That growth is the cause", "The growth may be what led there"
LIKELY = ["That growth is the likely cause", "Try: Lower the learning rate"]


@pytest.mark.parametrize(
    ("history", "facts", "words"),
    [
        (FAST, ZERO, ["since TRAIN step 0: loss rose from 1 to 1e+16", "in w grew from 1 ", CAUSE]),
        (SLOW, ZERO, ["loss rose from", CAUSE, "Try: Lower the learning rate"]),
        ([{}, {"loss": 300, "w": 30}], OVERFLOW, [CAUSE]),
        ([{"w": 0.1}, {"w": 8}], ZERO, ["in w grew from 0.1 at the start to 8", *LIKELY]),
        (JUMPED, ZERO, ["in w grew from 0.5 at TRAIN step 34 to 4", *LIKELY]),
        ([{"w": 0.1, "loss": 900}, {"w": 8, "loss": 300}], ZERO, []),
        (RISEN, OVERFLOW, [CAUSE]),
        (RISEN, ZERO, ["loss rose from", *LIKELY]),
        (LARGE, OVERFLOW, ["in out grew from 1 at the start to 1225", "Try: Use softmax", BESIDES]),
        (LARGE, ZERO, []),
        (LEARNING, OVERFLOW, []),
        (OUTLIER, OVERFLOW, []),
        (FILLED, OVERFLOW, []),
        (FAST, NO_LABELS, []),
    ],
)
def test_growth_is_blamed_only_where_it_is_to_blame_and_the_terminal_agrees(tmp_path, history, facts, words):
    trace = trace_of(*facts)
    failed = {"w": history[-1].get("w", 1), "trace": trace} | BAD_OUTPUT
    _, text = checked(record(tmp_path, [*history, failed]))
    assert all(each in text for each in words) and (words or "grow" not in text.replace(str(tmp_path), ""))
    assert "Lower the learning rate" not in text or "clamp" not in text.lower()
    in_check = [line.strip() for line in text.splitlines()[4:] if "first recorded tensor" not in line]
    assert printed(tmp_path, len(history), trace) == in_check


def test_a_diverging_run_has_not_recovered_while_its_gradients_are_still_finite(tmp_path):
    overflowed = [*FAST, {"loss": INF, "trace": trace_of(*OVERFLOW)}, {"loss": INF}]
    ruined = [*overflowed, {"loss": INF, "grad": INF}, {"w": NAN} | BAD_OUTPUT]
    for name, steps in [("cut short", overflowed), ("ruined", ruined)]:
        (found,), _ = checked(record(tmp_path / name, steps))
        assert (found["step"], found["op"], found["recovered"]) == (5, "exp", False)


def test_the_terminal_needs_only_the_digest_and_can_do_without_that(tmp_path):
    trace = trace_of(*OVERFLOW)
    record(tmp_path, [*FAST, BAD_OUTPUT | {"trace": trace}])
    for uploaded in ("traces", "events", "index"):
        shutil.rmtree(tmp_path / uploaded)
    lines = printed(tmp_path, 5, trace, "s3://bucket/a")
    assert "TRAIN step 5" in lines[0] and CAUSE in lines[3] and lines[-1].endswith('(model, "s3://bucket/a")')
    shutil.rmtree(tmp_path)
    assert printed(tmp_path, 5, trace)[0] == "+inf first appeared at step 5, in the forward pass of exp"


def test_evaluation_alone_is_called_so(tmp_path):
    trace = trace_of(*ZERO)
    evaluation = {"mode": modes.EVAL, "out": NAN, "trace": trace}
    assert "only evaluation" in checked(record(tmp_path / "a", [{}, evaluation, {}]))[1]
    assert "only evaluation" in " ".join(printed(tmp_path / "a", 1, trace))
    assert "only evaluation" not in checked(record(tmp_path / "b", [{"loss": NAN}, {}, evaluation, {}]))[1]
    assert "only evaluation" not in " ".join(printed(tmp_path / "b", 2, trace))


@pytest.mark.parametrize("is_traced", [False, True])
def test_a_spoiled_buffer_leads_the_evaluation_that_it_explains(tmp_path, is_traced):
    spoiling = trace_of("batch_norm", [[-1e30, 1e30]], [INF], tensor="var") if is_traced else None
    using = trace_of(None, [], [INF], outside="buffer", tensor="var") if is_traced else None
    steps = [
        {},
        {"var": INF, "trace": spoiling},
        {"var": INF},
        {"mode": modes.EVAL, "out": NAN, "trace": using},
    ]
    (buffer, evaluation), text = checked(record(tmp_path, steps))
    assert (buffer["tensor"], buffer["step"], evaluation["mode"]) == ("var", 1, "EVAL")
    assert buffer["op"] == ("batch_norm" if is_traced else None) and "only evaluation" in text
    assert "batch with a NaN" not in text + evaluation.get("advice", "")


@pytest.mark.parametrize(
    "values",
    [[INF, INF, 1], [-INF, -INF, 1], [[0, 0], [0, -INF], [0, -INF]], [1, [0, INF], [0, INF]]],
    ids=["a minimum", "a maximum", "a mask", "a placeholder"],
)
def test_a_buffer_may_be_infinite_by_design(tmp_path, values):
    assert checked(record(tmp_path, [{"var": each} for each in values]))[0] == []


@pytest.mark.parametrize("after", [{}, BAD_OUTPUT], ids=["hidden", "shown"])
def test_a_weight_that_an_infinite_gradient_turns_to_negative_inf_is_no_recovery(tmp_path, after):
    trace = trace_of("sqrt", [[0]], [INF], "backward")
    steps = [{}, {"grad": INF, "trace": trace}, {"w": -INF} | after, {"w": -INF} | after]
    (found,), text = checked(record(tmp_path, steps, has_norm=True))
    assert (found["step"], found["op"], found["recovered"]) == (1, "sqrt", False) and "by design" not in text


@pytest.mark.parametrize("first", [0, 1])
def test_a_mask_in_a_weight_is_quiet_and_is_not_blamed_for_a_later_fault(tmp_path, first):
    steps = [{}] * first + [{"w": -INF}] * 2
    assert checked(record(tmp_path / "sound", steps))[0] == []
    (found,), _ = checked(
        record(tmp_path / "a", [*steps, {"w": -INF, "grad": INF}, {"w": -INF}], has_norm=True)
    )
    assert (found["tensor"], found["recovered"]) == ("grad", True)
    assert checked(record(tmp_path / "b", [*steps, {"w": -INF} | BAD_OUTPUT]))[0][0]["tensor"] == "out"
