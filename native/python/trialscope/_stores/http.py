"""A folder or an archive on a web server, whether or not that has ranges, lists folders or admits to a 404.

It behaves as wasm/src/sources/http.ts and http-files.ts do.
"""

import contextlib
import gzip
import http.client
import math
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from http.client import HTTPResponse
from typing import IO
from urllib.parse import SplitResult, quote, urljoin

from trialscope._stores.archive import has_archive_name, open_archive
from trialscope._stores.base import CHUNK_SIZE, HugeFile, NoListing, Part, Store, inside, missing
from trialscope._stores.content_range import start_of_body
from trialscope._stores.http_client import (
    MANY_AT_ONCE,
    RANGE_NOT_SATISFIABLE,
    HttpClient,
    Refusal,
    Result,
    parse_url,
    shown,
)
from trialscope._stores.limits import MOST_WHOLE_FILE_BYTES
from trialscope._stores.listing import parse_listing
from trialscope._stores.ranged_file import ranged_file, replaced
from trialscope.exceptions import MissingCollectionFiles

_USUAL_GAP = 32 << 10
_START_SIZE = 256
# A record's length could start like a tag, but would have NULs next.
_START_OF_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<[!?a-z][\s!-~]{2}", re.IGNORECASE)
_HOW_TO_LIST = (
    'Give the trial a digest with "trialscope index" and upload its digest/ too, '
    'or have the server list folders ("autoindex on" in nginx).'
)


def _is_labelled_page(response: HTTPResponse) -> bool:
    return response.status < 300 and response.headers.get_content_type() == "text/html"


def _encoding(response: HTTPResponse) -> str:
    return response.getheader("Content-Encoding", "").lower().removeprefix("identity")


def _stated_size(response: HTTPResponse) -> int | None:
    """Of the whole file."""
    header = (
        "Content-Range" if response.status != 200 or "Content-Range" in response.headers else "Content-Length"
    )
    size = response.getheader(header, "").rpartition("/")[2]
    return int(size) if re.fullmatch("[0-9]{1,18}", size) and not _encoding(response) else None


def _chunks(response: HTTPResponse, most: float = math.inf) -> Iterator[bytes]:
    if _encoding(response) not in ("", "gzip"):
        raise Refusal(response.status, "it is stored with another compression than gzip")
    body = gzip.GzipFile(fileobj=response) if _encoding(response) else response
    while most > 0 and (chunk := body.read(int(min(CHUNK_SIZE, most)))):
        most -= len(chunk)
        yield chunk
    if most > 0 and response.length:
        raise http.client.IncompleteRead(b"")


def _part_of(response: HTTPResponse, offset: int, size: int | None) -> Part:
    """Picks the range out of the body as it streams past, since a server may ignore Range."""
    file_size = _stated_size(response)
    if response.status == RANGE_NOT_SATISFIABLE:
        return Part(min(offset, file_size or 0), [])
    if size is None and (file_size or 0) - offset > MOST_WHOLE_FILE_BYTES:
        raise HugeFile
    name, stated = response.url.partition("?")[0], response.getheader("Content-Range")
    position, chunks = start_of_body(name, response.status, stated, response.length, offset, size), []
    for chunk in _chunks(response, offset - position + (MOST_WHOLE_FILE_BYTES + 1 if size is None else size)):
        if position + len(chunk) > offset:
            chunks.append(chunk[max(0, offset - position) :])
        position += len(chunk)
    if size is None and position - offset > MOST_WHOLE_FILE_BYTES:
        raise HugeFile
    return Part(position if file_size is None else file_size, chunks)


class HttpStore(Store):
    concurrency = MANY_AT_ONCE

    def __init__(self, url: SplitResult) -> None:
        self._root = url._replace(path=url.path.rstrip("/") + "/")
        self.name = shown(self._root).removesuffix("/")
        self._client = HttpClient()
        self._listing_name = ""  # "index.html" on a host that serves a folder's page only by that name
        self._has_served = False
        self._stores_encoded = False  # it keeps files compressed, so its ranges are of the wrong bytes
        self._mislabels = False  # it calls every unknown file HTML

    @property
    def merged_gap(self) -> float:
        """Without ranges, each request passes over all that comes before."""
        return _USUAL_GAP if self._client.has_ranges and not self._stores_encoded else math.inf

    def names(self, folder: str) -> list[str]:
        return self._list(folder + self._listing_name) if folder else self._list_root()

    def size(self, path: str) -> int:
        def stated(response: HTTPResponse) -> int | None:
            return _stated_size(response) if self._mislabels or not _is_labelled_page(response) else None

        with contextlib.suppress(Refusal):  # some servers refuse HEAD
            if (size := self._request(path, stated, "0-", "HEAD")) is not None:
                return size
        self._real_part(path, 0, _START_SIZE)
        return self._request(path, lambda response: sum(map(len, _chunks(response))))

    def part(self, path: str, offset: int = 0, size: int | None = None) -> Part:
        try:
            part = Part(self.size(path), []) if size == 0 else self._real_part(path, offset, size)
        except Refusal as refusal:
            if refusal.status == 403 and not self._has_served:
                with contextlib.suppress(NoListing):
                    self._list_root()
                if not self._has_served:
                    more = f" If the trial lacks that file: {_HOW_TO_LIST}"
                    raise refusal.explained(f"{self.name}/{path}", more) from None
            raise
        self._has_served = True
        return part

    def _real_part(self, path: str, offset: int, size: int | None) -> Part:
        """A single-page host sends its page for whatever it lacks. No file of a trial is HTML."""
        part, is_labelled_page = self._fetch(path, offset, size)
        has_start = offset == 0 and (size is None or size >= _START_SIZE)
        if is_labelled_page and (has_start or not self._mislabels):
            start = part if has_start else self._fetch(path, 0, _START_SIZE)[0]
            if _START_OF_PAGE.match(next(iter(start.chunks), b"")[:_START_SIZE]):
                raise missing()
            self._mislabels = True
        return part

    def _fetch(self, path: str, offset: int, size: int | None) -> tuple[Part, bool]:
        is_whole = self._stores_encoded or (offset == 0 and size is None)
        span = "" if is_whole else f"{offset}-{'' if size is None else offset + size - 1}"

        def read(response: HTTPResponse) -> tuple[Part, bool] | None:
            if span and response.status != 200 and _encoding(response):
                self._stores_encoded = True
                return None
            return _part_of(response, offset, size), _is_labelled_page(response)

        return self._request(path, read, span) or self._fetch(path, offset, size)

    def _list_root(self) -> list[str]:
        refusal = Refusal(404)
        for listing_name in dict.fromkeys([self._listing_name, "index.html"]):
            try:
                names = self._list(listing_name)
            except FileNotFoundError:
                continue
            except Refusal as error:
                refusal = error
                if error.status == 403:
                    continue
                break
            self._listing_name, self._has_served = listing_name, True
            return names
        if self.name.lower().endswith((".json", ".tfevents")):
            raise MissingCollectionFiles(
                f"{self.name}: this is a file, and a trial is a folder. "
                "Open the folder that holds events/, index/ and collections/."
            )
        if refusal.status in (401, 429) or refusal.status >= 500:
            raise refusal.explained(self.name)
        raise NoListing(
            f"the server gives no listing of this folder ({refusal.strerror}), and no digest. "
            f"Check the address. {_HOW_TO_LIST}"
        )

    def _list(self, path: str) -> list[str]:
        def read(response: HTTPResponse) -> list[str]:
            text = b"".join(_part_of(response, 0, None).chunks).decode("utf-8-sig", "replace")
            # After a redirect, links start from where it led.
            if (names := parse_listing(text, urljoin(response.url, "."))) is None:
                raise Refusal(response.status, "it sends some other page")
            return names

        return self._request(path, read)

    def _request(
        self, path: str, read: Callable[[HTTPResponse], Result], span: str = "", method: str = "GET"
    ) -> Result:
        url = self._root._replace(path=self._root.path + quote(os.fsencode(inside(path))))
        return self._client.request(url, read, span, method)


def _stamp_of(response: HTTPResponse) -> str | None:
    return response.getheader("ETag") or response.getheader("Last-Modified")


def _download(response: HTTPResponse) -> IO[bytes]:
    with contextlib.ExitStack() as on_failure:
        copy = on_failure.enter_context(tempfile.TemporaryFile())
        copy.writelines(_chunks(response))
        copy.seek(0)
        on_failure.pop_all()
    return copy


def _archive_file(url: SplitResult) -> IO[bytes]:
    """It is read by ranges where the server has them, and otherwise fetched once."""
    name, client = shown(url), HttpClient()

    def request(read: Callable[[HTTPResponse], Result], span: str = "") -> Result:
        try:
            return client.request(url, read, span)
        except Refusal as refusal:
            raise refusal.explained(name) from None
        except FileNotFoundError:
            raise MissingCollectionFiles(f"{name}: the server has no such file. Check the address.") from None

    def read_range(offset: int, size: int) -> bytes:
        def read(response: HTTPResponse) -> bytes:
            if response.status == 206 and _stamp_of(response) != _stamp_of(first):
                raise replaced(name)
            return b"".join(_part_of(response, offset, size).chunks)

        return request(read, f"{offset}-{offset + size - 1}")

    first = request(lambda response: response, "0-")  # not HEAD, which a presigned address does not allow
    file_size = _stated_size(first) if first.status == 206 else None
    return ranged_file(name, file_size, read_range) if file_size else request(_download)


def open_url(address: str) -> Store:
    url = parse_url(address)
    return (
        open_archive(shown(url), lambda: _archive_file(url)) if has_archive_name(url.path) else HttpStore(url)
    )
