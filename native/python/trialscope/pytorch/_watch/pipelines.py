"""Takes a step of a pipeline's schedule for one pass, whatever the order of its micro-batches.

Only at its end are the gradients there: a schedule may compute the weights' late and with no hook called,
have FSDP reduce them once, and then divide them by the number of micro-batches.
"""

import sys
from collections.abc import Callable

from torch import nn

from trialscope._recorder.labels import LOSS
from trialscope._recorder.recording import Recording
from trialscope._watcher.watcher import Watcher
from trialscope.pytorch._dtensors import is_partial
from trialscope.pytorch._listen.backward import BackwardCall
from trialscope.pytorch._listen.pipelines import ScheduleListener, ScheduleStep
from trialscope.pytorch._sharding.layout import Stages
from trialscope.pytorch._sharding.whole import note_partial
from trialscope.pytorch._watch.calls import CallObserver
from trialscope.pytorch._watch.meter import TorchMeter

Work = Callable[[ScheduleStep], None]


def _is_part_of(module: nn.Module, whole: nn.Module) -> bool:
    """A stage may wrap the watched module, or be cut out of it by tracing."""
    known = set(map(id, whole.parameters()))
    return (
        any(each is whole for each in module.modules())
        or module in whole.modules()
        or any(id(each) in known for each in module.parameters())
    )


class PipelineObserver:
    def __init__(
        self, recording: Recording, model: nn.Module, watcher: Watcher, meter: TorchMeter, calls: CallObserver
    ) -> None:
        self._model, self._watcher, self._meter, self._calls = model, watcher, meter, calls
        self._recording = recording
        self._are_watched: dict[int, bool] = {}  # the stages' modules, by id
        self.running: ScheduleStep | None = None

    def listener(self, guard: Callable[[Work], Work], end_backward: Callable[[], None]) -> ScheduleListener:
        """`end_backward` may raise, to stop the run, and so is called outside the guard."""
        end, leave = guard(self._end), guard(self._leave)

        def after(running: ScheduleStep) -> None:
            if running is self.running:
                self.running = None
                end(running)
                if running.is_complete and running.has_backward:
                    end_backward()
                leave(running)

        return ScheduleListener(guard(self._begin), after)

    def _begin(self, running: ScheduleStep) -> None:
        for each in running.stages:
            if id(each.submod) not in self._are_watched:
                self._are_watched[id(each.submod)] = _is_part_of(each.submod, self._model)
        are_watched = [self._are_watched[id(each.submod)] for each in running.stages]
        if not any(are_watched):
            return
        self.running = running
        if not self._recording.is_on:
            return
        distributed, stage = sys.modules["torch.distributed"], running.stages[0]
        ranks = distributed.get_process_group_ranks(stage.group or distributed.group.WORLD)
        self._meter.whole.stages = Stages(tuple(ranks), stage.group_rank, all(are_watched))
        self._calls.schedule = running
        if (
            not (running.has_backward and self._meter.is_training())
            and not self._watcher.timeline.awaits_evaluation()
        ):
            self._calls.on_batch(())  # which makes one step of the calls that follow
        if running.has_backward:
            self._meter.before_backward(BackwardCall((), ()), False)

    def _end(self, running: ScheduleStep) -> None:
        if not self._recording.is_on:
            return
        self._calls.schedule = None
        losses, step = tuple(running.losses), self._watcher.timeline.latest
        if (tape := self._meter.tracing.taper.tape) is not None:
            tape.obstacle = "a pipeline keeps none of its micro-batches until the end of its step"
        self._meter.settle()
        if step is not None:
            step.current.drop_sound_repeats()
        if running.is_complete and running.has_backward:
            self._meter.losses.begin_from(losses, running.loss_factor)
            for each in reversed(self._meter.inventory().parameters):
                if each.parameter.grad is not None:
                    self._watcher.on_gradient(each.parameter)
        elif running.is_complete and step is not None and step.current.calls:
            if any(map(is_partial, losses)):
                note_partial(self._recording, LOSS)
            else:
                step.current.calls[-1].loss = self._meter.losses.measure_sum(
                    step, losses, running.loss_factor
                )

    def _leave(self, _: ScheduleStep) -> None:
        self._meter.losses.after_backward(BackwardCall((), ()))
