"""What the command's core can ask for. An action gives bytes, a string, or data that goes as JSON."""

import errno
import importlib
import os
import re
import select
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from trialscope import _native
from trialscope._command import leftovers
from trialscope.exceptions import SMDebugValueError

# In the words of JavaScript's engine, so that both commands say the same.
_PATTERN_FAULTS = {
    "missing ), unterminated subpattern": "unterminated group",
    "unbalanced parenthesis": "unmatched ')'",
    "unterminated character set": "unterminated character class",
    "multiple repeat": "nothing to repeat",
    "bad escape (end of pattern)": "\\ at end of pattern",
    "bad escape": "invalid escape",
    "bad character range": "range out of order in character class",
    "min repeat greater": "numbers out of order in {} quantifier",
    "unknown extension": "invalid group",
}


def _about() -> object:
    return {
        "version": _native.VERSION,
        "words": sys.argv[1:],
        "isPython": True,
        "outIsTerminal": os.isatty(1),
        "terminalWidth": (os.get_terminal_size(2).columns or 80) if os.isatty(2) else 0,
    }


def _match(pattern: str, payload: bytes = b"") -> bytes:
    try:
        search = re.compile(pattern).search
    except (re.error, OverflowError, RecursionError) as error:
        fault = getattr(error, "msg", str(error))
        words = (ours for theirs, ours in _PATTERN_FAULTS.items() if fault.startswith(theirs))
        raise SMDebugValueError(next(words, fault)) from None
    return bytes(search(name) is not None for name in os.fsdecode(payload).split("\0")[:-1])


def _locate_path(location: str) -> object:
    if location.lower().startswith("file://"):
        from urllib.parse import unquote, urlsplit

        location = unquote(urlsplit(location).path)
    last_name = os.path.basename(os.path.abspath(location))
    return {"name": location, "lastName": last_name, "isFile": os.path.isfile(location)}


def _open_file(path: str) -> int:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)


def _write(descriptor: int, payload: bytes = b"") -> None:
    rest = memoryview(payload)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:  # a pipe that is full, and that another program has made non-blocking
            select.select([], [descriptor], [])


def _run(words: list[str]) -> NoReturn:
    """By way of the environment, so that the script's own subprocesses get the alias too."""
    search_path = [
        str(Path(__file__).absolute().parent.with_name("_alias")),
        os.environ.get("PYTHONPATH", ""),
    ]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, search_path))}
    os.execve(sys.executable, [sys.executable, *words], environment)


def _from(module: str, function: str) -> Callable[..., object]:
    return lambda **request: getattr(importlib.import_module(f"{__package__}.{module}"), function)(**request)


ACTIONS: dict[str, Callable[..., object]] = {
    "about": _about,
    "errorName": lambda code: errno.errorcode[code],
    "now": time.time,
    "sleep": lambda seconds: time.sleep(seconds),
    "match": _match,
    "locatePath": _locate_path,
    "locateAddress": _from("sources", "locate_address"),
    "serve": _from("sources", "serve_batch"),
    "isSameFile": lambda path, other: os.path.realpath(path) == os.path.realpath(other),
    "readFile": lambda path: Path(path).read_bytes(),
    "decode": lambda encoding, payload=b"": payload.decode(encoding, "replace").encode(),
    "readViewerFile": lambda name: (Path(__file__).parent.with_name("_site") / name).read_bytes(),
    "openFile": _open_file,
    "write": _write,
    "closeFile": lambda descriptor: os.close(descriptor),
    "rename": lambda source, target: os.replace(source, target),
    "removeFile": lambda path: Path(path).unlink(missing_ok=True),
    "renameDurably": _from("digest_files", "rename_durably"),
    "lock": _from("digest_files", "lock"),
    "whereabouts": _from("digest_files", "whereabouts"),
    "beginSave": leftovers.begin_save,
    "scratchFolder": leftovers.scratch_folder,
    "holdSignals": leftovers.hold_signals,
    "signal": leftovers.noted_signal,
    "countCores": _from("jobs", "count_cores"),
    "startJobs": _from("jobs", "start"),
    "runJobs": _from("jobs", "run"),
    "stopJobs": _from("jobs", "stop"),
    "listen": _from("view", "listen"),
    "serveForever": _from("view", "serve_forever"),
    "run": _run,
    "watch": _from("launch", "watch"),
    "preflight": _from("launch", "preflight"),
    "upload": _from("upload", "upload"),
}
