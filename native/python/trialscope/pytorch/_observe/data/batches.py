"""What the model was given for each backward pass."""

import sys
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from trialscope._observations.log import Observation
from trialscope.pytorch._listen.backward import BackwardCall
from trialscope.pytorch._listen.interception import interceptors
from trialscope.pytorch._observe.data.fingerprints import combined, print_of_batch, readable_tensors
from trialscope.pytorch._observe.data.preparation import Preparation
from trialscope.pytorch._observe.scene import Scene
from trialscope.pytorch._observe.witness import Call, Update, Witness

_MOST_CALLS = 4  # in a pass. More are those of a recurrent cell, whose first inputs say little
_MOST_PASSES = 2  # between two updates
_MOST_IN_LOOK = 24
_FOLLOWED_PREPARATIONS = 3


@dataclass(kw_only=True)
class TrainedBatch(Observation):
    """Of the calls with gradients since the last backward pass. But for `fingerprint`, it is of the first."""

    kind = "batch"
    fingerprint: int
    examples: int
    size: int  # of the largest tensor
    variety: int  # its distinct values, in a sample
    stored: int | None = None  # the rows of the tensor that it is a view of, if those are more
    replicas: int | None = None  # a fingerprint of the ranks that average their gradients with this one


@dataclass(kw_only=True)
class Drawn(Observation):
    """All the random numbers that the next batch was made with, at the line of the largest draw."""

    kind = "drawn"
    fingerprint: int
    variety: int


@dataclass(kw_only=True)
class Selected(Observation):
    """The next batch was taken from a larger tensor, since the last update."""

    kind = "selected"
    among: int  # rows


def _stored_rows(tensor: torch.Tensor) -> int | None:
    if tensor.stride(0) < max(*tensor.stride(), 1):
        return None
    rows = tensor.untyped_storage().nbytes() // (tensor.stride(0) * tensor.element_size())
    return rows if rows > len(tensor) else None


def _replica_ranks(module: nn.Module) -> list[int]:
    """Only a data-parallel wrapper shows them. Under tensor parallelism, ranks share a batch by design."""
    if not (distributed.is_available() and distributed.is_initialized()):
        return []
    wrapper: Any = DistributedDataParallel._active_ddp_module or getattr(module, "_orig_mod", module)
    fsdp = sys.modules.get("torch.distributed.fsdp")
    if isinstance(wrapper, (DistributedDataParallel, getattr(fsdp, "FullyShardedDataParallel", ()))):
        ranks: list[int] = distributed.get_process_group_ranks(getattr(wrapper, "process_group", None))
        return ranks
    if any(each.__name__ == "FSDPModule" for each in type(module).__mro__):  # which moved in PyTorch 2.6
        meshes = {getattr(each, "device_mesh", None) for each in module.parameters()} - {None}
        if len(meshes) == 1 and (mesh := meshes.pop()) is not None and mesh.ndim == 1:
            return list(mesh.mesh.tolist())
    return []


class BatchWitness(Witness):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._preparation = Preparation(scene)
        self._batch: TrainedBatch | None = None
        self._calls = self._passes = self._in_look = 0

    def connect(self, leaving: ExitStack) -> None:
        leaving.enter_context(interceptors.including(self._preparation.interceptor))
        leaving.callback(self._preparation.interceptor.remove)

    def on_look(self) -> None:
        self._batch, self._calls, self._passes, self._in_look = None, 0, 0, 0

    def after_look(self) -> None:
        self._preparation.end()

    def before_call(self, call: Call) -> None:
        self._calls += call.tracks_gradients
        is_wanted = self._passes < _MOST_PASSES and self._in_look < _MOST_IN_LOOK
        if self._calls > _MOST_CALLS:
            self._batch = None
        elif call.tracks_gradients and is_wanted and (tensors := readable_tensors((call.args, call.kwargs))):
            self._add(call.module, tensors)
        self._preparation.end()

    def _add(self, module: nn.Module, tensors: list[torch.Tensor]) -> None:
        given = print_of_batch(tensors)
        if self._batch is not None:
            self._batch.fingerprint = combined([self._batch.fingerprint, given.fingerprint])
            return
        ranks = _replica_ranks(module)
        self._batch = self.scene.located(
            TrainedBatch(
                **given._asdict(),
                stored=_stored_rows(tensors[0]),
                replicas=combined(ranks) if len(ranks) > 1 else None,
            )
        )
        if draws := self._preparation.ancestry_of(tensors).draws:
            largest = max(draws, key=lambda each: (each.values.size, each.stack))
            fingerprint = combined(sorted(each.values.fingerprint for each in draws))
            drawn = Drawn(fingerprint=fingerprint, variety=largest.values.variety)
            self.scene.note(self.scene.located(drawn, largest.stack))
        if selection := self._preparation.ancestry_of(tensors[:1]).selection:
            self.scene.note(self.scene.located(Selected(among=selection.among), selection.stack))

    def before_backward(self, call: BackwardCall) -> None:
        self._preparation.end()
        if self._batch is not None:
            self.scene.note(self._batch)
            self._passes += self.scene.looks.updates > 0 or bool(self.scene.optimizers)
            self._in_look += 1
        self._batch, self._calls = None, 0

    def before_update(self, update: Update) -> None:
        self._preparation.end()

    def after_update(self, update: Update) -> None:
        self._passes = 0
        if update.is_of_model and self.scene.looks.updates < _FOLLOWED_PREPARATIONS:
            self._preparation.begin()
