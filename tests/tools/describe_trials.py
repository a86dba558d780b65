"""As describe-trials.js, through the Python package."""

import json
import sys

from trialscope import create_trial
from trialscope.exceptions import SMDebugError


def last_element(trial, tensor, step):
    try:
        return trial.tensor(tensor).value(step).flat[-1].item()
    except (SMDebugError, MemoryError) as error:
        return str(error)


def describe(source, *tensors):
    trial = create_trial(source)
    steps = trial.steps()
    return {
        "ended": trial.loaded_all_steps,
        "steps": steps,
        "names": trial.tensor_names(),
        "values": [last_element(trial, tensor, step) for tensor in tensors for step in steps],
        "problems": ["{file}: {cause}. {remedy}".format(**problem) for problem in trial.problems()],
    }


for line in sys.stdin:
    try:
        print(json.dumps(describe(*json.loads(line))))
    except SMDebugError as error:
        print(json.dumps({"error": str(error)}))
