"""The runs of one process under `trialscope preflight`, which ends the script after a few steps."""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from trialscope._launch.session import Session, steps_of
from trialscope._launch.settings import Settings
from trialscope._messages import tell
from trialscope._paths import PathLike, write_whole
from trialscope._recorder.workers import Worker
from trialscope._watcher.options import Options
from trialscope._watcher.supervision import Supervised

_MOST_PASSES_PER_UPDATE = 256
_POLL_SECONDS = 0.2


class PreflightSession(Session):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._first_steps: dict[str, int] = {}  # by folder
        self._steps = self._passes = 0  # the latter since the last of those

    def choose_folder(
        self, given: PathLike | None, options: Options, worker: Worker, find_store: Callable[[], Any]
    ) -> PathLike:
        """Never the script's own folder, which its real run will want."""
        is_ours = given in self.recorded
        options.is_preflight, options.resume, options.stop_on = True, is_ours, []
        options.every, options.trace = 1, True
        return super().choose_folder(given if is_ours else None, options, worker, find_store)

    def on_open(self, run: Supervised, model: object) -> None:
        super().on_open(run, model)
        self._first_steps.setdefault(run.out_dir, steps_of(run))

    def announce(self, folder: str, rule: str, text: str) -> None:
        """The report is about to."""

    def refuse(self, reason: str) -> NoReturn:
        """Nothing would stop the script after a few steps."""
        tell(reason)
        os._exit(2)

    def after_pass(self) -> None:
        self._passes += bool(self.recorded)
        self.after_whole_step()

    def after_whole_step(self) -> None:
        steps = sum(steps_of(each.run) - self._first_steps[folder] for folder, each in self.recorded.items())
        self._steps, self._passes = steps, self._passes if steps == self._steps else 0
        if steps >= (self.settings.preflight_steps or 0) or self._passes >= _MOST_PASSES_PER_UPDATE:
            self._end_script()

    def _conclude(self) -> None:
        self._leave_note(is_stopped=False)

    def _leave_note(self, is_stopped: bool) -> None:
        if self.settings.notes is None or not self.recorded:
            return
        run = max((each.run for each in self.recorded.values()), key=steps_of)
        note = {
            "trial": run.out_dir if steps_of(run) else None,
            "isStopped": is_stopped,
            "workersHere": int(os.environ.get("LOCAL_WORLD_SIZE") or run._recording.worker.world_size),
        }
        write_whole(os.path.join(self.settings.notes, f"{os.getpid()}.json"), json.dumps(note))

    def _end_script(self) -> NoReturn:
        """With no exception, which the script could catch, or answer by saving a checkpoint.

        The command kills all the workers once each has left its note. One that left by itself would fail
        the others' collectives, and let its parent go on.
        """
        self.guard(self._close_runs)()
        for stream in sys.stdout, sys.stderr:
            with suppress(Exception):
                stream.flush()
        with suppress(OSError, KeyboardInterrupt):
            self._leave_note(is_stopped=True)
            while self.settings.notes is not None:
                os.kill(self.settings.command, 0)  # which raises if the command has gone
                time.sleep(_POLL_SECONDS)
        os._exit(0)
