"""A trial, finished or still being written."""

from __future__ import annotations

import math
import os
import re
import time
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from trialscope import _checks, exceptions
from trialscope._arrays import Array
from trialscope._checks import Report, RuleChoice
from trialscope._messages import compile_pattern, warn
from trialscope._paths import PathLike, readable_location, without_secrets
from trialscope._source import NotFound, Revision, Source
from trialscope._values import flattened, mode_of, whole_number
from trialscope.core.collection import Collection, CollectionKeys
from trialscope.core.collection_manager import CollectionManager
from trialscope.core.tensor import StepState, Tensor
from trialscope.modes import ModeKeys
from trialscope.trials._collections import Collections
from trialscope.trials._timeline import Timeline

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["LocalTrial", "Trial", "create_trial"]

GLOBAL = ModeKeys.GLOBAL
_LAST_STEP = 2**53 - 1
_POLL_SECONDS = 0.2


def _absence_of(step: int, mode: ModeKeys, state: StepState) -> Exception:
    is_to_come = state is StepState.NOT_YET_AVAILABLE
    return (exceptions.StepNotYetAvailable if is_to_come else exceptions.StepUnavailable)(step, mode_of(mode))


def _shown_steps(range_steps: tuple[int | None, int | None] | None) -> slice:
    first, end = range_steps or (None, None)
    least = whole_number(first or 0, "The start of range_steps")
    return slice(
        -math.inf if first is None else least,  # a log may have steps below 0
        math.inf if end is None else whole_number(end, "The end of range_steps", least + 1),
    )


def _last_number(name: str) -> int:
    found = re.search(r"_(\d+)$", name)
    return int(found[1]) if found else 0


def _cost_from(told: dict[str, Any]) -> dict[str, Any]:
    return {"seconds": told["seconds"], "run_seconds": told["runSeconds"], "steps": told["steps"]}


class Trial:
    """Until the run has ended, each question first looks for new steps, unless `dynamic_refresh` is off.

    `parallel`, `check`, `index_mode` and `cache` are smdebug's, and have no effect.
    """

    format: str
    loaded_all_steps: bool

    def __init__(
        self,
        name: str,
        dirname: PathLike,
        range_steps: tuple[int | None, int | None] | None = None,
        parallel: bool = True,
        check: bool | str = False,
        index_mode: bool = True,
        cache: bool = False,
        *,
        attempt: int | None = None,
    ) -> None:
        self.name = name
        self._location = readable_location(dirname, "path")
        self.path = self.trial_dir = without_secrets(self._location)
        self.range_steps = range_steps
        self.dynamic_refresh = True
        self._shown = _shown_steps(range_steps)
        self._source = Source(self._location)
        self._attempt = attempt
        self._reported: set[str] = set()
        self._facts: dict[str, Any] = {}
        self._collections = Collections(self._source)
        self._revision = Revision(0, 0)
        self._source.ask("refresh", attempt=attempt)
        self._take_stock()

    def refresh_data(self) -> None:
        self._source.ask("refresh")
        self._take_stock()

    def maybe_refresh(self, name: str | None = None) -> None:
        if self.dynamic_refresh and not self.loaded_all_steps:
            self.refresh_data()
        elif self._reloads != self._source.reloads():
            self._take_stock()

    def problems(self) -> list[dict[str, str]]:
        """What is damaged or missing, each with its "file", "cause" and "remedy"."""
        problems: list[dict[str, str]] = self._source.ask("info", checkFiles=True).json["problems"]
        return problems

    def omissions(self) -> list[str]:
        """Sentences in which the recorder says what it left out, and why."""
        self.maybe_refresh()
        return list(self._source.ask("info").json.get("omissions", []))

    def recording_cost(self) -> dict[str, Any] | None:
        """The "seconds" that recording took of "run_seconds" and "steps", if the recorder measured it.

        They are those of the "worker" with the greatest share. "after_start" leaves out the first steps.
        """
        self.maybe_refresh()
        cost = self._source.ask("info").json.get("cost")
        return cost and _cost_from(cost) | {
            "worker": cost["worker"],
            "after_start": _cost_from(cost["afterStart"]) if "afterStart" in cost else None,
        }

    def hyperparameters(self) -> dict[str, str | float | bool]:
        """Nested ones have dots in their names, and a list is its JSON text."""
        self.maybe_refresh()
        return dict(self._source.ask("hyperparameters").json.get("values", {}))

    def environment(self) -> dict[str, str]:
        """What `watch` noted: the "command", the "commit", whether it was "dirty", and packages' versions."""
        self.maybe_refresh()
        return dict(self._source.ask("hyperparameters").json.get("environment", {}))

    def not_shown(self) -> dict[str, list[str]]:
        """The tags of a TensorBoard log that cannot be read, by their kind, such as "audio"."""
        self.maybe_refresh()
        return {each["kind"]: each["names"] for each in self._source.ask("info").json["notShown"]}

    # Steps

    def steps(self, mode: ModeKeys = GLOBAL, show_incomplete_steps: bool = False) -> list[int]:
        self.maybe_refresh()
        return self._timeline.steps(mode_of(mode), show_incomplete_steps)

    def modes(self) -> list[ModeKeys]:
        self.maybe_refresh()
        return [mode for mode in ModeKeys if mode is not GLOBAL and self._timeline.steps(mode, True)]

    def mode_modestep(self, global_step: int) -> tuple[ModeKeys, int] | tuple[None, None]:
        if global_step not in self._timeline.by_global_step:
            self.maybe_refresh()
        return self._timeline.by_global_step.get(global_step, (None, None))

    def mode(self, global_step: int) -> ModeKeys | None:
        return self.mode_modestep(global_step)[0]

    def mode_step(self, global_step: int) -> int | None:
        return self.mode_modestep(global_step)[1]

    def global_step(self, mode: ModeKeys, mode_step: int) -> int | None:
        if mode_of(mode) is GLOBAL:
            return mode_step
        if self._timeline.global_step(mode_of(mode), mode_step) is None:
            self.maybe_refresh()
        return self._timeline.global_step(mode_of(mode), mode_step)

    def has_passed_step(self, step: int, mode: ModeKeys = GLOBAL) -> StepState:
        self.maybe_refresh()
        return self._timeline.state(mode_of(mode), step, self.loaded_all_steps)

    def wait_for_steps(
        self, required_steps: Iterable[int], mode: ModeKeys = GLOBAL, timeout: float | None = None
    ) -> None:
        """Raises StepUnavailable if one was passed over, NoMoreData if the run ends first, and
        StepNotYetAvailable after `timeout` seconds.
        """
        mode = mode_of(mode)
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        for step in required_steps:
            state = self._timeline.state(mode, step, self.loaded_all_steps)
            while state is StepState.NOT_YET_AVAILABLE:
                self.refresh_data()
                state = self._timeline.state(mode, step, self.loaded_all_steps)
                if state is StepState.NOT_YET_AVAILABLE:
                    if time.monotonic() >= deadline:
                        raise exceptions.StepNotYetAvailable(step, mode)
                    time.sleep(_POLL_SECONDS)
            if state is StepState.UNAVAILABLE:
                last_step = max(self._timeline.steps(mode, True), default=-1)
                if step > last_step:
                    raise exceptions.NoMoreData(step, mode, last_step)
                raise exceptions.StepUnavailable(step, mode)

    # Workers and collections

    def workers(self) -> list[str]:
        self.maybe_refresh()
        return list(self._workers)

    @property
    def num_workers(self) -> int:
        return len(self._workers)

    @property
    def collection_manager(self) -> CollectionManager:
        return self._collections.manager

    def collections(self) -> dict[str, Collection]:
        self.maybe_refresh()
        return self.collection_manager.get_collections()

    def collection(self, coll_name: str) -> Collection:
        """A new one, if there is none of that name. Changes to it are not stored in the trial."""
        self.maybe_refresh()
        return self.collection_manager.get(coll_name)

    # Tensors

    def tensor_names(
        self,
        show_prefixed_tensors: bool = False,
        *,
        step: int | None = None,
        mode: ModeKeys = GLOBAL,
        regex: str | Iterable[str] | None = None,
        collection: str | Collection | None = None,
    ) -> list[str]:
        """Those that pass every filter given, sorted."""
        self.maybe_refresh()
        names = self._names(step, mode_of(mode))
        if collection is not None:
            given = collection if isinstance(collection, Collection) else Collection(collection)
            found = self.collection_manager.get_collections().get(given.name, given)
            names = self._matching(names, flattened(found.include_regex)) | (names & found.tensor_names)
        return sorted(names if regex is None else self._matching(names, flattened(regex)))

    def has_tensor(self, tname: str) -> bool:
        if tname not in self._names(None, GLOBAL):
            self.maybe_refresh()
        return tname in self._names(None, GLOBAL)

    def tensor(self, tname: str) -> Tensor:
        if self.has_tensor(tname):
            return Tensor(tname, self)
        try:
            self._source.ask("samples", name=tname)
        except NotFound as error:  # which has the nearest names
            raise exceptions.TensorUnavailable(tname, str(error)) from None
        raise exceptions.TensorUnavailable(tname)

    def inputs(self, step: int, mode: ModeKeys = GLOBAL) -> list[Array]:
        return self._values(
            self.tensor_names(step=step, mode=mode, collection=CollectionKeys.INPUTS), step, mode
        )

    def labels(self, step: int, mode: ModeKeys = GLOBAL) -> list[Array]:
        return self._values(self.tensor_names(step=step, mode=mode, regex="label"), step, mode)

    def predictions(self, step: int, mode: ModeKeys = GLOBAL) -> list[Array]:
        return self._values(self.tensor_names(step=step, mode=mode, regex="prediction"), step, mode)

    def series(self, name: str, mode: ModeKeys = GLOBAL, worker: str | None = None) -> dict[str, Array]:
        return self.tensor(name).series(mode, worker)

    def trace(self, step: int, mode: ModeKeys = GLOBAL, worker: str | None = None) -> list[dict[str, Any]]:
        """Every tensor of one step, with its role, module and statistics, in execution order."""
        state = self.has_passed_step(step, mode)
        if worker not in (None, *self._workers):
            raise exceptions.InvalidWorker(str(worker))
        if self.range_steps is not None and not self._has_step(step, mode_of(mode)):
            raise _absence_of(step, mode, state)
        try:
            answer = self._source.ask("trace", step=step, mode=mode_of(mode).name, worker=worker)
        except NotFound:
            raise _absence_of(step, mode, state) from None
        columns = {name: cells.tolist() for name, cells in answer.columns().items()}
        return [
            tensor | {name: cells[row] for name, cells in columns.items()}
            for row, tensor in enumerate(answer.json["tensors"])
        ]

    def to_pandas(
        self,
        *,
        mode: ModeKeys = GLOBAL,
        regex: str | Iterable[str] | None = None,
        collection: str | Collection | None = None,
        worker: str | None = None,
    ) -> pd.DataFrame:
        """A row of statistics for each tensor, worker and step."""
        from trialscope.trials._table import table_of

        names = self.tensor_names(mode=mode, regex=regex, collection=collection)
        workers = self._workers if worker is None else [worker]
        refreshes, self.dynamic_refresh = self.dynamic_refresh, False  # so that all rows are of one moment
        try:
            return table_of([Tensor(name, self) for name in names], mode_of(mode), workers)
        finally:
            self.dynamic_refresh = refreshes

    # Checks

    def check(
        self,
        rules: RuleChoice | Iterable[RuleChoice] | None = None,
        *,
        baseline: Trial | PathLike | None = None,
        strict: bool = False,
        config: Mapping[str, Any] | PathLike | None = None,
        follow: bool = False,
    ) -> Report:
        """The report of `trialscope check`. A rule is "Name:key=value", or {"rule": name, key: value}."""

        def tell_collections_again() -> None:
            self._collections.is_stale = True
            self._collections.tell_core()

        if self.dynamic_refresh:  # though it had ended, since it may have been resumed or run again
            self.refresh_data()
        self._collections.tell_core()
        try:
            return _checks.run(
                self._source,
                rules=None if rules is None else _checks.listed(rules),
                baseline=baseline._source if isinstance(baseline, Trial) else baseline,
                strict=strict,
                config=config,
                follow=bool(follow),
                after_load=tell_collections_again,
            )
        finally:
            if follow:
                self._take_stock()

    def format_report(self, report: Report, format: str = "text") -> str:
        """As "text", "json", "junit" or "markdown"."""
        return self._source.ask("render", report=report, format=format).elements.decode()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trial) and (self.name, self.path) == (other.name, other.path)

    def __hash__(self) -> int:
        return hash((self.name, self.path))

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.name, self._location, self.range_steps, self._attempt)

    def __repr__(self) -> str:
        counts = f"{len(self._timeline.by_global_step)} steps, {len(self._names(None, GLOBAL))} tensors"
        return f"<Trial {self.path!r}: {counts}, {'ended' if self.loaded_all_steps else 'not ended'}>"

    def _take_stock(self) -> None:
        self._reloads = self._source.reloads()
        facts, revision = self._source.ask("info").json, self._source.revision()
        # A log never ends, so it is refreshed at each question.
        if "logBytes" in facts and (facts, revision) == (self._facts, self._revision):
            return
        is_another_run = revision.replacements > self._revision.replacements
        self._facts, self._revision = facts, revision
        self.format = facts["format"]
        self.loaded_all_steps = facts["ended"]
        self._workers: list[str] = facts["workers"]
        self._known_timeline: Timeline | None = None
        self._collections.is_stale = True
        self._names_by_mode: dict[ModeKeys, set[str]] = {}
        if is_another_run:
            self._reported.clear()
            warn(f"{self.path} now holds another run. That one is read from here on.")
        new = [each for each in facts["problems"] if each["file"] not in self._reported]
        self._reported.update(each["file"] for each in new)
        if new:
            others = f" problems() lists {len(new) - 1} more." if len(new) > 1 else ""
            warn("{path}/{file}: {cause}. {remedy}".format(path=self.path, **new[0]) + others)

    @property
    def _timeline(self) -> Timeline:
        if self._known_timeline is None:
            self._known_timeline = Timeline(self._source.ask("timeline"), self._shown)
        return self._known_timeline

    @property
    def _span(self) -> list[int] | None:
        """`range_steps` as the core takes it, with both ends included."""
        if self.range_steps is None:
            return None
        first = max(self._shown.start, min(self._timeline.by_global_step, default=0))
        return [first, min(self._shown.stop - 1, _LAST_STEP)]

    def _is_in_range(self, global_steps: Array) -> Array:
        return np.asarray((global_steps >= self._shown.start) & (global_steps < self._shown.stop))

    def _has_step(self, step: int, mode: ModeKeys) -> bool:
        return self._timeline.global_step(mode, step) is not None

    def _names(self, step: int | None, mode: ModeKeys) -> set[str]:
        if step is not None:
            if not self._has_step(step, mode):
                return set()
            return set(self._source.ask("tensorNames", step=step, mode=mode.name).json["names"])
        if mode not in self._names_by_mode:
            names = self._source.ask("tensorNames", mode=mode.name).json["names"]
            self._names_by_mode[mode] = {name for name in names if self._has_shown_step(name, mode)}
        return self._names_by_mode[mode]

    def _has_shown_step(self, name: str, mode: ModeKeys) -> bool:
        if self.range_steps is None:
            return True
        steps = self._source.ask("samples", name=name, mode=mode.name).columns()["globalStep"]
        return bool(self._is_in_range(steps).any())

    def _matching(self, names: set[str], patterns: Iterable[str]) -> set[str]:
        compiled = [compile_pattern(pattern, self.path) for pattern in patterns]
        return {name for name in names if any(pattern.search(name) for pattern in compiled)}

    def _values(self, names: list[str], step: int, mode: ModeKeys) -> list[Array]:
        return [self.tensor(name).value(step, mode) for name in sorted(names, key=_last_number)]


LocalTrial = Trial


def _reopen(name: str, path: str, range_steps: Any, attempt: int | None) -> Trial:
    return Trial(name, path, range_steps, attempt=attempt)


def create_trial(
    path: PathLike,
    name: str | None = None,
    *,
    range_steps: tuple[int | None, int | None] | None = None,
    attempt: int | None = None,
    timeout: float = 0,
    **smdebug_options: Any,
) -> Trial:
    """Opens a trial, a TensorBoard log or a tfdbg dump: a folder, a zip, a tar, a URL or an s3:// address.

    Args:
        range_steps: Show only the global steps from the first of these up to, and not including, the second.
        attempt: Show the run as it was in this attempt, counting from 0, and not as it stands.
        timeout: Wait this many seconds for a job to start the trial, before raising MissingCollectionFiles.
    """
    if smdebug_options.pop("profiler", False):
        raise exceptions.SMDebugNotImplementedError("trialscope has no system profiler. Try torch.profiler.")
    folder = readable_location(
        path.strip() if isinstance(path, str) and not os.path.exists(path) else path, "path"
    )
    name = name or os.path.basename(os.path.normpath(without_secrets(folder)))
    deadline = time.monotonic() + timeout
    while True:
        try:
            return Trial(name, folder, range_steps, attempt=attempt, **smdebug_options)
        except exceptions.MissingCollectionFiles:
            if time.monotonic() >= deadline:
                raise
        time.sleep(_POLL_SECONDS)
