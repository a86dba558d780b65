"""A small loop on DeepSpeed's CPU accelerator, and the comparison of a trial with DeepSpeed's figures."""

import contextlib
import itertools
import math
from contextlib import nullcontext
from dataclasses import dataclass, field

import deepspeed
import numpy as np
import pytest
import torch
from deepspeed import utils
from torch import distributed, nn

import trialscope
from trialscope import create_trial, modes

# DeepSpeed would compile it, and uses it only for inference.
deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
# It asks for fast float16 kernels, which few processors have. The slow ones serve.
deepspeed.get_accelerator().is_fp16_supported = lambda: True

BF16 = {"bf16": {"enabled": True}}
FP16 = {"fp16": {"enabled": True, "initial_scale_power": 17, "hysteresis": 1}}


class Net(nn.Module):
    """Its sizes are odd, so partitions have padding and end within a parameter."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.norm, self.last = nn.Linear(7, 13), nn.LayerNorm(13), nn.Linear(13, 3)
        self.gain = nn.Parameter(torch.ones(1))
        self.fault = None

    def forward(self, x):
        hidden = self.norm(self.first(x)).tanh()
        fault, self.fault = self.fault, None
        if fault == "forward":
            hidden = torch.log(hidden - 2)
        if fault == "backward":
            hidden = hidden + torch.sqrt(hidden * 0)
        return self.last(hidden) * self.gain


def configuration(stage, accumulation=2, zero=(), **more):
    sizes = {"train_micro_batch_size_per_gpu": 8, "gradient_accumulation_steps": accumulation}
    buckets = {"stage": stage, "reduce_bucket_size": 64, "stage3_param_persistence_threshold": 4}
    rest = {"gradient_clipping": 0.1, "zero_allow_untested_optimizer": True, "steps_per_print": 1000}
    return (
        sizes
        | rest
        | {"zero_optimization": buckets | dict(zero), "zero_force_ds_cpu_optimizer": False}
        | more
    )


def adam(model):
    groups = [[each for each in model.parameters() if (each.dim() > 1) is wanted] for wanted in (True, False)]
    return torch.optim.AdamW([{"params": groups[0]}, {"params": groups[1], "lr": 2e-3}], lr=1e-3)


def batches(dtype=torch.float32, seed=None):
    generator = torch.Generator().manual_seed(distributed.get_rank() if seed is None else seed)
    while True:
        inputs = torch.randn(8, 7, generator=generator)
        yield inputs.to(dtype), inputs[:, :3].argmax(1)


def collectives():
    return sum(each._get_sequence_number_for_group() for each in distributed.distributed_c10d._world.pg_map)


@dataclass
class Outcome:
    losses: list = field(default_factory=list)
    norms: list = field(default_factory=list)
    scales: list = field(default_factory=list)
    skipped: list = field(default_factory=list)
    sizes: dict = field(default_factory=dict)  # the L2 norm of each whole tensor, by its name and step
    collectives: int = 0
    weights: list = field(default_factory=list)

    def note(self, engine, loss):
        """After an update."""
        norm = engine.get_global_grad_norm()
        self.losses.append(loss)
        self.norms.append(math.nan if norm is None else float(norm))
        self.skipped.append(not engine.was_step_applied())


def watch_engine(model, optimizer, initialize, folder, **options):
    engine = initialize()
    return engine, trialscope.watch(engine, folder, **options)


def train(config, folder=None, start=watch_engine, steps=4, fault=None, make=Net, gathers=False, **options):
    """With no folder it is not watched. `gathers` takes whole tensors, by DeepSpeed's collectives.

    A `fault` comes in the first batch of step 2, on the second worker.
    """
    model, outcome = make(), Outcome()
    optimizer = adam(model)

    def initialize():
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
        return deepspeed.initialize(model=model, optimizer=optimizer, lr_scheduler=schedule, config=config)[0]

    if folder is None:
        engine, run = initialize(), nullcontext()
    else:
        engine, run = start(model, optimizer, initialize, folder, on_error="raise", **options)
    before, data = collectives(), batches(model.gain.dtype)
    with contextlib.suppress(trialscope.exceptions.RunStopped), run:
        for step in range(steps):
            model.fault = fault if step == 2 and distributed.get_rank() == 1 else None
            _take_step(engine, data, outcome, step if gathers else None)
    outcome.collectives += collectives() - before
    outcome.weights = [
        getattr(each, "ds_tensor", each).float().numpy(force=True).tobytes() for each in model.parameters()
    ]
    return outcome


def _take_step(engine, data, outcome, gathered_step):
    count, total, optimizer = engine.gradient_accumulation_steps(), 0, engine.optimizer
    scale = getattr(optimizer, "loss_scale_config", optimizer).cur_scale if engine.fp16_enabled() else 1
    for number in range(count):
        inputs, labels = next(data)
        loss = nn.functional.cross_entropy(engine(inputs), labels)
        engine.backward(loss)
        total += loss.item() / count
        with _gathering(engine, outcome, gathered_step, scale) if number == count - 1 else nullcontext():
            engine.step()
    outcome.note(engine, total)
    outcome.scales.append(scale)


@contextlib.contextmanager
def _gathering(engine, outcome, step, scale):
    """Around an update. Its own collectives are not counted."""
    optimizer, named = engine.optimizer, engine.module.named_parameters()
    trained = {f"Net_{name}": each for name, each in named if each.requires_grad and step is not None}
    before = collectives()
    whole = {name: _master(optimizer, each) for name, each in trained.items()}
    whole |= {
        f"gradient/{name}": utils.safe_get_full_grad(each).float() / scale for name, each in trained.items()
    }
    outcome.collectives -= collectives() - before
    yield
    if step is None or not engine.was_step_applied():
        return
    if hasattr(optimizer, "_hp_optimizer_states_linked"):  # it was linked when only one group had state
        optimizer._hp_optimizer_states_linked = False
        optimizer._lazy_init_hp_params_optimizer_state()
    before = collectives()
    for name, each in trained.items():
        whole[f"moved/{name}"] = _master(optimizer, each) - whole[name]
        whole[f"optimizer_state/exp_avg/{name}"] = utils.safe_get_full_optimizer_state(each, "exp_avg")
    outcome.collectives -= collectives() - before
    outcome.sizes |= {(name, step): each.norm().item() for name, each in whole.items() if each is not None}


def _master(optimizer, parameter):
    master = utils.safe_get_full_fp32_param(parameter)
    if master is None and hasattr(optimizer, "fp32_groups"):  # that function does not know of these
        pairs = zip(
            *map(itertools.chain.from_iterable, (optimizer.fp16_groups, optimizer.fp32_groups)), strict=True
        )
        master = next(wide for narrow, wide in pairs if narrow is parameter)
    return (parameter if master is None else master).detach().float().clone()


def values(trial, name, worker):
    return trial.series(name, modes.TRAIN, worker=worker)["value"].tolist()


def of_workers(trial, name, step, column):
    """From those that recorded it."""
    found = []
    for worker in trial.workers():
        with contextlib.suppress(trialscope.exceptions.TensorUnavailable):
            series = trial.series(name, modes.TRAIN, worker=worker)
            found += series[column][series["step"] == step].tolist()
    return found


def assert_equals_engine(folder, outcomes):
    """Each worker's steps, loss and gradient norm."""
    trial = create_trial(folder)
    for worker, outcome in zip(trial.workers(), outcomes, strict=True):
        assert trial.steps(modes.TRAIN) == list(range(len(outcome.losses)))
        assert values(trial, "loss", worker) == pytest.approx(outcome.losses, rel=1e-6)
        norms, applied = (
            np.array(values(trial, "optimizer/gradient_norm", worker)),
            ~np.array(outcome.skipped),
        )
        assert np.isfinite(norms).tolist() == applied.tolist()
        assert norms[applied] == pytest.approx(np.array(outcome.norms)[applied], rel=1e-5)


def assert_has_whole_tensors(folder, sizes, weight_tolerance):
    """Shards add up to the tensor that DeepSpeed gathers, and anything else is all of it."""
    trial = create_trial(folder)
    shards = set(trial.tensor_names(collection="shards")) if "shards" in trial.collections() else set()
    assert sizes
    for (name, step), size in sizes.items():
        if name.startswith("moved/"):
            weight = name.removeprefix("moved/")
            ratios = of_workers(trial, f"update_ratio/{weight}", step, "max")
            if sizes[weight, step]:  # it lies between those of the parts
                assert min(ratios) * 0.999 <= size / sizes[weight, step] <= max(ratios) * 1.001, (name, step)
        else:
            parts = of_workers(trial, name, step, "l2")
            wholes = [math.hypot(*parts)] if name in shards else parts
            tolerance = 1e-5 if "/" in name else weight_tolerance
            assert parts and wholes == pytest.approx([size] * len(wholes), rel=tolerance), (name, step)


def fired(folder):
    return [each for each in create_trial(folder).check()["results"] if each["outcome"] == "fired"]
