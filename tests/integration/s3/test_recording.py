"""Recording to S3."""

import json
import shutil
import signal
import sys
import tarfile
import threading
import time
import warnings
from unittest.mock import Mock

import numpy as np
import pytest
from buckets import download, losses
from jobs import Job, until
from support import BUILD, ROOT, assert_sound, run, script

from trialscope import create_trial
from trialscope._recorder.labels import Label
from trialscope._recorder.recording import Recording
from trialscope._source import Source
from trialscope._stores.s3 import S3Store
from trialscope._trace.stored import read_replay, read_trace, traced_steps
from trialscope.exceptions import (
    RecordingError,
    SMDebugValueError,
    StoreRefused,
    StoreUnavailable,
    TrialExists,
    TrialscopeWarning,
)

UPLOAD = sys.executable, "-m", "trialscope", "upload"
pytestmark = pytest.mark.usefixtures("quick_rounds")


def killed_job(tmp_path, address, steps):
    source = f"""
        import os, signal, sys
        sys.path.append({str(ROOT / "tests/python")!r})
        from jobs import Job
        Job({address!r}).train(range({steps}))
        os.kill(os.getpid(), signal.SIGKILL)
    """
    run(*script(tmp_path, source), status=-signal.SIGKILL)


def test_an_outage_in_mid_run_loses_nothing_and_smdebug_reads_the_2000_keys(link, staging_folders, tmp_path):
    address = "s3://trials/long"
    job = Job(address).train(range(20))
    until(lambda: len(losses(address)) == 20)
    with pytest.warns(TrialscopeWarning, match="cannot be reached.*Recording goes on") as warned:
        link.set("silent")  # so a step that waited for S3 would never end
        job.train(range(20, 500))
        link.set("down")
        job.train(range(500, 1010))
        until(lambda: len(warned) > 0)
    link.set("up")
    job.close()
    assert staging_folders() == []
    assert losses(address) == list(range(1010))

    source = """
        from smdebug.core.access_layer.s3handler import S3Handler
        from smdebug.trials import create_trial

        def start_at_the_start(params, **_):  # the same to S3, but SeaweedFS would skip the whole folder
            if params["StartAfter"] == params["Prefix"]:
                del params["StartAfter"]

        S3Handler.client().meta.events.register("provide-client-params.s3.ListObjectsV2", start_at_the_start)
        # Its forked readers would share one connection, and get each other's replies.
        S3Handler.GET_OBJECTS_MULTIPROCESSING_THRESHOLD = 10**9
        trial = create_trial("s3://trials/long")
        print(type(trial).__name__, trial.steps() == list(range(1010)), trial.loaded_all_steps)
        print(trial.tensor_names(collection="losses"), trial.tensor("loss").value(1009))
    """
    shown = run(BUILD / "oracle/bin/python", script(tmp_path, source)[1]).stdout
    assert shown.splitlines()[-2:] == ["S3Trial True True", "['loss'] 1009.0"]

    store = S3Store(address)
    for path in list(store.each_under("digest/")):  # so that the steps are known only by listing
        store.delete(f"digest/{path}")
    assert len(store.names("events/")) == 1010
    assert create_trial(address).steps() == list(range(1010))


def test_the_trial_is_whole_after_every_request(address, monkeypatch, tmp_path):
    seen, faults = [], []

    def look():
        trial = create_trial(address)
        assert trial.problems() == []
        steps = trial.steps()
        assert steps == list(range(len(steps)))
        if steps:
            assert trial.series("loss")["value"].tolist() == steps
        assert len(steps) == 2400 or not trial.loaded_all_steps
        seen.append(len(steps))

    def followed_by_a_look(method):
        def call(*arguments, **keywords):
            method(*arguments, **keywords)
            try:
                look()
            except Exception as error:
                faults.append((arguments[1], error))

        return call

    for name in ("put", "upload", "delete"):
        monkeypatch.setattr(S3Store, name, followed_by_a_look(getattr(S3Store, name)))
    job = Job(address).train(range(4))
    for start, end in [(4, 700), (700, 1500), (1500, 2400)]:
        until(lambda: start in seen or faults)  # noqa: B023
        job.train(range(start, end), stores=False)
    job.close()
    assert faults == []
    assert seen == sorted(seen) and {0, 4, 700, 1500, 2400} <= set(seen)
    assert_sound(download(address, tmp_path / "copy"))


def test_the_last_worker_to_close_ends_the_run(address, tmp_path):
    jobs = [Job(address, rank, 3, offset=10 * rank).train(range(3)) for rank in range(3)]
    for job in jobs:
        until(lambda: len(losses(address)) == 3)
        assert not create_trial(address).loaded_all_steps
        job.close()
    assert create_trial(address).loaded_all_steps
    assert losses(address, "worker_2") == [20, 21, 22]
    roster = S3Store(address).read("digest/roster")
    assert all(f"worker_{rank}".encode() in roster for rank in range(3))
    assert_sound(download(address, tmp_path / "copy"))


def test_a_resumed_run_leaves_the_files_that_it_would_on_disk(address, tmp_path):
    for location in (address, tmp_path / "local"):
        Job(location, resume=True).train(range(6)).close()
        Job(location, resume=True, offset=100).train(range(3, 5)).close()
        Job(location, resume=True, offset=200).train(range(4, 7)).close()
    assert losses(address) == [0, 1, 2, 103, 204, 205, 206]
    assert create_trial(address).tensor("loss").value(4) == 204
    assert create_trial(address, attempt=0).tensor("loss").value(4) == 4
    assert create_trial(address, attempt=1).tensor("loss").value(4) == 104

    def files(folder):
        paths = (str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
        return sorted(path.split("-")[0] for path in paths)

    assert files(download(address, tmp_path / "copy")) == files(tmp_path / "local")
    assert_sound(tmp_path / "copy")


def test_a_value_that_goes_up_in_parts_can_be_set_aside(address):
    weights = np.arange(17 << 20, dtype=np.int32)
    job = Job(address, on_error="raise")
    job.recording.writer.begin_step(0, 1, 0)
    job.recording.writer.write_tensor(Label("weights", "weight"), weights)
    job.close()
    Job(address, resume=True, on_error="raise").train([0]).close()
    assert np.array_equal(create_trial(address, attempt=0).tensor("weights").value(0), weights)


def test_retired_steps_are_not_checked_and_go_even_if_a_delete_fails(address, monkeypatch):
    Job(address).train(range(4)).close()
    job = Job(address, resume=True)
    assert job.recording.place.is_cut_off
    faults, delete = [StoreUnavailable("once")], S3Store.delete

    def failing_once(store, path):
        if faults and path.startswith("index/"):
            raise faults.pop()
        delete(store, path)

    monkeypatch.setattr(S3Store, "delete", failing_once)
    with pytest.warns(TrialscopeWarning, match="once"):
        job.train([1])
        until(lambda: not job.recording.place.is_cut_off)
    assert losses(address) == [0, 1]
    job.close()
    assert len(list(S3Store(address).each_under("index/"))) == 2


def test_traces_go_up_before_their_step_and_outlast_a_restart(address, monkeypatch, tmp_path):
    def traced(job, text):
        job.recording.writer.write_replay(1, [text.encode()])
        job.recording.writer.write_trace(1, json.dumps({"reason": text}).encode())
        job.train([1]).close()

    def stored(**options):
        source = Source(address)
        source.ask("refresh", **options)
        return [
            (read_trace(source, each)["reason"], read_replay(source, each)) for each in traced_steps(source)
        ]

    def put_and_read(store, path, *arguments, **options):
        put(store, path, *arguments, **options)
        if path.endswith("/journal"):
            seen.append(stored())

    put, seen = S3Store.put, []
    monkeypatch.setattr(S3Store, "put", put_and_read)
    traced(Job(address).train([0]), "first")
    traced(Job(address, resume=True), "second")
    assert [("first", b"first")] in seen
    assert (stored(attempt=0), stored()) == ([("first", b"first")], [("second", b"second")])
    assert_sound(download(address, tmp_path))


def test_a_trial_of_smdebugs_can_be_resumed(address, tmp_path):
    with tarfile.open(ROOT / "tests/fixtures/pytorch-blowup.tar.gz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            S3Store(address).put(member.name.partition("/")[2], archive.extractfile(member).read())
    before = create_trial(address).steps()
    Job(address, resume=True).train([before[-1], before[-1] + 1]).close()
    assert create_trial(address).steps() == [*before, before[-1] + 1]
    assert create_trial(address).tensor_names(step=before[-1]) == ["loss"]
    assert len(list(S3Store(address).each_under("attempts/0/"))) == 2


def test_a_trial_that_is_there_is_not_overwritten(address, link, staging_folders):
    Job(address).train(range(2)).close()
    with pytest.raises(TrialExists, match=r"s3://trials/.* already holds a trial.*resume=True"):
        Job(address)
    with pytest.raises(SMDebugValueError, match=r"s3://trials/.*cannot be resumed with 2"):
        Job(address, world_size=2, resume=True)
    assert staging_folders() == []

    link.set("down")
    with pytest.warns(TrialscopeWarning, match="cannot be reached"):
        job = Job(address, offset=100).train(range(3))
    link.set("up")
    with pytest.warns(TrialscopeWarning, match="already holds a trial.*What was not uploaded is in"):
        job.close()
    assert losses(address) == [0, 1]
    assert losses(staging_folders()[0].with_name("trial")) == [100, 101, 102]


def test_a_job_that_another_has_resumed_writes_no_more(address):
    first = Job(address).train(range(2))
    until(lambda: len(losses(address)) == 2)
    first.recording.place.origin = "as if on another machine"
    Job(address, resume=True, offset=100).train(range(2, 4)).close()
    with pytest.warns(TrialscopeWarning, match="resumed by another job"):
        first.train(range(2, 9)).close()
    assert losses(address) == [0, 1, 102, 103]


def test_a_takeover_in_mid_upload_stops_the_old_job_before_the_new_one_looks(address, monkeypatch, tmp_path):
    upload = S3Store.upload

    def slowly(*arguments):
        time.sleep(0.05)
        upload(*arguments)

    first = Job(address).train(range(2))
    until(lambda: len(losses(address)) == 2)
    first.recording.place.origin = "as if on another machine"
    monkeypatch.setattr(S3Store, "upload", slowly)
    with pytest.warns(TrialscopeWarning, match="resumed by another job"):
        first.train(range(2, 600))
        until(lambda: len(list(S3Store(address).each_under("index/"))) > 4)
        Job(address, resume=True, offset=1000).train(range(2, 4)).close()
        first.close()
    assert losses(address) == [0, 1, 1002, 1003]
    assert len(list(S3Store(address).each_under("index/"))) == 4
    assert_sound(download(address, tmp_path / "copy"))


def test_a_resume_that_is_refused_leaves_the_running_job_alone(address):
    first = Job(address, on_error="raise").train(range(2))
    until(lambda: len(losses(address)) == 2)
    with pytest.raises(SMDebugValueError, match="cannot be resumed with 2"):
        Job(address, world_size=2, resume=True)
    first.train(range(2, 4)).close()
    assert losses(address) == [0, 1, 2, 3]


def test_closing_in_an_outage_leaves_a_staging_folder_for_the_upload_command(
    address, link, staging_folders, monkeypatch
):
    monkeypatch.setenv("TRIALSCOPE_UPLOAD_TIMEOUT", "0.3")
    job = Job(address, on_error="raise").train(range(2))
    until(lambda: len(losses(address)) == 2)
    link.set("down")
    with warnings.catch_warnings(action="ignore"), pytest.raises(RecordingError, match="trialscope upload"):
        job.train(range(2, 5)).close()
    until(lambda: "trialscope upload" not in (thread.name for thread in threading.enumerate()))
    assert "cannot be reached" in run(*UPLOAD, status=2).stderr
    link.set("up")
    assert "Uploaded the rest of worker_0" in run(*UPLOAD).stdout
    assert losses(address) == list(range(5)) and create_trial(address).loaded_all_steps
    assert staging_folders() == []


def test_resuming_first_sends_what_a_killed_job_left(address, link, staging_folders, tmp_path):
    link.set("down")
    killed_job(tmp_path, address, 4)
    link.set("up")
    with pytest.raises(TrialExists, match="yet to be sent"):
        Job(address)
    Job(address, resume=True, offset=100).train([4]).close()
    assert losses(address) == [0, 1, 2, 3, 104]
    assert staging_folders() == []


def test_a_run_whose_machine_was_lost_between_its_events_and_its_journal_resumes(
    address, staging_folders, monkeypatch
):
    job = Job(address).train(range(2))
    until(lambda: len(losses(address)) == 2)
    with monkeypatch.context() as patch, pytest.warns(TrialscopeWarning, match="lost"):
        patch.setattr(S3Store, "put", Mock(side_effect=StoreRefused("lost")))  # which sends the journal
        job.train(range(2, 6)).close()
    shutil.rmtree(staging_folders()[0].parent)
    Job(address, resume=True, offset=100).train(range(4, 7)).close()
    assert losses(address) == [0, 1, 2, 3, 104, 105, 106]
    assert len(list(S3Store(address).each_under("attempts/0/events/"))) == 2


def test_a_wrong_bucket_is_named_at_once_and_training_goes_on(staging_folders):
    with pytest.raises(RecordingError, match="Invalid bucket name"):
        Job("s3://no such bucket/a", on_error="raise")
    assert staging_folders() == []
    with pytest.warns(TrialscopeWarning, match="Invalid bucket name"):
        Job("s3://no such bucket/a").train(range(2)).close()
    assert losses(staging_folders()[0].with_name("trial")) == [0, 1]


def test_watch_and_a_hook_record_there_and_finish_at_exit(address, staging_folders, tmp_path):
    source = f"""
        import torch, trialscope, trialscope.pytorch as smd

        def train(model, log=lambda **_: None):
            for _ in range(3):
                optimizer.zero_grad()
                (loss := model(torch.ones(2, 4)).sum()).backward()
                optimizer.step()
                log(loss=loss)

        model = torch.nn.Linear(4, 1)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for resume in (False, True):
            options = dict(optimizer=optimizer, resume=resume, stop_on="ExplodingTensor", on_error="raise")
            with trialscope.watch(model, "{address}/watched", **options) as run:
                train(model, run.log)
        config = smd.SaveConfig(save_interval=1)
        hook = smd.Hook("{address}/hooked", export_tensorboard=True, save_config=config, save_all=True)
        hook.register_module(model)
        hook.save_scalar("rate", 0.1)
        train(model)
    """
    assert run(*script(tmp_path, source), cwd=tmp_path).stderr == ""
    assert len(losses(f"{address}/watched")) == 6
    hooked = create_trial(f"{address}/hooked")
    assert hooked.loaded_all_steps and hooked.tensor("Linear_weight").value(2).shape == (1, 4)
    assert any(S3Store(address).each_under("hooked/tensorboard/"))
    assert staging_folders() == [] and not (tmp_path / "s3:").exists()


def test_every_way_to_resume_in_an_outage_follows_on_error(address, link, staging_folders, tmp_path):
    (config := tmp_path / "spot.json").write_text(json.dumps({"LocalPath": str(tmp_path / "checkpoints")}))
    source = f"""
        import os, pytest, torch, trialscope, trialscope.pytorch as smd
        from trialscope.exceptions import RecordingError, TrialscopeWarning

        def watched(**options):
            return trialscope.watch(model, "{address}/a", resume=True, start_step=7, **options)

        def hooked(**options):
            return smd.Hook("{address}/b", resume=True, save_all=True, **options)

        def spot_job(**options):
            os.environ["CHECKPOINT_CONFIG_FILE_PATH"] = {str(config)!r}
            return smd.Hook("{address}/c", save_all=True, **options)

        os.environ["TRIALSCOPE_UPLOAD_TIMEOUT"] = "0"
        model = torch.nn.Linear(4, 1)
        for start in (watched, hooked, spot_job):
            with pytest.raises(RecordingError, match="cannot be reached"):
                start(on_error="raise")
            with pytest.warns(TrialscopeWarning, match="be reached.*tried again"), start() as recorder:
                recorder.register_module(model) if isinstance(recorder, smd.Hook) else None
                model(torch.ones(2, 4)).sum().backward()
            print(recorder.out_dir)
    """
    link.set("down")
    addresses = run(*script(tmp_path, source)).stdout.splitlines()
    link.set("up")
    run(*UPLOAD)
    assert addresses == [f"{address}/{name}" for name in "abc"]
    assert [create_trial(each).steps() for each in addresses] == [[7], [0], [0]]
    assert staging_folders() == []


def test_a_step_that_is_revised_while_it_is_being_sent_is_sent_again(address, monkeypatch, tmp_path):
    is_sending, is_revised, upload = threading.Event(), threading.Event(), S3Store.upload

    def held_up(store, path, *rest):
        if path.startswith("events/"):
            is_sending.set()
            is_revised.wait()
        upload(store, path, *rest)

    monkeypatch.setattr(S3Store, "upload", held_up)
    recording = Recording(address, "raise")
    recording.open(False, lambda: None)
    for size, then in ((2, is_sending.wait), (3, is_revised.set)):
        recording.writer.write_step(0, 1, 0, 1.0, [(Label("x", "input", "inputs"), np.ones(size))], 0)
        recording.writer.flush()
        then()
    recording.close(lambda: None)
    assert create_trial(address).tensor("x").value(0).tolist() == [1, 1, 1]
    assert_sound(download(address, tmp_path / "copy"))
