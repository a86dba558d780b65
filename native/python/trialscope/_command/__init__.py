"""The `trialscope` command in Python. The command itself is in shared/command/; this carries out its actions.

A module here imports what only some subcommands need when they need it, so that the command starts quickly.
"""

import errno
import json
import os
import signal
import sys
from typing import NoReturn

from trialscope import _native
from trialscope._command.actions import ACTIONS
from trialscope.exceptions import MissingCollectionFiles, SMDebugError, SMDebugValueError

_EXIT_BAD_INPUT = 2


def _failure(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"unreadable {errno.errorcode.get(error.errno or 0, error)}"
    if isinstance(error, SMDebugValueError):
        return f"bad_argument {error}"
    if isinstance(error, MissingCollectionFiles):
        return f"not_a_trial {error}"
    return f"{'out_of_memory' if isinstance(error, MemoryError) else 'unreadable'} {error}"


def _act(action: bytes, payload: bytes) -> tuple[bool, bytes]:
    """See shared/command/framework/host.h. Paths need not be UTF-8, and so are passed on byte for byte."""
    request = json.loads(os.fsdecode(action))
    if payload:
        request["payload"] = payload
    try:
        result = ACTIONS[request.pop("action")](**request)
    except (OSError, SMDebugError, MemoryError) as error:
        return False, os.fsencode(_failure(error))
    return True, os.fsencode(
        result if isinstance(result, bytes | str) else json.dumps(result, ensure_ascii=False)
    )


def _fill_closed_streams() -> None:
    """Or a file that is being written would take the number of one, and get what is printed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def main() -> NoReturn:
    _fill_closed_streams()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # at once and quietly, also while the core is at work
    try:
        sys.exit(_native.run_command(_act))
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(_EXIT_BAD_INPUT)  # 1 is kept for a run that fails a check
