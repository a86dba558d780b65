"""A read-only WSGI app with ranges and listings, which serves nothing outside the folders it is given."""

import html
import os
import re
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from pathlib import Path
from typing import BinaryIO, NamedTuple
from urllib.parse import quote
from wsgiref.types import StartResponse, WSGIEnvironment

_HTML = "text/html; charset=utf-8"
_CONTENT_TYPES = {
    ".html": _HTML,
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".wasm": "application/wasm",
}
# Any other name could be a web page's own, pointed at this machine in order to read the trial.
_LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_CHUNK_SIZE = 1 << 20


class Mount(NamedTuple):
    prefix: str  # starts and ends with "/"
    folder: Path  # with no symbolic link in it
    is_data: bool  # so folders are listed, and no file is served as a page or a script


class _Response(NamedTuple):
    status: HTTPStatus
    headers: dict[str, str]
    body: Iterable[bytes]


def _text(status: HTTPStatus, text: str = "", headers: dict[str, str] | None = None) -> _Response:
    body = (text or f"{status.phrase}.\n").encode(errors="replace")
    usual = {"Content-Type": "text/plain; charset=utf-8", "Content-Length": str(len(body))}
    return _Response(status, usual | (headers or {}), [body])


def _listing(folder: Path) -> _Response:
    with os.scandir(folder) as entries:
        names = [entry.name + ("/" if entry.is_dir() else "") for entry in entries]
    links = "".join(
        f'<li><a href="{quote(os.fsencode(name))}">{html.escape(name)}</a></li>\n' for name in names
    )
    page = f'<!doctype html>\n<meta charset="utf-8">\n<title>Folder listing</title>\n<ul>\n{links}</ul>\n'
    return _text(HTTPStatus.OK, page, {"Content-Type": _HTML})


def _chunks(file: BinaryIO, start: int, size: int) -> Iterator[bytes]:
    with file:
        file.seek(start)
        while size > 0 and (chunk := file.read(min(size, _CHUNK_SIZE))):
            size -= len(chunk)
            yield chunk


def _file(path: Path, content_type: str, wanted_range: str) -> _Response:
    file = path.open("rb")  # before its size is taken, since a running job replaces files
    size = os.fstat(file.fileno()).st_size
    bounds = re.fullmatch(r"bytes=(\d{1,18})-(\d{0,18})", wanted_range)  # other forms may be ignored
    start = int(bounds[1]) if bounds else 0
    end = min(int(bounds[2]) + 1, size) if bounds and bounds[2] else size
    if bounds and start >= end:
        file.close()
        return _text(HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE, headers={"Content-Range": f"bytes */{size}"})
    headers = {"Content-Type": content_type, "Content-Length": str(end - start), "Accept-Ranges": "bytes"}
    if bounds:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
    return _Response(
        HTTPStatus.PARTIAL_CONTENT if bounds else HTTPStatus.OK, headers, _chunks(file, start, end - start)
    )


class FolderApp:
    """The first mount that matches serves."""

    def __init__(self, mounts: list[Mount]) -> None:
        self._mounts = mounts

    def __call__(self, request: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        try:
            status, headers, body = self._respond(request)
        except PermissionError:
            status, headers, body = _text(HTTPStatus.FORBIDDEN)
        except (OSError, ValueError, RuntimeError):  # the last for a loop of links
            status, headers, body = _text(HTTPStatus.NOT_FOUND)
        headers |= {"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff"}
        start_response(f"{status.value} {status.phrase}", list(headers.items()))
        return [] if request["REQUEST_METHOD"] == "HEAD" else body

    def _respond(self, request: WSGIEnvironment) -> _Response:
        if not _LOOPBACK_HOST.fullmatch(request.get("HTTP_HOST", "")):
            return _text(HTTPStatus.FORBIDDEN, "Use localhost or 127.0.0.1.\n")
        if request["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return _text(HTTPStatus.METHOD_NOT_ALLOWED, headers={"Allow": "GET, HEAD"})
        wanted = os.fsdecode(request["PATH_INFO"].encode("latin-1"))
        mount = next((each for each in self._mounts if wanted.startswith(each.prefix)), None)
        if mount is None:
            return _text(HTTPStatus.NOT_FOUND)
        page = "index.html" if wanted.endswith("/") and not mount.is_data else ""
        path = (mount.folder / wanted.removeprefix(mount.prefix) / page).resolve(strict=True)
        if not path.is_relative_to(mount.folder):
            return _text(HTTPStatus.FORBIDDEN, "Outside the served folder.\n")
        if path.is_dir() and wanted.endswith("/"):
            return _listing(path)
        if not path.is_file():
            return _text(HTTPStatus.NOT_FOUND)
        content_type = None if mount.is_data else _CONTENT_TYPES.get(path.suffix)
        return _file(path, content_type or "application/octet-stream", request.get("HTTP_RANGE", ""))
