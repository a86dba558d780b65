"""Whether a training call goes through the DistributedDataParallel that wraps the model."""

import sys
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType

from torch import nn
from torch.nn.parallel import DistributedDataParallel

from trialscope._observations.log import Observation
from trialscope._trace.sources import is_users
from trialscope.pytorch._names import unwrapped
from trialscope.pytorch._observe.scene import Scene
from trialscope.pytorch._observe.witness import Call, Witness


@dataclass(kw_only=True)
class ReplicaCalled(Observation):
    kind = "replica_call"
    route: str  # "wrapper", "no_sync" or "bypass"
    has_own_averaging: bool  # by a communication hook, as in local SGD
    may_join: bool  # under Join, which lets a worker run out of batches before the others


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def _in_reach() -> Iterator[object]:
    """Of the user's code. A module does not know its wrapper, so one that is never called is sought here."""
    for frame in _frames():
        if is_users(frame.f_code.co_filename):
            variables = frame.f_locals
            yield from (*variables.values(), *frame.f_globals.values())
            yield from list(getattr(variables.get("self"), "__dict__", {}).values())


class ReplicaWitness(Witness):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._wrappers: dict[str, weakref.ref[DistributedDataParallel] | None] = {}

    def before_call(self, call: Call) -> None:
        if self.scene.recording.worker.world_size < 2 or not call.tracks_gradients:
            return
        code = DistributedDataParallel.forward.__code__
        caller = next((each.f_locals["self"] for each in _frames() if each.f_code is code), None)
        if call.name not in self._wrappers or caller is not None:
            found = caller if caller is not None else self._find_wrapper(call.module)
            self._wrappers[call.name] = None if found is None else weakref.ref(found)
        known = self._wrappers[call.name]
        if known is None or (wrapper := known()) is None:
            return
        route = "bypass" if caller is None else "wrapper" if wrapper.require_backward_grad_sync else "no_sync"
        observation = ReplicaCalled(
            route=route, has_own_averaging=bool(wrapper._comm_hooks), may_join=wrapper._join_config.enable
        )
        self.scene.note(self.scene.located(observation))

    def _find_wrapper(self, module: nn.Module) -> DistributedDataParallel | None:
        modules = (unwrapped(each) for each in _in_reach() if issubclass(type(each), nn.Module))  # type: ignore[arg-type]
        wrappers = (each for each in modules if isinstance(each, DistributedDataParallel))
        return next((each for each in wrappers if unwrapped(each.module) is unwrapped(module)), None)
