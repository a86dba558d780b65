"""Tells of each step of a schedule of `torch.distributed.pipelining`, which has no hooks."""

import functools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import nn

from trialscope._imports import after_import
from trialscope.pytorch._listen.wrapping import Listeners, Target
from trialscope.pytorch._names import unwrapped, without_replication
from trialscope.pytorch._unobserved import rerunning

_PACKAGE = "torch.distributed.pipelining"


@dataclass(eq=False)
class ScheduleStep:
    """All the micro-batches of one batch, through this worker's stages."""

    stages: list[Any]
    has_backward: bool
    loss_factor: float  # by which the schedule scales the gradients afterwards
    losses: list[Any] = field(default_factory=list)  # on the worker with the last stage
    is_complete: bool = False  # or else it has raised

    def feeds(self, module: nn.Module) -> bool:
        """Whether its positional arguments come from the stage before."""
        return any(
            not each.is_first and unwrapped(module) is unwrapped(without_replication(each.submod))
            for each in self.stages
        )


class ScheduleListener(NamedTuple):
    """It must not raise. One that is added by another's `before` is told of that step too."""

    before: Callable[[ScheduleStep], None]
    after: Callable[[ScheduleStep], None]


_running: dict[int, ScheduleStep] = {}  # by schedule


def _around_step(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def step(schedule: Any, *args: Any, **kwargs: Any) -> Any:
        stages = getattr(schedule, "_stages", None) or [schedule._stage]
        factor = 1 / schedule._n_microbatches if getattr(schedule, "scale_grads", False) else 1
        running, told = ScheduleStep(stages, schedule._has_backward, factor), []
        try:
            _running[id(schedule)] = running
            while (listener := next((each for each in listeners.all if each not in told), None)) is not None:
                told.append(listener)
                listener.before(running)
            result = original(schedule, *args, **kwargs)
            running.is_complete = True
            return result
        finally:
            _running.pop(id(schedule), None)
            for listener in reversed(told):
                listener.after(running)

    return step


def _around_loss(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def compute_loss(schedule: Any, *args: Any, **kwargs: Any) -> Any:
        loss = original(schedule, *args, **kwargs)
        if (running := _running.get(id(schedule))) is not None:
            running.losses.append(loss)
        return loss

    return compute_loss


def _around_inference(original: Callable[..., Any]) -> Callable[..., Any]:
    """A stage finds out its shapes by passes over uninitialised memory, which may well hold NaNs."""

    @functools.wraps(original)
    def infer(*args: Any, **kwargs: Any) -> Any:
        with rerunning():
            return original(*args, **kwargs)

    return infer


@functools.cache
def _await_import() -> None:
    after_import(_PACKAGE, lambda _: listeners.renew())


def _targets() -> Iterator[Target]:
    if _PACKAGE not in sys.modules:
        return _await_import()
    if (stage := getattr(sys.modules[_PACKAGE], "PipelineStage", None)) is None:
        return None  # it is being imported, and has imported the compiler, whose import begins a search
    schedules = sys.modules[f"{_PACKAGE}.schedules"]
    yield schedules.PipelineScheduleSingle, "step", _around_step
    yield schedules.PipelineScheduleMulti, "step", _around_step
    yield schedules._PipelineSchedule, "_compute_loss", _around_loss
    for name in ("__init__", "_prepare_forward_infra", "_prepare_backward_infra"):
        yield stage, name, _around_inference


listeners: Listeners[ScheduleListener] = Listeners(_targets)
