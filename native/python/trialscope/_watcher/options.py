"""The arguments of `watch`, checked, and the choice of tensors that its patterns make."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from trialscope._checks import RuleChoice, listed
from trialscope._messages import compile_pattern, warn_if_unmatched
from trialscope._position import Position
from trialscope._recorder.recording import Recording
from trialscope._values import flattened, truth, whole_number
from trialscope.modes import ModeKeys


class Selection:
    def __init__(self, include: str | Sequence[str] | None, exclude: str | Sequence[str] | None) -> None:
        self._included = [compile_pattern(pattern, "include") for pattern in flattened(include)]
        self._excluded = [compile_pattern(pattern, "exclude") for pattern in flattened(exclude)]
        self.has_all = not (self._included or self._excluded)
        self._verdicts: dict[str, bool] = {}
        self._has_warned = False

    def has(self, name: str) -> bool:
        verdict = self._verdicts.get(name)
        return self._judge(name, not self._included) if verdict is None else verdict

    def has_derived(self, name: str, source: str | None = None) -> bool:
        """A figure comes with its tensor. One that has none comes unless it is excluded."""
        verdict = self._verdicts.get(name)
        return self._judge(name, source is None or self.has(source)) if verdict is None else verdict

    def _judge(self, name: str, is_implied: bool) -> bool:
        is_included = is_implied or any(pattern.search(name) for pattern in self._included)
        self._verdicts[name] = is_included and not any(pattern.search(name) for pattern in self._excluded)
        return self._verdicts[name]

    def warn_of_idle_patterns(self) -> None:
        """Once, when a step has shown which tensors there are."""
        for argument, patterns in (
            () if self._has_warned else (("include", self._included), ("exclude", self._excluded))
        ):
            for pattern in patterns:
                warn_if_unmatched(pattern.pattern, argument, self._verdicts)
        self._has_warned = True


class Options:
    def __init__(
        self,
        *,
        every: int,
        include: str | Sequence[str] | None,
        exclude: str | Sequence[str] | None,
        activations: bool | None,
        trace: bool,
        evidence_bytes: int,
        max_bytes: int | None,
        sync: bool,
        resume: bool,
        start_step: int | None,
        on_error: Literal["warn", "raise"],
        stop_on: RuleChoice | Iterable[RuleChoice] | None,
        config: object = None,
    ) -> None:
        self.config = config
        self.every = whole_number(every, "every", 1)
        self.selection = Selection(include, exclude)
        self.activations = None if activations is None else truth(activations, "activations")
        self.trace = truth(trace, "trace")
        self.evidence_bytes = whole_number(evidence_bytes, "evidence_bytes")
        self.resume = truth(resume, "resume")
        self.start_step = None if start_step is None else whole_number(start_step, "start_step")
        self.on_error, self.sync, self.max_bytes = on_error, sync, max_bytes  # which Recording checks
        self.stop_on = listed(stop_on or ())
        self.is_preflight = False  # the run will be thrown away, so experiments may change it

    def starting_position(self, recording: Recording, store: Any) -> Position:
        if self.resume:
            return recording.place.resumed_position(self.start_step, store)
        position = Position(self.start_step or 0)
        position.next_in_mode[ModeKeys.TRAIN] = position.next_step
        return position
