"""A folder whose run is deleted and run again, or resumed, while it is open."""

import shutil
import struct
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from jobs import Job

from trialscope import _checks, create_trial
from trialscope._recorder.labels import Label
from trialscope.exceptions import MissingCollectionFiles, TrialscopeWarning

NAN = float("nan")
HEADER_CRC = 0x2B6BABD6  # of a record's length of 21


def rerun(folder, steps, offset):
    shutil.rmtree(folder)
    Job(folder, offset=offset).train(range(steps)).close()


@pytest.fixture
def folder(tmp_path):
    Job(tmp_path / "run").train(range(3)).close()
    return tmp_path / "run"


@pytest.mark.parametrize("steps", [2, 3, 4])
def test_a_refresh_shows_the_new_run_alone_and_says_so(folder, steps):
    trial = create_trial(folder)
    rerun(folder, steps, 10)
    with pytest.warns(TrialscopeWarning, match="now holds another run"):
        trial.refresh_data()
    assert trial.steps() == list(range(steps))
    assert trial.series("loss")["value"].tolist() == list(range(10, 10 + steps))


def test_a_read_that_meets_the_new_run_brings_the_steps_along(folder):
    trial = create_trial(folder)
    assert trial.steps() == [0, 1, 2]
    rerun(folder, 5, 10)
    with pytest.warns(TrialscopeWarning, match="now holds another run"):
        assert (trial.tensor("loss").value(1), trial.steps()) == (11, [0, 1, 2, 3, 4])


def test_a_check_sees_that_an_ended_run_was_resumed(folder):
    trial = create_trial(folder)
    assert trial.check("FirstNonFinite")["ok"]
    Job(folder, resume=True, offset=NAN).train(range(3, 4)).close()
    assert not trial.check("FirstNonFinite")["ok"]


def test_following_outlasts_the_gap_between_two_runs(tmp_path, monkeypatch):
    job = Job(tmp_path / "job").train(range(3))
    folder = shutil.copytree(tmp_path / "job", tmp_path / "run")
    job.close()
    trial = create_trial(folder)
    events = [lambda: shutil.rmtree(folder), lambda: Job(folder, offset=NAN).train(range(2)).close()]
    monkeypatch.setattr(_checks.time, "sleep", lambda _: events.pop(0)())
    with pytest.warns(TrialscopeWarning, match="now holds another run"):
        assert not trial.check("FirstNonFinite", follow=True)["ok"]


def test_following_gives_up_on_a_folder_that_stays_away_for_a_minute(tmp_path, monkeypatch):
    job = Job(tmp_path / "job").train(range(3))
    trial = create_trial(shutil.copytree(tmp_path / "job", tmp_path / "run"))
    job.close()
    pauses = []

    def sleep(seconds):
        shutil.rmtree(tmp_path / "run", ignore_errors=True)
        pauses.append(seconds)

    monkeypatch.setattr(_checks, "time", SimpleNamespace(sleep=sleep, time=lambda: sum(pauses)))
    with pytest.raises(MissingCollectionFiles):
        trial.check("FirstNonFinite", follow=True)
    assert 60 < sum(pauses) < 62


def test_a_log_of_the_same_size_is_not_taken_for_the_old_one(tmp_path):
    def write(tag, time):
        value = b"\x0a\x01" + tag + b"\x15" + struct.pack("<f", 1)
        event = b"\x09" + struct.pack("<d", time) + b"\x2a\x0a\x0a\x08" + value
        header = struct.pack("<QI", len(event), HEADER_CRC)
        (tmp_path / "events.out.tfevents.1700000000.host").write_bytes(header + event + b"\xb3\xc0\x2d\x06")

    write(b"a", 1)
    trial = create_trial(tmp_path)
    assert trial.tensor_names() == ["a"]
    write(b"b", 2)
    with pytest.warns(TrialscopeWarning, match="now holds another run"):
        assert trial.tensor_names() == ["b"]


def test_a_step_that_its_job_writes_again_is_the_same_run(tmp_path):
    job = Job(tmp_path / "run")

    def write(size, time):
        job.recording.writer.write_step(0, 1, 0, time, [(Label("x", "input", "inputs"), np.ones(size))], 0)
        job.recording.writer.flush()

    write(2, 1.0)
    trial = create_trial(tmp_path / "run")
    assert trial.problems() == [] and trial.tensor("x").value(0).tolist() == [1, 1]
    write(3, 2.0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert trial.steps() == [0]
        assert trial.tensor("x").value(0).tolist() == [1, 1, 1] and trial.problems() == []
        job.close()
        assert trial.series("x")["count"].tolist() == [3] and trial.problems() == []
