"""Runs the experiments between a backward pass, which frees the graph, and its update."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch

from trialscope._observations.log import Observation
from trialscope.pytorch._listen.backward import BackwardCall
from trialscope.pytorch._names import parameter_ids
from trialscope.pytorch._observe.experiments.evaluation import repeat_evaluation
from trialscope.pytorch._observe.experiments.examples import change_an_example
from trialscope.pytorch._observe.experiments.future import change_the_future
from trialscope.pytorch._observe.experiments.gradients import find_unreached
from trialscope.pytorch._observe.experiments.subject import CannotRerun, Subject
from trialscope.pytorch._observe.flow.witness import Layout, PassRecorder, layout_of
from trialscope.pytorch._observe.scene import Scene
from trialscope.pytorch._observe.witness import Call, Update

_MOST_MODELS = 4
# By then the branches that began at zero have opened, and most parts have had a turn.
_UPDATES_BEFORE_SECOND_ROUND = 3


@dataclass(kw_only=True)
class NotTried(Observation):
    kind = "not_tried"
    experiment: str
    reason: str


class _Case(NamedTuple):
    subject: Subject
    given: torch.Tensor | None  # the subject's copy of the first input
    layout: Layout
    has_loader: bool


class Experimenter(PassRecorder):
    """It keeps each model's first training call, and tries that at once, and again some updates later."""

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._begun: tuple[Call, Subject] | None = None
        self._cases: dict[torch.nn.Module, _Case] = {}
        self._new: _Case | None = None
        self._settled: set[tuple[Subject, str]] = set()  # those that found something, or could not be run
        self._held: set[int] = set()
        self._reached: set[int] = set()
        self._passes = 0
        self._is_done = False

    def is_wanted(self) -> bool:
        return self.scene.options.is_preflight and not self._is_done

    def begin(self, call: Call) -> None:
        known = self._cases.get(call.module)
        # A run that begins at the model's first call has missed the loading of that batch.
        if len(self._cases) < _MOST_MODELS if known is None else self.loaded.has_any and not known.has_loader:
            super().begin(call)
            self._begun = call, Subject(call)

    def after_call(self, call: Call, output: object) -> None:
        super().after_call(call, output)
        if self._begun is not None and self._begun[0] is call:
            self._begun[1].follow_outputs(output)

    def before_backward(self, call: BackwardCall) -> None:
        record, begun, self._begun = self.record, self._begun, None
        self.forget()
        if record is None or begun is None:
            return
        subject = begun[1]
        if self.scene.inventory().shards:
            self.scene.note(NotTried(experiment="all", reason="its weights are sharded"))
            self._is_done = True
            return
        if not (record.embedded or record.layers):  # it may be compiled, so that none of its calls was seen
            self._attempt(subject, "calls", partial(subject.show_calls, record.note_call))
        given = subject.copy_of(record.inputs[0]) if record.inputs else None
        case = _Case(subject, given, layout_of(record, self.loaded), self.loaded.has_any)
        self._new = self._cases[begun[0].module] = case

    def after_backward(self, call: BackwardCall) -> None:
        if not self.is_wanted():
            return
        self._passes += 1
        self._reached |= {id(each) for each in self.scene.model.parameters() if each.grad is not None}
        if (step := self.scene.watcher.timeline.latest) is not None:
            self._reached.update(step.arrivals)  # ZeRO has taken some gradients away
        if (case := self._new) is not None:
            self._new = None
            case.subject.prefer_full_precision()
            self._try_dependence(case)

    def after_update(self, update: Update) -> None:
        super().after_update(update)
        if not (self.is_wanted() and update.is_of_model):
            return
        self._held |= parameter_ids(update.optimizer)
        if self.scene.looks.updates + 1 >= _UPDATES_BEFORE_SECOND_ROUND:
            cases, self._cases, self._is_done = self._cases.values(), {}, True
            for case in cases:
                self._try_dependence(case)
                self._attempt(
                    case.subject, "evaluation", partial(repeat_evaluation, case.subject, self.scene)
                )
                counted = (self._held, self._reached, self._passes, self.scene)
                self._attempt(case.subject, "gradients", partial(find_unreached, case.subject, *counted))
            self._settled.clear()

    def _try_dependence(self, case: _Case) -> None:
        subject, given, (_, ahead, batch), _ = case
        if given is not None and batch is not None:
            self._attempt(subject, "examples", partial(change_an_example, subject, given, batch, self.scene))
        if ahead is not None:
            self._attempt(subject, "future", partial(change_the_future, subject, ahead, self.scene))

    def _attempt(self, subject: Subject, name: str, experiment: Callable[[], bool | None]) -> None:
        if (subject, name) in self._settled:
            return
        try:
            if experiment():
                self._settled.add((subject, name))
        except CannotRerun as error:
            self._settled.add((subject, name))
            self.scene.note(NotTried(experiment=name, reason=str(error)))
