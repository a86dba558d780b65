"""Questions to the C reader, and its answers. shared/api/ defines both."""

import json
import os
import threading
from enum import Enum
from functools import partial
from typing import Any, NamedTuple, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

from trialscope import _native, exceptions
from trialscope._stores import FolderStore, Store, open_store
from trialscope._stores.archive import ArchiveStore
from trialscope._stores.requests import serve

Columns: TypeAlias = dict[str, NDArray[np.float64]]


class NotFound(exceptions.SMDebugError):
    """The trial has no such tensor, step or worker. Callers turn this into one of smdebug's exceptions."""


_EXCEPTIONS: dict[str, type[Exception]] = {
    "bad_argument": exceptions.SMDebugValueError,
    "not_found": NotFound,
    "not_a_trial": exceptions.MissingCollectionFiles,
    "out_of_memory": MemoryError,
}


class Answer(NamedTuple):
    json: dict[str, Any]
    elements: bytearray

    def columns(self) -> Columns:
        names = self.json["columns"]
        cells = np.frombuffer(self.elements, np.float64)
        lengths = self.json.get("lengths") or [len(cells) // len(names) for _ in names]
        return dict(zip(names, np.split(cells, np.cumsum(lengths, dtype=int)[:-1]), strict=False))


class Revision(NamedTuple):
    fingerprint: int
    replacements: int


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, SupportsIndex):
        return value.__index__()
    raise exceptions.SMDebugTypeError(f"{value!r} is not a number, a string or a list.")


class Source:
    def __init__(self, location: str | Store) -> None:
        store = _open_trial(location) if isinstance(location, str) else location
        self._reader = _native.Reader(os.fsencode(store.name))
        self._serve = (
            None if isinstance(store, FolderStore) else partial(serve, store)
        )  # C reads a disk itself
        self._lock = threading.RLock()  # Ctrl-C may leave it held, and closing then asks again

    def ask(self, method: str, payload: bytes | bytearray = b"", **arguments: object) -> Answer:
        request = {"method": method} | {key: value for key, value in arguments.items() if value is not None}
        encoded = json.dumps(request, default=_plain).encode() + b"\0" + payload
        try:
            with self._lock:
                text, elements = self._reader.ask(encoded, self._serve)
        except _native.Error as error:
            code, message = error.args
            raise _EXCEPTIONS.get(code, exceptions.IndexReaderException)(message) from None
        return Answer(json.loads(text.decode(errors="replace")), elements)

    def revision(self) -> Revision:
        return Revision(**self.ask("revision").json)

    def reloads(self) -> int:
        """How often a question has had the trial loaded again, on meeting a changed file."""
        with self._lock:
            return self._reader.reloads()


def find_runs(store: Store) -> list[str]:
    """Their folders. The store's own is ""."""
    return [run["path"] for run in Source(store).ask("findRuns").json["runs"]]


def _open_trial(location: str) -> Store:
    """An archive stands for its only run, wherever in it that lies."""
    store = open_store(location)
    if isinstance(store, ArchiveStore) and len(runs := find_runs(store)) == 1 and runs[0]:
        store.descend(runs[0])
    return store
