"""A trial's steps as they stood at one refresh, for looking up by either number."""

import bisect

from trialscope._source import Answer
from trialscope.core.tensor import StepState
from trialscope.modes import ModeKeys


class Timeline:
    def __init__(self, answer: Answer, shown: slice) -> None:
        modes = [ModeKeys[name] for name in answer.json["modes"]]
        columns = answer.columns()
        rows = [columns[name].astype(int).tolist() for name in ("step", "mode", "modeStep", "complete")]
        self.by_global_step: dict[int, tuple[ModeKeys, int]] = {}
        self._by_mode: dict[ModeKeys, dict[int, int]] = {mode: {} for mode in ModeKeys}
        self._incomplete = set()
        for step, mode, mode_step, is_complete in zip(*rows, strict=True):
            if shown.start <= step < shown.stop:
                self.by_global_step.setdefault(step, (modes[mode], mode_step))  # a log's has several modes
                self._by_mode[modes[mode]][mode_step] = self._by_mode[ModeKeys.GLOBAL][step] = step
                if not is_complete:
                    self._incomplete.add(step)
        self._sorted = {mode: sorted(steps) for mode, steps in self._by_mode.items()}

    def global_step(self, mode: ModeKeys, step: int) -> int | None:
        return self._by_mode[mode].get(step)

    def steps(self, mode: ModeKeys, with_incomplete: bool) -> list[int]:
        return [step for step in self._sorted[mode] if with_incomplete or self._is_complete(mode, step)]

    def state(self, mode: ModeKeys, step: int, has_ended: bool) -> StepState:
        steps = self._sorted[mode]
        at = bisect.bisect_left(steps, step)
        if at == len(steps):
            return StepState.UNAVAILABLE if has_ended else StepState.NOT_YET_AVAILABLE
        if not self._is_complete(mode, steps[at]):
            return StepState.NOT_YET_AVAILABLE
        return StepState.AVAILABLE if steps[at] == step else StepState.UNAVAILABLE

    def _is_complete(self, mode: ModeKeys, step: int) -> bool:
        return self._by_mode[mode][step] not in self._incomplete
