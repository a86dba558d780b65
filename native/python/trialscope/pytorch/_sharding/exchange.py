"""Adds up small arrays over some workers, through the store of their process group.

A collective would hang if one of them were not recording. Here each leaves its share and goes on, the last to
come adds them up, and one that then finds no sums waits only briefly, and only a few times in a run.
"""

import base64
import hashlib
import json
import time
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trialscope._recorder.workers import store_key
from trialscope.pytorch._tensors import this_worker

Sums = dict[str, NDArray[Any]]

_WAITS = (8.0, 4.0, 2.0)  # in seconds. Each that runs out is used up, and after the last there is no exchange
_PAUSE_PER_WORKER, _LONGEST_PAUSE = 5e-5, 0.02  # one process answers the polls of them all
_LEFT = -(1 << 30)  # is added to the count of members by one that leaves
# Workers may spell their folder differently, so they match their runs by order.
_opened: Counter[str] = Counter()


def _encoded(sums: Sums, member: int = 0) -> bytes:
    """Some stores, such as a FileStore, do not append a value to one that equals it. So it is signed."""
    fields = {key: (each.dtype.str, base64.b64encode(each.tobytes()).decode()) for key, each in sums.items()}
    return json.dumps([fields, member]).encode() + b"\n"


def _added(lines: Iterable[bytes]) -> Sums:
    sums: Sums = {}
    with np.errstate(all="ignore"):
        for line in sorted(lines):  # so that the order in which they came does not change the rounding
            for key, (dtype, text) in json.loads(line)[0].items():
                sums[key] = sums.get(key, 0) + np.frombuffer(base64.b64decode(text), dtype)
    return sums


class Exchange:
    """Every worker must have made its own before any collects, as it has if a backward pass lies between."""

    def __init__(self, store: Any, ranks: Collection[int], subject: str = "") -> None:
        """`ranks` include this worker's. `subject` tells apart the models that they train together."""
        name = hashlib.sha256(f"{sorted(ranks)}{subject}".encode()).hexdigest()[:16]
        self._store, self._size, self._waits = store, len(ranks), list(_WAITS)
        self._is_first = this_worker().rank == 0
        self._last: str | None = None  # the turn whose sums were last collected
        self.failure: str | None = None  # why there are no more sums, as a clause
        while True:  # past those that others have opened and left without this worker
            self._prefix = store_key("sums", name, _opened[name])
            _opened[name] += 1
            self._member = self._count_members(1)
            if self._member > 0:
                break

    def post(self, turn: str, share: Sums) -> None:
        """It does not wait for the others. Arrays under one key are of one size, and come back flat."""
        if self.failure is not None:
            return
        key = f"{self._prefix}/{turn}"
        try:
            self._store.append(f"{key}/shares", _encoded(share, self._member))
            if self._store.add(f"{key}/count", 1) == self._size == self._count_members():
                shares = self._store.get(f"{key}/shares").splitlines()
                self._store.set(f"{key}/sums", _encoded(_added(shares)))
                earlier = [] if self._last is None else [f"{self._last}/sums", f"{self._last}/takers"]
                for spent in f"{key}/shares", f"{key}/count", *earlier:
                    self._store.delete_key(spent)
        except RuntimeError as error:
            self._note_failed_store(error)

    def collect(self, turn: str) -> Sums | None:
        """Of what was last posted. None if some worker has posted nothing."""
        key = f"{self._prefix}/{turn}"
        try:
            if self.failure is None and self._wait_for(f"{key}/sums"):
                sums, self._last = _added([self._store.get(f"{key}/sums")]), key
                self._store.add(f"{key}/takers", 1)
                return sums
        except RuntimeError as error:
            self._note_failed_store(error)
        return None

    def close(self) -> None:
        """The store may end with rank 0. So that stays until the others are done, and they leave it alone."""
        if self.failure is None and self._is_first:
            deadline = time.monotonic() + _WAITS[-1]
            with suppress(RuntimeError):
                while self._last is not None and self._store.add(f"{self._last}/takers", 0) < self._size:
                    if time.monotonic() > deadline:
                        break
                    time.sleep(_LONGEST_PAUSE)
                self._count_members(_LEFT)
        self.failure = self.failure or "the run has ended"

    def _leave(self, failure: str) -> None:
        """So that no other worker waits for this one."""
        self.failure = failure
        self._count_members(_LEFT)

    def _count_members(self, change: int = 0) -> int:
        return int(self._store.add(f"{self._prefix}/members", change))

    def _wait_for(self, key: str) -> bool:
        """By polling, since the store's own wait holds up its other users, and logs its end."""
        shortest = _PAUSE_PER_WORKER * self._size
        deadline, pause = time.monotonic() + self._waits[0], shortest
        while not self._store.check([key]):
            if self._count_members() < self._size and not self._store.check([key]):
                self._leave("some of the workers are not recording")
                return False
            if time.monotonic() > deadline:
                del self._waits[0]
                if not self._waits:
                    self._leave("some of the workers have stopped recording, or record other steps")
                return False
            time.sleep(pause)
            pause = max(min(pause * 2, _LONGEST_PAUSE), shortest)
        return True

    def _note_failed_store(self, error: RuntimeError) -> None:
        self.failure = f"the workers' store has failed ({error!r:.200})"
