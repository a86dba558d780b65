"""Two real processes, on gloo."""

import math
from pathlib import Path

import numpy as np
import preloaded
import pytest
import torch
from support import BUILD, ROOT, assert_sound, finish, start
from torch.distributed import fsdp
from tracing import BAD_STEP, SQRT, blame, finding
from training import Net, loss_of, trace

from trialscope import create_trial

WORKERS = ["worker_0", "worker_1"]
SHARDINGS = ["fsdp", "fsdp2"] if hasattr(fsdp, "fully_shard") else ["fsdp"]


def record(strategy, folder):
    command = *preloaded.python(), Path(__file__).parent / "scripts/train_distributed.py", strategy, folder
    path = f"{BUILD / 'python'}:{ROOT / 'tests/python'}"
    for process in [start(*command, RANK=rank, PYTHONPATH=path) for rank in range(2)]:
        assert "trialscope" not in finish(process).stderr
    trials = [create_trial(folder / kind) for kind in ("hook", "watch")]
    for trial in trials:
        assert_sound(trial.path)
        assert (trial.workers(), trial.steps(), trial.loaded_all_steps) == (WORKERS, [0, 1, 2], True)
    return trials


@pytest.fixture
def first_step():
    """A weight, and each worker's own gradient of it."""
    model, gradients = Net(), []
    for rank in range(2):
        torch.manual_seed(1 + rank)
        gradients.append(torch.autograd.grad(loss_of(model), model.fc1.weight)[0].numpy())
    return model.fc1.weight.detach().numpy(), gradients


def test_ddp(folder, first_step):
    weight, gradients = first_step
    hooked, watched = record("ddp", folder)
    for worker, own in zip(WORKERS, gradients, strict=True):
        saved = hooked.tensor("gradient/DistributedDataParallel_module.fc1.weight").value(0, worker=worker)
        np.testing.assert_allclose(saved, own, atol=1e-7)
        rows = trace(watched, 0, worker=worker)
        assert rows["Net_fc1.weight"]["l2"] == pytest.approx(np.linalg.norm(weight))
        assert rows["gradient/Net_fc1.weight"]["l2"] == pytest.approx(np.linalg.norm(sum(gradients) / 2))
    assert len({trace(watched, 0, worker=worker)["fc1_output_0"]["l2"] for worker in WORKERS}) == 2


@pytest.mark.parametrize("strategy", SHARDINGS)
def test_each_worker_records_its_shard(folder, first_step, strategy):
    weight, gradients = first_step
    hooked, watched = record(strategy, folder)
    for name, whole in {"Net_fc1.weight": weight, "gradient/Net_fc1.weight": sum(gradients) / 2}.items():
        shards = [hooked.tensor(name).value(0, worker=worker).ravel() for worker in WORKERS]
        np.testing.assert_allclose(np.concatenate(shards), whole.ravel(), atol=1e-7)
        rows = [trace(watched, 0, worker=worker)[name] for worker in WORKERS]
        assert [row["count"] for row in rows] == list(map(len, shards))
        assert math.hypot(*(row["l2"] for row in rows)) == pytest.approx(np.linalg.norm(whole))
        assert all(name in trial.tensor_names(collection="shards") for trial in (hooked, watched))
    assert (
        watched.tensor("update_ratio/Net_fc1.weight").steps() == watched.tensor("loss").steps() == [0, 1, 2]
    )
    momentum = "optimizer_state/momentum_buffer/Net_fc1.weight"  # which starts as the gradient
    rows = trace(watched, 0)
    assert rows[momentum]["l2"] == rows["gradient/Net_fc1.weight"]["l2"]
    assert momentum in watched.tensor_names(collection="shards") and "gradient/fc1_output_0" in rows
    assert watched.tensor("fc1_output_0").shape(0) == (4, 16)


def test_the_worker_at_fault_names_the_line_or_says_why_it_cannot(folder):
    command = *preloaded.python(), Path(__file__).parent / "scripts/blow_up_together.py", folder
    path = f"{BUILD / 'python'}:{ROOT / 'tests/python'}"
    for process in [start(*command, RANK=rank, PYTHONPATH=path) for rank in range(2)]:
        finish(process)
    obstacles = {"collective-model": "runs no collective", "fsdp-model": "sharded", "fsdp2-model": "sharded"}
    trials = list(folder.iterdir())
    assert len(trials) == 6 + 2 * len(SHARDINGS)
    for trial in trials:
        found = finding(trial)
        if trial.name in obstacles:
            assert (found["op"], found["step"]) == (None, BAD_STEP), trial.name
            assert obstacles[trial.name] in " ".join(found["details"]), trial.name
        else:
            assert (blame(trial), found["worker"], found["step"]) == (SQRT, "worker_1", BAD_STEP), trial.name
