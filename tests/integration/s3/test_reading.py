"""Reading from S3."""

import pickle
import sys
import tarfile

import numpy as np
import pytest
from jobs import Job
from support import ROOT, fetch, run, viewing

from trialscope import create_trial
from trialscope._stores.s3 import S3Store
from trialscope.core.access_layer.utils import has_training_ended, training_has_ended
from trialscope.exceptions import (
    MissingCollectionFiles,
    RuleEvaluationConditionMet,
    StoreRefused,
    StoreUnavailable,
)
from trialscope.rules import FirstNonFinite, invoke_rule

BLOWUP = ROOT / "tests/fixtures/pytorch-blowup.tar.gz"
COMMAND = sys.executable, "-m", "trialscope"


@pytest.fixture
def blowup(address):
    store = S3Store(address)
    with tarfile.open(BLOWUP) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            store.put(member.name.partition("/")[2], archive.extractfile(member).read())
    return address


def test_an_archive_opens_in_a_bucket(address):
    S3Store(address).put("run.tar.gz", BLOWUP.read_bytes())
    assert create_trial(f"{address}/run.tar.gz").steps() == create_trial(BLOWUP).steps() != []


def test_smdebugs_trial_gives_the_answers_that_it_does_on_disk(blowup):
    remote, local = pickle.loads(pickle.dumps(create_trial(blowup + "/"))), create_trial(BLOWUP)
    assert (remote.name, remote.steps(), remote.tensor_names()) == (
        "run é+1",
        local.steps(),
        local.tensor_names(),
    )
    for name in local.tensor_names()[:3]:
        np.testing.assert_equal(remote.tensor(name).values(), local.tensor(name).values())
    with pytest.raises(RuleEvaluationConditionMet):
        invoke_rule(FirstNonFinite(remote), raise_eval_cond=True)
    assert local.check("RunDrift", baseline=blowup)["ok"]
    assert "FirstNonFinite" in run(*COMMAND, "check", blowup, status=1).stdout


def test_a_reader_follows_a_job_and_carries_on_after_an_outage(address, link):
    job = Job(address).train(range(2))
    trial = create_trial(address, timeout=60)
    trial.wait_for_steps([1], timeout=60)
    assert not has_training_ended(address)
    job.train(range(2, 4)).close()
    link.set("down")
    with pytest.raises(StoreUnavailable, match=r"s3://trials/.*cannot be reached.*AWS_ENDPOINT_URL"):
        trial.steps()
    link.set("up")
    assert trial.series("loss")["value"].tolist() == [0, 1, 2, 3]
    assert has_training_ended(address)


def test_the_end_of_a_run_can_be_marked_by_hand(address):
    training_has_ended(address)
    assert has_training_ended(address)


def test_a_wrong_address_and_missing_credentials_are_named(address, monkeypatch):
    with pytest.raises(MissingCollectionFiles, match="s3://trials/"):
        create_trial(address)
    with pytest.raises(StoreRefused, match=r"s3://absent/a: .*NoSuchBucket"):
        create_trial("s3://absent/a")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "made-up-token\n")
    with pytest.raises(StoreUnavailable, match="credentials") as raised:
        create_trial(address)
    assert "made-up-token" not in str(raised.value)
    monkeypatch.setenv("AWS_PROFILE", "absent")
    with pytest.raises(StoreRefused, match=r"absent.*credentials"):
        create_trial(address)


def test_view_serves_a_folder_of_runs_from_the_bucket_and_nothing_beside_it(address, link):
    Job(f"{address}/a").train(range(2)).close()
    S3Store(address + "-secret").put("key", b"no")
    with viewing(address) as (_, runs):
        assert 'href="a/"' in fetch(runs).read().decode()
        collections = runs + "a/collections/000000000/worker_0_collections.json"
        size = int(fetch(collections, "HEAD").headers["Content-Length"])
        part = fetch(collections, Range="bytes=0-0")
        assert (part.read(), part.headers["Content-Range"]) == (b"{", f"bytes 0-0/{size}")
        assert fetch(collections, Range=f"bytes={size}-").status == 416
        assert fetch(runs + "a/training_job_end.ts", Range="bytes=0-9").status == 416
        assert fetch(runs + "%2E%2E/run%20%C3%A9+1-secret/key").status == 403
        assert fetch(runs + "a/missing").status == 404
        link.set("down")
        assert fetch(collections).status == 502
