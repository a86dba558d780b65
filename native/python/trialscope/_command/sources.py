"""Archives and addresses. The core reads a folder on disk itself."""

import functools
import json
import struct
from pathlib import Path
from urllib.parse import unquote

from trialscope import _native
from trialscope._paths import is_address, readable_location
from trialscope._stores import Store, open_store
from trialscope._stores.archive import ArchiveStore
from trialscope._stores.requests import serve


@functools.cache
def store_at(location: str) -> Store:
    """An archive of one run is that run, whatever folders wrap it."""
    store = open_store(readable_location(location, "The trial") if is_address(location) else location)
    if isinstance(store, ArchiveStore):
        if is_address(location) or Path(location).is_file():  # and not a folder inside it
            store.ascend()
        try:
            found, _ = _native.Reader(b"").ask(b'{"method":"findRuns"}', functools.partial(serve, store))
        except _native.Error:  # the command's own search meets the same fault, and reports it by name
            return store
        runs = json.loads(found.decode(errors="surrogateescape"))["runs"]
        if len(runs) == 1 and runs[0]["path"]:
            store.descend(runs[0]["path"])
    return store


def locate_address(location: str) -> object:
    name = store_at(location).name
    last_name = name.rpartition("/")[2]
    return {"name": name, "lastName": unquote(last_name) if name.startswith("http") else last_name}


def serve_batch(location: str, folder: str, requests: list[tuple[int, str, int, int]]) -> bytes:
    """Laid out as shared/command/framework/source.c takes them."""
    batch = [(kind, folder + path, offset, size) for kind, path, offset, size in requests]
    replies = serve(store_at(location), batch)
    return b"".join(
        piece
        for outcome, content in replies
        for piece in (struct.pack("<II", outcome, len(content)), content)
    )
