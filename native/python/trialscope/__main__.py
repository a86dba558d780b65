"""python -m trialscope view | check | run | upload"""

import argparse
import contextlib
import os
import sys
import warnings
from pathlib import Path
from socketserver import ThreadingMixIn
from typing import NoReturn
from urllib.parse import quote
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

from trialscope import __version__, create_trial
from trialscope._messages import printable, tell
from trialscope._paths import readable_location
from trialscope._server import SITE, Mount, ViewerApp, data_mount
from trialscope._source import Source, find_runs
from trialscope._stores import open_store
from trialscope.exceptions import SMDebugError, TrialscopeWarning

_PACKAGE = Path(__file__).parent
_DEFAULT_PORT = 6007
_LOOPBACK = "127.0.0.1"


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 128


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


def _fail(message: str) -> NoReturn:
    tell(message)
    sys.exit(2)


def _listen(app: ViewerApp, port: int | None) -> _Server:
    try:
        return make_server(_LOOPBACK, _DEFAULT_PORT if port is None else port, app, _Server, _QuietHandler)
    except (OSError, OverflowError) as error:
        if port is None:
            return _listen(app, 0)
        _fail(f"The server cannot start ({error}). Choose another --port.")


def _view(path: str, port: int | None) -> None:
    try:  # a wrong path is better heard of here than in the browser
        store = open_store(readable_location(path, "The path"))
        if not find_runs(store):
            Source(store).ask("refresh")  # which says what is there instead
    except SMDebugError as error:
        _fail(str(error))
    trials = data_mount(store)
    prefix = trials.prefix.removeprefix("/")
    app = ViewerApp([trials, Mount("/", SITE, False)])
    with _listen(app, port) as server, contextlib.suppress(KeyboardInterrupt):
        print(f"Serving {printable(path)}. Open this address, and press Ctrl-C when done:")
        print(
            f"http://{_LOOPBACK}:{server.server_port}/?trial={quote(quote(os.fsencode(prefix)))}", flush=True
        )
        server.serve_forever()


def _check(options: argparse.Namespace) -> NoReturn:
    try:
        with warnings.catch_warnings(action="ignore", category=TrialscopeWarning):  # the report has them
            trial = create_trial(
                options.path, attempt=options.attempt, timeout=options.wait if options.follow else 0
            )
            report = trial.check(
                options.rule,
                baseline=options.baseline,
                strict=options.strict,
                config=options.config,
                follow=options.follow,
            )
        formatted = trial.format_report(report, "json" if options.json else options.format)
        sys.stdout.buffer.write((trial.format_report(report) if options.output else formatted).encode())
        if options.output:
            output = Path(options.output)
            output.parent.mkdir(parents=True, exist_ok=True)
            output.write_text(formatted, encoding="utf-8")  # in place, as it may be a link or a device
    except (SMDebugError, OSError) as error:
        _fail(str(error))
    sys.exit(report["status"])


def _add_check_options(check: argparse.ArgumentParser) -> None:
    check.add_argument("path", help="the trial: a folder, an archive or an s3:// address")
    check.add_argument(
        "--rule",
        action="append",
        metavar="NAME[:KEY=VALUE,...]",
        help='only this rule; repeat for more, or "defaults"',
    )
    check.add_argument("--config", metavar="FILE", help="a JSON file of rules and their parameters")
    check.add_argument("--baseline", metavar="TRIAL", help="also fail where the run parts from this one")
    check.add_argument("--strict", action="store_true", help="fail on warnings too")
    check.add_argument(
        "--follow", action="store_true", help="check a running job until a rule fails or it ends"
    )
    check.add_argument(
        "--wait", type=int, default=300, metavar="SECONDS", help="with --follow, for the trial to appear"
    )
    check.add_argument("--attempt", type=int, metavar="N", help="check an earlier attempt of a resumed run")
    check.add_argument("--format", choices=["text", "json", "junit", "markdown"], default="text")
    check.add_argument("--json", action="store_true", help="the same as --format json")
    check.add_argument("-o", "--output", metavar="FILE", help="write the report there, and print it as text")


def _upload() -> NoReturn:
    status, count = 0, 0
    try:
        from trialscope._upload.staging import left_over, staging_root
        from trialscope._upload.uploader import upload_left_over
    except SMDebugError as error:
        _fail(str(error))
    for staging in left_over():
        count += 1
        try:
            upload_left_over(staging)
            print(
                printable(
                    f"Uploaded the rest of {staging.destination.worker} to {staging.destination.address}."
                )
            )
        except SMDebugError as error:
            tell(str(error))
            status = 2
    if count == 0:
        print(printable(f"Nothing is left over in {staging_root()}."))
    sys.exit(status)


def _run(arguments: list[str]) -> NoReturn:
    """By way of the environment, so that the script's own subprocesses get the alias too."""
    search_path = [str(_PACKAGE.absolute() / "_alias"), os.environ.get("PYTHONPATH", "")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, search_path))}
    os.execve(sys.executable, [sys.executable, *arguments], environment)


def _main(arguments: list[str]) -> None:
    if arguments[:1] == ["run"] and arguments[1:] not in ([], ["-h"], ["--help"]):
        _run(arguments[1:])
    parser = argparse.ArgumentParser(
        prog="python -m trialscope", description="Records and shows a run's tensors."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    view = commands.add_parser("view", help="serve the viewer, to this machine alone")
    view.add_argument("path", help="a trial or a folder of them, on disk, in an archive or on S3")
    view.add_argument(
        "--port", type=int, help=f"{_DEFAULT_PORT} by default, or any free one if that is taken"
    )
    _add_check_options(commands.add_parser("check", help="name the first thing that went wrong"))
    run = commands.add_parser("run", help="run a script written for smdebug, unchanged")
    run.add_argument("script", help="a file, or -m and a module")
    run.add_argument("arguments", nargs="*", default=[], help="passed on to the script")
    commands.add_parser("upload", help="send to S3 what stopped jobs have left on this machine")
    options = parser.parse_args(arguments)
    if options.command == "check":
        _check(options)
    if options.command == "upload":
        _upload()
    _view(options.path, options.port)


if __name__ == "__main__":
    _main(sys.argv[1:])
