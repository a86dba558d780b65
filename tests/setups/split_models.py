"""Ways to split a small model among workers. Each gives a `Job`, whose figures are the framework's own."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.distributed import fsdp, pipelining
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp.sharded_grad_scaler import ShardedGradScaler
from torch.distributed.tensor import DTensor, Shard, distribute_tensor, parallel

WIDTH, CLASSES, ROWS, MICRO_BATCHES, LIMIT = 8, 6, 16, 4, 0.05
CPU = torch.device("cpu")


class Job(NamedTuple):
    model: nn.Module
    train: (
        Callable  # from the optimizer, to the step's loss if this worker has it, and the norm before clipping
    )
    evaluate: Callable  # gives the loss likewise


class Gate(nn.Module):
    """Makes a NaN at its call of this number, counted down."""

    fails_in = -1

    def forward(self, x):
        self.fails_in -= 1
        return x + (x * 0 - 1).sqrt() if self.fails_in == 0 else x * 1


class Block(nn.Module):
    def __init__(self, outputs=WIDTH):
        super().__init__()
        self.norm, self.up, self.gate = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), Gate()
        self.down = nn.Linear(2 * WIDTH, outputs)

    def forward(self, x):
        return self.down(self.gate(F.gelu(self.up(self.norm(x)))))


def blocks(count=2):
    torch.manual_seed(0)
    return nn.Sequential(*(Block() for _ in range(count - 1)), Block(CLASSES))


def batch():
    inputs = torch.randn(ROWS, WIDTH)
    return inputs, inputs[:, :CLASSES].argmax(1)


def whole(value):
    return (value.full_tensor() if isinstance(value, DTensor) else value).item()


def clip(model):
    if isinstance(model, fsdp.FullyShardedDataParallel):
        return whole(model.clip_grad_norm_(LIMIT))
    return whole(nn.utils.clip_grad_norm_(model.parameters(), LIMIT, foreach=False))


def job_of(model, loss_of=None, unsynced=None, scaler=None, around=contextlib.nullcontext):
    """With `unsynced`, a step has two batches, and the first is within that."""
    scaler = scaler or torch.amp.GradScaler(enabled=False)
    loss_of = loss_of or (lambda inputs, labels: F.cross_entropy(model(inputs).float(), labels))

    def train(optimizer):
        optimizer.zero_grad()
        total, contexts = 0, [unsynced, around] if unsynced else [around]
        for context in contexts:
            with context():
                loss = loss_of(*batch()) / len(contexts)
                scaler.scale(loss).backward()
            total += whole(loss.detach())
        scaler.unscale_(optimizer)
        norm = clip(model)
        scaler.step(optimizer)
        scaler.update()
        return total, norm

    def evaluate():
        with around():
            loss_of(*batch())

    return Job(model, train, evaluate)


def fsdp1(accumulates=False, scale=None, **options):
    policy = fsdp.wrap.ModuleWrapPolicy({Block})
    model = fsdp.FullyShardedDataParallel(blocks(), auto_wrap_policy=policy, device_id=CPU, **options)
    torch.manual_seed(1 + dist.get_rank())
    scaler = scale and ShardedGradScaler("cpu", scale)
    return job_of(model, unsynced=model.no_sync if accumulates else None, scaler=scaler)


def _shard(model, **options):
    for each in (*model, model) if isinstance(model, nn.Sequential) else (model,):
        fsdp.fully_shard(each, **options)


def fsdp2(accumulates=False, replicas=1, **options):
    sizes = replicas, dist.get_world_size() // replicas
    mesh = init_device_mesh("cpu", sizes, mesh_dim_names=("replicas", "shards"))
    _shard(model := blocks(), mesh=mesh if replicas > 1 else mesh["shards"], **options)
    torch.manual_seed(1 + dist.get_rank())

    @contextlib.contextmanager
    def unsynced():
        model.set_requires_gradient_sync(False)
        yield
        model.set_requires_gradient_sync(True)

    return job_of(model, unsynced=unsynced if accumulates else None)


def tensor_parallel():
    """Its norms are plain tensors, and its layers' outputs are still being reduced when they are returned."""
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    plan = {"*.up": parallel.ColwiseParallel(), "*.down": parallel.RowwiseParallel()}
    job = job_of(model := parallel.parallelize_module(blocks(), mesh, plan))

    def train(optimizer):  # clip_grad_norm_ refuses a mixture of DTensors and others
        optimizer.zero_grad()
        inputs, labels = batch()
        (loss := F.cross_entropy(model(inputs), labels)).backward()
        norm = sum(whole(each.grad.square().sum()) for each in model.parameters()) ** 0.5
        optimizer.step()
        return loss.item(), norm

    return job._replace(train=train)


def sequence_parallel(head):
    """The gradients of its norms are Partial. So is its loss, unless the head is for `loss_parallel`."""
    mesh, rows = init_device_mesh("cpu", (dist.get_world_size(),)), Shard(0)
    plan = {
        "*.norm": parallel.SequenceParallel(sequence_dim=0),
        "*.up": parallel.ColwiseParallel(input_layouts=rows),
        "0.down": parallel.RowwiseParallel(output_layouts=rows),
        "1.down": parallel.RowwiseParallel(output_layouts=head, use_local_output=False),
    }
    model = parallel.parallelize_module(blocks(), mesh, plan)

    def loss_of(inputs, labels):
        outputs = model(inputs.chunk(mesh.size())[dist.get_rank()])
        if head != rows:
            return F.cross_entropy(outputs, labels)
        targets = distribute_tensor(F.one_hot(labels, CLASSES).float(), mesh, [rows])
        return (outputs - targets).square().mean()

    return job_of(model, loss_of, around=contextlib.nullcontext if head == rows else parallel.loss_parallel)


def pipeline(kind, stages_each=1, shards=1, **options):
    size = dist.get_world_size() // shards
    mesh = init_device_mesh("cpu", (size, shards), mesh_dim_names=("stages", "shards"))
    rank, count, group = mesh["stages"].get_local_rank(), size * stages_each, mesh["stages"].get_group()
    places = range(rank, count, size)
    model = nn.ModuleList(blocks(count)[at] for at in places)
    for each in model if shards > 1 else ():
        _shard(each, mesh=mesh["shards"])
    stages = [
        pipelining.PipelineStage(*each, count, CPU, group=group) for each in zip(model, places, strict=True)
    ]
    make = getattr(pipelining, f"Schedule{kind}")
    schedule = make(stages if stages_each > 1 else stages[0], MICRO_BATCHES, F.cross_entropy, **options)
    torch.manual_seed(1 + mesh["shards"].get_local_rank())

    def run(method):
        (inputs, labels), losses = batch(), []
        method(*([inputs] if 0 in places else []), target=labels, losses=losses)
        total = sum(each.item() for each in losses) / (MICRO_BATCHES if schedule.scale_grads else 1)
        return total if losses else None

    def train(optimizer):
        optimizer.zero_grad()
        loss = run(schedule.step)
        square = torch.tensor(whole(nn.utils.get_total_norm([each.grad for each in model.parameters()])) ** 2)
        dist.all_reduce(square, group=group)
        nn.utils.clip_grads_with_norm_(model.parameters(), LIMIT, square.sqrt())
        optimizer.step()
        return loss, square.sqrt().item()

    return Job(model if stages_each > 1 else model[0], train, partial(run, schedule.eval))


_HALVES = {"param_dtype": torch.bfloat16, "reduce_dtype": torch.float32}
JOBS = {
    "fsdp1": partial(fsdp1, use_orig_params=True),
    "fsdp1-flat-accumulated": partial(fsdp1, accumulates=True),
    "fsdp1-scaled": partial(
        fsdp1, scale=2.0**18, use_orig_params=True, mixed_precision=fsdp.MixedPrecision(torch.float16)
    ),
    "fsdp2-halves-accumulated": partial(fsdp2, True, mp_policy=fsdp.MixedPrecisionPolicy(**_HALVES)),
    "tensor": tensor_parallel,
    "sequence-partial-loss": partial(sequence_parallel, Shard(0)),
    "sequence-loss-parallel": partial(sequence_parallel, Shard(1)),
    "gpipe": partial(pipeline, "GPipe"),
    "1f1b-summed": partial(pipeline, "1F1B", scale_grads=False),
    "interleaved": partial(pipeline, "Interleaved1F1B", 2),
    "zero-bubble": partial(pipeline, "InterleavedZeroBubble", 2),
}
