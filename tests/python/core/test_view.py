"""trialscope view"""

import os

import pytest
from jobs import Job
from support import fetch, viewing

from trialscope._command import view


@pytest.fixture
def viewed(tmp_path):
    """A folder of runs."""
    runs = tmp_path / "runs #1 é"
    Job(runs / "a").train(range(2)).close()
    (runs / "<b>.html").write_text("0123456789")
    (tmp_path / "secret").write_text("no")
    (runs / "link").symlink_to(tmp_path / "secret")
    (runs / "up").symlink_to(tmp_path)
    os.mkfifo(runs / "pipe")
    with viewing(runs) as addresses:
        yield addresses


def test_view_serves_the_page_listings_and_ranges_with_no_node(viewed):
    site, trial = viewed
    assert b"trialscope" in fetch(site).read()
    assert fetch(site + "trialscope.wasm").headers["Content-Type"] == "application/wasm"
    assert '<a href="%3Cb%3E.html">&lt;b&gt;.html</a>' in fetch(trial).read().decode()
    part = fetch(trial + "%3Cb%3E.html", Range="bytes=2-4")
    assert (part.status, part.read(), part.headers["Content-Range"]) == (206, b"234", "bytes 2-4/10")
    assert part.headers["Content-Type"] == "application/octet-stream"
    assert fetch(trial + "%3Cb%3E.html", Range="bytes=10-").status == 416


def test_view_serves_nothing_else(viewed):
    site, trial = viewed
    for path in ("link", "up/", "up/secret", "../secret", "%2E%2E/secret", "a/..%2F..%2Fsecret", "/etc/"):
        assert fetch(trial + path).status == fetch(trial + path, "HEAD").status == 403, path
    assert fetch(site + "../__init__.py").status == 403
    assert fetch(trial + "pipe").status == 404
    assert fetch(trial + "missing").status == fetch(trial + "%00").status == 404
    assert fetch(trial, Host="example.test").status == 403
    assert fetch(site, Host="localhost.example.test").status == 403
    assert fetch(site, "DELETE").status == 405


def test_view_bundles_pieces_and_leaves_out_what_it_may_not_or_cannot_send(viewed):
    _, trial = viewed

    def bundle(header):
        return fetch(trial, **{"Trialscope-Bundle": header})

    assert "Trialscope-Bundle" in fetch(trial).headers
    for piece in ("link=0+2", "..%2Fsecret=0+2", "pipe=0+1", "a=0+1", "%00=0+1", "..%2F=0+9999", ".%2F=0+1"):
        answer = bundle(f"{piece},%3Cb%3E.html=2+3")
        assert answer.headers["Content-Type"] == "application/x-trialscope-bundle"
        assert answer.read() == b"\xff\xff\xff\xff\3\0\0\0" + b"234", piece
    assert bundle("%3Cb%3E.html=9+2").read() == b"\1\0\0\0" + b"9"
    assert b"<b>.html" in bundle(".%2F=0+9999").read()[4:].split(b"\0")
    for header in ("link", "link=0+5000000", ",".join(["link=0+1"] * 33)):
        assert bundle(header).status == 400, header


def test_view_listens_on_loopback_alone(tmp_path):
    view.listen(str(tmp_path), "runs", 0)
    with view._servers.pop() as server:
        assert server.socket.getsockname()[0] == "127.0.0.1"
