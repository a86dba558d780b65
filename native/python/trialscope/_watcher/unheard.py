"""Tells steps apart by the weights' moving, where they are updated by something that no hook hears.

A step goes on with a further batch when the model is called after a backward pass or a logged loss, or when a
name is logged again. A sample of the weights is then read, if no earlier step has had that many batches.
A move is no update if the forward pass makes it, or if the loop then puts the weights back.
"""

from collections.abc import Callable

from trialscope._recorder.recording import Recording
from trialscope._watcher.backlog import Backlog
from trialscope._watcher.entries import Entry, LoggedValues
from trialscope._watcher.losses import BackwardLosses, is_training_loss
from trialscope._watcher.meter import Meter
from trialscope._watcher.states import UNFINISHED_STAGES
from trialscope._watcher.step import Step
from trialscope._watcher.timeline import Timeline
from trialscope.modes import ModeKeys

_MOST_MOVES = 8  # within one step, as when SAM or an adversary perturbs the weights
_FIRST_UPDATES = 16  # after which a loop whose updates are heard is expected to go on so
_MOST_READ = 256  # of a step's batches, while the weights stay as they are
# The batches after which a step is taken never to end: in a run that goes on, and in one that has ended.
_ENDLESS, _ENDLESS_AT_END, _ENDLESS_LOGS_AT_END = 2048, 64, 8
_UNHEARD = (
    "The weights are updated by something that cannot be heard, such as compiled code or an optimizer that "
    "is not PyTorch's. A step ends whenever they have moved, and has no learning rate, update ratios or "
    "optimizer state."
)
_UNENDING = (
    "Steps cannot be told apart, since batches keep coming with no update of the watched model. Their losses "
    "are not recorded. Watch the model that trains, with the optimizer that steps it."
)


def _has_passes(step: Step) -> bool:
    return bool(step.current.calls) or step.current.has_backward


class UnheardUpdates:
    def __init__(
        self,
        recording: Recording,
        meter: Meter,
        timeline: Timeline,
        backlog: Backlog,
        end_training: Callable[[Step], None],
        finish: Callable[[Step], None],
    ) -> None:
        self._recording, self._meter, self._timeline = recording, meter, timeline
        self._backlog, self._end_training, self._finish = backlog, end_training, finish
        self._has_heard = self._is_unheard = False
        self._heard_in_a_row = 0
        self._batches = self._usual_batches = 0  # after the first: in this step, and the most in any
        self._names: set[str] = set()  # that this batch has logged
        self._has_result = False  # this batch has had a backward pass, or logged a loss
        self._mark: object = None  # the sample of the weights
        self._logged_ahead: set[str] = set()  # of an update whose passes were not seen
        # Until it is known that the moves were updates: the steps that they would have ended.
        self._parts: list[Step] = []
        self._taken: set[Entry] = set()
        self._left_marks: list[object] = []  # the samples from before those moves

    def on_update(self, step: Step) -> None:
        """That was heard."""
        has_passes = _has_passes(step)
        self._logged_ahead = set() if has_passes else set(step.logged)
        self._heard_in_a_row = self._heard_in_a_row + 1 if has_passes else 0
        self._has_heard, self._is_unheard = True, False
        self._start_over()

    def after_forward(self) -> None:
        """Which may have normalised a weight, or moved a codebook."""
        if self._mark is not None:
            self._mark = self._meter.sample_weights()

    def on_backward(self) -> None:
        self._has_result = True
        self._mark_if_unheard()

    def before_pass(self) -> None:
        """A training call, a batch or a backward pass, but not a closure's."""
        if self._timeline.training is None:
            self._start_over()
        elif self._has_result:
            self._on_further_batch()
        self._mark_if_unheard()

    def before_log(self, entry: Entry) -> None:
        """In training."""
        name, step, is_loss = entry.label.name, self._timeline.training, is_training_loss(entry.label)
        if step is None and self._has_heard and not is_loss and name not in self._logged_ahead:
            return  # as of a rollout's rewards, while the loop clamps or averages the weights
        if (name in self._logged_ahead and step is None) or (
            name in self._names and self._on_further_batch()
        ):
            self._begin_unseen_step()
        self._names.add(name)
        self._has_result |= is_loss
        if self._mark is None and (step is None or not _has_passes(step)):
            is_expected = step is None and self._heard_in_a_row > _FIRST_UPDATES
            self._mark = self._meter.sample_weights(is_quick=is_expected)

    def before_finishing(self) -> None:
        step = self._timeline.training
        if step is None or step.stage not in UNFINISHED_STAGES:
            return
        least = _ENDLESS_AT_END if _has_passes(step) else _ENDLESS_LOGS_AT_END
        if len(self._parts) > 1 or (self._parts and not self._has_heard and self._has_moved()):
            self._split(step)
        elif self._batches >= least + 2 * self._usual_batches:
            self._give_up(step)

    def _mark_if_unheard(self) -> None:
        if self._mark is None and not self._has_heard:
            self._mark = self._meter.sample_weights()

    def _start_over(self) -> None:
        if not self._is_unheard:
            self._usual_batches = max(self._usual_batches, self._batches)
        self._batches, self._has_result, self._mark = 0, False, None
        self._names = set()
        if self._left_marks:
            self._forget_moves()

    def _forget_moves(self) -> None:
        self._parts, self._taken, self._left_marks = [], set(), []

    def _has_moved(self) -> bool:
        mark, self._mark = self._mark, self._meter.sample_weights()
        if mark is None or not self._meter.has_moved(mark, self._mark):
            return False
        self._backlog.settle()  # before the step is taken apart
        if not all(self._meter.has_moved(each, self._mark) for each in self._left_marks):
            self._forget_moves()
            return False
        self._left_marks.append(mark)
        return True

    def _on_further_batch(self) -> bool:
        """Whether the step has ended before it."""
        step = self._timeline.training or self._timeline.updated
        self._batches, self._names, self._has_result = self._batches + 1, set(), False
        if step is None:
            return False
        is_doubtful = self._usual_batches < self._batches <= self._usual_batches + _MOST_READ
        if not ((self._is_unheard or self._parts or is_doubtful) and self._has_moved()):
            if self._batches == _ENDLESS + 2 * self._usual_batches and step is self._timeline.training:
                self._give_up(step)
            return False
        may_be_heard = _has_passes(step) and step is self._timeline.training and not self._is_unheard
        if may_be_heard and len(self._parts) < _MOST_MOVES:
            self._parts.append(self._part_of(step))
            return False
        self._split(step)
        return True

    def _begin_unseen_step(self) -> None:
        """Its update may be past, so the weights are not measured."""
        self._logged_ahead = set()
        self._timeline.distrust_nodes()
        self._timeline.for_training_call().has_all_weights = True

    def _untaken(self, values: LoggedValues) -> LoggedValues:
        """Values that have been folded into one cannot be shared out."""
        is_whole = values.times == len(values.entries)
        entries = [each for each in values.entries if is_whole and each not in self._taken]
        return LoggedValues(entries, len(entries))

    def _part_of(self, step: Step) -> Step:
        """With the losses and the logged values that it has had since the last part."""
        part = Step(
            ModeKeys.TRAIN, step.mode_step + len(self._parts), is_measured=False, has_all_weights=True
        )
        part.logged = {name: new for name, each in step.logged.items() if (new := self._untaken(each)).times}
        part.model_losses, part.sums_model_losses = self._untaken(step.model_losses), step.sums_model_losses
        losses = step.backward_losses
        part.backward_losses = BackwardLosses(self._untaken(losses.values), series=losses.series)
        for values in *step.logged.values(), step.model_losses, losses.values:
            self._taken.update(values.entries)
        return part

    def _split(self, step: Step) -> None:
        """The step keeps only what is of its last part."""
        self._recording.note_omission("unheard_updates", _UNHEARD)
        if self._parts:
            last = self._part_of(step)
            # Where updates were heard before, the first move was not being looked for.
            for part in self._parts[self._has_heard :] if step.number is None else ():
                self._finish(part)
            step.mode_step, step.logged, step.weights = last.mode_step, last.logged, {}
            step.is_measured &= step.fault is not None  # its tensors are of several parts
            step.model_losses, step.backward_losses = last.model_losses, last.backward_losses
        step.has_all_weights = True
        if step is self._timeline.training:
            self._end_training(step)
        mark, self._is_unheard, self._has_heard, self._heard_in_a_row = self._mark, True, False, 0
        self._start_over()
        self._mark = mark

    def _give_up(self, step: Step) -> None:
        if step.trained is not None or any(is_training_loss(each.label) for each in step.logged_losses()):
            self._recording.note_omission("unending_step", _UNENDING)
            step.is_endless = True
