import functools
import re

import pytest
from cases import CASES, Truth
from late import late_figures
from scores import Score, score
from tools import Blame, with_debug_underflow_overflow, with_detect_anomaly, with_nothing, with_trialscope
from tracing import evidence_in

# Where trialscope names no op, and why.
KNOWN_MISSES = {
    "held_out/box_area_in_half": "The overflow is outside the model and the loss is finite, "
    "so all that shows is one step that the scaler skips.",
}

BY_NAME = {case.name: case for case in CASES}
every_case = pytest.mark.parametrize("name", BY_NAME)


@functools.cache
def watched(name):
    return with_trialscope(BY_NAME[name], evidence_in)


@every_case
def test_the_finding_and_the_terminal_name_the_origin(name):
    truth, outcome = BY_NAME[name].truth, watched(name)
    if name in KNOWN_MISSES:
        assert outcome.blame in (None, Blame())
        assert f"{name}.py:" not in outcome.printed
        return
    op, pass_, source = (outcome.finding[each] for each in ("op", "pass", "source"))
    if truth.ops:
        assert op in truth.ops
        assert (pass_, source["file"], source["line"]) == (
            truth.pass_,
            f"tests/blowups/{name}.py",
            truth.line,
        )
        assert f"{source['file']}:{truth.line} " in outcome.printed
    else:
        assert (op, pass_) == (None, "input")
        for text in (" ".join(outcome.finding["details"]), outcome.printed):
            [examples] = re.findall(r"in examples? ((?:\d+|, | and )+)", text)
            assert tuple(map(int, re.findall(r"\d+", examples))) == truth.examples


@every_case
def test_watching_changes_no_bit(name):
    alone, outcome = with_nothing(BY_NAME[name]), watched(name)
    assert outcome.state == alone.state
    assert repr(outcome.error) == repr(alone.error)
    assert outcome.warned == alone.warned


@every_case
def test_figures_that_arrive_late_change_nothing(name):
    with late_figures() as waits:
        late = with_trialscope(BY_NAME[name], evidence_in)
    assert waits
    at_once = watched(name)
    assert repr(late.finding).replace(late.folder, at_once.folder) == repr(at_once.finding)
    assert late.printed.replace(late.folder, at_once.folder) == at_once.printed
    assert (late.read, late.state) == (at_once.read, at_once.state)


@pytest.mark.parametrize(
    ("tool", "name", "expected"),
    [
        (with_detect_anomaly, "transcript_longer_than_audio", Score(True, True, True)),
        (with_detect_anomaly, "flat_critic", Score(right_line=True, blames_another=True)),
        (with_detect_anomaly, "box_without_width", Score(silent=True)),
        (with_debug_underflow_overflow, "feed_forward_overflow", Score(True, True, True)),
        (with_debug_underflow_overflow, "gaps_in_a_series", Score(True, True, True)),
        (with_debug_underflow_overflow, "normalize_in_half", Score(only_notices=True)),
    ],
)
def test_a_peer_gets_its_due(tool, name, expected):
    case = BY_NAME[f"tuning/{name}"]
    assert score(tool(case).blame, case.truth) == expected


def test_a_sound_batch_or_another_line_is_no_right_answer():
    truth = Truth("backward", ("sqrt",), 7)
    assert score(Blame(is_batch=True), truth) == Score(blames_another=True)
    assert score(Blame("sqrt", 8), truth) == Score(right_op=True, blames_another=True)
