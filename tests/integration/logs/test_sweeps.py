"""A sweep of N trainings is N runs, whichever library wrote it."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.util.tensor_util import make_ndarray

from trialscope import create_trial, list_runs, modes

SUMMARY_WRITERS = ["torch", "tensorboardx"]
TITLE = {"torch": "Training vs. Validation Loss", "tensorboardx": "Training_vs._Validation_Loss"}


def runs_in(folder):
    return {record["run"]: folder / record["run"] for record in list_runs(folder, check=False)}


def curves_in_tensorboard(folder):
    loader = EventMultiplexer(tensor_size_guidance={"scalars": 0}, purge_orphaned_data=False)
    loader.AddRunsFromDirectory(str(folder)).Reload()
    return sorted(
        repr([(event.step, float(make_ndarray(event.tensor_proto))) for event in loader.Tensors(run, tag)])
        for run, tags in loader.PluginRunToTagToContent("scalars").items()
        for tag in tags
    )


def points_of(trial, name, mode=modes.GLOBAL):
    series = trial.series(name, mode)
    return list(zip(series["step"].tolist(), series["value"].tolist(), strict=True))


def curves_of(trial):
    curves = []
    for name in set(trial.tensor_names()) - {"confusion"}:
        own_modes = [mode for mode in trial.modes() if name in trial.tensor_names(mode=mode)]
        curves += [repr(points_of(trial, name, mode)) for mode in own_modes or [modes.GLOBAL]]
    return sorted(curves)


def fired(trial):
    results = trial.check()["results"]
    return [(each["rule"], each["findings"][0]["tensor"]) for each in results if each["outcome"] == "fired"]


@pytest.mark.parametrize("writer", [*SUMMARY_WRITERS, "tensorflow"])
def test_each_training_is_a_run_with_all_its_points_and_settings(logs, writer):
    runs = runs_in(logs / writer / "sweep")
    assert list(runs) == ["blown", "fast", *["memorised"] * (writer != "tensorflow"), "slow"]
    for name, location in runs.items():
        trial = create_trial(location)
        assert curves_of(trial) == curves_in_tensorboard(location)
        assert trial.hyperparameters().keys() == {"lr", "name"}
        assert trial.hyperparameters()["name"] == name
        assert curves_of(create_trial(location, attempt=0)) == curves_of(trial)


@pytest.mark.parametrize("writer", SUMMARY_WRITERS)
def test_lines_have_names_and_modes_that_give_the_right_verdict(logs, writer):
    trials = {name: create_trial(location) for name, location in runs_in(logs / writer / "sweep").items()}
    trained, validated = (f"{TITLE[writer]}/{key}" for key in ("Training", "Validation"))
    rest = ["hparam/score", "loss", "rates/by_group/body/0", "rates/by_group/head", "score", "val_loss"]
    assert trials["fast"].tensor_names() == [trained, validated, *rest]
    assert trials["fast"].tensor_names(mode=modes.TRAIN) == [trained]
    assert {name: fired(trial)[:1] for name, trial in trials.items()} == {
        "blown": [("FirstNonFinite", trained)],
        "fast": [],
        "memorised": [("Overfit", validated)],
        "slow": [],
    }


def test_keras_blames_the_loss_of_the_epoch(logs):
    runs = runs_in(logs / "tensorflow/sweep")
    assert [fired(create_trial(location))[:1] for location in runs.values()] == [
        [("FirstNonFinite", "epoch_loss")],
        [],
        [],
    ]
    assert "confusion" in create_trial(runs["fast"]).tensor_names()


@pytest.mark.parametrize("writer", SUMMARY_WRITERS)
def test_one_writer_of_many_trainings_loses_none(logs, writer, tmp_path):
    archive = shutil.make_archive(tmp_path / "search", "zip", logs / writer / "search")
    trials = [create_trial(location) for location in runs_in(Path(archive)).values()]
    results = [(each.hyperparameters()["bsize"], points_of(each, "hparam/accuracy")) for each in trials]
    assert sorted(results) == [(at, [(0, 10 * at)]) for at in range(5)]
    assert [fired(each) for each in trials] == [[]] * 5


@pytest.mark.parametrize("writer", SUMMARY_WRITERS)
def test_a_restart_reaches_every_line(logs, writer):
    assert list(runs_in(logs / writer / "rerun")) == ["rerun"]
    for attempt, expected in [(None, [0] * 20 + [20] * 20), (0, [0] * 30)]:
        trial = create_trial(logs / writer / "rerun", attempt=attempt)
        for name in ("lr", "loss/train", "loss/val", "accuracy/top1"):
            np.testing.assert_array_equal(trial.series(name)["value"], expected, name)


def test_results_in_the_runs_own_folder_are_no_restart(logs):
    runs = runs_in(logs / "torch/results_in_place")
    assert len(runs) == 2
    for location in runs.values():
        trial = create_trial(location, attempt=0)
        assert (len(points_of(trial, "loss")), trial.hyperparameters(), fired(trial)) == (
            61,
            {"lr": 0.05},
            [],
        )
