"""Runs scripts in forks of one process that has imported a framework, which takes a new one several seconds.

`start(*preloaded.python(), script)` stands for `start(sys.executable, script)`. The script has the command's
streams, folder, variables and signals, and ends as any interpreter does. What happens as Python starts, or as
the framework is imported, can be tested only in a new process.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import select
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import types

STREAMS = [0, 1, 2]


@functools.cache
def python(interpreter=sys.executable, framework="torch"):
    """The words of a command that come before the script."""
    from support import ENVIRONMENT

    folder = tempfile.TemporaryDirectory()
    address = f"{folder.name}/socket"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        command = [interpreter, __file__, "serve", str(listener.fileno()), framework]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        server = subprocess.Popen(
            command, env=ENVIRONMENT | {"PYTHONPATH": ""}, pass_fds=[listener.fileno()], **pipes
        )
    atexit.register(lambda: (server.kill(), server.communicate(), folder.cleanup()))
    return sys.executable, "-IS", __file__, "ask", address


def put_python_in(folder):
    """For shell commands: a `python` that runs scripts in this way, if `folder` is first on their PATH."""
    folder.mkdir(exist_ok=True)
    (folder / "python").write_text(f'#!/bin/sh\nexec {shlex.join(python())} "$@"\n')
    (folder / "python").chmod(0o755)


def ask(address, *words):
    """Stands in for the fork: passes signals on to it, and ends as it did."""
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address)
    socket.send_fds(connection, [b"\0"], STREAMS)
    connection.sendall(json.dumps([words, os.getcwd(), dict(os.environ)]).encode() + b"\n")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: connection.send(b"%d\n" % number))
    status = int(connection.recv(16))
    if status < 0:
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status)


def import_torch():
    sys.modules["triton"] = None  # which would report leaks at exit, from a frozen heap
    importlib.import_module("torch._dynamo")  # as any optimizer does
    del sys.modules["triton"]


def serve(descriptor, framework):
    gc.disable()
    import numpy as np

    import_torch() if framework == "torch" else importlib.import_module(framework)
    gc.freeze()  # or else each fork's collections copy every page, and so does its exit
    gc.enable()
    with (
        accept_in_a_fork(socket.socket(fileno=int(descriptor))) as connection,
        connection.makefile() as lines,
    ):
        streams = socket.recv_fds(connection, 1, len(STREAMS))[1]
        words, folder, variables = json.loads(lines.readline())
        if child := os.fork():
            supervise(child, connection, lines)
    if "TRIALSCOPE_LAUNCH" in variables:  # preflight kills a script's whole group
        os.setsid()
    for stream, number in zip(streams, STREAMS, strict=True):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    sys.stdout.reconfigure(line_buffering=bool(variables.get("PYTHONUNBUFFERED")))
    np.random.seed()
    if framework == "torch":
        sys.modules["torch"].seed()
    run_as_main(words)


def accept_in_a_fork(listener):
    """Returns only in a fork, for each connection. The server ends with its input, and so with the tests."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            listener.close()
            return connection
        connection.close()
    sys.exit()


def supervise(child, connection, lines):
    def pass_on_signals():
        with contextlib.suppress(ProcessLookupError):
            for line in lines:
                os.kill(child, int(line))
            os.kill(child, signal.SIGKILL)  # since the stand-in was killed

    threading.Thread(target=pass_on_signals, daemon=True).start()
    try:
        connection.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    finally:
        os._exit(0)


def run_as_main(words):
    """Not by runpy, which would free the script's objects before the exit handlers have run."""
    sys.argv, path = words, os.path.abspath(words[0])
    sys.path[:1] = [os.path.dirname(path), *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    if "TRIALSCOPE_LAUNCH" in os.environ:  # under `watch` or `preflight`, whose own Python would now run
        sys.modules.pop("sitecustomize", None)
        importlib.import_module("sitecustomize")
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = path
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec")
    exec(code, vars(main))


if __name__ == "__main__":
    {"ask": ask, "serve": serve}[sys.argv[1]](*sys.argv[2:])
