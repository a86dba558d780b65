"""Which step an event belongs to, and when a step is finished.

A TRAIN step lasts until its update, and what is logged afterwards still goes with it. A call in eval mode is
an EVAL step, unless an optimizer then steps on its gradients; so one that may be trained on has to wait.
"""

import re
from collections import deque
from collections.abc import Callable, Sized
from itertools import filterfalse, takewhile

from trialscope._position import Position
from trialscope._watcher.entries import Entry
from trialscope._watcher.passes import ModelCall
from trialscope._watcher.sampling import StepSampler
from trialscope._watcher.states import (
    NEXT_PHASES,
    TRAINING_PHASES,
    UNFINISHED_STAGES,
    LoopEvent,
    Phase,
    Stage,
    StepEvent,
)
from trialscope._watcher.step import Step
from trialscope.modes import ModeKeys

# While EVAL steps wait: for a backward pass that cannot be seen coming, and in all.
_MOST_UNTRACED_STEPS, _MOST_WAITING_TENSORS = 8, 1 << 16
_TRAINING_LOSS = re.compile(r"(total[_/ ]?)?loss$|(.*[\W_])?train", re.IGNORECASE)


def _is_undecided(step: Step) -> bool:
    return step.mode is ModeKeys.EVAL and step.stage in UNFINISHED_STAGES and step.current.tracks_gradients


def _is_trained_on(step: Step) -> bool:
    return _is_undecided(step) and (step.trained is not None or step.current.is_reached)


def _has_only_batch(step: Step) -> bool:
    return step.current.has_given_batch and len(step.current.calls) == 1 and not step.logged


class Timeline:
    def __init__(
        self, position: Position, sampler: StepSampler, optimizers: Sized, finish: Callable[[Step], None]
    ) -> None:
        self._position, self._sampler, self._optimizers, self._finish = position, sampler, optimizers, finish
        self.phase = Phase.BETWEEN_STEPS
        self.training: Step | None = None  # the TRAIN step that the phase is of
        self.updated: Step | None = None  # the one before it
        self.latest: Step | None = None
        self.measures_next_step = False  # whatever `every` says
        self._waiting: deque[Step] = deque()  # EVAL steps
        self._trains_in_eval_mode = False

        self._node_at_update = 0
        self._logged_in_training: set[str] = set()
        self._logged_since_training_call: set[str] = set()
        self._logged_ahead: set[str] = set()  # of a step's training, as a rollout's reward is
        self._maybe_late: list[tuple[Entry, ModelCall]] = []  # and the call after which each was logged

    def advance(self, event: LoopEvent) -> None:
        self.phase = NEXT_PHASES[self.phase].get(event, self.phase)

    @property
    def has_begun_training(self) -> bool:
        return self.phase in TRAINING_PHASES

    # Finding the step

    def for_inference(self) -> Step:
        """For a call in train mode with no gradients, which is no sign that the next step has begun."""
        if self.training is None:
            number = self._position.next_in_mode[ModeKeys.TRAIN]
            is_sampled = self._sampler.may_be_due(number)
            self.training = Step(ModeKeys.TRAIN, number, is_measured=is_sampled, is_sampled=is_sampled)
            self.advance(LoopEvent.INFERENCE)
        self.latest = self.latest or self.training
        return self.training

    def for_training_call(self) -> Step:
        self.finish_earlier()
        self._trains_in_eval_mode = False
        self._logged_since_training_call.clear()
        return self._begin_training(LoopEvent.TRAINING)

    def open_evaluation(self) -> Step | None:
        is_open = (
            self._waiting and self._waiting[-1] is self.latest and not self._waiting[-1].current.is_spent
        )
        return self.latest if is_open else None

    def awaits_evaluation(self) -> bool:
        """Of a batch that has just been given."""
        return (step := self.open_evaluation()) is not None and _has_only_batch(step)

    def begin_evaluation(self, tracks_gradients: bool) -> Step:
        self._finish_updated()
        while self._waiting and not self._must_wait(self._waiting[0]):
            if self._trains_in_eval_mode and _is_trained_on(self._waiting[0]):
                self._claim(self._waiting.popleft())
            else:
                self._finish(self._waiting.popleft())
        counts = self._position.next_in_mode
        number = counts[ModeKeys.EVAL] + len(self._waiting)
        is_measured = self._sampler.is_due(number) and not (tracks_gradients and self._trains_in_eval_mode)
        is_measured |= tracks_gradients and self._sampler.may_be_due(counts[ModeKeys.TRAIN])
        self.latest = step = self._alerted(Step(ModeKeys.EVAL, number, is_measured))
        self._waiting.append(step)
        return step

    def for_gradients(self) -> Step:
        """With no optimizer given, a second backward pass with no call before it is of the same step."""
        current = None if self.training is None else self.training.current
        if current is not None and not current.has_backward and current.is_reached:
            return self._begin_training(LoopEvent.GRADIENTS)
        for step in reversed(self._waiting):
            if any(each.may_be_reached for each in step.current.calls):
                return step
        if not self._optimizers and self.updated is not None and not self.has_begun_training:
            return self.updated
        return self._begin_training(LoopEvent.GRADIENTS)

    def for_update(self, optimizer: object) -> Step:
        """Several optimizers may step in turn. With a closure, the passes come after this."""
        claimed = list(filter(_is_trained_on, self._waiting))
        if self._waiting and self._waiting[-1] is self.latest and _has_only_batch(self._waiting[-1]):
            claimed.append(self._waiting[-1])  # which the closure will train on
        is_joint = self.updated is not None and id(optimizer) not in self.updated.stepped
        if self.updated is not None and is_joint and not claimed and not self.has_begun_training:
            return self.updated
        if claimed:
            self._waiting = deque(filterfalse(set(claimed).__contains__, self._waiting))
        self.finish_earlier()
        for each in claimed:
            self._claim(each)
        return self._begin_training(LoopEvent.TRAINING)

    def continues_update(self, optimizer: object) -> bool:
        """On master weights, an optimizer may be stepped once for each of its groups."""
        step = self.updated
        is_last = step is not None and step is self.latest and not self.has_begun_training
        return step is not None and is_last and step.awaits_weights and id(optimizer) in step.stepped

    def for_log(self, entry: Entry, node: int | None, is_training: bool) -> Step:
        """The latest, unless the model has been called since the pass that this value is of.

        `node` is the value's place in the autograd graph, if it has one.
        """
        name, step, updated = entry.label.name, self.latest, self.updated
        if step is None:
            step = self.for_inference() if is_training else self.begin_evaluation(False)
        is_ahead, is_serving = self.phase is Phase.INFERENCE, self.phase is Phase.SERVING_OTHER_MODEL
        is_lacking = updated is not None and name not in updated.logged
        if updated is not None and node is not None and node < self._node_at_update:
            step = updated
        elif self.training is not None and is_ahead and is_training and name in self._logged_ahead:
            step = self.training
        elif step.mode is ModeKeys.EVAL and self._is_owed_to_training(
            step, name, node is not None, is_training
        ):
            step = (self.training if self.has_begun_training else updated) or step
        elif updated is not None and step is self.training and is_lacking and is_serving:
            step = updated
        elif step is self.training and is_lacking and step.trained is None and name not in step.logged:
            self._maybe_late += [(entry, call) for call in step.current.calls[-1:]]
        if step.mode is ModeKeys.TRAIN:
            self._logged_in_training.add(name)
            self._logged_since_training_call.add(name)
        return step

    def distrust_nodes(self) -> None:
        """Until the next update. A CUDA graph gives each step's loss in one tensor, with its first node."""
        self._node_at_update = 0

    def return_late_logs(self) -> None:
        """What was logged after a call that was then not trained on is of the update before that call."""
        step, updated = self.training, self.updated
        maybe_late, self._maybe_late = self._maybe_late, []
        if step is None or updated is None or step.fault is not None:
            return
        for entry, call in maybe_late:
            logged = step.logged.get(entry.label.name)
            if call.marker is not None and not call.is_reached and logged and logged.entries == [entry]:
                updated.logged[entry.label.name] = step.logged.pop(entry.label.name)
                updated.advance(StepEvent.OBSERVATION)
        self._finish_updated()

    def will_measure(self, mode: ModeKeys) -> bool:
        """Of the next whole step."""
        return self._sampler.is_due(self._position.next_in(mode)) or self.measures_next_step

    def begin_whole(self, mode: ModeKeys) -> Step:
        step = Step(mode, self._position.next_in(mode), self.will_measure(mode), is_due=True, whole={})
        step.number, self.latest, self.measures_next_step = self._position.take(mode), step, False
        return step

    # Ending steps

    def end_training(self, step: Step, graph_position: int) -> None:
        self._position.next_in_mode[ModeKeys.TRAIN] = step.mode_step + 1
        self.updated = self.latest = step
        step.has_ended = True
        self._maybe_late.clear()
        self._node_at_update = graph_position
        if self.training is step:
            self.training = None
            self.advance(LoopEvent.UPDATE)

    def finish_earlier(self) -> None:
        self._finish_updated()
        while self._waiting:
            self._finish(self._waiting.popleft())

    def finish_decided(self) -> None:
        self._finish_updated()
        while self._waiting and self._waiting[0] is not self.latest and not _is_trained_on(self._waiting[0]):
            self._finish(self._waiting.popleft())

    def make_way_for(self, step: Step) -> None:
        """Finishes the steps before one that is to be written early."""
        if step.stage is Stage.OPEN and step is not self.updated:
            self._finish_updated()
            for each in list(takewhile(lambda each: each is not step, self._waiting)):
                if not _is_trained_on(each):
                    self._waiting.remove(each)
                    self._finish(each)

    def may_change_mode(self, step: Step) -> bool:
        return bool(self._optimizers) and _is_undecided(step)

    def finish_all(self, was_interrupted: bool) -> None:
        """Calls after the last update that led to nothing, such as a last validation, are no step."""
        self.return_late_logs()
        self.finish_earlier()
        step = self.training
        is_trained = step is not None and step.trained is not None and self.phase is Phase.TRAINING
        if step is not None and (
            was_interrupted or self.updated is None or is_trained or step.fault or step.logged
        ):
            self.end_training(step, self._node_at_update)
            self._finish(step)

    def give_number(self, step: Step) -> int:
        position = self._position
        if step.number is None:
            if step.mode is ModeKeys.EVAL:
                step.mode_step = position.next_in_mode[step.mode]
                position.next_in_mode[step.mode] += 1
            if step.mode is ModeKeys.EVAL or not step.stepped:
                step.is_due |= self._sampler.is_due(step.mode_step)
            step.number, position.next_step = position.next_step, position.next_step + 1
        return step.number

    def _begin_training(self, event: LoopEvent) -> Step:
        self.latest = step = self.training or self.for_inference()
        if self.phase not in TRAINING_PHASES:
            self._finish_updated()
            self._logged_ahead = set(step.logged)
            self._alerted(step)
        self.advance(event)
        return step

    def _claim(self, evaluation: Step) -> None:
        step, counts = self._begin_training(LoopEvent.GRADIENTS), self._position.next_in_mode
        if evaluation.number is not None and step.number is not None:
            self._finish(evaluation)
            return
        if evaluation.number is not None:  # it went wrong, and was written before its mode was known
            step.number, step.wall_time = evaluation.number, evaluation.wall_time
            step.is_due = True
            step.advance(StepEvent.DRAFT)
            counts[ModeKeys.EVAL] -= counts[ModeKeys.EVAL] == evaluation.mode_step + 1
        step.absorb(evaluation)
        self._trains_in_eval_mode = True
        self._logged_since_training_call = set(evaluation.logged)
        self._logged_in_training.update(evaluation.logged)

    def _alerted(self, step: Step) -> Step:
        if self.measures_next_step:
            step.is_measured = step.is_due = True
            self.measures_next_step = False
        return step

    def _finish_updated(self) -> None:
        if self.updated is not None and self.updated.stage is not Stage.FINISHED:
            self._finish(self.updated)

    def _must_wait(self, step: Step) -> bool:
        if not _is_undecided(step):
            return False
        calls = step.current.calls
        size = 1 + len(step.weights) + len(step.gradients) + sum(len(each.entries) for each in calls)
        if _is_trained_on(step) or any(each.marker is not None and each.marker.is_open for each in calls):
            return len(self._waiting) * size < _MOST_WAITING_TENSORS
        is_untraced = any(each.marker is None and each.tracks_gradients for each in calls)
        return is_untraced and step.fault is None and len(self._waiting) < _MOST_UNTRACED_STEPS

    def _is_owed_to_training(self, evaluation: Step, name: str, is_in_graph: bool, is_training: bool) -> bool:
        """For a value that is logged after an evaluation. Of a plain number, only the name can tell."""
        if not evaluation.current.tracks_gradients and is_in_graph:
            return True
        may_be_trained_on = _is_undecided(evaluation) and not is_training
        if name in self._logged_since_training_call or may_be_trained_on:
            return False
        if is_training or self._trains_in_eval_mode:
            return name in self._logged_in_training or bool(_TRAINING_LOSS.match(name))
        return name.lower().startswith("train")
