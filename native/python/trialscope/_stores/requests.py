"""Serves the C reader's requests from a store. shared/fetch/query.h defines the numbers."""

import os
from functools import partial

from trialscope._stores.base import Store, in_parallel
from trialscope._stores.limits import MOST_WHOLE_FILE_BYTES

_READ, _LIST, _SIZE = range(3)
_OK, _MISSING, _REFUSED, _UNLISTED, _TOO_LARGE = range(5)


def _reply(store: Store, request: tuple[int, str, int, int]) -> tuple[int, bytes]:
    kind, path, offset, size = request
    try:
        if kind == _LIST:
            return _OK, b"".join(os.fsencode(name) + b"\0" for name in store.names(path))
        if kind == _SIZE:
            return _OK, store.size(path).to_bytes(8, "little")
        file_size, chunks = store.part(path, offset, size or None)
        if not size and file_size > MOST_WHOLE_FILE_BYTES:
            return _TOO_LARGE, b""
        return _OK, b"".join(chunks)
    except OSError as error:
        outcome = _MISSING if isinstance(error, FileNotFoundError | NotADirectoryError) else _REFUSED
        return outcome, (error.strerror or str(error)).encode(errors="replace")


def serve(store: Store, batch: list[tuple[int, str, int, int]]) -> list[tuple[int, bytes]]:
    return in_parallel(partial(_reply, store), batch, store.concurrency)
