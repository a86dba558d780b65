"""The same scripts under real smdebug and under trialscope, with each trial read by both."""

import json
import sys
from pathlib import Path

import preloaded
import pytest
from support import BUILD, assert_sound, finish, run, start

SCRIPTS = Path(__file__).parent / "scripts"
LIBRARIES = ["smdebug", "ours"]
ALONE = {"mlp": 12, "cnn": 12, "lstm": 12, "functional": 12, "configs": 12, "reductions": 6}
STEP_COUNTS = ALONE | {"workers": 12, "restart": 18}


def python_with(library):
    if library == "smdebug":
        return preloaded.python(BUILD / "oracle-torch/bin/python")
    return sys.executable, "-m", "trialscope", "run", *preloaded.python()[2:]


def restart_variables(root):
    (root / "checkpoints").mkdir(parents=True)
    configs = {
        "SMDEBUG_CONFIG_FILE_PATH": {
            "LocalPath": str(root / "restart"),
            "HookParameters": {"save_interval": "1"},
            "CollectionConfigurations": [{"CollectionName": "weights"}, {"CollectionName": "gradients"}],
        },
        "CHECKPOINT_CONFIG_FILE_PATH": {"LocalPath": str(root / "checkpoints")},
    }
    for variable, config in configs.items():
        (root / variable).write_text(json.dumps(config))
    return {variable: root / variable for variable in configs} | {"CHECKPOINT": root / "checkpoints/model.pt"}


def train(python, root):
    command = *python, SCRIPTS / "train_with_smdebug.py", root
    variables = restart_variables(root)
    for process in [start(*command, *ALONE), start(*command, "restart", **variables)]:
        finish(process)
    (root / "restart/claim.smd").unlink(missing_ok=True)  # or smdebug would record nothing more
    workers = [start(*command, "workers", RANK=rank) for rank in range(2)]
    for process in [start(*command, "restart", **variables), *workers]:
        finish(process)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("both")
    for writer in LIBRARIES:
        train(python_with(writer), root / writer)
    return root


@pytest.fixture(scope="module")
def descriptions(root):
    folders = [root / writer / scenario for writer in LIBRARIES for scenario in STEP_COUNTS]
    script = SCRIPTS / "describe_with_smdebug.py"
    return {reader: json.loads(run(*python_with(reader), script, *folders).stdout) for reader in LIBRARIES}


@pytest.mark.parametrize("scenario", STEP_COUNTS)
@pytest.mark.parametrize(("writer", "reader"), [("ours", "ours"), ("ours", "smdebug"), ("smdebug", "ours")])
def test_the_same_as_smdebug_writes_and_reads(root, descriptions, scenario, writer, reader):
    expected = descriptions["smdebug"][str(root / "smdebug" / scenario)]
    found = descriptions[reader][str(root / writer / scenario)]
    assert len(expected["steps"]) == STEP_COUNTS[scenario]
    assert len(expected["tensors"]) > 4
    for part in expected:
        assert found[part] == expected[part], part


@pytest.mark.parametrize("scenario", STEP_COUNTS)
def test_both_trials_are_sound(root, scenario):
    run(BUILD / "js/cli.js", "index", root / "smdebug" / scenario)
    for writer in LIBRARIES:
        assert_sound(root / writer / scenario)
