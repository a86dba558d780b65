"""Which step an event belongs to, and when a step is finished.

A TRAIN step lasts until its update, and what is logged afterwards still goes with it. A call in eval mode is
an EVAL step, unless an optimizer then steps on its gradients; so one that may be trained on has to wait.
"""

import re
from collections import deque
from collections.abc import Callable, Sized

import torch

from trialscope._native import is_named_as_loss
from trialscope._position import Position
from trialscope.core.modes import ModeKeys
from trialscope.pytorch._watch.cadence import Cadence
from trialscope.pytorch._watch.step import Step

_MOST_UNREACHED, _MOST_WAITING = 8, 64  # EVAL steps: before a backward pass reaches the first, and after
_OF_EVALUATION = re.compile(r"val|test|dev", re.IGNORECASE)


def _is_undecided(step: Step) -> bool:
    return step.mode is ModeKeys.EVAL and step.number is None and step.current.tracks_gradients


def _is_trained_on(step: Step) -> bool:
    return _is_undecided(step) and (step.trained is not None or step.current.is_reached)


def _precedes(value: object, node: int) -> bool:
    """Whether autograd knows the value to have been computed before that node."""
    grad_fn = getattr(value, "grad_fn", None)
    return grad_fn is not None and grad_fn._sequence_nr() < node


class Timeline:
    def __init__(
        self, position: Position, cadence: Cadence, optimizers: Sized, finish: Callable[[Step], None]
    ) -> None:
        self._position, self._cadence, self._optimizers, self._finish = position, cadence, optimizers, finish
        self.training: Step | None = None  # the TRAIN step whose update is yet to come
        self.has_begun_training = False  # that step has had more than calls with no gradients
        self.updated: Step | None = None  # the one before it
        self.latest: Step | None = None
        self.measures_next_step = False  # whatever `every` says
        self._waiting: deque[Step] = deque()  # EVAL steps
        self._trains_in_eval_mode = False

        self._node_at_update = 0
        self._logged_in_training: set[str] = set()
        self._logged_since_training_call: set[str] = set()
        self._logged_ahead: set[str] = set()  # of a step's training, as a rollout's reward is

    # Finding the step

    def for_look(self) -> Step:
        """For a call in train mode with no gradients, which is no sign that the next step has begun."""
        if self.training is None:
            number = self._position.next_in_mode[ModeKeys.TRAIN]
            self.training = Step(ModeKeys.TRAIN, number, self._cadence.may_be_due(number))
            self.has_begun_training = False
        self.latest = self.latest or self.training
        return self.training

    def for_training_call(self) -> Step:
        self.finish_earlier()
        self._trains_in_eval_mode = False
        self._logged_since_training_call.clear()
        return self._begin_training()

    def open_evaluation(self) -> Step | None:
        is_open = (
            self._waiting and self._waiting[-1] is self.latest and not self._waiting[-1].current.is_spent
        )
        return self.latest if is_open else None

    def begin_evaluation(self, tracks_gradients: bool) -> Step:
        self._finish_updated()
        while self._waiting and not self._must_wait(self._waiting[0]):
            self._finish(self._waiting.popleft())
        counts = self._position.next_in_mode
        number = counts[ModeKeys.EVAL] + sum(each.number is None for each in self._waiting)
        is_measured = self._cadence.is_due(number) and not (tracks_gradients and self._trains_in_eval_mode)
        is_measured |= tracks_gradients and self._cadence.may_be_due(counts[ModeKeys.TRAIN])
        self.latest = step = self._alerted(Step(ModeKeys.EVAL, number, is_measured))
        self._waiting.append(step)
        return step

    def for_gradients(self) -> Step:
        """With no optimizer given, a second backward pass with no call before it is of the same step."""
        if (
            self.training is not None
            and self.training.current.is_reached
            and not self.training.current.has_backward
        ):
            return self._begin_training()
        for step in reversed(self._waiting):
            if any(each.may_be_reached for each in step.current.forwards):
                return step
        if not self._optimizers and self.updated is not None and not self.has_begun_training:
            return self.updated
        return self._begin_training()

    def for_update(self, optimizer: object) -> Step:
        """Several optimizers may step in turn. With a closure, the passes come after this."""
        claimed = [step for step in self._waiting if _is_trained_on(step)]
        is_joint = self.updated is not None and id(optimizer) not in self.updated.stepped
        if self.updated is not None and is_joint and not claimed and not self.has_begun_training:
            return self.updated
        self._waiting = deque(step for step in self._waiting if step not in claimed)
        self.finish_earlier()
        step = self._begin_training()
        if claimed:
            self._trains_in_eval_mode = True
            for each in claimed:
                step.absorb(each)
            self._logged_in_training.update(step.logged)
        return step

    def for_log(self, name: str, value: object, is_training: bool) -> Step:
        """The latest, unless the model has been called since the pass that this value is of."""
        step = self.latest
        if step is None:
            step = self.for_look() if is_training else self.begin_evaluation(False)
        is_ahead = self.training is not None and not self.has_begun_training
        last_trained = self.training if self.has_begun_training else self.updated
        if self.updated is not None and _precedes(value, self._node_at_update):
            step = self.updated
        elif self.training is not None and is_ahead and is_training and name in self._logged_ahead:
            step = self.training
        elif step.mode is ModeKeys.EVAL and self._is_owed_to_training(step, name, value, is_training):
            step = last_trained or step
        if step.mode is ModeKeys.TRAIN:
            self._logged_in_training.add(name)
            self._logged_since_training_call.add(name)
        return step

    # Ending steps

    def end_training(self, step: Step) -> None:
        self._position.next_in_mode[ModeKeys.TRAIN] = step.mode_step + 1
        self.updated = self.latest = step
        self._node_at_update = torch._C._autograd._get_sequence_nr()
        if self.training is step:
            self.training, self.has_begun_training = None, False

    def finish_earlier(self) -> None:
        self._finish_updated()
        while self._waiting:
            self._finish(self._waiting.popleft())

    def finish_decided(self) -> None:
        self._finish_updated()
        while self._waiting and self._waiting[0] is not self.latest and not _is_trained_on(self._waiting[0]):
            self._finish(self._waiting.popleft())

    def make_way_for(self, step: Step) -> bool:
        """Finishes the steps before one that is to be written early. False if its mode is not yet known."""
        if step.number is not None or step is self.updated:
            return True
        if self._optimizers and _is_undecided(step):
            return False
        self._finish_updated()
        while self._waiting and self._waiting[0] is not step:
            self._finish(self._waiting.popleft())
        return True

    def finish_all(self, was_interrupted: bool) -> None:
        """Calls after the last update that led to nothing, such as a last validation, are no step."""
        self.finish_earlier()
        step = self.training
        if step is not None and (
            was_interrupted or self.updated is None or step.trained or step.fault or step.logged
        ):
            self.end_training(step)
            self._finish(step)

    def give_number(self, step: Step) -> int:
        position = self._position
        if step.number is None:
            if step.mode is ModeKeys.EVAL:
                step.mode_step = position.next_in_mode[step.mode]
                position.next_in_mode[step.mode] += 1
            if step.mode is ModeKeys.EVAL or not step.stepped:
                step.is_due |= self._cadence.is_due(step.mode_step)
            step.number, position.next_step = position.next_step, position.next_step + 1
        return step.number

    def _begin_training(self) -> Step:
        self.latest = step = self.for_look()
        if not self.has_begun_training:
            self._finish_updated()
            self.has_begun_training = True
            self._logged_ahead = set(step.logged)
            self._alerted(step)
        return step

    def _alerted(self, step: Step) -> Step:
        if self.measures_next_step:
            step.is_measured = step.is_due = True
            self.measures_next_step = False
        return step

    def _finish_updated(self) -> None:
        if self.updated is not None:
            self._finish(self.updated)

    def _must_wait(self, step: Step) -> bool:
        if _is_trained_on(step):
            return len(self._waiting) < _MOST_WAITING
        return _is_undecided(step) and step.fault is None and len(self._waiting) < _MOST_UNREACHED

    def _is_owed_to_training(self, evaluation: Step, name: str, value: object, is_training: bool) -> bool:
        """For a value that is logged after an evaluation. Of a plain number, only the name can tell."""
        if getattr(value, "grad_fn", None) is not None and not evaluation.current.tracks_gradients:
            return True
        is_training_loss = is_named_as_loss(name) and not _OF_EVALUATION.search(name)
        is_usual = name in self._logged_in_training or is_training_loss
        return is_training and is_usual and name not in self._logged_since_training_call
