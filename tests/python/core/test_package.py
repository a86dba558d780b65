import re
import signal
import sys
import urllib.error
import urllib.request
import zipfile
from http.client import HTTPConnection

import pytest
from support import BUILD, ROOT, finish, run, script, start

import trialscope
from trialscope.core.access_layer.utils import training_has_ended
from trialscope.core.collection_manager import CollectionManager
from trialscope.core.writer import FileWriter


def test_importing_loads_nothing_but_numpy_and_opens_no_socket(tmp_path):
    source = """
        import sys
        sys.addaudithook(lambda event, _: event.startswith("socket.") and print(event))
        before = set(sys.modules)
        import trialscope, trialscope.trials, trialscope.core.writer
        import trialscope.core.hook, trialscope.analysis.utils
        print(*sorted({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names))
    """
    assert run(*script(tmp_path, source)).stdout.split() == ["numpy", "trialscope"]


def test_modes_is_both_smdebugs_enum_and_a_module():
    from trialscope.modes import TRAIN

    assert trialscope.modes.TRAIN is TRAIN is trialscope.modes["TRAIN"]


def test_make_installs_the_package(tmp_path):
    shown = run(
        ROOT / ".venv/bin/python", "-m", "trialscope", "--version", cwd=tmp_path, PYTHONPATH=""
    ).stdout
    assert shown.strip() == trialscope.__version__


def test_the_wheel_is_for_the_stable_abi_and_whole(tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*-cp311-abi3-*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    for name in ("_site/index.html", "_site/trialscope.wasm", "py.typed", "_alias/smdebug/__init__.py"):
        assert (tmp_path / "site/trialscope" / name).is_file()
    found = run(
        sys.executable, "-c", "import trialscope; print(trialscope.__file__)", PYTHONPATH=tmp_path / "site"
    )
    assert found.stdout.startswith(str(tmp_path))


def test_the_extension_exports_only_its_entry_point():
    symbols = run("nm", "-D", "--defined-only", BUILD / "python/trialscope/_native.abi3.so").stdout
    assert re.findall(r"\S+$", symbols, re.MULTILINE) == ["PyInit__native"]


def test_run_gives_a_script_and_its_subprocesses_trialscope_as_smdebug(tmp_path):
    source = """
        import multiprocessing, sys
        import smdebug.core.writer, trialscope.exceptions
        from smdebug import SaveConfig, modes
        from smdebug.exceptions import NoMoreData

        def show():
            print(smdebug.core.writer.FileWriter.__module__, modes.TRAIN.name, flush=True)

        if __name__ == "__main__":
            assert NoMoreData is trialscope.exceptions.NoMoreData
            child = multiprocessing.get_context("spawn").Process(target=show)
            child.start(), child.join()
            print(sys.argv[1:])
            import smdebug.profiler
    """
    python, path = script(tmp_path, source)
    result = run(python, "-m", "trialscope", "run", path, "--help", "a b", status=1)
    assert result.stdout == "trialscope.core.writer TRAIN\n['--help', 'a b']\n"
    assert "trialscope has nothing in place of smdebug.profiler" in result.stderr


@pytest.fixture
def viewed(tmp_path):
    trial = tmp_path / "run #1 é"
    with FileWriter(trial, "worker_0") as writer:
        writer.write_tensor(1.0, "loss")
    CollectionManager().export(trial, "worker_0_collections.json")
    training_has_ended(trial)
    (trial / "<b>.html").write_text("0123456789")
    (tmp_path / "secret").write_text("no")
    (trial / "link").symlink_to(tmp_path / "secret")
    server = start(sys.executable, "-m", "trialscope", "view", trial, "--port", "0", PATH="")
    server.stdout.readline()
    site, _, query = server.stdout.readline().strip().partition("?trial=")
    yield site, site + urllib.parse.unquote(query)
    server.send_signal(signal.SIGINT)
    assert finish(server).stderr == ""


def fetch(address, **headers):
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            urllib.request.Request(address, headers=headers)
        )
    except urllib.error.HTTPError as error:
        return error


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
    assert fetch(trial + "link").status == 403
    assert fetch(trial + "%2E%2E/secret").status == 403
    assert fetch(trial + "missing").status == fetch(trial + "%00").status == 404
    assert fetch(trial, Host="example.test").status == 403
    connection = HTTPConnection(site.split("/")[2])
    connection.request("DELETE", "/")
    assert connection.getresponse().status == 405


def test_view_names_a_wrong_folder(tmp_path):
    assert (
        str(tmp_path / "nowhere")
        in run(sys.executable, "-m", "trialscope", "view", tmp_path / "nowhere", status=2).stderr
    )
