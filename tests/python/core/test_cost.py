"""What a run says that its recording cost. The clock here is the test's own, so the figures are exact."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from jobs import Job

from trialscope import _native
from trialscope._recorder.labels import LOSS
from trialscope.trials import create_trial

MEASURED = _native.measure(np.ones(1, np.float32))


def record(folder, steps, spent, worker="worker_0", workers=1, resumes=False):
    """Each step takes a second, of which recording takes `spent(step)`."""
    writer = _native.Writer(os.fsencode(folder), worker, workers, resumes)
    writer.note_cost(steps[0], steps[0])
    for step in steps:
        writer.note_cost(step + 1 - spent(step), step + 1)
        writer.write_step(step, 1, step, 1.0, [(LOSS, MEASURED)], 0)
    writer.flush()
    return writer


def dear_start(step):
    return 0.5 if step < 50 else 1 / 64


def figures(seconds, steps):
    return {"seconds": seconds, "run_seconds": steps, "steps": steps}


def command(*words):
    words = [sys.executable, "-m", "trialscope", *map(str, words)]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def test_it_is_the_same_in_the_journal_in_segments_and_in_a_copy(tmp_path):
    folder = tmp_path / "run"
    writer = record(folder, range(2098), dear_start)
    expected = figures(57, 2098) | {"worker": "worker_0", "after_start": figures(32, 2048)}
    assert create_trial(folder).recording_cost() == expected
    writer.finish()
    command("index", folder)
    command("pack", folder, "--output", tmp_path / "run.zip")
    for place in (folder, tmp_path / "run.zip"):
        assert create_trial(place).recording_cost() == expected
    assert " ".join(command("info", folder).split()).endswith(
        "Recording took 2.7% of the run (27 ms a step) 1.6% without the 50 steps of its start (16 ms a step)"
    )


def test_a_resumed_run_adds_up_its_attempts(tmp_path):
    record(tmp_path, range(10), lambda _: 0.5)  # and is never closed
    record(tmp_path, range(6, 26), lambda _: 0.25, resumes=True).finish()
    assert create_trial(tmp_path).recording_cost() == figures(10, 30) | {
        "worker": "worker_0",
        "after_start": None,
    }
    first = json.loads(command("info", tmp_path, "--json", "--attempt", 0))["cost"]
    assert first == {"seconds": 5, "runSeconds": 10, "steps": 10, "worker": "worker_0"}


def test_so_does_one_that_was_resumed_blind(tmp_path):
    base, blind = (tmp_path / name / "digest/workers/worker_0/journal" for name in ("base", "blind"))
    record(tmp_path / "base", range(10), lambda _: 0.5)
    _native.Writer(os.fsencode(tmp_path / "base"), "worker_0", 1, True).begin_step(10, 1, 10)
    record(tmp_path / "blind", range(10, 30), lambda _: 0.25)
    base.write_bytes(_native.graft_journal(base.read_bytes(), blind.read_bytes(), ""))
    assert create_trial(tmp_path / "base").recording_cost().items() > figures(10, 30).items()


def test_the_worker_that_lost_most_is_shown(tmp_path):
    for rank, spent in enumerate([0.125, 0.5, 0.25]):
        record(tmp_path, range(4), lambda _, spent=spent: spent, f"worker_{rank}", 3).finish()
    assert "50% of the run on worker_1, the most of any worker (500 ms a step)" in command("info", tmp_path)


def test_a_closed_digest_hardly_grows_for_it(tmp_path):
    noise = np.random.default_rng(0).uniform(0, 1, 1000)
    record(tmp_path / "timed", range(1000), noise.__getitem__).finish()
    plain = _native.Writer(os.fsencode(tmp_path / "plain"), "worker_0", 1, False)
    for step in range(1000):
        plain.write_step(step, 1, step, 1.0, [(LOSS, MEASURED)], 0)
    plain.finish()
    assert create_trial(tmp_path / "plain").recording_cost() is None
    timed_size, plain_size = (
        sum(path.stat().st_size for path in (tmp_path / name).rglob("*.segment"))
        for name in ("timed", "plain")
    )
    assert plain_size < timed_size < plain_size + 150


def test_stretches_that_overlap_count_once_and_senseless_ones_not_at_all(tmp_path):
    writer = _native.Writer(os.fsencode(tmp_path), "worker_0", 1, False)
    for began, ended in [(1, 3), (2, 4), (9, 8), (5, float("inf")), (float("nan"), 6), (8, 9)]:
        writer.note_cost(began, ended)
    with pytest.raises(TypeError):
        writer.note_cost("1", 2)
    writer.write_step(0, 1, 0, 1.0, [(LOSS, MEASURED)], 0)
    writer.finish()
    cost = create_trial(tmp_path).recording_cost()
    assert (cost["seconds"], cost["run_seconds"]) == (4, 8)


def test_guarded_work_is_timed(tmp_path):
    job = Job(tmp_path)
    for step in range(3):
        job.recording.guard(job.train)([step])
    job.close()
    cost = create_trial(tmp_path).recording_cost()
    assert cost["steps"] == 3 and 0 < cost["seconds"] <= cost["run_seconds"]
