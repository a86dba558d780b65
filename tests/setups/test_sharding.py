"""FSDP, tensor parallelism and pipelines on two real processes, against the frameworks' own figures."""

import contextlib
import os
import warnings

import numpy as np
import pytest
import split_trainers
import torch
import torch.distributed as dist
from causal_lm import assert_equals_log, recorded
from ranks import on_ranks
from split_models import JOBS, ROWS, WIDTH, Gate, batch, blocks, fsdp2, job_of
from torch.distributed.tensor import DTensor, Partial, Replicate

import trialscope
from trialscope import create_trial, modes
from trialscope.pytorch._sharding import exchange

NORM, STEPS, BAD_STEP = "optimizer/gradient_norm", 3, 1
WORKERS = ["worker_0", "worker_1"]


def train(job, folder=None, between=lambda step, run: None, **options):
    """Gives what the loop saw, and what it was told."""
    optimizer = torch.optim.AdamW(job.model.parameters(), 1e-2, foreach=False)
    watching = trialscope.watch(job.model, folder, on_error="raise", **options) if folder else None
    with warnings.catch_warnings(record=True) as caught, watching or contextlib.nullcontext() as run:
        warnings.simplefilter("always")
        figures = []
        for step in range(STEPS):
            between(step, run)
            figures.append(job.train(optimizer))
        job.model.eval()
        with torch.no_grad():
            held_out = job.evaluate()
    losses, norms = zip(*figures, strict=True)
    told = [str(each.message) for each in caught if "Trialscope" in each.category.__name__]
    return {"losses": losses, "norms": norms, "held_out": held_out, "told": told}


def fail_on(rank, job, micro_batch=0):
    def between(step, _):
        if (step, dist.get_rank()) == (BAD_STEP, rank):
            next(each for each in job.model.modules() if isinstance(each, Gate)).fails_in = micro_batch + 1

    return between


def log_dtensors(job):
    mesh = next(job.model.parameters()).device_mesh

    def between(step, run):
        value = torch.tensor(1.0 + dist.get_rank())
        term = DTensor.from_local(value, mesh, [Partial()])
        run.log(term=term, pending=term.redistribute(mesh, [Replicate()], async_op=True))

    return between


def with_unlike_copies():
    """A parameter that is not sharded has another gradient on each worker, so no norm is the model's."""
    job = JOBS["tensor"]()
    job.model[1].norm.weight.register_hook(lambda gradient: gradient + dist.get_rank())
    return job


def marked_as_megatron_does(parts):
    job = job_of(blocks())
    layer = job.model[0].up
    layer.weight.tensor_model_parallel = True
    layer.output_size, layer.output_size_per_partition = 2 * WIDTH * parts, 2 * WIDTH
    return job


def with_a_fault_on_one_worker(folder):
    """Its buffer has it measure steps that `every` leaves out, and the other does not."""
    job = fsdp2()
    job.model.register_buffer("mean", torch.zeros(1))

    def spoil(step, _):
        job.model.mean.fill_(torch.nan if (step, dist.get_rank()) == (BAD_STEP, 1) else 0)

    return train(job, folder, spoil, every=2)


def all_jobs(root):
    dist.init_process_group("gloo")
    seen = {name: train(make(), root / name) for name, make in JOBS.items()}
    for name in ("sequence-partial-loss", "zero-bubble"):
        seen[f"{name}-unwatched"] = train(JOBS[name]())
    job = fsdp2(reshard_after_forward=False)
    optimizer = torch.optim.SGD(job.model.parameters(), 0.1)
    with torch.no_grad():
        job.model(batch()[0])  # which leaves the gathered parameters in the modules
    with trialscope.watch(job.model, root / "gathered", on_error="raise", every=2):
        seen["gathered"] = [job.train(optimizer)[1] for _ in range(STEPS)]
    seen["alone"] = train(fsdp2(), root / "alone" if dist.get_rank() == 0 else None)
    seen["unlike"] = train(with_unlike_copies(), root / "unlike")
    for parts in 1, 2:
        seen[f"marked-{parts}"] = train(marked_as_megatron_does(parts), root / f"marked-{parts}")
    seen["one-sided"] = with_a_fault_on_one_worker(root / "one-sided")
    seen["logged"] = train(job := fsdp2(), root / "logged", log_dtensors(job))
    for name, rank, micro_batch in ("fsdp1", 1, 0), ("zero-bubble", 0, 1):
        train(job := JOBS[name](), root / f"{name}-nan", fail_on(rank, job, micro_batch))
    return seen


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("sharding")


@pytest.fixture(scope="module")
def seen(root):
    """By rank and job."""
    return on_ranks(all_jobs, root)


def fired(folder):
    return [each for each in create_trial(folder).check()["results"] if each["outcome"] == "fired"]


@pytest.mark.parametrize("name", JOBS)
def test_steps_loss_and_norm_are_the_frameworks_own(root, seen, name):
    trial = create_trial(root / name)
    assert (trial.steps(modes.TRAIN), trial.steps(modes.EVAL)) == (list(range(STEPS)), [0])
    np.testing.assert_allclose(trial.series(NORM)["value"], seen[0][name]["norms"], rtol=1e-5)
    for worker, own in zip(WORKERS, (each[name] for each in seen), strict=True):
        np.testing.assert_allclose(trial.series(NORM, worker=worker)["value"], own["norms"], rtol=1e-5)
        if own["losses"][0] is not None:
            losses = trial.series("loss", modes.TRAIN, worker=worker)["value"]
            np.testing.assert_allclose(losses, own["losses"], rtol=1e-5)
        if own["held_out"] is not None:
            assert trial.series("loss", modes.EVAL)["value"] == pytest.approx([own["held_out"]])
        assert own["told"] == []
    assert fired(root / name) == []


@pytest.mark.parametrize("name", ["sequence-partial-loss", "zero-bubble"])
def test_the_run_keeps_its_bits(seen, name):
    assert [each[name] for each in seen] == [each[f"{name}-unwatched"] for each in seen]


def test_every_worker_records_the_steps_that_a_scaler_skips(root, seen):
    skipped = (~np.isfinite(seen[0]["fsdp1-scaled"]["norms"])).tolist()
    assert set(skipped) == {True, False}
    assert recorded(root / "fsdp1-scaled", "optimizer/skipped").tolist() == [skipped, skipped]


def test_outputs_and_partial_gradients_are_recorded_once_they_are_summed(root, seen):
    for job, name in (
        ("tensor", "0.down_output_0"),
        ("sequence-loss-parallel", "gradient/Sequential_0.norm.weight"),
    ):
        first, second = (create_trial(root / job).series(name, modes.TRAIN, worker=each) for each in WORKERS)
        assert len(first["l2"]) == STEPS and first["l2"].tolist() == second["l2"].tolist()


def test_a_stage_has_the_tensors_of_one_micro_batch(root, seen):
    trial = create_trial(root / "gpipe")
    assert trial.tensor_names(regex="^(up_output|Block_(input|received))") == [
        "Block_input_0",
        "Block_received_0",
        "up_output_0",
    ]
    assert trial.tensor("Block_received_0").shape(0) == (ROWS // 4, WIDTH)
    assert trial.tensor("loss").workers(0) == ["worker_1"]


def test_shards_are_found_while_their_parameters_are_gathered(root, seen):
    for norms in recorded(root / "gathered", NORM):
        assert norms.tolist() == pytest.approx(seen[0]["gathered"][::2])


@pytest.mark.parametrize(
    ("name", "reason"),
    [("alone", "are not recording"), ("unlike", "different gradients"), ("marked-2", "plain tensor")],
)
def test_a_norm_that_cannot_be_had_is_absent_and_told_of(root, seen, name, reason):
    names = create_trial(root / name).tensor_names()
    assert NORM not in names and "gradient/Sequential_0.up.weight" in names
    [message] = seen[0][name]["told"]
    assert NORM in message and reason in message


def test_a_marked_layer_that_is_whole_is_no_shard(root, seen):
    assert recorded(root / "marked-1", NORM)[0].tolist() == pytest.approx(seen[0]["marked-1"]["norms"])


def test_no_share_is_waited_for_at_a_step_that_only_one_worker_measures(root, seen):
    trial = create_trial(root / "one-sided")
    assert trial.tensor("Sequential_mean").workers(BAD_STEP) == ["worker_1"]
    assert trial.omissions() == []
    assert recorded(root / "one-sided", NORM)[1].tolist() == pytest.approx(seen[1]["one-sided"]["norms"][::2])


def test_a_logged_dtensor_has_its_whole_value_or_none(root, seen):
    trial = create_trial(root / "logged")
    assert set(trial.series("pending")["value"]) == {3} and "term" not in trial.tensor_names()
    [message] = seen[0]["logged"]["told"]
    assert "full_tensor()" in message


@pytest.mark.parametrize(
    ("name", "worker", "op"),
    [("fsdp1", "worker_1", None), ("zero-bubble", "worker_0", None if os.environ.get("LATE") else "sqrt")],
)
def test_a_nan_is_found_on_the_worker_that_made_it(root, seen, name, worker, op):
    [result] = fired(root / f"{name}-nan")
    found = result["findings"][0]
    assert (found["tensor"], found["step"], found["worker"], found["op"]) == (
        "0.gate_output_0",
        BAD_STEP,
        worker,
        op,
    )
    assert create_trial(root / f"{name}-nan").steps(modes.EVAL) == [0]


@pytest.mark.parametrize("version", [1, 2])
def test_fsdp_under_the_trainer(folder, version):
    history, _ = on_ranks(split_trainers.hugging_face, folder, version)
    assert_equals_log(folder, history)
    assert fired(folder) == []


@pytest.mark.parametrize("version", [1, 2])
def test_fsdp_under_lightning(folder, version):
    figures = np.array(on_ranks(split_trainers.lightning_module, folder, version))
    np.testing.assert_allclose(recorded(folder, "loss"), figures[:, :, 0], rtol=1e-5)
    np.testing.assert_allclose(recorded(folder, NORM), figures[:, :, 1], rtol=1e-5)
    assert fired(folder) == []


@pytest.fixture(params=["memory", "file"])
def pair(request, monkeypatch, tmp_path):
    """Two workers' ends of one exchange, and their store."""
    monkeypatch.setattr(exchange, "_WAITS", (0.0, 0.0))
    store, ends = (
        dist.HashStore() if request.param == "memory" else dist.FileStore(str(tmp_path / "store")),
        [],
    )
    for _ in range(2):
        monkeypatch.setattr(exchange, "_opened", exchange.Counter())
        ends.append(exchange.Exchange(store, [0, 1]))
    return *ends, store


def test_the_store_does_not_grow_with_the_steps(pair):
    *ends, store = pair
    sizes = set()
    for turn in "abc":
        for at, each in enumerate(ends):
            each.post(turn, {"both": np.array([1.0, at]), f"only {at}": np.ones(1)})
        for each in ends:
            sums = {key: values.tolist() for key, values in each.collect(turn).items()}
            assert sums == {"both": [2, 1], "only 0": [1], "only 1": [1]}
        sizes.add(store.num_keys())
    assert len(sizes) == 1


def test_equal_shares_all_count(pair):
    *ends, _ = pair
    for each in ends:
        each.post("a", {"same": np.ones(1)})
    assert ends[0].collect("a")["same"].tolist() == [2]


def test_a_worker_that_has_gone_silent_is_waited_for_only_a_few_times(pair):
    first, second, _ = pair
    for turn in "ab":
        assert first.failure is None
        first.post(turn, {})
        assert first.collect(turn) is None
    assert "stopped recording" in first.failure
    second.post("c", {})
    assert second.collect("c") is None and "not recording" in second.failure
