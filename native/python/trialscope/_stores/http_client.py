"""Requests to a web server: bounded in number, retried, and explained when they fail.

The numbers and the messages are those of wasm/src/sources/http-client.ts.
"""

import contextlib
import email.utils
import functools
import http.client
import itertools
import os
import random
import ssl
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from typing import TypeVar
from urllib.parse import SplitResult, quote, urljoin, urlsplit

from trialscope._stores.base import HugeFile, missing
from trialscope.exceptions import SMDebugValueError, StoreRefused, StoreUnavailable

Result = TypeVar("Result")

# Python's http.server drops connections beyond the first. A server that has ranges gets the second.
_FEW_AT_ONCE, MANY_AT_ONCE = 6, 32
RANGE_NOT_SATISFIABLE = 416
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 20
_DELAY_SECONDS = (0.1, 0.4, 1.6)
_LONGEST_DELAY_SECONDS = 10
_PATIENCE_SECONDS = 30
# Hanging up costs the connection, so a little more than is needed is read to its end.
_MOST_BYTES_TO_DRAIN = 1 << 20
_PORTS = {"http": 80, "https": 443}
_URL_PUNCTUATION = "!$%&'()*+,/:;=?@[]|"
_EXPLANATIONS = {
    401: "Sign in to it first, or send credentials in a request header.",
    403: "Allow reading there, or send credentials in a request header. "
    "A bucket answers so for a wrong address too.",
}


class Refusal(OSError):
    """The server's no to one request."""

    def __init__(self, status: int, cause: str = "", retry_after: str = "") -> None:
        super().__init__(None, cause or f"HTTP {status}")
        self.status, self.retry_after = status, retry_after

    def explained(self, name: str, more: str = "") -> StoreUnavailable:
        """For a refusal that leaves nothing to read."""
        kind = StoreUnavailable if self.status in _PASSING_STATUSES else StoreRefused
        remedy = _EXPLANATIONS.get(self.status, "Check its log, or try again.")
        return kind(f"{name}: the server answers {self.strerror}. {remedy}{more}")


def parse_url(address: str) -> SplitResult:
    """As it is sent. No error quotes a password or a query."""
    try:
        url = urlsplit(address)
        host = url.netloc.rpartition("@")[2].lower()
        if url.port == _PORTS.get(url.scheme):
            host = host.removesuffix(f":{url.port}")
        is_valid = bool((url.hostname or "").encode("idna")) and host.isprintable() and " " not in host
    except ValueError:
        is_valid = False
    if not is_valid:
        raise SMDebugValueError(f'"{address.partition("?")[0].rpartition("@")[2]}" is not a valid URL.')
    if url.username or url.password:
        raise SMDebugValueError(
            f"{host}: a user name or password cannot be given in the address. "
            "Send an Authorization header, or copy the trial."
        )
    path, query = (quote(os.fsencode(each), _URL_PUNCTUATION) for each in (url.path, url.query))
    url = SplitResult(url.scheme, host, path, query, "")
    if url.scheme not in _PORTS:
        raise SMDebugValueError(
            f"{shown(url)}: only http and https addresses can be read. "
            "Copy the trial to a local folder, and open that."
        )
    return url


def shown(url: SplitResult) -> str:
    """Without the query, which may hold a token."""
    return f"{url.scheme}://{url.netloc}{url.path}"


class _Host:
    """What all the trials on one server share."""

    def __init__(self, scheme: str, netloc: str) -> None:
        self.turns = threading.Semaphore(_FEW_AT_ONCE)
        self._is_widened = threading.Lock()
        self._idle: list[HTTPConnection] = []
        self._connect: Callable[..., HTTPConnection] = (
            functools.partial(HTTPSConnection, netloc, context=ssl.create_default_context())
            if scheme == "https"
            else functools.partial(HTTPConnection, netloc)
        )

    def widen(self) -> None:
        if self._is_widened.acquire(blocking=False):
            self.turns.release(MANY_AT_ONCE - _FEW_AT_ONCE)

    @contextlib.contextmanager
    def exchange(self, method: str, url: SplitResult, headers: dict[str, str]) -> Iterator[HTTPResponse]:
        connection, response = self._send(method, url._replace(scheme="", netloc="").geturl(), headers)
        with contextlib.ExitStack() as hang_up:
            hang_up.callback(connection.close)
            yield hang_up.enter_context(response)
            if response.isclosed() or (
                response.length is not None and response.length <= _MOST_BYTES_TO_DRAIN
            ):
                response.read()
                hang_up.pop_all()
                self._idle.append(connection)

    def _send(self, method: str, target: str, headers: dict[str, str]) -> tuple[HTTPConnection, HTTPResponse]:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._connect(timeout=_PATIENCE_SECONDS)
            is_reused = connection.sock is not None
            try:
                connection.request(method, target, headers=headers)
                return connection, connection.getresponse()
            except BaseException as error:
                connection.close()
                # Servers hang up on idle connections, which is no failure.
                if not (is_reused and isinstance(error, ConnectionError | ssl.SSLEOFError)):
                    raise


_hosts: dict[tuple[str, str], _Host] = {}
os.register_at_fork(after_in_child=_hosts.clear)  # a child must not share connections


def _host_of(url: SplitResult) -> _Host:
    key = url.scheme, url.netloc
    return _hosts.get(key) or _hosts.setdefault(key, _Host(*key))


def _seconds_until(retry_after: str) -> float:
    if retry_after.isdecimal():
        return float(retry_after)
    date = email.utils.parsedate_tz(retry_after)
    return email.utils.mktime_tz(date) - time.time() if date else 0


def _cause_of(error: Exception, url: SplitResult) -> str:
    if isinstance(error, ConnectionRefusedError):
        return f"connect ECONNREFUSED {url.hostname}:{url.port or _PORTS[url.scheme]}"
    if isinstance(error, TimeoutError):
        return "no answer came"
    if isinstance(error, ConnectionError | http.client.IncompleteRead):
        return "other side closed"
    return "the answer is not HTTP" if isinstance(error, http.client.BadStatusLine) else str(error)


class HttpClient:
    has_ranges = False  # the server has shown that it serves them

    def request(
        self, url: SplitResult, read: Callable[[HTTPResponse], Result], span: str = "", method: str = "GET"
    ) -> Result:
        """A bad status is one file's problem, and raises an OSError. A failed connection is everyone's.

        `span` is a range, such as "0-99". `read` is part of what is retried.
        """
        host = _host_of(url)
        with host.turns:  # kept while it waits, so that a server in trouble gets fewer
            for tries in itertools.count():
                least_delay = 0.0
                try:
                    answer = self._once(url, read, span, method)
                    break
                except Refusal as refusal:
                    if refusal.status == 404:
                        raise missing() from None
                    if refusal.status not in _PASSING_STATUSES or tries == len(_DELAY_SECONDS):
                        raise
                    least_delay = min(_seconds_until(refusal.retry_after), _LONGEST_DELAY_SECONDS)
                except HugeFile:
                    raise
                except (OSError, EOFError, zlib.error, http.client.HTTPException) as error:
                    if tries == len(_DELAY_SECONDS):
                        raise StoreUnavailable(
                            f"{shown(url)}: the request failed ({_cause_of(error, url)}). "
                            "Check that the server is running."
                        ) from None
                time.sleep(max(_DELAY_SECONDS[tries] * random.SystemRandom().uniform(0.5, 1.5), least_delay))
        if self.has_ranges:
            host.widen()
        return answer

    def _once(
        self, url: SplitResult, read: Callable[[HTTPResponse], Result], span: str, method: str
    ) -> Result:
        headers = {"User-Agent": "trialscope"} | ({"Range": f"bytes={span}"} if span else {})
        for _ in range(_MOST_REDIRECTS + 1):
            with _host_of(url).exchange(method, url, headers) as response:
                response.url, status = url.geturl(), response.status
                self.has_ranges |= status == 206 or response.getheader("Accept-Ranges") == "bytes"
                if status // 100 == 2 or status == RANGE_NOT_SATISFIABLE:
                    return read(response)
            if status not in _REDIRECTS or not (location := response.getheader("Location")):
                raise Refusal(status, retry_after=response.getheader("Retry-After", ""))
            try:  # the query goes on only if the server repeats it
                url = parse_url(urljoin(shown(url), quote(location, _URL_PUNCTUATION + "#", "latin-1")))
            except ValueError:
                raise http.client.HTTPException("a redirect to an address that cannot be read") from None
        raise http.client.HTTPException("redirect count exceeded")
