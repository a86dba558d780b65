"""Checks and times trialscope on a GPU, in under eight minutes, and writes a report as it goes.

Each part is a process of its own, so one that crashes or hangs costs only its own lines. All of them start at
once, to check and to compile. Those that are timed then take the GPU in turns.
"""

import argparse
import contextlib
import importlib
import multiprocessing
import os
import signal
import sys
import time
import traceback
from multiprocessing.connection import wait
from pathlib import Path

# In seconds. The timed parts must be ready by the first, and each has a share of what is left.
READY_BY, DONE_BY = 310, 450
SHARDS = 6  # of the figures' checks, most of whose time goes to compiling a kernel for each dtype
PARTS = {
    "machine": ("whole_runs", "machine"),
    **{f"figures {at + 1}": ("kernel_runs", "figures", at, SHARDS) for at in range(SHARDS)},
    "waits": ("whole_runs", "waits"),
    "NaN": ("whole_runs", "planted_nan"),
    "speed": ("kernel_runs", "speed"),
    **{
        f"{model} {how}": ("whole_runs", "overhead", model, how == "compiled")
        for how in ("eager", "compiled")
        for model in ("GPT-2", "ResNet-50")
    },
}


class Part:
    """What a part's own process has of the run."""

    def __init__(self, pipe, is_small):
        self._pipe, self.is_small, self.device = pipe, is_small, "cpu" if is_small else "cuda"

    def say(self, line):
        self._pipe.send(("line", line))

    def fail(self, line):
        self._pipe.send(("failure", line))

    def wait_for_turn(self):
        """Gives the seconds for which it has the GPU to itself."""
        self._pipe.send(("ready", ""))
        return self._pipe.recv()


def perform(pipe, is_small, module, function, *arguments):
    os.setpgid(0, 0)  # so that it can be ended with its compilers
    part = Part(pipe, is_small)
    try:
        getattr(importlib.import_module(module), function)(part, *arguments)
    except Exception:
        part.fail(f"\n\n```\n{traceback.format_exc()[-3000:]}```\n")
    pipe.send(("done", ""))


class Run:
    def __init__(self, names, is_small, report, began):
        self._report, self._began, self.failures = report, began, 0
        self._running, self._ready = {}, {}
        context = multiprocessing.get_context("fork")
        for name in names:
            ours, theirs = context.Pipe()
            process = context.Process(target=perform, args=(theirs, is_small, *PARTS[name]))
            process.start()
            theirs.close()
            self._running[ours] = name, process

    def complete(self):
        try:
            self._listen(READY_BY)
            turns = sorted(self._ready.items(), key=lambda each: list(PARTS).index(each[1][0]))
            for at, (pipe, _) in enumerate(turns):
                share = (DONE_BY - self.elapsed()) / (len(turns) - at)
                self._running[pipe] = self._ready.pop(pipe)
                with contextlib.suppress(BrokenPipeError):  # listening finds that it has died
                    pipe.send(min(share / 2, 20))
                self._listen(self.elapsed() + share)
        finally:
            for _, process in [*self._running.values(), *self._ready.values()]:
                self._end(process)

    def elapsed(self):
        return time.monotonic() - self._began

    def write(self, line):
        print(line, flush=True)
        print(line, file=self._report, flush=True)

    def _listen(self, deadline):
        while self._running and (pipes := wait(self._running, max(deadline - self.elapsed(), 0))):
            for pipe in pipes:
                try:
                    kind, text = pipe.recv()
                except (EOFError, ConnectionError):
                    kind, text = "death", "its process died"
                self._take(pipe, kind, text)
        for pipe in list(self._running):
            self._take(pipe, "death", "it ran out of time")

    def _take(self, pipe, kind, text):
        name, _ = self._running[pipe]
        if text:
            self.failures += kind != "line"
            self.write(f"- **{name}**: {'' if kind == 'line' else 'FAILED: '}{text}")
        if kind == "ready":
            self._ready[pipe] = self._running.pop(pipe)
        elif kind in ("done", "death"):
            self._end(self._running.pop(pipe)[1])

    def _end(self, process):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()


def main():
    began, parser = time.monotonic(), argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"run only those whose names hold one of these: {', '.join(PARTS)}"
    )
    parser.add_argument(
        "--small", action="store_true", help="try it on the CPU, where its times mean nothing"
    )
    parser.add_argument("--report", type=Path, default="gpu-report.md", help="where to write (%(default)s)")
    options = parser.parse_args()
    names = [name for name in PARTS if not options.parts or any(each in name for each in options.parts)]
    if not names:
        parser.error(f"no part is named so. They are {', '.join(PARTS)}")
    os.environ |= {"HF_HUB_OFFLINE": "1", "TRITON_INTERPRET": str(int(options.small))}
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1" if options.small else "4")
    importlib.import_module("torch._dynamo")  # once for all. A fork could not use a GPU that was touched here

    with options.report.open("w") as report:
        run = Run(names, options.small, report, began)
        run.write(f"# trialscope on {'the CPU, as a trial of this kit' if options.small else 'a GPU'}\n")
        run.complete()
        run.write(f"\n{run.failures} failed, in {run.elapsed():.0f} s.")
    sys.exit(run.failures > 0)


if __name__ == "__main__":
    main()
