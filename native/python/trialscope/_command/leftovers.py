"""Temporary files, and the signals that must not leave them behind."""

import atexit
import contextlib
import os
import signal
from collections.abc import Callable

_leftovers: list[str] = []
_noted: list[int] = []


def _on_signals(handler: Callable[[int, object], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)


def _remove(path: str) -> None:
    import shutil

    shutil.rmtree(path, ignore_errors=True)
    with contextlib.suppress(OSError):
        os.unlink(path)


@atexit.register
def _remove_all() -> None:
    for path in _leftovers:
        _remove(path)


def _leave(number: int, _: object) -> None:
    _remove_all()
    os._exit(128 + number)  # with no wait for threads that are reading


def _note(number: int, _: object) -> None:
    _noted.append(number)
    _on_signals(_leave)


def hold_signals() -> None:
    _on_signals(_note)


def noted_signal() -> int:
    return _noted[0] if _noted else 0


def _remove_at_exit(path: str) -> str:
    if signal.getsignal(signal.SIGTERM) is not _note:
        _on_signals(_leave)
    _leftovers.append(path)
    return path


def scratch_folder() -> str:
    import tempfile

    return _remove_at_exit(tempfile.mkdtemp(prefix="trialscope-"))


def begin_save(output: str) -> object:
    # A pipe or a device must not be replaced, and neither must a link.
    if os.path.exists(output) and not os.path.isfile(output) and not os.path.isdir(output):
        return {}
    finished = os.path.realpath(output) if os.path.exists(output) else os.path.abspath(output)
    os.makedirs(os.path.dirname(finished), exist_ok=True)
    unfinished = _remove_at_exit(f"{finished}.{os.getpid()}.tmp")
    _remove(unfinished)  # a process of the same number may have been killed here
    return {"finished": finished, "unfinished": unfinished}
