"""A read-only WSGI app with ranges and listings, which serves nothing outside the stores it is given."""

import html
import os
import re
from collections.abc import Callable, Iterable
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from trialscope._messages import tell
from trialscope._stores import FolderStore, Store
from trialscope._stores.base import size_within
from trialscope._typing import StartResponse, WSGIEnvironment
from trialscope.exceptions import StoreUnavailable

SITE = FolderStore(Path(__file__).with_name("_site"))
HOST_SCRIPTS = FolderStore(Path(__file__).with_name("_hosts"))

_HTML = "text/html; charset=utf-8"
_CONTENT_TYPES = {
    ".html": _HTML,
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".wasm": "application/wasm",
}
_LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
# See wasm/src/sources/bundles.ts.
_PIECE = re.compile(r"([^=]+)=([0-9]{1,15})\+([0-9]{1,15})")
_MOST_PIECES, _MOST_BUNDLED_BYTES, _LEFT_OUT = 32, 4 << 20, -1


class Mount(NamedTuple):
    prefix: str  # starts and ends with "/"
    store: Store
    is_data: bool  # so folders are listed, and no file is served as a page or a script


class _Response(NamedTuple):
    status: HTTPStatus
    headers: dict[str, str]
    body: Iterable[bytes]


def is_loopback(host: str) -> bool:
    """Any other name could be a web page's own, pointed at this machine in order to read the trial."""
    return _LOOPBACK_HOST.fullmatch(host) is not None


def data_mount(store: Store) -> Mount:
    """Under its own name, which the viewer shows."""
    return Mount(f"/trials/{os.path.basename(store.name) or 'trial'}/", store, True)


def _text(status: HTTPStatus, text: str = "", headers: dict[str, str] | None = None) -> _Response:
    body = (text or f"{status.phrase}.\n").encode(errors="replace")
    usual = {"Content-Type": "text/plain; charset=utf-8", "Content-Length": str(len(body))}
    return _Response(status, usual | (headers or {}), [body])


def _listing(names: list[str]) -> _Response:
    links = "".join(
        f'<li><a href="{quote(os.fsencode(name))}">{html.escape(name)}</a></li>\n' for name in names
    )
    page = f'<!doctype html>\n<meta charset="utf-8">\n<title>Folder listing</title>\n<ul>\n{links}</ul>\n'
    return _text(
        HTTPStatus.OK, page, {"Content-Type": _HTML, "Content-Security-Policy": "default-src 'none'"}
    )


def _file(mount: Mount, path: str, request: WSGIEnvironment) -> _Response:
    content_type = None if mount.is_data else _CONTENT_TYPES.get(os.path.splitext(path)[1])
    headers = {"Content-Type": content_type or "application/octet-stream", "Accept-Ranges": "bytes"}
    if request["REQUEST_METHOD"] == "HEAD":
        return _Response(HTTPStatus.OK, headers | {"Content-Length": str(mount.store.size(path))}, [])
    bounds = re.fullmatch(
        r"bytes=(\d{1,18})-(\d{0,18})", request.get("HTTP_RANGE", "")
    )  # others may be ignored
    start = int(bounds[1]) if bounds else 0
    wanted = max(0, int(bounds[2]) + 1 - start) if bounds and bounds[2] else None
    file_size, chunks = mount.store.part(path, start, wanted)
    size = size_within(file_size, start, wanted)
    headers["Content-Length"] = str(size)
    if not bounds:
        return _Response(HTTPStatus.OK, headers, chunks)
    if size == 0:
        whole = {"Content-Range": f"bytes */{file_size}"}
        return _text(HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE, headers=whole)
    headers["Content-Range"] = f"bytes {start}-{start + size - 1}/{file_size}"
    return _Response(HTTPStatus.PARTIAL_CONTENT, headers, chunks)


def _piece(store: Store, path: str, offset: int, size: int) -> bytes:
    """With its length before it."""
    try:
        if path.endswith("/"):
            content = b"".join(os.fsencode(name) + b"\0" for name in store.names(path))
        else:
            content = b"".join(store.part(path, offset, size)[1])
        if len(content) <= size:
            return len(content).to_bytes(4, "little") + content
    except (OSError, ValueError):
        pass
    return _LEFT_OUT.to_bytes(4, "little", signed=True)


def _bundle(store: Store, folder: str, header: str) -> _Response:
    entries = [_PIECE.fullmatch(entry) for entry in header.split(",")]
    pieces = [(unquote(each[1]), int(each[2]), int(each[3])) for each in entries if each]
    size = sum(size for _, _, size in pieces)
    if not len(entries) == len(pieces) <= _MOST_PIECES or size > _MOST_BUNDLED_BYTES:
        return _text(HTTPStatus.BAD_REQUEST, "The bundle is malformed or too large.\n")
    body = b"".join(_piece(store, folder + name, offset, size) for name, offset, size in pieces)
    headers = {"Content-Type": "application/x-trialscope-bundle", "Content-Length": str(len(body))}
    return _Response(HTTPStatus.OK, headers | {"Cache-Control": "no-store"}, [body])


def _folder(store: Store, path: str, request: WSGIEnvironment) -> _Response:
    """A remote store has no bundles, since it would be asked for one piece at a time."""
    has_bundles = isinstance(store, FolderStore)
    if has_bundles and (header := request.get("HTTP_TRIALSCOPE_BUNDLE")):
        return _bundle(store, path, header)
    listing = _listing(store.names(path))
    if has_bundles:
        listing.headers["Trialscope-Bundle"] = "offered"
    return listing


class ViewerApp:
    """The first mount that matches serves."""

    def __init__(
        self,
        mounts: list[Mount],
        allows_host: Callable[[str], bool] = is_loopback,
        host_advice: str = "Use localhost or 127.0.0.1.",
    ) -> None:
        self._mounts, self._allows_host, self._host_advice = mounts, allows_host, host_advice

    def __call__(self, request: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        try:
            status, headers, body = self._respond(request)
        except PermissionError as error:
            status, headers, body = _text(HTTPStatus.FORBIDDEN, f"{error.strerror}.\n")
        except (FileNotFoundError, NotADirectoryError, UnicodeError):
            status, headers, body = _text(HTTPStatus.NOT_FOUND)
        except OSError as error:
            status, headers, body = _text(HTTPStatus.INTERNAL_SERVER_ERROR, f"{error.strerror}.\n")
        except StoreUnavailable as error:
            tell(str(error))
            status, headers, body = _text(
                HTTPStatus.BAD_GATEWAY, "The store has failed. The server's log says how.\n"
            )
        headers = {"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff"} | headers
        start_response(f"{status.value} {status.phrase}", list(headers.items()))
        return [] if request["REQUEST_METHOD"] == "HEAD" else body

    def _respond(self, request: WSGIEnvironment) -> _Response:
        if not self._allows_host(request.get("HTTP_HOST", "")):
            return _text(HTTPStatus.FORBIDDEN, f"{self._host_advice}\n")
        if request["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return _text(HTTPStatus.METHOD_NOT_ALLOWED, headers={"Allow": "GET, HEAD"})
        wanted = os.fsdecode(request["PATH_INFO"].encode("latin-1"))
        mount = next((each for each in self._mounts if wanted.startswith(each.prefix)), None)
        if mount is None:
            return _text(HTTPStatus.NOT_FOUND)
        path = wanted.removeprefix(mount.prefix)
        if not wanted.endswith("/"):
            return _file(mount, path, request)
        return (
            _folder(mount.store, path, request)
            if mount.is_data
            else _file(mount, f"{path}index.html", request)
        )
