"""FileWriter and FileReader, and the binding beneath them."""

import json
import os
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import assert_sound
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from trialscope import _native, create_trial, exceptions, modes
from trialscope.core.access_layer.utils import has_training_ended, training_has_ended
from trialscope.core.collection_manager import CollectionManager
from trialscope.core.locations import IndexFileLocationUtils, TensorFileLocation
from trialscope.core.reader import FileReader
from trialscope.core.writer import FileWriter

CUBE = np.arange(60).reshape(3, 4, 5)
DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16", ">f4", ">i8"]
ARRAYS = {dtype: CUBE.astype(dtype) for dtype in DTYPES} | {
    "rank 0": np.array(2.5),
    "empty": np.zeros((0, 3), "f4"),
    "transposed": CUBE.astype("f4").transpose(2, 0, 1),
    "reversed and sliced": CUBE.astype("i2")[::-1, 1:3, ::2],
    "broadcast": np.broadcast_to(np.arange(3.0)[:, None], (2, 3, 4)),
    "unaligned": np.frombuffer(b"x" + CUBE.astype("f8").tobytes(), "f8", offset=1),
    "larger than the queue": np.arange(5_000_000, dtype="f4"),
    "strings <é>": np.array([["a", ""], ["größe", "x\ny"]]),
}


def write(folder, arrays, **options):
    with FileWriter(folder, "worker_0", step=7, **options) as writer:
        for name, array in arrays.items():
            writer.write_tensor(array, name, mode=modes.EVAL, mode_step=2)
    CollectionManager().export(folder, "worker_0_collections.json")
    return writer.name()


@pytest.mark.parametrize("write_checksum", [False, True])
def test_every_dtype_and_layout_comes_back_through_both_readers(folder, write_checksum):
    path = write(folder, ARRAYS, write_checksum=write_checksum)
    trial = create_trial(folder)
    with FileReader(path) as reader:
        records = list(reader.read_tensors())
    assert [(name, step, mode, in_mode) for name, step, _, mode, in_mode in records] == [
        (name, 7, modes.EVAL, 2) for name in ARRAYS
    ]
    for name, _, value, _, _ in records:
        expected = ARRAYS[name].astype(ARRAYS[name].dtype.newbyteorder("="))
        assert_array_equal(value, expected, strict=True)
        assert_array_equal(trial.tensor(name).value(2, modes.EVAL), expected, strict=True)
    assert_sound(folder)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_floats_that_numpy_lacks_come_back_as_float32(folder, dtype):
    array = (CUBE / 7).astype(dtype).T
    path = write(folder, {"x": array})
    assert_array_equal(create_trial(folder).tensor("x").value(7), array.astype("f4"), strict=True)
    assert_array_equal(next(FileReader(path).read_tensors())[2], array.astype("f4"), strict=True)


def test_measuring_any_layout_agrees_with_numpy():
    random = np.random.default_rng(0)
    for _ in range(300):
        array = random.normal(size=random.integers(1, 7, random.integers(1, 5))).astype("f4")
        cuts = tuple(slice(None, None, random.choice([1, 1, 2, -1])) for _ in array.shape)
        view = array[cuts].transpose(random.permutation(array.ndim))
        found = _native.measure(view)
        assert (found.count, found.min, found.max) == (view.size, view.min(), view.max())
        assert found.l1 == pytest.approx(np.abs(view).sum(dtype="f8"))


@pytest.mark.parametrize("values", [[1.0, 1.5], [-2.0, np.nan, 0.0], [], [np.inf], [1e300, 3e300]])
def test_a_sparse_tensor_measures_as_its_dense_form(values):
    sparse, dense = (
        _native.measure(np.array(values), (2, 5)),
        _native.measure(np.array(values + [0.0] * (10 - len(values)))),
    )
    for name in ("count", "zeros", "nan", "positive_inf", "min", "max", "mean", "std", "l1", "l2"):
        assert getattr(sparse, name) == pytest.approx(getattr(dense, name)), name
    assert sparse.bins == dense.bins


def test_a_trial_made_by_hand(folder):
    manager = CollectionManager()
    manager.get("default").include("^w")
    manager.export(folder, "worker_0_collections.json")
    with FileWriter(trial_dir=folder, step=1234, worker="worker_0") as writer:
        writer.write_tensor(tdata=[1, 2], tname="w")
        writer.write_tensor(3, "hidden", write_index=False, mode=modes.TRAIN, mode_step=5)
        writer.write_shape("large", (4, 5))
    assert not has_training_ended(folder)
    training_has_ended(folder)

    assert writer.name() == TensorFileLocation(1234, "worker_0").get_file_location(folder)
    index = json.loads(
        Path(IndexFileLocationUtils.get_index_key_for_step(folder, 1234, "worker_0")).read_text()
    )
    assert [entry["tensorname"] for entry in index["tensor_payload"]] == ["w"]
    assert [(name, mode) for name, _, _, mode, _ in FileReader(writer.name()).read_tensors()] == [
        ("w", modes.GLOBAL),
        ("hidden", modes.TRAIN),
    ]
    trial = create_trial(folder)
    assert trial.loaded_all_steps
    assert trial.tensor_names(collection="default") == ["w"]
    assert trial.tensor("large").shape(1234) == (4, 5)
    assert CollectionManager.load(folder / "collections/000000000/worker_0_collections.json") == manager


def test_a_step_is_never_overwritten(folder):
    write(folder, {"x": np.ones(2)})
    with pytest.raises(exceptions.TrialExists, match="will not be overwritten"):
        write(folder, {"x": np.zeros(2)})
    assert create_trial(folder).tensor("x").value(7).tolist() == [1, 1]


def test_a_bad_tensor_is_refused_and_the_rest_are_kept(folder):
    with FileWriter(folder, "worker_0") as writer:
        for bad in (np.array(["2020"], "M8[Y]"), np.array([None]), np.ones(1, np.longdouble)):
            with pytest.raises(exceptions.SMDebugTypeError):
                writer.write_tensor(bad, "bad")
        with pytest.raises(ValueError, match="must not be empty"):
            writer.write_tensor(1, "")
        writer.write_tensor(1, "good")
    with pytest.raises(exceptions.SMDebugRuntimeError, match="closed"):
        writer.write_tensor(1, "late")
    assert create_trial(folder).tensor_names() == ["good"]


def test_every_cut_and_flip_of_a_file_is_reported_with_its_place(folder):
    path = Path(write(folder, {"x": np.ones(3)}, write_checksum=True))
    whole = path.read_bytes()
    for at in range(1, len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(exceptions.IndexReaderException, match=rf"{path.name}: the record at byte 0"):
                list(FileReader(path).read_tensors())


def test_tensorboard_loads_summaries(folder):
    values = np.append(np.random.default_rng(0).normal(size=1000), [0, np.nan])
    with FileWriter(folder, "worker_0", wtype="tensorboard", mode=modes.TRAIN) as writer:
        writer.write_scalar_summary("loss", 0.0, 3)
        writer.write_scalar_summary("loss", np.array([1e300]), 4)
        writer.write_histogram_summary(values, "fc:0 weight", 3)
    board = EventAccumulator(str(folder / "TRAIN")).Reload()
    assert [(each.step, each.value) for each in board.Scalars("loss")] == [(3, 0), (4, np.inf)]
    histogram = board.Histograms("fc_0_weight")[0].histogram_value
    finite = values[:-1]
    assert (histogram.num, histogram.min, histogram.max) == (1001, finite.min(), finite.max())
    assert (histogram.sum, histogram.sum_squares) == pytest.approx((finite.sum(), finite @ finite))
    for limit, so_far in zip(histogram.bucket_limit, np.cumsum(histogram.bucket), strict=True):
        assert (finite < limit).sum() <= so_far <= (finite <= limit).sum()


def test_disabled_it_writes_nothing(folder, monkeypatch):
    monkeypatch.setenv("TRIALSCOPE_DISABLE", "1")
    write(folder, {"x": np.ones(2)})
    training_has_ended(folder)
    assert not os.path.exists(folder)
