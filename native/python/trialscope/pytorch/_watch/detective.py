"""Looks at each step for the run's first unexpected NaN or infinity. shared/checks/origin.h defines that."""

from collections.abc import Callable

from trialscope import _native
from trialscope._arrays import non_finite_flags
from trialscope.core.modes import ModeKeys
from trialscope.pytorch._names import NamedParameter
from trialscope.pytorch._watch import evidence
from trialscope.pytorch._watch.step import Entry, Step


class Detective:
    def __init__(self, budget: int, parameters_of: Callable[[str], list[NamedParameter]]) -> None:
        self._budget = budget
        self._parameters_of = parameters_of
        # What each tensor has held in sound steps. What did no harm in evaluation may ruin a backward pass.
        self._usual_in_training: dict[str, int] = {}
        self._usual: dict[str, int] = {}
        self._has_seen_sound_step = False
        self._reported_losses: set[str] = set()
        self._is_done = False
        self.missed: Step | None = None  # it was not recorded, and its loss was not finite

    def is_suspect(self, entry: Entry) -> bool:
        return (
            not entry.measurement.is_finite
            and non_finite_flags(entry.measurement) & ~self._usual_in_training.get(entry.name, 0) != 0
        )

    def examine(self, step: Step) -> None:
        """Every reading must have been delivered. It may be called again when more is known of the step."""
        if step.evidence is not None:
            origin = self._find_origin(step)
            if (
                origin is not None and origin.role == "loss" != step.evidence.origin.role
            ):  # it was logged late
                evidence.blame_loss(step, step.evidence, origin)
            return
        origin = None if self._is_done else self._find_origin(step)
        if origin is None:
            return
        if not step.is_recorded:
            self.missed = step
            return
        step.evidence = evidence.gather(step, origin, self._parameters_of(origin.module), self._budget)
        step.evidence.missed, self.missed = self.missed, None

    def close(self, step: Step) -> None:
        if step.evidence is not None:
            origin = step.evidence.origin
            # A loss that harmed no gradient may be only a figure, so a worse fault may yet come.
            self._is_done = origin.role != "loss" or not all(
                each.measurement.is_finite for each in step.gradients
            )
            self._reported_losses.add(origin.name)
        elif step.is_recorded:
            self.missed = None
            if not self._is_done and (step.gradients or next(step.losses(), None) is not None):
                self._learn(step)

    def _learn(self, step: Step) -> None:
        self._has_seen_sound_step = True
        for entry in step.current.forward:
            if not entry.measurement.is_finite:
                for usual in (self._usual, self._usual_in_training) if step.is_training else (self._usual,):
                    usual[entry.name] = usual.get(entry.name, 0) | non_finite_flags(entry.measurement)

    def _find_origin(self, step: Step) -> Entry | None:
        losses = (entry for entry in step.losses() if entry.name not in self._reported_losses)
        entries = [*(step.weights or ()), *step.current.forward, *losses, *step.gradients]
        found = [(order, entry) for order, entry in enumerate(entries) if not entry.measurement.is_finite]
        if not found:
            return None
        usual = self._usual_in_training if step.mode is ModeKeys.TRAIN else self._usual
        is_new, outputs = not self._has_seen_sound_step, step.current.model_outputs
        suspects = tuple(
            (
                entry.role,
                order,
                non_finite_flags(entry.measurement),
                usual.get(entry.name, 0),
                is_new,
                entry in outputs,
            )
            for order, entry in found
        )
        place = _native.find_origin(suspects, not step.is_scaled)
        return None if place is None else found[place][1]
