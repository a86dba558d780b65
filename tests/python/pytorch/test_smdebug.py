"""The same scripts under real smdebug and under trialscope, with each trial read by both."""

import json
import sys
from pathlib import Path

import pytest
from support import BUILD, assert_sound, finish, run, start

SCRIPTS = Path(__file__).parent / "scripts"
PYTHONS = {"smdebug": [BUILD / "oracle-torch/bin/python"], "ours": [sys.executable, "-m", "trialscope", "run"]}


def start_training(python, scenario, folder, **variables):
    return start(*python, SCRIPTS / "train_with_smdebug.py", scenario, folder, **variables)


def in_one_process(python, scenario, folder):
    finish(start_training(python, scenario, folder))


def in_two_processes(python, scenario, folder):
    for process in [start_training(python, scenario, folder, RANK=rank) for rank in range(2)]:
        finish(process)


def twice(python, scenario, folder):
    checkpoints = folder.with_suffix(".checkpoints")
    checkpoints.mkdir()
    configs = {
        "SMDEBUG_CONFIG_FILE_PATH": {
            "LocalPath": str(folder),
            "HookParameters": {"save_interval": "1"},
            "CollectionConfigurations": [{"CollectionName": "weights"}, {"CollectionName": "gradients"}],
        },
        "CHECKPOINT_CONFIG_FILE_PATH": {"LocalPath": str(checkpoints)},
    }
    paths = {variable: folder.with_suffix(f".{variable}") for variable in configs}
    for variable, config in configs.items():
        paths[variable].write_text(json.dumps(config))
    for _ in range(2):
        finish(start_training(python, scenario, folder, CHECKPOINT=checkpoints / "model.pt", **paths))


@pytest.mark.parametrize(
    ("scenario", "launch", "step_count"),
    [
        ("mlp", in_one_process, 12),
        ("cnn", in_one_process, 12),
        ("lstm", in_one_process, 12),
        ("functional", in_one_process, 12),
        ("configs", in_one_process, 12),
        ("reductions", in_one_process, 6),
        ("workers", in_two_processes, 12),
        ("restart", twice, 18),
    ],
)
def test_both_write_and_read_the_same(tmp_path, scenario, launch, step_count):
    folders = [tmp_path / writer for writer in PYTHONS]
    for python, folder in zip(PYTHONS.values(), folders, strict=True):
        launch(python, scenario, folder)
    expected, *others = [
        description
        for python in PYTHONS.values()
        for description in json.loads(run(*python, SCRIPTS / "describe_with_smdebug.py", *folders).stdout)
    ]
    assert len(expected["steps"]) == step_count
    assert len(expected["tensors"]) > 5
    for found in others:
        for part in expected:
            assert found[part] == expected[part], part
    assert_sound(tmp_path / "ours")
