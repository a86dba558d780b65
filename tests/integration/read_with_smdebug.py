"""Prints what real smdebug finds in a trial, in the corpus's form: read_with_smdebug.py TRIAL"""

import hashlib
import json
import sys

from smdebug.trials import create_trial


def sample(tensor, step, worker):
    value = tensor.value(step, worker=worker)
    found = {"step": step, "worker": worker, "shape": list(value.shape)}
    if value.dtype.kind == "U":
        return {**found, "dtype": "string", "strings": value.tolist()}
    return {**found, "dtype": value.dtype.name, "sha256": hashlib.sha256(value.tobytes()).hexdigest()}


def describe_tensor(tensor):
    steps = tensor.steps(show_incomplete_steps=True)
    samples = [sample(tensor, step, worker) for step in steps for worker in tensor.workers(step)]
    return {"steps": steps, "samples": samples}


trial = create_trial(sys.argv[1])
all_steps = trial.steps(show_incomplete_steps=True)
description = {
    "ended": trial.loaded_all_steps,
    "workers": trial.workers(),
    "modes": [mode.name for mode in trial.modes()],
    "steps": {"GLOBAL": trial.steps(), **{mode.name: trial.steps(mode) for mode in trial.modes()}},
    "all_steps": all_steps,
    "step_modes": {step: [trial.mode(step).name, trial.mode_step(step)] for step in all_steps},
    "collections": {name: trial.tensor_names(collection=name) for name in trial.collections()},
    "tensors": {name: describe_tensor(trial.tensor(name)) for name in trial.tensor_names()},
}
print(json.dumps(description))
