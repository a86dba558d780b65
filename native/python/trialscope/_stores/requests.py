"""Serves the C reader's requests from a store. shared/fetch/query.h defines the numbers."""

import os
from functools import partial
from typing import TypeAlias

from trialscope._stores.base import HugeFile, NoListing, Store, in_parallel
from trialscope._stores.limits import MOST_WHOLE_FILE_BYTES

_Request: TypeAlias = tuple[int, str, int, int]  # kind, path, offset, and a size, which is 0 for a whole file

_READ, _LIST, _SIZE = range(3)
_OK, _MISSING, _REFUSED, _UNLISTED, _TOO_LARGE = range(5)
_LARGEST_MERGED = 8 << 20


def _reply(store: Store, request: _Request) -> tuple[int, bytes]:
    kind, path, offset, size = request
    try:
        if kind == _LIST:
            return _OK, b"".join(os.fsencode(name) + b"\0" for name in store.names(path))
        if kind == _SIZE:
            return _OK, store.size(path).to_bytes(8, "little")
        file_size, chunks = store.part(path, offset, size or None)
        if not size and file_size > MOST_WHOLE_FILE_BYTES:
            raise HugeFile
        return _OK, b"".join(chunks)
    except HugeFile:
        return _TOO_LARGE, b""
    except OSError as error:
        if isinstance(error, FileNotFoundError | NotADirectoryError):
            outcome = _MISSING
        else:
            outcome = _UNLISTED if isinstance(error, NoListing) else _REFUSED
        return outcome, (error.strerror or str(error)).encode(errors="replace")


def _merge(batch: list[_Request], gap: float) -> tuple[list[_Request], dict[_Request, int]]:
    """Joins neighbouring ranges. Gives what to ask for, and which of those answers each request."""
    merged: list[_Request] = []
    places = {}
    for request in sorted(batch):
        kind, path, offset, size = request
        _, last_path, start, last_size = merged[-1] if merged else (0, "", 0, 0)
        joined_size = max(last_size, offset + size - start)
        is_near = size and last_size and path == last_path and offset - (start + last_size) <= gap
        if is_near and joined_size <= _LARGEST_MERGED:
            merged[-1] = kind, path, start, joined_size
        else:
            merged.append(request)
        places[request] = len(merged) - 1
    return merged, places


def serve(store: Store, batch: list[_Request]) -> list[tuple[int, bytes]]:
    if store.merged_gap < 0:
        return in_parallel(partial(_reply, store), batch, store.concurrency)
    merged, places = _merge(batch, store.merged_gap)
    # In the batch's order, so that the same failure is raised every time.
    order = list(dict.fromkeys(places[request] for request in batch))
    answers = dict(
        zip(order, in_parallel(lambda at: _reply(store, merged[at]), order, store.concurrency), strict=True)
    )

    def reply_to(request: _Request) -> tuple[int, bytes]:
        outcome, content = answers[places[request]]
        start, size = request[2] - merged[places[request]][2], request[3]
        return outcome, content[start : start + size] if size and outcome == _OK else content

    return list(map(reply_to, batch))
