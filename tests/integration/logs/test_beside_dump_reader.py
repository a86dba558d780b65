"""What we read in tfdbg dumps, beside what TensorFlow's own reader does."""

import numpy as np
import pytest
from tensorflow.python.debug.lib.debug_events_reader import DebugDataReader

from trialscope.trials import create_trial

NAN_OR_INF = 32
STYLES = ["eager", "function"]
TELLING_MODES = ["CURT_HEALTH", "CONCISE_HEALTH", "FULL_HEALTH", "FULL_TENSOR"]


def their_outputs(folder):
    """Each op's type and numbers, in the order of time."""
    with DebugDataReader(str(folder)) as reader:
        reader.update()
        outputs = [
            (each.wall_time, each.op_type, reader.graph_execution_trace_to_tensor_value(each))
            for each in reader.graph_execution_traces(digest=True)
        ]
        for each in reader.executions(digest=True):
            outputs += [
                (each.wall_time, each.op_type, value) for value in reader.execution_to_tensor_values(each)
            ]
    return [output[1:] for output in sorted(outputs, key=lambda output: output[0])]


def figures_in(mode, numbers):
    if mode == "FULL_TENSOR":
        return {"count": numbers.size, "nan": np.isnan(numbers).sum(), "inf": np.isinf(numbers).sum()}
    if mode == "CURT_HEALTH":
        return {"flags": NAN_OR_INF * numbers[1]}
    if mode == "CONCISE_HEALTH":
        return {"count": numbers[1], "inf": numbers[2] + numbers[3], "nan": numbers[4]}
    return {"count": numbers[4], "inf": numbers[5] + numbers[6], "nan": numbers[7], "zeros": numbers[9]}


def first_non_finite(trial):
    return next(each for each in trial.check()["results"] if each["rule"] == "FirstNonFinite")


@pytest.mark.parametrize("mode", TELLING_MODES)
@pytest.mark.parametrize("style", STYLES)
def test_ops_come_in_order_with_their_health(logs, style, mode):
    folder = logs / f"tensorflow/dumps/{style}-{mode}"
    trial = create_trial(folder)
    assert (trial.format, trial.problems(), trial.steps()) == ("tfdbg", [], [0, 1, 2, 3])
    ours = [(step, row) for step in trial.steps() for row in trial.trace(step)]
    for (step, row), (op, numbers) in zip(ours, their_outputs(folder), strict=True):
        expected = {"op": op} | figures_in(mode, numbers)
        assert {key: row[key] for key in expected} == expected
        if mode == "FULL_TENSOR":
            np.testing.assert_array_equal(trial.tensor(row["name"]).value(step), numbers, strict=True)


@pytest.mark.parametrize("mode", TELLING_MODES)
@pytest.mark.parametrize(("style", "prefix"), [("eager", ""), ("function", "cross_entropy/")])
def test_the_first_bad_op_is_named_with_its_input_and_its_line(logs, style, prefix, mode):
    trial = create_trial(logs / f"tensorflow/dumps/{style}-{mode}")
    first, *rest = first_non_finite(trial)["findings"]
    assert (first["tensor"], first["step"], first["inputs"]) == (f"{prefix}Log:0", 3, [f"{prefix}Softmax:0"])
    assert "write_with_tensorflow.py:" in first["message"]
    assert "logs = tf.math.log(chances)" in first["message"]
    assert [each["tensor"].lower() for each in rest] == ([] if mode == "CURT_HEALTH" else [f"{prefix}mul:0"])
    assert ("1 exact zero" in trial.format_report(trial.check())) == mode.startswith("FULL")


def test_a_curt_dump_calls_an_infinity_neither_nan_nor_finite(logs):
    trial = create_trial(logs / "tensorflow/dumps/eager-CURT_HEALTH")
    series = trial.series("Log:0")
    assert series["flags"].tolist() == [0, 0, 0, NAN_OR_INF]
    assert np.isnan([series["nan"][3], series["inf"][3]]).all()
    assert "an infinity or NaN" in first_non_finite(trial)["findings"][0]["message"]
    (any_kind,), (only_nan,) = (
        trial.check({"rule": "ExplodingTensor", "tensor_regex": "Log", "only_nan": flag})["results"]
        for flag in (False, True)
    )
    assert any_kind["findings"][0]["message"] == "Log:0 holds an infinity or NaN at step 3."
    assert only_nan["outcome"] == "not_evaluated"


@pytest.mark.parametrize("mode", ["NO_TENSOR", "SHAPE"])
@pytest.mark.parametrize("style", STYLES)
def test_a_dump_with_no_health_says_how_to_record_it(logs, style, mode):
    trial = create_trial(logs / f"tensorflow/dumps/{style}-{mode}")
    assert first_non_finite(trial)["outcome"] == "not_evaluated"
    assert 'tensor_debug_mode="FULL_HEALTH"' in trial.format_report(trial.check())


def test_a_dump_that_lost_its_start_says_so_and_a_sound_one_passes(logs):
    overflowed, sound = (create_trial(logs / "tensorflow/dumps" / name) for name in ("overflowed", "sound"))
    assert "circular_buffer_size=-1" in overflowed.format_report(overflowed.check())
    assert "circular_buffer_size" not in sound.format_report(sound.check())
    assert first_non_finite(sound)["outcome"] == "passed"


def test_two_functions_of_one_name_keep_their_own_lines(logs):
    first = first_non_finite(create_trial(logs / "tensorflow/dumps/namesakes"))["findings"][0]
    assert (first["tensor"], first["step"]) == ("cross_entropy_1/Log:0", 3)
    assert "logs = tf.math.log(chances)" in first["message"]
