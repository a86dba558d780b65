"""An analysis written for smdebug, which prints all that it finds: describe_with_smdebug.py TRIAL..."""

import hashlib
import json
import re
import sys

from smdebug.exceptions import TensorUnavailableForStep
from smdebug.trials import create_trial


def describe_sample(tensor, step, worker):
    saved = tensor.reduction_values(step, worker=worker)
    reductions = {"abs_" * is_abs + name: value.item() for (name, is_abs), value in saved.items()}
    try:
        value = tensor.value(step, worker=worker)
    except TensorUnavailableForStep:
        return reductions
    return [value.dtype.name, value.shape, hashlib.sha256(value.tobytes()).hexdigest(), reductions]


def describe_tensor(tensor):
    return {
        f"{step} {worker}": describe_sample(tensor, step, worker)
        for step in tensor.steps()
        for worker in tensor.workers(step)
    }


def describe_own_collections(trial):
    first, *_, last = trial.tensor_names()
    trial.collection("by_pattern").include(["^gradient/", "bias$"])
    trial.collection("by_name").add_tensor_name(first)
    trial.collection("by_name").add_tensor_name("never_saved")
    trial.collection("weights").include(f"^{re.escape(last)}$")
    trial.refresh_data()
    names = "by_pattern", "by_name", "weights"
    return {name: trial.tensor_names(collection=trial.collection(name)) for name in names}


def describe(trial):
    return {
        "workers": sorted(trial.workers()),
        "steps": {step: [trial.mode(step).name, trial.mode_step(step)] for step in trial.steps()},
        "modes": {mode.name: trial.steps(mode) for mode in trial.modes()},
        "collections": {name: trial.tensor_names(collection=name) for name in trial.collections()},
        "tensors": {name: describe_tensor(trial.tensor(name)) for name in trial.tensor_names()},
        "own collections": describe_own_collections(trial),
        "ended": trial.loaded_all_steps,
    }


print(json.dumps({folder: describe(create_trial(folder)) for folder in sys.argv[1:]}))
