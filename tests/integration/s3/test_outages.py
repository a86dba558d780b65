"""A job that resumes while S3 is out of reach."""

import os
import threading

import numpy as np
import pytest
from buckets import download, losses
from jobs import Job, until
from proxy import refusal
from support import assert_sound

from trialscope import create_trial, modes
from trialscope._command.upload import upload
from trialscope._recorder.labels import Label
from trialscope._recorder.recording import Recording
from trialscope._recorder.workers import Worker
from trialscope._upload import uploader

pytestmark = [
    pytest.mark.usefixtures("quick_rounds"),
    pytest.mark.filterwarnings("ignore::trialscope.exceptions.TrialscopeWarning"),
]


class Run:
    """It numbers its steps as `watch` does. Its loss is the TRAIN step plus `offset`."""

    def __init__(self, address, start_step=None, offset=0, rank=0, world_size=1, store=None):
        self.recording, self.offset = Recording(address), offset
        self.recording.take_over(Worker(rank, world_size), True)
        self.position = self.recording.place.resumed_position(start_step, store)
        self.recording.open(True, self.close)

    def train(self, count, mode=modes.TRAIN, name="loss"):
        for _ in range(count):
            in_mode = self.position.next_in(mode)
            value = np.array(in_mode + self.offset, np.float32)
            tensors = [(Label(name, "loss", "losses"), value)]
            self.recording.writer.write_step(self.position.take(mode), mode.value, in_mode, 0.0, tensors, 0)
        self.recording.writer.flush()
        return self

    def evaluate(self):
        return self.train(1, modes.EVAL, "score")

    def close(self):
        self.recording.close(lambda: None)


class Store(dict):
    """As torch.distributed's."""

    set = dict.__setitem__

    def check(self, keys):
        return set(keys) <= set(self)


def give_up(run, monkeypatch):
    """Closes it in the outage."""
    monkeypatch.setattr(run.recording.place._uploader, "_timeout", 0)
    run.close()
    until(lambda: "trialscope upload" not in (thread.name for thread in threading.enumerate()))


def test_it_joins_its_trial_while_it_runs(address, link, staging_folders, tmp_path):
    Run(address).train(2).train(1, name="old").close()
    Run(address, offset=10).train(3).close()
    link.set("down")
    job = Job(address, resume=True, offset=100).train(range(4, 6)).train(range(6, 1100), stores=False)
    link.set("up")
    until(lambda: not job.recording.place.is_cut_off)
    follower = create_trial(address)
    assert follower.steps()[-1] == 1099 and not follower.loaded_all_steps
    job.train(range(1100, 1102)).close()

    assert losses(address) == [0, 1, 13, *range(104, 1202)]
    assert losses(address, attempt=1) == [0, 1, 13, 14, 15]
    assert create_trial(address, attempt=1).tensor("loss").value(5) == 15
    assert follower.steps()[-1] == 1101 and follower.loaded_all_steps
    assert follower.tensor("loss").value(5) == 105
    assert follower.tensor_names(collection="losses") == ["loss", "old"]
    Run(address, start_step=5, offset=200).train(1).close()
    assert losses(address) == [0, 1, 13, 104, 205]
    assert_sound(download(address, tmp_path / "copy"))
    assert staging_folders() == []


def test_an_outage_that_begins_at_any_request_loses_nothing(address, proxy, staging_folders, tmp_path):
    """It lasts until the first steps are recorded, so most of these break into the opening."""
    writes_seen = []

    def answer(request):
        if request.method not in ("GET", "HEAD"):
            writes_seen.append(request.path)
        return refusal(503, "SlowDown") if len(writes_seen) > writes_allowed else proxy.forward(request)

    Run(address).train(2).close()
    expected = [0, 1]
    for writes_allowed in range(-1, 4):
        writes_seen.clear()
        proxy.answer = answer
        run = Run(address, len(expected) - 1, offset := 100 * (writes_allowed + 2)).train(2)
        proxy.answer = proxy.forward
        run.close()
        expected[-1:] = [offset + len(expected) - 1, offset + len(expected)]
        assert losses(address) == expected
    assert_sound(download(address, tmp_path / "copy"))
    assert staging_folders() == []


def test_a_join_whose_every_write_fails_once_comes_through(address, proxy, tmp_path):
    failed = set()

    def failing_once(request):
        if request.method in ("GET", "HEAD") or (request.method, request.path) in failed:
            return proxy.forward(request)
        failed.add((request.method, request.path))
        return refusal(503, "SlowDown")

    Run(address).train(3).close()
    proxy.answer = lambda _: refusal(503, "SlowDown")
    run = Run(address, 2, offset=100).train(2)
    proxy.answer = failing_once
    until(lambda: not run.recording.place.is_cut_off)
    proxy.answer = proxy.forward
    run.close()
    assert (losses(address), losses(address, attempt=0)) == ([0, 1, 102, 103], [0, 1, 2])
    assert_sound(download(address, tmp_path / "copy"))


def test_jobs_in_one_long_outage_go_on_from_what_is_staged(address, link, staging_folders, monkeypatch):
    first = Run(address).train(2).evaluate()
    until(lambda: len(losses(address)) == 2)
    link.set("down")
    give_up(first.train(1), monkeypatch)
    give_up(Run(address, offset=100).train(2).evaluate(), monkeypatch)
    give_up(Run(address, 4, offset=200).train(2), monkeypatch)
    link.set("up")
    assert upload() == 0
    assert losses(address) == [0, 1, 2, 103, 204, 205]
    assert create_trial(address).steps() == list(range(7)) and staging_folders() == []


def test_a_wrong_guess_makes_a_trial_of_its_own(address, link, staging_folders):
    Run(address).train(2).evaluate().close()
    link.set("down")
    run, moves = Run(address, 2, offset=100).train(2), []
    run.recording.place.on_move = moves.append
    with pytest.warns(UserWarning, match="cannot join it.*next global step is 3.*a new trial"):
        link.set("up")
        run.close()
    assert moves == [run.recording.folder] and moves[0].startswith(f"{address}-resumed-")
    assert (losses(address), losses(moves[0]), staging_folders()) == ([0, 1], [102, 103], [])
    assert create_trial(address).loaded_all_steps


def test_a_late_upload_does_not_displace_a_later_job(address, link, monkeypatch, tmp_path, capsys):
    Run(address).train(2).close()
    link.set("down")
    give_up(Run(address, 2, offset=100).train(2), monkeypatch)
    link.set("up")
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("TRIALSCOPE_SPOOL", str(tmp_path / "another machine"))
        Run(address, 2, offset=200).train(3).close()
    assert upload() == 0
    beside = capsys.readouterr().out.partition(" to ")[2].removesuffix(".\n")
    assert (losses(address), losses(beside)) == ([0, 1, 202, 203, 204], [102, 103])


def test_a_staged_run_whose_guess_is_lost_is_still_sent(address, link, staging_folders, monkeypatch):
    link.set("down")
    give_up(Run(address, offset=100).train(2), monkeypatch)
    staging_folders()[0].with_name("guess.json").write_bytes(b"")
    link.set("up")
    with pytest.warns(UserWarning, match="a new trial") as warned:
        assert upload() == 0
    said = str(warned.pop(UserWarning).message)
    assert losses(said.partition("a new trial, ")[2].removesuffix(".")) == [100, 101]


def test_a_worker_that_alone_has_no_keys_yet_stays_with_the_others(address, monkeypatch, tmp_path):
    for run in [Run(address, 0, rank=rank, world_size=2) for rank in range(2)]:
        run.train(2).evaluate().train(1).close()
    store = Store()
    ready = Run(address, 2, 100, 0, 2, store).train(2)
    until(lambda: losses(address, "worker_0")[-1] == 103)
    with monkeypatch.context() as keyless:
        keyless.delenv("AWS_ACCESS_KEY_ID")
        late = Run(address, 2, 200, 1, 2, store).train(2)
        assert "credentials" in str(late.recording.place._uploader.failure)
        ready.close()
    late.close()
    assert [losses(address, f"worker_{rank}") for rank in range(2)] == [[0, 1, 102, 103], [0, 1, 202, 203]]
    assert create_trial(address).loaded_all_steps
    assert_sound(download(address, tmp_path / "copy"))


def test_workers_that_torchrun_restarts_do_not_hear_their_old_position(address, link, monkeypatch):
    store = Store()
    first = Run(address, store=store).train(2)
    link.set("down")
    give_up(first.train(1), monkeypatch)
    monkeypatch.setenv("TORCHELASTIC_RESTART_COUNT", "1")
    run = Run(address, offset=100, store=store).train(1)
    link.set("up")
    run.close()
    assert losses(address) == [0, 1, 2, 103]


def test_workers_that_begin_a_trial_in_an_outage_all_come_to_it(address, link):
    link.set("down")
    runs = [Run(address, offset=100 * rank, rank=rank, world_size=2) for rank in range(2)]
    link.set("up")
    for run in runs:
        run.train(2).close()
    assert [losses(address, f"worker_{rank}") for rank in range(2)] == [[0, 1], [100, 101]]
    assert create_trial(address).loaded_all_steps


def test_opening_waits_a_little_for_keys(address, monkeypatch):
    Run(address).train(2).close()
    key = os.environ["AWS_ACCESS_KEY_ID"]
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setattr(uploader, "_OPENING_SECONDS", 60)
    threading.Timer(0.5, monkeypatch.setenv, ("AWS_ACCESS_KEY_ID", key)).start()
    Run(address, offset=100).train(1).close()
    assert losses(address) == [0, 1, 102]
