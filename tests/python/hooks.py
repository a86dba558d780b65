"""What the tests of each framework's hook share."""

import json
import runpy
import sys

import numpy as np
from support import BUILD, ROOT, assert_sound, run, script

from trialscope import SaveConfig, create_trial

EVERY_STEP = {"save_config": SaveConfig(save_interval=1), "on_error": "raise"}


def run_example(name, folder):
    runpy.run_path(str(ROOT / "native/examples" / name))["main"](folder)


def checked(folder, status=0):
    """By the wasm reader, which is the viewer's. Gives the findings of the rules that fired."""
    assert_sound(folder)
    report = json.loads(run(BUILD / "js/cli.js", "check", folder, "--format", "json", status=status).stdout)
    return {result["rule"]: result["findings"] for result in report["results"] if result["findings"]}


def assert_same_bits(ours, theirs):
    assert len(ours) == len(theirs) > 0
    for one, other in zip(ours, theirs, strict=True):
        assert np.asarray(one).tobytes() == np.asarray(other).tobytes()


def run_for_smdebug(folder, source, collections):
    """Runs a script that makes its hook from the JSON config. Gives the trial, and its export's bytes."""
    config = {
        "LocalPath": str(folder),
        "HookParameters": {"save_interval": "2", "export_tensorboard": "true"},
        "CollectionConfigurations": [{"CollectionName": name} for name in collections],
    }
    (path := folder.parent / "config.json").write_text(json.dumps(config))
    run(
        sys.executable,
        "-m",
        "trialscope",
        "run",
        script(folder.parent, source)[1],
        SMDEBUG_CONFIG_FILE_PATH=path,
    )
    trial = create_trial(folder)
    assert trial.loaded_all_steps
    return trial, b"".join(path.read_bytes() for path in folder.glob("tensorboard/*/*"))
