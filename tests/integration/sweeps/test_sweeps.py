"""Sweeps that the real libraries wrote, as mk/integration/sweeps.mk has them do."""

import functools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.util.tensor_util import make_ndarray

from trialscope import modes
from trialscope.trials import create_trial

SWEEPS = Path(__file__).parents[3] / "build/sweeps"
GRID = [(0.003, 0), (0.003, 1), (0.01, 0), (0.01, 1), (1e30, 0)]
RATES = {
    "latest/lightning": "lr",
    "oldest/lightning": "lr",
    "latest/trainer": "learning_rate",
    "oldest/trainer": "learning_rate",
    "latest/sb3": "lr",
    "latest/ray": "optimizer.lr",
}

every_sweep = pytest.mark.parametrize("sweep", RATES)


@functools.cache
def report_of(sweep):
    command = [sys.executable, "-m", "trialscope", "check", "--json", SWEEPS / sweep]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1, done.stderr
    assert "correct-horse-battery" not in done.stdout
    return json.loads(done.stdout)


def runs_of(sweep):
    """By their rate and seed."""
    runs = report_of(sweep)["runs"]
    return {(run["hyperparameters"][RATES[sweep]], run["hyperparameters"]["seed"]): run for run in runs}


def sound_trial_of(sweep):
    return create_trial(SWEEPS / sweep / runs_of(sweep)[0.01, 0]["run"])


@every_sweep
def test_each_training_is_a_run_with_the_points_that_tensorboard_reads(sweep):
    loader = EventMultiplexer(tensor_size_guidance={"scalars": 0}, purge_orphaned_data=False)
    loader.AddRunsFromDirectory(str(SWEEPS / sweep)).Reload()
    scalars = loader.PluginRunToTagToContent("scalars")
    assert sorted(runs_of(sweep)) == GRID
    assert sorted(run["run"] for run in report_of(sweep)["runs"]) == sorted(scalars)
    for run, tags in scalars.items():
        trial = create_trial(SWEEPS / sweep / run)
        assert (trial.problems(), trial.not_shown()) == ([], {})
        assert {name for name in trial.tensor_names() if "text_summary" not in name} == set(tags)
        for tag in tags:
            series, events = trial.series(tag), loader.Tensors(run, tag)
            assert series["step"].tolist() == [event.step for event in events], tag
            np.testing.assert_array_equal(
                series["value"], [make_ndarray(each.tensor_proto) for each in events]
            )


@every_sweep
def test_only_the_ruinous_rate_fails(sweep):
    fired = {
        point: [result["rule"] for result in run["results"] if result["outcome"] == "fired"]
        for point, run in runs_of(sweep).items()
    }
    assert fired == {point: ["FirstNonFinite"] if point[0] > 1 else [] for point in GRID}
    (trouble,) = report_of(sweep)["troubles"]
    assert {"setting": RATES[sweep], "relation": "=", "value": 1e30} in trouble["conditions"]
    if sweep != "latest/sb3":
        assert report_of(sweep)["summary"] == "Failed: 5 runs, 1 failed, 4 passed."


def test_the_loss_of_reinforcement_learning_need_not_fall():
    results = runs_of("latest/sb3")[0.01, 0]["results"]
    (trend,) = [result for result in results if result["rule"] == "LossNotDecreasing"]
    assert "reinforcement learning" in trend["reason"]


@pytest.mark.parametrize(
    ("sweep", "trained", "evaluated"),
    [("latest/lightning", "train_loss", "val_loss"), ("latest/trainer", "train/loss", "eval/loss")],
)
def test_losses_have_their_modes(sweep, trained, evaluated):
    trial = sound_trial_of(sweep)
    assert trained in set(trial.tensor_names(mode=modes.TRAIN)) - set(trial.tensor_names(mode=modes.EVAL))
    assert evaluated in set(trial.tensor_names(mode=modes.EVAL)) - set(trial.tensor_names(mode=modes.TRAIN))


LIGHTNING = {"lr": 0.01, "seed": 0, "weight_decay": 1e-5, "eps": 1e-8, "shuffle": True, "clip": "None"}
LIGHTNING |= {"sizes": "[8,16]", "same_sizes": "[8,16]", "data.batch": 32, "data.eval_batch": 32}
LIGHTNING |= {"api_key": "***", "note": "café: yes", "country": "no"}
OBJECTS = {"betas": "[0.9,0.999]", "root": "/data/digits", "dropout": 0.25, "layers": 2}
OBJECTS |= {"head.class": "Head", "head.width": 16, "head.bias": True, "schedule": "Schedule.CONSTANT"}
OBJECTS |= {"optimizer": "torch.optim.sgd.SGD", "activation": "ReLU()", "stages": '[{"depth":1},{"depth":2}]'}
RAY = {"optimizer.lr": 0.01, "seed": 0, "model.width": 16, "model.sizes": "[8,16]", "clip": "inf"}
RAY |= {"shuffle": True, "wandb.api_key": "***"}


@pytest.mark.parametrize(
    ("sweep", "expected"),
    [("latest/lightning", LIGHTNING), ("oldest/lightning", LIGHTNING | OBJECTS), ("latest/ray", RAY)],
)
def test_each_setting_is_there_once_with_its_type(sweep, expected):
    found = sound_trial_of(sweep).hyperparameters()
    assert found == expected
    assert found["shuffle"] is True


@pytest.mark.parametrize("sweep", ["latest/trainer", "oldest/trainer"])
def test_the_trainers_arguments_and_model(sweep):
    expected = {"max_steps": 30, "lr_scheduler_type": "linear", "hub_token": "***", "n_embd": 8}
    expected |= {"accelerator_config.even_batches": True, "eos_token_id": 0}
    assert sound_trial_of(sweep).hyperparameters().items() >= expected.items()
