"""Spreads calls to the core over threads, and gives their outcomes back in order."""

import json
import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from trialscope import _native


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _perform(path: str, call: object) -> bytes:
    """Laid out as shared/command/index/step_records.c takes it. The core works without the GIL."""
    try:
        _, answer = _native.Reader(os.fsencode(path)).ask(os.fsencode(json.dumps(call, ensure_ascii=False)), None)
    except _native.Error as error:
        return b"\0" + os.fsencode(error.args[1])
    return b"\1" + answer


class _Pool:
    def __init__(self, path: str, threads: int) -> None:
        self.path = path
        self.executor = ThreadPoolExecutor(threads)
        self.outcomes: deque[Future[bytes]] = deque()


_pool: _Pool


def start(path: str, threads: int) -> None:
    global _pool
    _pool = _Pool(path, threads)


def take_next(calls: list[object]) -> bytes:
    _pool.outcomes.extend(_pool.executor.submit(_perform, _pool.path, call) for call in calls)
    return _pool.outcomes.popleft().result()


def stop() -> None:
    _pool.executor.shutdown(cancel_futures=True)
