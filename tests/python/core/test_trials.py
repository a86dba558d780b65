"""create_trial, Trial and Tensor."""

import hashlib
import json
import os
import pickle
import shutil
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import ROOT

from trialscope import _native, create_trial, exceptions, modes, rules
from trialscope._recorder.labels import Label
from trialscope.analysis.utils import no_refresh, refresh
from trialscope.core.collection import Collection
from trialscope.core.tensor import StepState
from trialscope.core.writer import FileWriter

CASES = {
    path.name.removesuffix(".expected.json"): path
    for place in (ROOT / "tests/fixtures", ROOT.parent / "shared/corpus/smdebug")
    for path in place.glob("*.expected.json")
}


def unpacked(case, tmp_path):
    with tarfile.open(CASES[case].with_name(f"{case}.tar.gz")) as archive:
        archive.extractall(tmp_path, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {}))
    return tmp_path / case


def check_sample(tensor, sample):
    step, worker = sample["step"], sample["worker"]
    assert worker in tensor.workers(step)
    if "saved_reductions" in sample:
        found = {
            ("abs_" if is_absolute else "") + name: value
            for (name, is_absolute), value in tensor.reduction_values(step, worker=worker).items()
        }
        assert found == pytest.approx(
            {name: float(value) for name, value in sample["saved_reductions"].items()}, nan_ok=True
        )
    if "dtype" not in sample:
        return
    value = tensor.value(step, worker=worker)
    assert value.shape == tensor.shape(step, worker=worker) == tuple(sample["shape"])
    if "strings" in sample:
        assert value.tolist() == sample["strings"]
        return
    assert (value.dtype.name, hashlib.sha256(value.tobytes()).hexdigest()) == (
        sample["dtype"],
        sample["sha256"],
    )
    series = tensor.series(worker=worker)
    row = series["step"].tolist().index(step)
    for name, expected in sample["stats"].items():
        assert_allclose(series[name][row], float(expected), rtol=1e-6, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("case", sorted(CASES))
def test_a_trial_from_smdebug_reads_as_expected(case, tmp_path):
    expected, trial = json.loads(CASES[case].read_text()), create_trial(unpacked(case, tmp_path))
    assert (trial.name, trial.loaded_all_steps) == (case, expected["ended"])
    assert sorted(trial.workers()) == sorted(expected["workers"])
    assert sorted(mode.name for mode in trial.modes()) == sorted(expected["modes"])
    assert {name: trial.steps(modes[name]) for name in expected["steps"]} == expected["steps"]
    assert trial.steps(show_incomplete_steps=True) == expected["all_steps"]
    for step, (mode, in_mode) in expected["step_modes"].items():
        assert trial.mode_modestep(int(step)) == (modes[mode], in_mode)
        assert trial.global_step(modes[mode], in_mode) == int(step)
    collections = {name: trial.tensor_names(collection=name) for name in trial.collections()}
    assert collections == {name: sorted(members) for name, members in expected["collections"].items()}
    assert trial.tensor_names() == sorted(expected["tensors"])
    for name, facts in expected["tensors"].items():
        assert trial.tensor(name).steps(show_incomplete_steps=True) == facts["steps"]
        for sample in facts["samples"]:
            check_sample(trial.tensor(name), sample)


def test_collections_keep_their_settings(tmp_path):
    weights = create_trial(unpacked("pytorch-reductions", tmp_path)).collection("weights")
    (saved,) = (tmp_path / "pytorch-reductions/collections").glob("*/*.json")
    assert weights.to_json_dict() == json.loads(saved.read_text())["collections"]["weights"]


class Job:
    """Writes steps on request, as worker `rank` of `count`."""

    def __init__(self, folder, rank=0, count=1):
        self.writer = _native.Writer(os.fsencode(folder), f"worker_{rank}", count, False)

    def step(self, step, mode=modes.TRAIN, in_mode=None, **tensors):
        self.writer.begin_step(step, mode.value, step if in_mode is None else in_mode)
        for name, value in (tensors or {"w": [step, -1.0]}).items():
            self.writer.write_tensor(Label(name, "weight", "weights", "fc"), np.array(value))
        self.writer.write_tensor(
            Label("watched", "activation", None, "fc", "w", "Linear", "net.py:7"),
            _native.measure(np.array([3.0, -4.0])),
        )
        self.writer.end_step()
        self.writer.flush()


@pytest.fixture
def job(folder):
    job = Job(folder)
    job.step(0)
    job.step(2, w=[2, -1.0], extra=[1])
    job.step(3, modes.EVAL, 0)
    return job


def test_a_readers_collections_select_and_last_while_the_job_goes_on(job, folder):
    trial = create_trial(folder)
    mine, weights = trial.collection("mine"), trial.collection("weights")
    mine.include("^wa")
    mine.add_tensor_name("extra")
    weights.remove_tensor_name("extra")
    weights.include("^watched$")
    job.step(4, warm=[1.0], extra=[1])
    assert trial.tensor_names(collection="mine") == ["extra", "warm", "watched"]
    assert trial.tensor_names(collection=weights) == ["w", "warm", "watched"]
    assert trial.collections()["mine"] is mine
    assert trial.tensor_names(collection=Collection("apart", ["^ex"])) == ["extra"]
    assert trial.tensor_names(collection="unknown") == []
    assert set(trial.collections()) - set(create_trial(folder).collections()) == {"mine"}


@pytest.mark.parametrize("as_class", [False, True])
def test_built_in_rules_take_a_readers_collections(job, folder, as_class):
    job.step(4, w=[np.nan, 1.0], extra=[np.inf])
    trial = create_trial(folder)

    def found_in(collection):
        if as_class:
            result = rules.ExplodingTensor(trial, collection_names=collection).evaluate()
        else:
            (result,) = trial.check({"rule": "ExplodingTensor", "collection_names": collection})["results"]
        return sorted(finding["tensor"] for finding in result["findings"])

    trial.collection("mine").include("^ex")
    assert (found_in("mine"), found_in("weights")) == (["extra"], ["extra", "w"])
    trial.collection("mine").add_tensor_name("w")
    trial.collection("weights").remove_tensor_name("extra")
    job.step(5, later=[np.nan])
    assert (found_in("mine"), found_in("weights")) == (["extra", "w"], ["later", "w"])


def test_each_miss_has_smdebugs_exception(job, folder):
    trial = create_trial(folder)
    misses = {
        exceptions.StepUnavailable: lambda: trial.tensor("w").value(1),
        exceptions.StepNotYetAvailable: lambda: trial.tensor("w").value(1, modes.EVAL),
        exceptions.TensorUnavailableForStep: lambda: trial.tensor("extra").value(0),
        exceptions.InvalidWorker: lambda: trial.tensor("w").value(0, worker="worker_9"),
        exceptions.TensorUnavailable: lambda: trial.tensor("watchd"),
    }
    for kind, miss in misses.items():
        with pytest.raises(kind) as raised:
            miss()
        assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    assert "watched" in str(raised.value)
    with pytest.raises(exceptions.TensorUnavailableForStep, match="only statistics were saved"):
        trial.tensor("watched").value(0)
    assert trial.mode_modestep(1) == (None, None)
    assert trial.tensor_names(step=1) == trial.tensor_names(mode=modes.PREDICT) == []


def test_it_follows_a_running_job(job, folder):
    trial = create_trial(folder)
    assert [trial.has_passed_step(step).name for step in (1, 3, 4)] == [
        "UNAVAILABLE",
        "AVAILABLE",
        "NOT_YET_AVAILABLE",
    ]
    job.step(4, late=[1])
    with no_refresh(trial):
        assert trial.steps() == [0, 2, 3]
        with refresh([trial]):
            assert trial.has_tensor("late")
        assert not trial.dynamic_refresh
    assert "late" in trial.collection("weights").tensor_names
    with pytest.raises(exceptions.StepNotYetAvailable):
        trial.wait_for_steps([5], timeout=0)
    threading.Timer(0.3, job.step, [6]).start()
    trial.wait_for_steps([4, 6])
    with pytest.raises(exceptions.StepUnavailable):
        trial.wait_for_steps([5])
    threading.Timer(0.3, job.writer.finish).start()
    with pytest.raises(exceptions.NoMoreData, match="last saved one is 6"):
        trial.wait_for_steps([7])
    assert trial.loaded_all_steps


def test_a_trial_opened_early_still_answers_once_its_segments_are_merged(job, folder):
    trial = create_trial(folder)
    trial.dynamic_refresh = False
    for step in range(4, 2200):
        job.step(step, **{f"t{number}": [1, 2] for number in range(10)})
        if step % 400 == 0:
            trial.refresh_data()
    job.writer.finish()
    assert trial.series("t3")["step"][:1997].tolist() == list(range(4, 2001))


def test_a_step_waits_for_all_workers(folder):
    first, second = Job(folder, 0, 2), Job(folder, 1, 2)
    first.step(0)
    trial = create_trial(folder)
    assert (trial.steps(), trial.has_passed_step(0)) == ([], StepState.NOT_YET_AVAILABLE)
    second.step(0, w=[5.0])
    assert trial.tensor("w").value(0, worker="worker_1").tolist() == [5]
    assert trial.tensor("w").workers(0) == ["worker_0", "worker_1"]
    assert trial.to_pandas(regex="^w$")[["worker", "max"]].values.tolist() == [
        ["worker_0", 0],
        ["worker_1", 5],
    ]


def test_steps_by_mode_and_range(job, folder):
    tensor = create_trial(folder).tensor("w")
    assert (tensor.steps(modes.EVAL), tensor.prev_steps(2), tensor.prev_steps(3, 1)) == ([0], [0, 2], [3])
    assert {step: value[0] for step, value in tensor.values(modes.TRAIN).items()} == {0: 0, 2: 2}
    assert tensor.value(np.int64(0), "eval")[0] == 3
    ranged = pickle.loads(pickle.dumps(create_trial(folder, range_steps=(3, None))))
    assert ranged.steps() == ranged.series("w")["step"].tolist() == [3]
    assert ranged.tensor_names() == ["w", "watched"]
    assert [row["step"] for row in ranged.tensor("w").histograms()] == [3]
    with pytest.raises(exceptions.StepUnavailable):
        ranged.trace(0)


def test_tables_traces_and_histograms(job, folder):
    trial = create_trial(folder)
    table = trial.to_pandas(collection="weights")
    assert table[["tensor", "mode", "step", "max"]].values.tolist() == [
        ["extra", "TRAIN", 2, 1],
        *(["w", mode, step, step] for mode, step in (("TRAIN", 0), ("TRAIN", 2), ("EVAL", 3))),
    ]
    assert list(trial.to_pandas(regex="nothing").columns) == list(table.columns)
    assert [(each["name"], each["saved"]) for each in trial.trace(0)] == [
        ("w", "values"),
        ("watched", "statistics"),
    ]
    assert [trial.trace(2)[-1][field] for field in ("of", "op", "source")] == ["w", "Linear", "net.py:7"]
    (merged,) = trial.tensor("w").histograms(max_rows=1, quantiles=[0, 1])
    assert (merged["last_step"], merged["count"].sum(), merged["quantiles"].tolist()) == (3, 6, [-1, 3])


NUMPY_REDUCTIONS = {
    "variance": np.var,
    "l1": lambda x: np.abs(x).sum(),
    "l2": lambda x: np.sqrt((x * x).sum()),
}


@pytest.mark.parametrize("extra", [[], [np.nan], [np.inf], [-np.inf], [np.inf, -np.inf], None])
@np.errstate(all="ignore")
def test_a_reduction_that_was_not_saved_is_numpys(folder, extra):
    value = np.array(
        [[np.inf] if extra is None else [*np.random.default_rng(0).normal(1, 0.01, 5000), -2, *extra]]
    )
    with FileWriter(folder, "worker_0") as writer:
        writer.write_tensor(value, "x")
    tensor = create_trial(folder).tensor("x")
    for name in ("min", "max", "mean", "std", "variance", "sum", "prod", "l1", "l2"):
        reduce = NUMPY_REDUCTIONS.get(name) or getattr(np, name)
        assert_allclose(tensor.reduction_value(0, name), reduce(value), rtol=1e-10, err_msg=name)
        assert_allclose(
            tensor.reduction_value(0, name, abs=True), reduce(np.abs(value)), rtol=1e-10, err_msg=name
        )


def test_statistics_stand_in_for_reductions(job, folder):
    watched = create_trial(folder).tensor("watched")
    assert (
        watched.reduction_value(2, "l2"),
        watched.reduction_value(0, "min", modes.EVAL),
        watched.shape(0),
    ) == (5, -4, (2,))
    with pytest.raises(exceptions.TensorUnavailableForStep):
        watched.reduction_value(2, "prod")


def test_inputs_labels_and_predictions_come_in_their_order(folder):
    Job(folder).step(0, labels_10=[10], labels_2=[2], predictions=[1])
    trial = create_trial(folder)
    assert np.ravel(trial.labels(0) + trial.predictions(0) + trial.inputs(0)).tolist() == [2, 10, 1]


def test_threads_may_share_a_trial(job, folder):
    trial = create_trial(folder)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: trial.tensor("w").value(2)[0], range(200))) == {2}


def test_a_wrong_path_is_an_error_and_a_late_job_can_be_waited_for(folder):
    with pytest.raises(exceptions.MissingCollectionFiles, match=str(folder)):
        create_trial(folder)
    with pytest.raises(ValueError, match="local folder"):
        create_trial("gs://bucket/trial")
    threading.Timer(0.3, lambda: Job(folder).step(0)).start()
    create_trial(folder, timeout=60).wait_for_steps([0])


def test_damage_is_named(job, folder):
    job.writer.finish()
    shutil.rmtree(folder / "digest")
    (index,) = (folder / "index").glob("*/000000000002_*")
    index.write_text("{")
    (events,) = (folder / "events").glob("*/000000000000_*")
    events.write_bytes(events.read_bytes()[:20])
    with pytest.warns(exceptions.TrialscopeWarning, match=index.name):
        trial = create_trial(folder)
    with pytest.raises(exceptions.IndexReaderException, match=events.name):
        trial.tensor("w").value(0)
    assert len(trial.problems()) == 2
