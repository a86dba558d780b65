"""Spreads calls to the core over threads, and gives their outcomes back in order."""

import json
import os
import struct
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from trialscope import _native


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _perform(path: str, call: object) -> bytes:
    """Laid out as shared/command/index/step_records.c takes it. The core works without the GIL."""
    request = os.fsencode(json.dumps(call, ensure_ascii=False))
    try:
        failed, content = False, bytes(_native.Reader(os.fsencode(path)).ask(request, None)[1])
    except _native.Error as error:
        failed, content = True, os.fsencode(f"{error.args[1]}\0")
    return struct.pack("<II", failed, len(content)) + content


class _Pool:
    def __init__(self, path: str, threads: int) -> None:
        self.path = path
        self.executor = ThreadPoolExecutor(threads)
        self.outcomes: deque[Future[bytes]] = deque()


_pool: _Pool


def start(path: str, threads: int) -> None:
    global _pool
    _pool = _Pool(path, threads)


def run(calls: list[object], most: int) -> bytes:
    outcomes = _pool.outcomes
    outcomes.extend(_pool.executor.submit(_perform, _pool.path, call) for call in calls)
    ready = [outcomes.popleft().result()]
    while len(ready) < most and outcomes and outcomes[0].done():
        ready.append(outcomes.popleft().result())
    return b"".join(ready)


def stop() -> None:
    _pool.executor.shutdown(cancel_futures=True)
