"""Every mix of a loop's features trains as it does unwatched, and is recorded as the loop itself saw it.

Under SLOW=1 it tries enough of the first 150 mixes to have each pair of features that they have, and
otherwise the 24 of those that have the most. SEEDS=2000 tries that many.
"""

import math
import os
import statistics

import pytest
import torch
from random_loop import UPDATES, Loop, choose, seeds_for_every_pair
from torch.utils._python_dispatch import TorchDispatchMode

from trialscope import create_trial, modes, watch


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, op, _types, args=(), kwargs=None):
        self.seen.append(op)
        return op(*args, **kwargs or {})


def bits(tensors):
    return [each.contiguous().view(torch.uint8).tolist() for each in tensors]


def by_step(trial, name, column, mode=modes.TRAIN):
    series = trial.series(name, mode)
    figures = (
        math.inf if nan + inf else figure
        for figure, nan, inf in zip(series[column], series["nan"], series["inf"], strict=True)
    )
    return dict(zip(series["step"].tolist(), figures, strict=True))


def close_to(expected):
    return pytest.approx({step: each if math.isfinite(each) else math.inf for step, each in expected.items()})


def features_of(seed):
    return choose(seed) | {"as_on_a_gpu": seed % 4 == 3}


# The last has a dropped batch, optimizers in turn and assigned gradients.
USUAL_SEEDS = [*seeds_for_every_pair(features_of)[: None if os.environ.get("SLOW") else 24], 851]
SEEDS = range(int(os.environ["SEEDS"])) if "SEEDS" in os.environ else USUAL_SEEDS


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_loop(folder, seed, request):
    features = features_of(seed)
    if features["as_on_a_gpu"]:
        request.getfixturevalue("late")
    plain = Loop(features)
    with Operations() as expected_operations:
        expected = plain.train(lambda **_: None)
    loop = Loop(features)
    options = {"optimizer": loop.optimizers, "every": features["every"], "on_error": "raise"}
    with Operations() as operations, watch(loop.model, folder, **options) as run:
        results = loop.train(run.log)
    assert bits(results) == bits(expected)
    assert operations.seen == expected_operations.seen

    trial = create_trial(folder)
    assert trial.problems() == []
    if features["logs"] != "nothing" or features["gradients"] == "backward":  # or some steps have nothing
        assert trial.steps(modes.TRAIN) == list(range(UPDATES))
    assert trial.steps(modes.EVAL) == list(range(len(plain.evaluations)))
    if plain.evaluations:
        assert by_step(trial, "val_loss", "value", modes.EVAL) == close_to(dict(enumerate(plain.evaluations)))
    turns = 2 if features["optimizers"] == "in turn" else 1
    losses = {step: [loss.item() for loss in each.losses] for step, each in enumerate(plain.updates)}
    if features["logs"] != "nothing":
        means = {step: statistics.fmean(each) for step, each in losses.items()}
        assert by_step(trial, "loss", "value") == close_to(means)
    elif features["gradients"] == "backward":
        for turn, name in enumerate(["loss", "loss/optimizer_1"][:turns]):
            sums = {step: sum(each) for step, each in losses.items() if step % turns == turn}
            assert by_step(trial, name, "value") == close_to(sums)
    else:
        assert "loss" not in trial.tensor_names()

    due = {step for step in range(UPDATES) if step // turns % features["every"] == 0}
    faulty = {step for step, each in enumerate(plain.updates) if each.had_fault}
    norms = by_step(trial, "optimizer/gradient_norm", "value")
    assert due <= norms.keys() <= due | faulty | {step + 1 for step in faulty}
    updates = {step: plain.updates[step] for step in norms}
    assert norms == close_to({step: math.hypot(*each.gradients.values()) for step, each in updates.items()})
    for name, _ in plain.model.named_parameters():
        weights = {step: each.weights[name] for step, each in updates.items()}
        assert by_step(trial, f"Model_{name}", "l2") == close_to(weights)
        gradients = {step: each.gradients[name] for step, each in updates.items() if name in each.gradients}
        assert by_step(trial, f"gradient/Model_{name}", "l2") == close_to(gradients)
        if features["precision"] != "scaled":  # which may skip an update
            momenta = {step: each.momenta[name] for step, each in updates.items() if name in each.momenta}
            assert by_step(trial, f"optimizer_state/momentum_buffer/Model_{name}", "l2") == close_to(momenta)
    assert by_step(trial, "Model_passes", "value") == {step: each.passes for step, each in updates.items()}
    if features["gradients"] == "backward" and features["precision"] is None:
        # The loss is the mean square of the ten outputs.
        outputs, slopes = (by_step(trial, f"{each}head_output_0", "l2") for each in ("", "gradient/"))
        sound = updates.keys() - faulty
        assert {step: 5 * slopes[step] for step in sound} == close_to({step: outputs[step] for step in sound})
        assert sound <= by_step(trial, "gradient/body.0_output_0", "l2").keys()
    if features["gradients"] != "torch.func":  # under which no tensor can be read
        sizes = by_step(trial, "head_output_0", "count")
        assert {sizes[step] for step in updates.keys() - faulty} == {5 * 2}
