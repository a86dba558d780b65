"""What `trialscope watch` and `trialscope preflight` decide for every run of the script that they start."""

from collections.abc import Callable
from typing import Any, Protocol

from trialscope._messages import tell
from trialscope._paths import PathLike
from trialscope._position import Position
from trialscope._recorder.folders import RUNS, new_folder, shown
from trialscope._recorder.recording import Recording
from trialscope._recorder.workers import Worker
from trialscope._values import is_disabled
from trialscope._watcher.options import Options


class Supervised(Protocol):
    """A run."""

    out_dir: str
    _recording: Recording
    _position: Position

    def close(self) -> None: ...


class Supervisor:
    """This one is for a program that was started in any other way."""

    runs_folder = RUNS

    def choose_folder(
        self, given: PathLike | None, options: Options, worker: Worker, find_store: Callable[[], Any]
    ) -> PathLike:
        """It may also change the options."""
        if given is not None:
            return given
        if is_disabled() or worker.rank < 0:
            return self.runs_folder
        folder = new_folder(self.runs_folder, worker, find_store)
        if worker.rank == 0:
            tell(f"Recording to {shown(folder)}.")
        return folder

    def on_open(self, run: Supervised, model: object) -> None:
        """Once its hooks are on."""

    def after_whole_step(self) -> None:
        """Of a framework that runs the loop itself."""

    def announce(self, folder: str, rule: str, text: str) -> None:
        tell(*text.splitlines())


current = Supervisor()
