"""What we read in logs that the real libraries wrote, beside what TensorBoard's own loader does."""

import json
import shutil

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.compat.proto.summary_pb2 import SummaryMetadata
from tensorboard.plugins.hparams import metadata as hparams_metadata
from tensorboard.util.tensor_util import make_ndarray

from trialscope import modes
from trialscope.exceptions import TensorUnavailableForStep
from trialscope.trials import create_trial

WRITERS = ["torch/pytorch", "torch/lightning", "torch/hugging_face", "tensorboardx/tensorboardx"]
WRITERS += ["tensorflow/tf1", "tensorflow/tf2", "tensorflow/keras", "torch/odd_steps"]


# By writer: the tensors that its subfolders add to its run. test_sweeps.py compares such points.
FOLDED = {"torch/pytorch": ["best", "norms/bias", "norms/weight"], "tensorboardx/tensorboardx": ["accuracy"]}


def same_histogram(ours, theirs):
    filled = theirs[theirs[:, 2] > 0]
    assert ours["count"].tolist() == filled[:, 2].tolist()
    # TensorBoard turns old histograms into float32, and draws their outer buckets out to the extremes.
    np.testing.assert_allclose(ours["upper"], filled[:, 1], rtol=1e-6)
    np.testing.assert_allclose(ours["lower"], filled[:, 0], rtol=1e-6)


def compare_tag(trial, tag, plugin, events):
    tensor = trial.tensor(tag)
    if tag == "epoch":  # TensorBoard reads file 10 of a second before file 9
        events = sorted(events, key=lambda event: event.step)
    steps = [event.step for event in events]
    assert (tensor.series()["step"].tolist(), tensor.steps()) == (steps, sorted(set(steps))), tag
    points = [{"step_num": step, "repeat": steps[:at].count(step)} for at, step in enumerate(steps)]
    expected = [make_ndarray(event.tensor_proto) for event in events]
    if plugin == "histograms":
        for ours, theirs in zip(tensor.histograms(), expected, strict=True):
            same_histogram(ours, theirs)
    elif plugin == "images":
        assert [tensor.images(**point) for point in points] == [list(each[2:]) for each in expected]
    elif plugin == "text":
        texts = [np.char.decode(each.astype(bytes)).tolist() for each in expected]
        assert [tensor.value(**point).tolist() for point in points] == texts
    else:
        np.testing.assert_array_equal([tensor.value(**point) for point in points], expected, strict=True)
    if plugin == "scalars":
        np.testing.assert_array_equal(tensor.series()["value"], expected)


@pytest.mark.parametrize("writer", WRITERS)
def test_every_tag_of_every_folder(logs, writer):
    every_point = dict.fromkeys(["scalars", "histograms", "images", "text"], 0)
    loader = EventMultiplexer(tensor_size_guidance=every_point, purge_orphaned_data=False)
    loader.AddRunsFromDirectory(str(logs / writer)).Reload()
    assert loader.Runs()
    for run, content in loader.Runs().items():
        trial = create_trial(logs / writer / run)
        assert (trial.format, trial.problems()) == ("tensorboard", [])
        shown, hyperparameters = [], {}
        for tag in content["tensors"]:
            plugin = loader.AllSummaryMetadata()[run].get(tag, SummaryMetadata()).plugin_data
            if plugin.plugin_name in (*every_point, ""):
                shown.append(tag)
                compare_tag(trial, tag, plugin.plugin_name, loader.Tensors(run, tag))
            elif tag == hparams_metadata.SESSION_START_INFO_TAG:
                given = hparams_metadata.parse_session_start_info_plugin_data(plugin.content).hparams
                hyperparameters = {
                    key: getattr(value, value.WhichOneof("kind")) for key, value in given.items()
                }
            elif plugin.plugin_name != "hparams":
                assert any(tag in names for names in trial.not_shown().values()), tag
        if run == "." and writer in FOLDED:
            shown += FOLDED[writer]
            hyperparameters = create_trial(logs / writer / "hparams").hyperparameters()
        assert trial.tensor_names() == sorted(shown)
        if "args/text_summary" in shown:  # the Trainer's, of which TensorBoard makes no hyperparameters
            told = json.loads(make_ndarray(loader.Tensors(run, "args/text_summary")[0].tensor_proto).item())
            numbers = {key: value for key, value in told.items() if isinstance(value, int | float)}
            assert trial.hyperparameters().items() > numbers.items()
        else:
            assert trial.hyperparameters() == hyperparameters


def test_each_attempt_of_a_resumed_run(logs):
    def firsts(attempt):
        """A loss's whole part is the step at which its attempt began."""
        return (
            create_trial(logs / "torch/resumed", attempt=attempt).series("loss")["value"].astype(int).tolist()
        )

    assert firsts(0) == [0] * 30
    assert firsts(1) == [0] * 20 + [20] * 5
    assert firsts(None) == [0] * 20 + [20] * 2 + [22] * 18


def test_ranks_in_one_folder_are_merged(logs):
    series = create_trial(logs / "torch/ranks").series("loss")
    assert (series["step"].tolist(), series["value"].tolist()) == (sorted([*range(10)] * 2), [0, 1] * 10)


@pytest.mark.parametrize(
    ("refit", "trained", "validated"),
    [
        ("shorter", 2, [0, 1]),
        ("once", 1, [0]),
        ("unvalidated", 2, []),
        ("sparser", 3, [2]),
        ("resumed", 3, [0, 1, 2]),
        ("longer", 7, [*range(7)]),
    ],
)
def test_a_keras_refit_keeps_only_the_validation_of_its_own_epochs(logs, refit, trained, validated):
    for attempt, expected in [(None, ([*range(trained)], validated)), (0, ([*range(5)], [*range(5)]))]:
        trial = create_trial(logs / "tensorflow/refits" / refit, attempt=attempt)
        steps = tuple(trial.series("epoch_loss", mode)["step"].tolist() for mode in (modes.TRAIN, modes.EVAL))
        assert steps == expected
        copies = [trial.series(name)["step"] for name in trial.tensor_names(regex="vs_iterations")]
        assert sum(map(len, copies)) == len(expected[1])


def findings_of(trial):
    results = trial.check()["results"]
    return [(each["rule"], found["tensor"], found["step"]) for each in results for found in each["findings"]]


def test_keras_has_two_modes_and_its_spike_is_found(logs):
    trial = create_trial(logs / "tensorflow/keras")
    assert trial.modes() == [modes.TRAIN, modes.EVAL]
    for mode, folder in [(modes.TRAIN, "train"), (modes.EVAL, "validation")]:
        alone = create_trial(logs / "tensorflow/keras" / folder).tensor("epoch_loss").values()
        assert trial.tensor("epoch_loss").values(mode) == alone
    assert findings_of(trial) == [("LossSpike", "epoch_loss", 45)]
    with pytest.raises(TensorUnavailableForStep, match="only statistics"):
        trial.tensor("sequential/dense/kernel/histogram").value(0)


def test_the_trainers_spike_is_found_in_an_archive(logs, tmp_path):
    trial = create_trial(shutil.make_archive(tmp_path / "logs", "zip", logs / "torch/hugging_face"))
    assert trial.tensor("eval/loss").steps(modes.EVAL) == list(range(25, 201, 25))
    assert findings_of(trial) == [("LossSpike", "train/loss", 150), ("GradNormSpike", "train/grad_norm", 150)]


@pytest.mark.parametrize(
    "run", ["pytorch", "lightning/version_0", "lightning/version_1", "lightning/version_2"]
)
def test_a_sound_run_is_quiet(logs, run):
    assert findings_of(create_trial(logs / "torch" / run)) == []
