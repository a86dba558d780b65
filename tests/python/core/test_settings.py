"""What a trial keeps of a job's settings, whatever the framework."""

import argparse
import dataclasses
import enum
import json
import math
import os
import re
import sys
import types
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from support import BUILD, assert_sound, run

from trialscope import _native, create_trial, list_runs
from trialscope._arrays import measure_number
from trialscope._recorder.labels import logged_label
from trialscope._recorder.recording import Recording
from trialscope._recorder.workers import Worker
from trialscope._settings.job import Setup
from trialscope.exceptions import TrialscopeWarning

# In parts, so that no scanner takes this file for a leak.
HUB_KEY, OPENAI_KEY, AWS_KEY = "hf_" + "aB3" * 11, "sk-" + "proj-" + "Zq9" * 8, "AKIA" + "Q7" * 8


@pytest.fixture(autouse=True)
def _plain_command(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["/somewhere/train.py"])


def begin(folder, config=None, *arguments, worker=None, resumes=False):
    sys.argv[1:] = arguments
    recording = Recording(str(folder), "raise")
    recording.take_over(worker or Worker(), resumes)
    recording.open(resumes, lambda: recording.close(lambda: None))
    recording.describe_job(config, Setup())
    return recording


def record(folder, *settings, losses=(3.0, 2.0, 1.0), first=0, **options):
    recording = begin(folder, *settings, **options)
    for step, loss in enumerate(losses, first):
        recording.writer.write_step(step, 1, step, 1.0, [(logged_label("loss"), measure_number(loss))], 0)
    recording.close(lambda: None)
    return create_trial(folder)


def command(*arguments, status=0):
    return run(BUILD / "js/cli.js", *arguments, status=status).stdout


class Kind(enum.Enum):
    SMALL, LARGE = 1, "large"


@dataclasses.dataclass(slots=True)
class Net:
    width: int = 8
    kind: Kind = Kind.SMALL


class Pair(NamedTuple):
    low: float
    high: float


class Config:
    lr = 0.1
    net = Net()

    @property
    def never(self):
        raise SystemExit

    def __repr__(self):
        raise SystemExit


@pytest.mark.parametrize(
    "config",
    [
        {"lr": 0.1, "net": {"width": 8, "kind": "SMALL"}},
        argparse.Namespace(lr=np.float32(0.1), net=types.SimpleNamespace(width=np.int64(8), kind=Kind.SMALL)),
        dataclasses.make_dataclass("Options", ["lr", "net"])(np.array(0.1), Net()),
        Config,
        Config(),
    ],
    ids=["dict", "namespace", "dataclass", "class", "object"],
)
def test_each_kind_of_config_gives_the_same(tmp_path, config):
    assert record(tmp_path, config).hyperparameters() == {"lr": 0.1, "net.width": 8, "net.kind": "SMALL"}


def test_awkward_values(tmp_path):
    class Broken(dict):
        def items(self):
            raise KeyError

    config = {
        "data": Path.home() / "data",
        "kind": Kind.LARGE,
        "limits": [math.nan, -math.inf],
        "range": Pair(0.5, math.inf),
        "seed": 2**63 + 1,
        "tags": {"b", "a"},
        "none": None,
        "act": math.tanh,
        "text": "a\0\udcff\né",
        3: np.arange(3),
        "weights": np.zeros((1000, 1000), np.float32),
        "thing": object(),
        "broken": Broken(),
        "stream": iter([1]),
        "vocabulary": dict.fromkeys(map(str, range(100_000)), 1),
        "prompt": "x" * 10**7,
    }
    config["self"] = config
    found = record(tmp_path, config).hyperparameters()
    assert found.pop("vocabulary").startswith("<dict of 100000 items, checksum ")
    assert found.pop("prompt").startswith("<text of 10000000 characters, checksum ")
    assert found == {
        "data": "~/data",
        "kind": "large",
        "limits": '["nan","-inf"]',
        "range.low": 0.5,
        "range.high": "inf",
        "seed": "9223372036854775809",
        "tags": '["a","b"]',
        "none": "None",
        "act": "tanh",
        "text": "a\\0\\udcff\né",
        "3": "[0,1,2]",
        "weights": "<float32 array of shape (1000, 1000)>",
        "thing": "object",
        "broken": "<unreadable Broken>",
        "stream": "list_iterator",
        "self": "<cycle>",
    }
    assert next(config["stream"]) == 1


def test_a_vast_config_is_cut_short_aloud(tmp_path):
    tree = [0]
    for _ in range(40):
        tree = [tree, tree]
    with pytest.warns(TrialscopeWarning, match="Some settings are left out"):
        trial = record(tmp_path, {"lr": 0.1, "tree": tree} | {f"s{at}": at for at in range(50_000)})
    assert trial.hyperparameters()["lr"] == 0.1 and len(trial.omissions()) == 1 and trial.steps() == [0, 1, 2]


def test_secrets_are_known_by_their_names():
    secret = """token hub_token HF_TOKEN --api-key apiKey APIKey2 wandb_key aws_secret_access_key db.password
        dbpassword db_pass auth client_secret secrets.wandb credentials.user api_key_prod slack_webhook_url
        AWS_ACCESS_KEY_ID hftoken api_keys headers.Authorization mlflow_pass rootpw token_hf wandb_api
        slacktoken oauth Pwd my_pw"""
    plain = """max_tokens tokenizer tokenizer_name eos_token pad_token_id max_new_tokens token_dropout monkey
        keyword monitor_key d_key attention.key.bias forward_pass author password_file secret_dim
        tokens_per_batch num_key_value_heads lr keys use_cls_token early_stop_key low_pass"""
    assert [name for name in secret.split() if not _native.names_a_secret(name)] == []
    assert [name for name in plain.split() if _native.names_a_secret(name)] == []


def test_no_secret_reaches_the_disk(tmp_path):
    config = {
        "hub_token": "first-1",
        "db": {"password": 246813579, "url": "postgres://me:p@ss/w0rd@db:5432/x", "user": "me"},
        "notes": f"use {HUB_KEY}, or {OPENAI_KEY} and {AWS_KEY}",
        "data": "https://b.s3.example/k?X-Amz-Credential=cred1&X-Amz-Signature=sig1&v=2",
        "repo": "https://tok3n@git.example:8443/a@v1",
        "sources": [{"api_key": "second-2", "name": "a"}],
        "extra": '{"api_key": "third 3", "n": 1}',
        "https://me:fourth4@host/": 1,
        **{"use_auth_token": True, "token": None, "max_tokens": 4096, "eos_token": "</s>"},
        "targets": ["query", "key", "value"],
        "model": "hf_classification_head",
    }
    arguments = [
        "-t",
        "first-1",
        "--password",
        "-fifth5",
        "--api-key=six th&6",
        "+wandb.key=seventh7",
        HUB_KEY,
    ]
    trial = record(tmp_path, config, *arguments, "--tokenizer", "gpt2")
    written = b"".join(each.read_bytes() for each in tmp_path.rglob("*") if each.is_file())
    secrets = [
        "first-1",
        "246813579",
        "w0rd",
        "cred1",
        "sig1",
        "tok3n",
        "second-2",
        "third",
        "fourth4",
        "fifth5",
        "th&6",
        "seventh7",
    ]
    assert [each for each in (*secrets, HUB_KEY, OPENAI_KEY, AWS_KEY) if each.encode() in written] == []
    assert trial.environment()["command"] == (
        "train.py -t *** --password *** --api-key=*** +wandb.key=*** *** --tokenizer gpt2"
    )
    assert trial.hyperparameters() == {
        **dict.fromkeys(["hub_token", "db.password", "password", "api_key", "wandb.key"], "***"),
        "db.url": "postgres://***@db:5432/x",
        "db.user": "me",
        "notes": "use ***, or *** and ***",
        "data": "https://b.s3.example/k?X-Amz-Credential=***&X-Amz-Signature=***&v=2",
        "repo": "https://***@git.example:8443/a@v1",
        "sources": '[{"api_key":"***","name":"a"}]',
        "extra": '{"api_key": "***", "n": 1}',
        "https://***@host/": 1,
        **{"use_auth_token": True, "token": "None", "max_tokens": 4096, "eos_token": "</s>"},
        "targets": '["query","key","value"]',
        "model": "hf_classification_head",
        "tokenizer": "gpt2",
    }


def test_what_only_looks_secret_stays(tmp_path):
    config = {
        "method": "xai-IntegratedGradients",
        "user_token": "<|user|>",
        "image": "torch:2.1@sha256:12ab",
        "prompt": "Bearer of news",
        "arch": f"net_{os.uname().nodename}",
    }
    folder = {"logging_dir": f"runs/Jan01_02-03-04_{os.uname().nodename}"}
    arguments = "--skip-token 0.1 --db me:hunter2@db:5432/x --token 123456 --lr 0.1 data/"
    trial = record(tmp_path, config | folder, *arguments.split())
    assert trial.environment()["command"] == re.sub("me:hunter2|123456", "***", f"train.py {arguments}")
    assert trial.hyperparameters() == config | {
        **{"logging_dir": "runs/Jan01_02-03-04", "skip_token": 0.1},
        **{"db": "***@db:5432/x", "token": "***", "lr": 0.1},
    }


def test_options_tell_runs_apart_and_repeat_no_config(tmp_path):
    arguments = "a.yaml --lr 1e-3 -b 32 --no-amp --sizes 64 32 --shift -1 net.drop=.5 --id=007 --local-rank=0"
    assert record(tmp_path / "a", None, *arguments.split()).hyperparameters() == {
        **{"lr": 0.001, "b": 32, "no_amp": True, "sizes": "[64,32]"},
        **{"shift": -1, "net.drop": 0.5, "id": "007"},
    }
    config = {"learning_rate": 0.001, "batch_size": 32, "amp": False, "sizes": [64, 32], "net": {"drop": 0.5}}
    assert list(record(tmp_path / "b", config, *arguments.split()).hyperparameters()) == [
        *("learning_rate", "batch_size", "amp", "sizes", "net.drop", "shift", "id")
    ]


def test_each_attempt_keeps_its_own(tmp_path):
    record(tmp_path, {"lr": 1, "old": True})
    follower = create_trial(tmp_path)
    begin(tmp_path, {"lr": 2}, resumes=True).close(lambda: None)  # it takes no step, and so is no attempt
    assert create_trial(tmp_path).hyperparameters() == {"lr": 1, "old": True}
    record(tmp_path, {"lr": 3}, first=2, resumes=True)
    follower.refresh_data()
    assert follower.hyperparameters() == {"lr": 3}
    assert create_trial(tmp_path, attempt=0).hyperparameters() == {"lr": 1, "old": True}
    assert_sound(tmp_path)


def test_so_does_one_that_was_resumed_blind(tmp_path):
    base, blind, journal = tmp_path / "base", tmp_path / "blind", "digest/workers/worker_0/journal"
    record(base, {"lr": 1})
    _native.Writer(os.fsencode(base), "worker_0", 1, True).begin_step(3, 1, 3)
    record(blind, {"lr": 2}, first=3)
    collections = _native.worker_paths("worker_0")[0]
    parts = (each.read_bytes() for each in (base / journal, base / collections, blind / collections))
    (base / collections).write_bytes(_native.graft_collections(*parts))
    assert [create_trial(base, attempt=each).hyperparameters()["lr"] for each in (0, 1)] == [1, 2]


def test_the_first_worker_speaks_and_needs_no_step(tmp_path):
    recordings = [begin(tmp_path, {"rank": rank}, worker=Worker(rank, 11)) for rank in (10, 2)]
    for each in recordings:
        each.writer.flush()
    assert create_trial(tmp_path).hyperparameters() == {"rank": 2}
    for each in recordings:
        each.close(lambda: None)


def test_a_changed_fraction_is_noticed(tmp_path):
    record(tmp_path, {"lr": 0.125})
    file = tmp_path / _native.worker_paths("worker_0")[0]
    file.write_text(file.read_text().replace("0.125", "0.126"))
    with pytest.warns(TrialscopeWarning, match="collections"):
        assert len(create_trial(tmp_path).problems()) == 1


def test_info_and_diff_tell_of_commits(tmp_path, monkeypatch):
    def git(*arguments):
        who = "-c", "user.name=A", "-c", "user.email=a@example.com"
        return run("git", *who, *arguments, GIT_CONFIG_GLOBAL=os.devnull).stdout.strip()

    def train(name, lr):
        return record(
            f"runs/{name}", {"lr": lr}, "--lr", str(lr), "--to", f"runs/{name}", f"--run-name={name}"
        )

    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "__main__", types.ModuleType("__main__"))
    monkeypatch.setattr("trialscope._settings.job._SECONDS_FOR_GIT", 60)
    Path("train.py").write_text("1")
    git("init")
    git("add", ".")
    git("commit", "-m", "One")
    first = git("rev-parse", "HEAD")
    assert train("a", 0.1).environment().items() >= {"commit": first, "dirty": "false"}.items()
    train("b", 0.1)
    assert command("diff", "runs/b", "runs/a").startswith("No recorded setting differs from the baseline's.")

    git("commit", "--allow-empty", "-m", "Two")
    git("pack-refs", "--all")
    Path("train.py").write_text("2")
    second = git("rev-parse", "HEAD")
    train("c", 0.2)
    told = command("diff", "runs/c", "runs/a").splitlines()
    assert told[:7] == [
        "Changed from the baseline:",
        "  lr: 0.1 → 0.2",
        f"  commit: {first} → {second}",
        "  dirty: false → true",
        "  command: train.py --lr 0.1 --to runs/a --run-name=a",
        "         → train.py --lr 0.2 --to runs/c --run-name=c",
        "",
    ]
    changes = json.loads(command("diff", "runs/c", "runs/a", "--json"))["changes"]
    assert changes[0] == {"kind": "hyperparameter", "name": "lr", "value": 0.2, "baseline": 0.1}
    info = command("info", "runs/c")
    assert f"{second}, with uncommitted changes" in info and f"numpy {np.__version__}" in info
    assert json.loads(command("info", "runs/c", "--json"))["environment"]["commit"] == second

    Path(".git/info").mkdir(exist_ok=True)
    Path(".git/info/attributes").write_text("* filter=spy")
    git("config", "filter.spy.clean", "touch ran; cat")
    assert "dirty" not in train("d", 0.2).environment() and not Path("ran").exists()


def test_a_folder_of_runs_is_a_table(tmp_path):
    import pandas as pd

    record(tmp_path / "run_10", {"lr": 10, "name": "wild"}, losses=(3.0, 9.0, math.nan))
    record(tmp_path / "run_2_bs8", {"lr": 0.1, "name": "calm"})
    table = pd.DataFrame(list_runs(tmp_path))
    assert table["run"].tolist() == ["run_2_bs8", "run_10"] and table["bs"][0] == 8
    assert table["lr"].tolist() == [0.1, 10] and table["name"].tolist() == ["calm", "wild"]
    assert table["loss"].tolist() == pytest.approx([1, math.nan], nan_ok=True)
    assert table["loss (best)"].tolist() == [1, 3]
    assert table["verdict"][1] == "failed" != table["verdict"][0]
    assert "verdict" not in list_runs(tmp_path, check=False)[0]
