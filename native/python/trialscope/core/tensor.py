"""One tensor of a trial, at all its steps."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence
from enum import Enum
from typing import Any, Protocol

import numpy as np

from trialscope import _native, exceptions
from trialscope._arrays import Array, from_native, to_native
from trialscope._source import Answer, Columns, NotFound, Source
from trialscope._values import mode_of
from trialscope.core.reduction_config import ALLOWED_NORMS, ALLOWED_REDUCTIONS
from trialscope.modes import ModeKeys

__all__ = ["StepState", "Tensor"]

GLOBAL = ModeKeys.GLOBAL


class StepState(Enum):
    UNAVAILABLE = 0
    AVAILABLE = 1
    NOT_YET_AVAILABLE = 2


class _Trial(Protocol):
    """What a tensor needs of its trial."""

    _source: Source
    _workers: list[str]

    @property
    def _span(self) -> list[int] | None: ...
    def _is_in_range(self, global_steps: Array) -> Array: ...
    def _has_step(self, step: int, mode: ModeKeys) -> bool: ...
    def maybe_refresh(self) -> None: ...
    def steps(self, mode: ModeKeys = ..., show_incomplete_steps: bool = ...) -> list[int]: ...
    def workers(self) -> list[str]: ...
    def has_passed_step(self, step: int, mode: ModeKeys = ...) -> StepState: ...


class Tensor:
    """With no mode a step is a global step. With no worker, the first that recorded the tensor answers."""

    def __init__(self, name: str, trial: _Trial) -> None:
        self.name = name
        self.trial = trial

    def steps(self, mode: ModeKeys = GLOBAL, show_incomplete_steps: bool = False) -> list[int]:
        visible = set(self.trial.steps(mode, show_incomplete_steps))
        return sorted(visible.intersection(self._ask("samples", mode).columns()["step"].astype(int).tolist()))

    def prev_steps(self, step: int, n: int | None = None, mode: ModeKeys = GLOBAL) -> list[int]:
        """The last `n` of its steps up to and including `step`."""
        steps = self.steps(mode)
        return steps[: bisect.bisect_right(steps, step)][-(n or 0) :]

    def workers(self, step_num: int, mode: ModeKeys = GLOBAL) -> list[str]:
        self.trial.maybe_refresh()
        workers = self._workers(step_num, mode)
        if not workers:
            raise exceptions.TensorUnavailableForStep(self.name, step_num, mode_of(mode))
        return workers

    def value(
        self, step_num: int, mode: ModeKeys = GLOBAL, worker: str | None = None, *, repeat: int | None = None
    ) -> Array:
        """bfloat16 and fp8, which numpy lacks, come as float32.

        Where a log has several points at the step, `repeat` counts them from 0. The last is the default.
        """
        self._require(step_num, mode, worker)
        try:
            facts, elements = self._ask(
                "value", mode, step=step_num, worker=worker, repeat=repeat, widen=True
            )
        except NotFound as error:
            has_reductions = bool(self.reduction_values(step_num, mode, worker))
            raise exceptions.TensorUnavailableForStep(
                self.name, step_num, mode_of(mode), has_reductions, str(error)
            ) from None
        return from_native(facts["dtype"], facts["shape"], elements)

    def values(self, mode: ModeKeys = GLOBAL, worker: str | None = None) -> dict[int, Array]:
        return {step: self.value(step, mode, worker) for step in self.steps(mode)}

    def images(self, step_num: int, mode: ModeKeys = GLOBAL, *, repeat: int | None = None) -> list[bytes]:
        """Those of a TensorBoard log, each as the job encoded it: usually a PNG file."""
        self._require(step_num, mode, None)
        try:
            facts, encoded = self._ask("images", mode, step=step_num, repeat=repeat)
        except NotFound as error:
            raise exceptions.TensorUnavailableForStep(
                self.name, step_num, mode_of(mode), False, str(error)
            ) from None
        ends = itertools.accumulate((image["size"] for image in facts["images"]), initial=0)
        return [bytes(encoded[start:end]) for start, end in itertools.pairwise(ends)]

    def shape(self, step_num: int, mode: ModeKeys = GLOBAL, worker: str | None = None) -> tuple[int, ...]:
        self._require(step_num, mode, worker)
        shape = self._ask("tensorInfo", mode, step=step_num, worker=worker).json["shape"]
        if shape is None:
            raise exceptions.ShapeUnavailableForStep(self.name, step_num, mode_of(mode))
        return tuple(shape)

    def reduction_values(
        self, step_num: int, mode: ModeKeys = GLOBAL, worker: str | None = None
    ) -> dict[tuple[str, bool], np.float64]:
        """Those that were saved, by name and by whether they are of the magnitudes."""
        self._require(step_num, mode, worker)
        saved = self._ask("reductions", mode, step=step_num, worker=worker).columns()
        return {
            (name.removeprefix("abs_"), name.startswith("abs_")): cells[0] for name, cells in saved.items()
        }

    def reduction_value(
        self,
        step_num: int,
        reduction_name: str,
        mode: ModeKeys = GLOBAL,
        worker: str | None = None,
        abs: bool = False,
    ) -> np.float64:
        """As it was saved; or else computed from the value, or taken from the statistics."""
        if reduction_name not in ALLOWED_REDUCTIONS + ALLOWED_NORMS:
            known = ", ".join(ALLOWED_REDUCTIONS + ALLOWED_NORMS)
            raise exceptions.SMDebugValueError(
                f"A reduction is one of {known}, and this is {reduction_name!r}."
            )
        saved = self.reduction_values(step_num, mode, worker).get((reduction_name, bool(abs)))
        if saved is not None:
            return saved
        try:
            value = self.value(step_num, mode, worker)
        except exceptions.TensorUnavailableForStep:
            statistic = self._statistic(step_num, reduction_name, mode, worker, abs)
            if statistic is None:
                raise
            return statistic
        return np.float64(
            _native.reduce(to_native(value), f"abs_{reduction_name}" if abs else reduction_name)
        )

    def series(self, mode: ModeKeys = GLOBAL, worker: str | None = None) -> dict[str, Array]:
        """Its statistics at every step, as columns, from the digest where there is one."""
        self.trial.maybe_refresh()
        columns = self._columns("series", mode, worker)
        shown = self.trial._is_in_range(columns["globalStep"])
        series: dict[str, Array] = {
            "global_step" if name == "globalStep" else name: cells[shown] for name, cells in columns.items()
        }
        return series | {name: series[name].astype(np.int64) for name in ("step", "global_step", "flags")}

    def histograms(
        self,
        mode: ModeKeys = GLOBAL,
        worker: str | None = None,
        *,
        max_rows: int | None = None,
        quantiles: Sequence[float] = (),
    ) -> list[dict[str, Any]]:
        """Its distribution at each step; with more steps than `max_rows`, neighbours are merged."""
        self.trial.maybe_refresh()
        shares = [float(share) for share in quantiles]
        columns = self._columns(
            "histograms", mode, worker, globalSteps=self.trial._span, maxRows=max_rows, quantiles=shares
        )
        starts = columns["binStart"].astype(int)
        by_share = columns["quantiles"].reshape(len(shares), len(columns["step"]))
        return [
            {"step": int(step), "last_step": int(columns["lastStep"][row]), "quantiles": by_share[:, row]}
            | {name: columns[name][starts[row] : starts[row + 1]] for name in ("lower", "upper", "count")}
            for row, step in enumerate(columns["step"])
        ]

    def __repr__(self) -> str:
        return f"Tensor({self.name!r})"

    def _ask(self, method: str, mode: ModeKeys, **arguments: object) -> Answer:
        return self.trial._source.ask(method, b"", name=self.name, mode=mode_of(mode).name, **arguments)

    def _columns(self, method: str, mode: ModeKeys, worker: str | None, **arguments: object) -> Columns:
        if worker is not None and worker not in self.trial.workers():
            raise exceptions.InvalidWorker(worker)
        return self._ask(method, mode, worker=worker, **arguments).columns()

    def _workers(self, step: int, mode: ModeKeys) -> list[str]:
        if not self.trial._has_step(step, mode_of(mode)):
            return []
        answer = self._ask("samples", mode, step=step)
        found = {answer.json["workers"][int(index)] for index in answer.columns()["worker"]}
        return [worker for worker in self.trial._workers if worker in found]

    def _require(self, step: int, mode: ModeKeys, worker: str | None) -> None:
        """Raises the exception that says why this worker has nothing of the tensor at this step."""
        workers = self._workers(step, mode)
        if workers and worker in (None, *workers):
            return
        state = self.trial.has_passed_step(step, mode)
        workers = self._workers(step, mode)
        if workers and worker in (None, *workers):
            return
        if state is StepState.NOT_YET_AVAILABLE:
            raise exceptions.StepNotYetAvailable(step, mode_of(mode))
        if workers and worker is not None:
            raise exceptions.InvalidWorker(worker)
        if state is StepState.AVAILABLE:
            raise exceptions.TensorUnavailableForStep(self.name, step, mode_of(mode))
        raise exceptions.StepUnavailable(step, mode_of(mode))

    def _statistic(
        self, step: int, name: str, mode: ModeKeys, worker: str | None, abs: bool
    ) -> np.float64 | None:
        """The digest's figures are of the finite values, so they stand for a reduction only if all were."""
        is_kept = name in ALLOWED_NORMS or (not abs and name in ("min", "max", "mean", "std"))
        if (
            not is_kept
            or self._ask("tensorInfo", mode, step=step, worker=worker).json["saved"] != "statistics"
        ):
            return None
        series = self.series(mode, worker or self._workers(step, mode)[0])
        row = np.flatnonzero(series["step"] == step)[-1]
        return np.float64(series[name][row]) if series["nan"][row] + series["inf"][row] == 0 else None
