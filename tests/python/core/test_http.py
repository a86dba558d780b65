"""Trials on web servers, each of which a test starts on loopback."""

import contextlib
import gzip
import html
import json
import os
import pickle
import re
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit

import pytest
from jobs import Job
from support import BUILD, run

from trialscope import create_trial
from trialscope._stores import http, http_client, open_store
from trialscope._stores.requests import serve
from trialscope.exceptions import IndexReaderException, SMDebugError, StoreRefused, StoreUnavailable

PAGE = b"<!doctype html><title>App</title>"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        host = self.server
        host.asked.append((self.path, self.headers["Range"], self.client_address))
        with contextlib.suppress(ConnectionError):
            if not host.intercept(self):
                self.serve(host.root / unquote(urlsplit(self.path).path[1:]), **host.habits)

    do_HEAD = do_GET

    def serve(self, path, ranges=True, listing="html", gzipped=False, fallback=False, label="x/y", head=True):
        if self.command == "HEAD" and not head:
            return self.send(405)
        if path.is_dir() and listing == "json":
            kinds = [
                {"name": each.name, "type": "directory" if each.is_dir() else "file"}
                for each in path.iterdir()
            ]
            return self.send(200, json.dumps(kinds).encode())
        if path.is_dir() and listing:
            names = ["../", *(each.name + "/" * each.is_dir() for each in path.iterdir())]
            return self.send(
                200, "".join(f'<a href="{html.escape(quote(name))}">x</a>' for name in names).encode()
            )
        if not path.is_file():
            return (
                self.send(200, PAGE, {"Content-Type": "text/html"})
                if fallback
                else self.send(403 if path.is_dir() else 404)
            )
        body = gzip.compress(path.read_bytes(), mtime=0) if gzipped else path.read_bytes()
        headers = {"Content-Type": label, "ETag": str(hash(body))} | (
            {"Content-Encoding": "gzip"} if gzipped else {}
        )
        if not (ranges and (span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or ""))):
            return self.send(200, body, headers)
        start = int(span[1])
        if not (part := body[start : int(span[2] or len(body)) + 1]):
            return self.send(416, b"", headers | {"Content-Range": f"bytes */{len(body)}"})
        return self.send(
            206, part, headers | {"Content-Range": f"bytes {start}-{start + len(part) - 1}/{len(body)}"}
        )

    def send(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)
        return True

    def log_message(self, *_):
        pass


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts a server on a folder whose "a b" is a trial. `intercept` gives True if it has answered."""
    monkeypatch.setattr(http_client, "_DELAY_SECONDS", (0, 0, 0))
    Job(tmp_path / "a b").train(range(3)).close()
    with contextlib.ExitStack() as servers:

        def start(intercept=lambda _: False, **habits):
            host = servers.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            host.root, host.intercept, host.habits, host.asked = tmp_path, intercept, habits, []
            host.address, host.handle_error = f"http://127.0.0.1:{host.server_port}", lambda *_: None
            threading.Thread(target=host.serve_forever, args=(0.01,)).start()
            servers.callback(host.shutdown)
            return host

        yield start


def losses(address):
    trial = create_trial(address)
    assert trial.problems() == [] and trial.loaded_all_steps
    return [trial.tensor("loss").value(step) for step in trial.steps()]


@pytest.mark.parametrize(
    "habits",
    [
        {},
        {"ranges": False},
        {"listing": None},
        {"gzipped": True},
        {"listing": None, "fallback": True},
        {"label": "text/html"},
        {"head": False},
    ],
    ids=str,
)
def test_a_trial_opens_whatever_the_servers_habits(start, habits):
    assert losses(f"{start(**habits).address}/a b") == [0, 1, 2]


@pytest.mark.parametrize("listing", ["html", "json"])
def test_listings_stand_in_for_a_digest(start, tmp_path, listing):
    shutil.rmtree(tmp_path / "a b/digest")
    assert losses(f"{start(listing=listing).address}/a%20b/") == [0, 1, 2]


@pytest.mark.parametrize(("kind", "ranges"), [("zip", True), ("zip", False), ("gztar", True)])
def test_an_archive_opens_at_a_url(start, tmp_path, kind, ranges):
    name = shutil.make_archive(tmp_path / "run", kind, tmp_path, "a b").rpartition("/")[2]
    host = start(ranges=ranges)
    assert losses(f"{host.address}/{name}?token=1") == [0, 1, 2]
    assert sum(span is None for _, span, _ in host.asked) == (0 if ranges else 1)


def test_a_zip_that_is_replaced_is_not_read_as_the_old_one(start, tmp_path):
    (tmp_path / "a b/large").write_bytes(os.urandom(1 << 20))
    shutil.make_archive(tmp_path / "run", "zip", tmp_path, "a b")
    store = open_store(f"{start().address}/run.zip")
    (tmp_path / "run.zip").write_bytes(bytes(2 << 20))
    with pytest.raises(IndexReaderException, match="replaced since it was opened"):
        store.read("large")


def test_neighbouring_ranges_are_one_request_and_connections_are_kept(start, tmp_path):
    content = bytes(range(251)) * 1000
    (tmp_path / "file").write_bytes(content)
    host = start()
    store = open_store(host.address)
    assert store.size("file") == len(content)
    store.concurrency = 1
    spans = [(200_000, 9), (5, 10), (0, 7), (20_000, 3), (len(content) - 2, 8)]
    replies = serve(store, [(0, "file", *span) for span in spans])
    assert replies == [(0, content[offset : offset + size]) for offset, size in spans]
    assert [span for _, span, _ in host.asked[1:]] == [
        "bytes=200000-200008",
        "bytes=0-20002",
        "bytes=250998-251005",
    ]
    assert len({connection for _, _, connection in host.asked}) == 1


@pytest.mark.parametrize("gzipped", [False, True])
def test_a_file_over_the_limit_is_not_read_whole(start, tmp_path, monkeypatch, gzipped):
    monkeypatch.setattr(http, "MOST_WHOLE_FILE_BYTES", 100)
    (tmp_path / "file").write_bytes(bytes(101))
    replies = serve(open_store(start(gzipped=gzipped).address), [(0, "file", 0, 0), (2, "file", 0, 0)])
    assert replies == [(4, b""), (0, (101).to_bytes(8, "little"))]


def test_a_busy_server_a_dropped_connection_and_a_cut_answer_are_tried_again(start, tmp_path):
    def cut(request):
        request.close_connection = True
        return request.send(200, b"wh", {"Content-Length": 5})

    def drop(request):
        request.close_connection = True
        return True

    (tmp_path / "file").write_bytes(b"whole")
    faults = [drop, cut, lambda request: request.send(503, headers={"Retry-After": "0"})]
    assert (
        open_store(start(lambda request: faults and faults.pop(0)(request)).address).read("file") == b"whole"
    )
    host = start(cut)
    with pytest.raises(StoreUnavailable, match="file: the request failed"):
        open_store(host.address).read("file")
    assert len(host.asked) == 4


def test_a_query_goes_with_each_request_but_not_into_names_or_to_another_host(start):
    other = start()
    host = start(
        lambda request: request.send(302, headers={"Location": other.address + urlsplit(request.path).path})
    )
    trial = create_trial(f"{host.address}/a b?token=secret")
    assert pickle.loads(pickle.dumps(trial)).steps() == [0, 1, 2]
    assert "secret" not in f"{trial!r} {trial.name} {trial.path} {other.asked}"
    assert all(path.endswith("?token=secret") for path, _, _ in host.asked)


def test_a_redirect_does_not_lead_to_a_local_file(start, tmp_path):
    host = start(lambda request: request.send(302, headers={"Location": (tmp_path / "a b").as_uri()}))
    with pytest.raises(StoreUnavailable, match="a redirect to an address that cannot be read"):
        create_trial(host.address)


def test_failures_are_worded_as_in_node(start, tmp_path):
    shutil.rmtree(tmp_path / "a b/digest")
    plain = start(listing=None).address
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in [
            f"{plain}/a b",
            f"{plain}/none.zip",
            plain.replace("//", "//me:secret@"),
            f"http://127.0.0.1:{deaf.getsockname()[1]}/run.zip",
            *(start(lambda request, status=status: request.send(status)).address for status in (401, 403)),
        ]:
            with pytest.raises(SMDebugError) as raised:
                create_trial(f"{address}?token=secret")
            told = run(BUILD / "js/cli.js", "info", f"{address}?token=secret", status=2).stderr
            assert str(raised.value) in told and "secret" not in told


@pytest.mark.parametrize("shift", [(1, 1), (-1, -1), (0, -1)])
def test_a_range_that_a_proxy_has_shifted_or_cut_is_refused(start, shift):
    def shifting(handler):
        if span := re.fullmatch(r"bytes=([1-9]\d*)-(\d+)", handler.headers["Range"] or ""):
            handler.headers.replace_header(
                "Range", f"bytes={int(span[1]) + shift[0]}-{int(span[2]) + shift[1]}"
            )

    with pytest.raises(StoreRefused, match=r"asked for bytes \d+-\d+, and sent bytes .*any proxy"):
        losses(f"{start(shifting).address}/a b")
