"""The runs of one process under `trialscope watch`: where each records, and the verdict on them."""

import os
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ParamSpec

import trialscope
from trialscope._launch import absence
from trialscope._launch.settings import Settings
from trialscope._launch.verdict import tell_verdicts
from trialscope._messages import tell
from trialscope._paths import PathLike
from trialscope._recorder.folders import has_worker, numbered, shown
from trialscope._recorder.workers import Worker
from trialscope._watcher.options import Options
from trialscope._watcher.supervision import Supervised, Supervisor
from trialscope.exceptions import TrialExists
from trialscope.modes import ModeKeys

P = ParamSpec("P")
_MOST_TAKEN_FOLDERS = 64  # by processes that train side by side


def steps_of(run: Supervised) -> int:
    return run._position.next_in_mode[ModeKeys.TRAIN]


@dataclass
class Recorded:
    run: Supervised  # the latest in its folder
    announced: set[str] = field(default_factory=set)  # rules


class Session(Supervisor):
    def __init__(self, settings: Settings) -> None:
        self.settings, self.runs_folder = settings, settings.runs_folder
        self.recorded: dict[str, Recorded] = {}  # by folder
        self.claimed: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._scripts_runs: dict[int, Supervised] = {}  # by the id of the model
        self.after_opening: Callable[[], None] = lambda: None
        self.on_claim: Callable[[Any], None] = lambda _: None
        self._folders = numbered(settings.out_dir) if settings.out_dir is not None else None
        self._is_opening = self._is_finished = self._has_failed = False
        os.register_at_fork(after_in_child=self.recorded.clear)

    def guard(self, work: Callable[P, None]) -> Callable[P, None]:
        """No error of ours reaches the script."""

        def guarded(*arguments: P.args, **keywords: P.kwargs) -> None:
            try:
                work(*arguments, **keywords)
            except Exception as error:
                if not self._has_failed:
                    tell(f"A model may go unwatched ({type(error).__name__}: {error}). The script goes on.")
                self._has_failed = True

        return guarded

    def refuse(self, reason: str) -> None:
        """The script's framework cannot be watched."""
        tell(f"{reason} Nothing is recorded, and the script goes on.")

    def claim(self, model: Any) -> None:
        """The script or its trainer will see to this one."""
        self.claimed[id(model)] = model
        self.on_claim(model)

    def is_watched_by_script(self, model: Any) -> bool:
        """Or a part of it is."""
        runs = (self._scripts_runs.get(id(each)) for each in model.modules())
        return any(each is not None and each._recording.is_on for each in runs)

    def watch(self, model: Any, resumed: str | None = None) -> Any:
        """Of a model that has been found."""
        options: dict[str, Any] = self.settings.options | ({} if resumed is None else {"resume": True})
        self._is_opening = True
        try:
            for _ in range(_MOST_TAKEN_FOLDERS):
                with suppress(TrialExists):
                    return trialscope.watch(model, resumed, **options)
            return trialscope.watch(model, resumed, **options)
        finally:
            self._is_opening = False

    def choose_folder(
        self, given: PathLike | None, options: Options, worker: Worker, find_store: Callable[[], Any]
    ) -> PathLike:
        if given is not None or self._folders is None:
            return super().choose_folder(given, options, worker, find_store)
        resumes = self.settings.options.get("resume")
        folder = next(each for each in self._folders if resumes or not has_worker(each, worker))
        if worker.rank == 0 and folder != self.settings.out_dir:
            tell(f"Recording another model to {shown(folder)}.")
        return folder

    def on_open(self, run: Supervised, model: object) -> None:
        if not self._is_opening:
            self.claim(model)
            self._scripts_runs[id(model)] = run
        if not self.recorded:
            self.guard(self._on_first_run)()
        self.recorded.setdefault(run.out_dir, Recorded(run)).run = run
        self.after_opening()

    def announce(self, folder: str, rule: str, text: str) -> None:
        if (recorded := self.recorded.get(folder)) is not None:
            if rule in recorded.announced:  # before the trial was resumed
                return
            recorded.announced.add(rule)
        super().announce(folder, rule, text)

    def finish(self) -> None:
        if not self._is_finished:
            self._is_finished = True
            self.guard(self._close_runs)()
            self.guard(self._conclude)()

    def _on_first_run(self) -> None:
        if multiprocessing := sys.modules.get("multiprocessing.util"):  # its children skip atexit
            multiprocessing.Finalize(None, self.finish, exitpriority=-1)

    def _close_runs(self) -> None:
        for each in list(self.recorded.values()):
            each.run.close()

    def _trained(self) -> list[Recorded]:
        return [each for each in self.recorded.values() if steps_of(each.run) > 0]

    def _conclude(self) -> None:
        trained = self._trained()
        with suppress(OSError, ValueError):  # so that the verdict comes last in a log of both streams
            sys.stdout.flush()
        tell_verdicts(
            {each.run.out_dir: each.announced for each in trained if each.run._recording.worker.rank == 0}
        )
        absence.conclude(self.settings, bool(trained))
