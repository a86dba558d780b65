"""What `trialscope export` writes, as pandas, pyarrow and TensorBoard read it."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer

from trialscope import modes
from trialscope.trials import create_trial

ROOT = Path(__file__).parents[3]
LONG_STEPS = 5000  # with their tensors, more than a row group


def run(*command):
    subprocess.run([str(part) for part in command], check=True, stdout=subprocess.DEVNULL)


def export(*arguments):
    run(ROOT / "build/js/cli.js", "export", *arguments)


def load_log(folder):
    log = EventMultiplexer(size_guidance={"scalars": 0, "histograms": 0}).AddRunsFromDirectory(str(folder))
    return log.Reload()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    run("tar", "-xzf", ROOT / "tests/fixtures/pytorch-blowup.tar.gz", "-C", folder)
    run(ROOT / "build/js/cli.js", "index", folder / "pytorch-blowup")
    run(ROOT / "build/tests/bench/write", "blow-up", folder / "long é", LONG_STEPS, 16, 16)
    return folder


@pytest.fixture(scope="module")
def table(runs, tmp_path_factory):
    path = tmp_path_factory.mktemp("out") / "all.parquet"
    export(runs, "-o", path)
    assert pq.ParquetFile(path).num_row_groups == 2
    return pq.read_table(path)


def test_parquet_has_every_point_that_python_reads(runs, table):
    frame = table.to_pandas()
    assert str(table.schema.field("step").type) == "int64"
    assert frame.wall_time.between(1e9, 1e10).all()
    for name, of_run in frame.groupby("run"):
        trial = create_trial(str(runs / name))
        assert set(of_run.name) == set(trial.tensor_names())
        for tensor, rows in of_run.sort_values("global_step").groupby("name"):
            series = trial.tensor(tensor).series()
            np.testing.assert_array_equal(rows.global_step, series["step"])
            for column in {"value", "count", "min", "max", "mean", "std", "l2", "nan", "inf"} & set(series):
                np.testing.assert_array_equal(rows[column], series[column])
    assert set(frame.run) == {"long é", "pytorch-blowup"}


def test_a_scalar_that_is_nan_is_not_null(table):
    losses = table.filter(pc.field("name") == "loss")["value"].to_pylist()
    assert None not in losses
    assert np.isnan(losses[-1])


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_pandas_reads_the_same_from_text(runs, table, tmp_path, suffix):
    path = tmp_path / f"all.{suffix}"
    first, last = LONG_STEPS * 3 // 4 - 600, LONG_STEPS * 3 // 4 + 600  # it turns to NaN between these
    export(runs, "-o", path, "--steps", f"{first}:{last}")
    frame = pd.read_csv(path) if suffix == "csv" else pd.read_json(path, lines=True, dtype=False)
    expected = table.to_pandas().query("@first <= global_step <= @last").reset_index(drop=True)
    pd.testing.assert_frame_equal(frame.astype(expected.dtypes), expected, rtol=1e-9)


def test_tensorboard_loads_each_mode_with_its_scalars_and_histograms(runs, tmp_path):
    export(runs / "pytorch-blowup", "-o", tmp_path, "--format", "tensorboard")
    log = load_log(tmp_path)
    assert sorted(log.Runs()) == ["train", "validation"]
    trial = create_trial(str(runs / "pytorch-blowup"))
    for folder, mode in [("train", modes.TRAIN), ("validation", modes.EVAL)]:
        loss = trial.tensor("NaiveLoss_output_0")
        events = log.Scalars(folder, "NaiveLoss_output_0")
        assert [each.step for each in events] == [trial.global_step(mode, at) for at in loss.steps(mode)]
        np.testing.assert_array_equal(
            [each.value for each in events], [loss.value(each.step).item() for each in events]
        )
        assert all(each.wall_time > 1e9 for each in events)

    first, *_ = log.Histograms("train", "Net_fc1.weight")
    weight = trial.tensor("Net_fc1.weight").value(first.step).astype(np.float64)
    histogram = first.histogram_value
    assert (histogram.num, histogram.min, histogram.max) == (weight.size, weight.min(), weight.max())
    assert histogram.sum_squares == pytest.approx((weight**2).sum())
    below = [(weight <= limit).sum() for limit in histogram.bucket_limit]
    np.testing.assert_allclose(np.cumsum(histogram.bucket), below, atol=0.03 * weight.size)
    assert log.Scalars("train", "Net_fc1.weight/std")[0].value == pytest.approx(weight.std())
    assert log.Scalars("train", "Net_fc1.weight/nan")[-1].value > 0


def test_tensorboard_loads_a_folder_of_runs_unsampled(runs, table, tmp_path):
    frame = table.to_pandas()
    name = frame[(frame.run == "long é") & (frame["count"] > 1)].name.iloc[0]
    last = 600  # more than are encoded at once
    filters = ["--regex", f"^{name}$|Loss_output", "--steps", f":{last}"]
    export(runs, "-o", tmp_path, "--format", "tensorboard", *filters)
    log = load_log(tmp_path)
    assert sorted(log.Runs()) == ["long é/train", "pytorch-blowup/train", "pytorch-blowup/validation"]
    assert [each.step for each in log.Histograms("long é/train", name)] == list(range(last + 1))
    means = [each.value for each in log.Scalars("long é/train", f"{name}/mean")]
    np.testing.assert_allclose(means, frame[frame.name == name]["mean"][: last + 1], rtol=1e-6)
