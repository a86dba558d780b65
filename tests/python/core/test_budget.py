"""max_bytes."""

import warnings

import numpy as np
import pytest
from jobs import Job

from trialscope import create_trial, modes
from trialscope._recorder.labels import Label
from trialscope.exceptions import SMDebugValueError, TrialscopeWarning

MEGABYTE = 1 << 20


def train(job, steps, sizes=(100_000, 50_000)):
    for step in steps:
        job.recording.writer.begin_step(step, modes.TRAIN.value, step)
        for number, size in enumerate(sizes):
            job.recording.writer.write_tensor(Label(f"w{number}", "weight"), np.full(size, step, np.uint8))
        job.recording.writer.write_tensor(Label("loss", "loss", "losses"), np.array(step / 3))
        job.recording.end_step()
    job.close()


def stored_bytes(folder):
    files = [path for name in ("events", "index", "attempts") for path in (folder / name).rglob("*")]
    return sum(path.stat().st_size for path in files if path.is_file())


def stored_steps(folder):
    return sorted(int(path.name) for path in (folder / "events").iterdir())


def health(folder):
    (result,) = create_trial(folder).check(rules=["RecordingHealth"])["results"]
    return result


def test_values_stop_between_steps_and_the_statistics_go_on(tmp_path):
    with pytest.warns(TrialscopeWarning, match=r"max_bytes \(1,048,576\) has run out") as warned:
        train(Job(tmp_path, max_bytes=MEGABYTE), range(20))
    assert len(warned) == 1
    assert stored_steps(tmp_path) == list(range(6))
    assert 0.8 * MEGABYTE < stored_bytes(tmp_path) <= MEGABYTE
    trial = create_trial(tmp_path)
    assert trial.tensor("w1").value(5).tolist() == [5] * 50_000
    assert trial.series("w1")["mean"].tolist() == list(range(20))
    assert trial.tensor("loss").value(19) == 19 / 3
    assert trial.problems() == []
    result = health(tmp_path)
    assert (result["outcome"], result["level"]) == ("fired", "warning")
    assert [finding["step"] for finding in result["findings"]] == [6]
    assert "max_bytes (1048576) ran out at TRAIN step 6" in result["findings"][0]["message"]


def test_a_run_that_fits_hears_nothing_of_it(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        train(Job(tmp_path, max_bytes="1e7"), range(20))
    assert stored_steps(tmp_path) == list(range(20)) and health(tmp_path)["outcome"] == "passed"


def test_a_first_step_that_is_too_large_is_cut_short(tmp_path):
    with pytest.warns(TrialscopeWarning):
        train(Job(tmp_path, max_bytes=MEGABYTE), range(2), sizes=(1000, 2 * MEGABYTE, 1000))
    assert stored_steps(tmp_path) == [0] and stored_bytes(tmp_path) < 2000
    assert create_trial(tmp_path).series("w1")["count"].tolist() == [2 * MEGABYTE] * 2


def test_workers_share_it(tmp_path):
    for rank in range(2):
        with pytest.warns(TrialscopeWarning):
            train(Job(tmp_path, rank, 2, max_bytes=MEGABYTE), range(10))
    assert stored_steps(tmp_path) == [0, 1, 2] and len(health(tmp_path)["findings"]) == 1


def test_earlier_attempts_count_and_a_greater_budget_stores_again(tmp_path):
    train(Job(tmp_path, max_bytes=MEGABYTE), range(4))
    for steps in (range(2, 8), range(8, 10)):
        with pytest.warns(TrialscopeWarning):
            train(Job(tmp_path, resume=True, max_bytes=MEGABYTE), steps)
        assert stored_bytes(tmp_path) <= MEGABYTE
        assert health(tmp_path)["findings"][0]["step"] == 4
    train(Job(tmp_path, resume=True, max_bytes=2 * MEGABYTE), range(10, 12))
    assert stored_steps(tmp_path)[-2:] == [10, 11] and health(tmp_path)["outcome"] == "passed"


def test_a_resumed_run_does_not_store_part_of_a_step_in_what_is_left(tmp_path):
    for steps in (range(8), range(8, 10)):
        with pytest.warns(TrialscopeWarning):
            train(Job(tmp_path, resume=steps.start > 0, max_bytes=MEGABYTE), steps, sizes=(50_000, 100_000))
    assert stored_steps(tmp_path) == list(range(6))


@pytest.mark.parametrize("options", [{"max_bytes": 0}, {"max_bytes": "10 GB"}, {"sync": "often"}])
def test_a_bad_setting_is_named(tmp_path, options):
    with pytest.raises(SMDebugValueError, match=next(iter(options))):
        Job(tmp_path, **options)
