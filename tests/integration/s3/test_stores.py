"""What is sent, and stores and proxies that differ from AWS's."""

import base64
import hashlib
import re

import numpy as np
import pytest
import torch
from boto3.s3.transfer import TransferConfig
from buckets import download, losses
from jobs import Job, until
from proxy import refusal
from support import assert_sound

import trialscope.pytorch as smd
from trialscope import _native, create_trial
from trialscope._recorder.labels import Label
from trialscope._stores import s3
from trialscope._stores.s3 import S3Store
from trialscope._upload import publisher, uploader
from trialscope._upload.publisher import Publisher
from trialscope._upload.staging import Destination, StagingFolder
from trialscope.core import _tensorboard
from trialscope.exceptions import StoreRefused, StoreUnavailable

pytestmark = pytest.mark.usefixtures("quick_rounds")


def unlisted(proxy):
    """A public bucket that allows only s3:GetObject."""

    def answer(request):
        reply = proxy.forward(request) if request.key or "list-type" not in request.path else None
        return reply if request.key or (reply and reply[0] != 404) else refusal(403, "AccessDenied")

    return answer


def test_the_bytes_put_follow_what_is_recorded_and_a_host_with_no_listing_keeps_up(address, proxy, tmp_path):
    """A round follows each step, which is the most that can be wasted."""
    address, proxy.answer = address.partition(" ")[0], unlisted(proxy)
    staging = StagingFolder.create(Destination(address, "worker_0", 1))
    sender = Publisher(staging, S3Store(address))
    writer = _native.Writer(bytes(staging.trial), "worker_0", 1, False, False, 0, 1e-9)
    random, follower = np.random.default_rng(0), None
    for step in range(110):
        values = [
            (Label(f"layer{i}.weight", "weight"), _native.measure(random.normal(size=99))) for i in range(60)
        ]
        writer.write_step(
            step, 1, step, 0.0, [*values, (Label("loss", "loss"), _native.measure(np.array(step)))], 0
        )
        writer.flush()
        if step == 0:
            step_size = (staging.trial / "digest/workers/worker_0/journal").stat().st_size
        sender.publish(is_last=False)
        if step % 50 == 5:
            follower = follower or create_trial(address.replace("s3:/", proxy.address))
            assert follower.series("loss")["value"].tolist() == list(range(step + 1))
            assert follower.problems() == []
    assert proxy.bytes_put() < 5 * 110 * step_size  # whole journals would come to 55 times
    assert_sound(download(address, tmp_path / "copy"))
    staging.release()


def test_large_steps_go_up_in_segments_or_once_they_stop_coming(address, proxy):
    staging = StagingFolder.create(Destination(address, "worker_0", 1))
    sender = Publisher(staging, S3Store(address))
    writer = _native.Writer(bytes(staging.trial), "worker_0", 1, False, False, 0, 3600)
    random = np.random.default_rng(0)
    for step in range(40):
        values = [
            (Label(f"layer{i}.weight", "weight"), _native.measure(random.normal(size=99)))
            for i in range(1000)
        ]
        writer.write_step(step, 1, step, 0.0, values, 0)
        writer.flush()
        if step == 0:
            step_size = (staging.trial / "digest/workers/worker_0/journal").stat().st_size
        if step % 2:
            sender.publish(is_last=False)
    assert 20 < len(create_trial(address).steps()) < 40
    sender.publish(is_last=False)
    assert create_trial(address).steps() == list(range(40))
    assert proxy.bytes_put() < 40 * step_size  # which is less than the journal had of them
    staging.release()


def test_a_recording_seals_as_often_as_it_is_published(address, monkeypatch):
    monkeypatch.setattr(uploader, "_PAUSE_SECONDS", 1e-3)
    job = Job(address).train(range(900), stores=False)
    assert any(name.endswith(".segment") for name in job.recording.place._uploader._staging.files("digest"))
    job.close()


def test_a_long_export_for_tensorboard_goes_up_in_parts(address, proxy, monkeypatch):
    monkeypatch.setattr(_tensorboard, "_FULL_FILE_BYTES", 1)
    monkeypatch.setattr(_tensorboard, "_FULL_FILE_SECONDS", 0)
    monkeypatch.setattr(publisher, "_EXPORT_PAUSE_SECONDS", 0)
    hook = smd.Hook(address, export_tensorboard=True, save_config=smd.SaveConfig(save_interval=1))
    hook.register_module(model := torch.nn.Linear(1, 1))
    for step in range(12):
        model(torch.ones(1))
        hook.save_scalar("rate", step)
        if step == 6:
            until(lambda: any("/tensorboard/" in path for _, path, _ in proxy.seen))
    hook.close()
    puts = [path for method, path, _ in proxy.seen if method == "PUT" and "/tensorboard/" in path]
    assert len(puts) == 12 and puts == sorted(set(puts))  # once each, and TensorBoard reads them by name
    exported = create_trial(f"{address}/tensorboard/GLOBAL")
    assert exported.series("scalar/rate")["value"].tolist() == list(range(12))


def test_a_store_that_knows_only_md5_takes_every_kind_of_write(address, proxy, monkeypatch):
    bodies = []

    def answer(request):
        if any(
            re.match("x-amz-(sdk-checksum|checksum|trailer)|if-none-match", name) for name in request.headers
        ):
            return refusal(501, "NotImplemented")
        if request.method == "PUT" and "x-amz-copy-source" not in request.headers:
            md5 = base64.b64encode(hashlib.md5(request.body, usedforsecurity=False).digest()).decode()
            bodies.append((request.headers.get("content-md5") == md5, "partNumber" in request.path))
        return proxy.forward(request)

    proxy.answer = answer
    parts = TransferConfig(use_threads=False, multipart_threshold=5 << 20, multipart_chunksize=5 << 20)
    monkeypatch.setattr(s3, "_TRANSFERS", parts)
    weights = np.arange(3 << 19, dtype=np.int32)
    job = Job(address, on_error="raise")
    job.recording.writer.write_step(0, 1, 0, 0.0, [(Label("weights", "weight"), weights)], 0)
    job.close()
    Job(address, resume=True, on_error="raise").train([0]).close()
    assert np.array_equal(create_trial(address, attempt=0).tensor("weights").value(0), weights)
    assert set(bodies) == {(True, False), (True, True)}


@pytest.mark.parametrize("origin", ["file", "process"])
def test_keys_that_are_rotated_are_taken_up(address, proxy, monkeypatch, tmp_path, origin):
    def rotate(key):
        if origin == "file":
            keys.write_text(
                f"[default]\naws_access_key_id={key}\naws_secret_access_key=x\naws_session_token={key}"
            )
        else:
            keys.write_text(f'{{"Version": 1, "AccessKeyId": "{key}", "SecretAccessKey": "x"}}')
        accept(key)

    def accept(key):
        proxy.answer = lambda request: (
            proxy.forward(request) if request.key == key else refusal(400, "ExpiredToken")
        )

    keys, config = tmp_path / "keys", tmp_path / "config"
    config.write_text(f"[default]\ncredential_process=cat {keys}")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv(
        *(
            ("AWS_SHARED_CREDENTIALS_FILE", str(keys))
            if origin == "file"
            else ("AWS_CONFIG_FILE", str(config))
        )
    )
    rotate("first")
    job, follower = Job(address, on_error="raise").train(range(2)), create_trial(address, timeout=60)
    follower.wait_for_steps([1], timeout=60)
    rotate("second")
    job.train(range(2, 4)).close()
    assert follower.series("loss")["value"].tolist() == [0, 1, 2, 3]
    store = S3Store(address)
    store.names("")
    accept("none")
    with pytest.raises(StoreUnavailable, match=r"ExpiredToken.*renew"):
        store.names("")
    rotate("third")
    with (tmp_path / "config").open("rb") as file:
        store.upload("sent again", file, lambda _: None)
    assert store.read("sent again") == config.read_bytes()


@pytest.mark.parametrize("lists", [True, False])
def test_a_public_bucket_is_read_with_no_credentials(address, proxy, monkeypatch, lists):
    job = Job(address).train(range(2))
    until(lambda: len(losses(address)) == 2)
    proxy.answer = proxy.forward if lists else unlisted(proxy)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    trial = create_trial(address)
    assert trial.steps() == [0, 1] and not trial.loaded_all_steps
    job.train([2]).close()
    assert [trial.tensor("loss").value(step) for step in trial.steps()] == [0, 1, 2]
    assert trial.loaded_all_steps and trial.problems() == []
    proxy.answer = lambda _: refusal(403, "AccessDenied")
    with pytest.raises(StoreRefused, match="no credentials were found"):
        create_trial(address)


def test_a_proxy_that_ignores_or_changes_a_range_is_noticed(address, proxy):
    def asking_for(span):
        return lambda request: proxy.forward(request._replace(headers={"range": span} if span else {}))

    store = S3Store(address)
    store.put("file", b"0123456789")
    for span in (None, "bytes=2-8"):
        proxy.answer = asking_for(span)
        assert (store.read("file", 3, 4), store.part("file", 3, 4).file_size) == (b"3456", 10)
    for span in ("bytes=4-7", "bytes=0-3", "bytes=3-5"):
        proxy.answer = asking_for(span)
        with pytest.raises(StoreRefused, match=f"asked for bytes 3-6, and sent {span.replace('=', ' ')}/10"):
            store.read("file", 3, 4)
    with pytest.raises(StoreRefused, match="asked for bytes 0-,"):
        store.read("file")
