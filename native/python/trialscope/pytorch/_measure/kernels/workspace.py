"""The memory in which a stream's kernels leave their figures, until one copy takes them to the host."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import le
from typing import NamedTuple

import numpy as np
import torch

from trialscope import _native
from trialscope._arrays import Array, Reading
from trialscope.pytorch._measure import streams
from trialscope.pytorch._measure.kernels import launches, layout, measuring

_TABLE, _RECORD, _ROW = layout.TABLE.value, layout.RECORD.value, layout.ROW.value
MOST_TABLES = 1024
_FIRST_SIZES = 128, 1 << 13, 1 << 12  # in tables, records and loose words
_MOST_SIZES = MOST_TABLES, 1 << 18, 1 << 17
_NO_ROOM = 0, 0, 0

# The host cannot know how many slots are filled, so it copies a growing allowance for each row.
# Any more stay on the device, and cost a second copy.
_FIRST_ALLOWANCE, _MOST_ALLOWANCE, _SPARE_SLOTS = 192, 768, 1 << 13


class _Sealed(NamedTuple):
    host: torch.Tensor
    spill: torch.Tensor
    loose: int
    room: int
    readings: list[Reading]
    loose_takers: list[tuple[int, int, Callable[[Array], None]]]


class Workspace:
    """The parcel has loose words below its origin, and from there up what pack_kernel writes."""

    def __init__(self, queue: streams.Queue) -> None:
        self._queue = queue
        self._allowance = _FIRST_ALLOWANCE
        self.ledger = _native.Ledger()
        self._loose_takers: list[tuple[int, int, Callable[[Array], None]]] = []
        self._sealed: list[Callable[[], None]] = []
        self._allocate(*_FIRST_SIZES)

    def reserve(
        self, readings: Sequence[Reading], records: int, most_slots: int, loose: int = 0
    ) -> tuple[int, int, int]:
        """Gives the addresses of a table for each reading, of the records, and of `loose` words of zeros."""
        while (addresses := self.ledger.claim(readings, records, most_slots, loose)) is None:
            self._make_room(len(readings), records, loose)
        return addresses

    def deliver_loose(self, count: int, take: Callable[[Array], None]) -> None:
        """Of the words that were reserved last, once their kernel has been launched."""
        self._loose_takers.append((self.ledger.loose_words, count, take))

    def send(self) -> list[Callable[[], None]]:
        """Gives what to call once the stream has come this far."""
        self._seal()
        sealed, self._sealed = self._sealed, []
        return sealed

    def _make_room(self, tables: int, records: int, loose: int) -> None:
        used = self.ledger
        wanted = used.tables + tables, used.records + records, used.loose_words + loose
        self._seal()
        grown = tuple(
            size if want <= size else max(size, need, min(2 * want, most))
            for size, want, need, most in zip(
                self._sizes, wanted, (tables, records, loose), _MOST_SIZES, strict=True
            )
        )
        was_interrupted = all(map(le, wanted, self._sizes))  # or there would have been room
        if grown != self._sizes or was_interrupted:
            self._allocate(*grown)

    def _allocate(self, tables: int, records: int, loose: int) -> None:
        device, parcel_size = self._queue.device, loose + 1 + tables * (_ROW + _MOST_ALLOWANCE) + _SPARE_SLOTS
        self.ledger.lay_out(_NO_ROOM, _NO_ROOM, _NO_ROOM)  # or Ctrl-C could leave it with freed memory
        with torch.inference_mode(False):  # or it could not be cleared outside that mode
            memory = torch.zeros(
                tables * _TABLE + parcel_size + records * _RECORD, dtype=torch.int64, device=device
            )
            self._tables, self._parcel, rest = memory.split([tables * _TABLE, parcel_size, records * _RECORD])
        self._tables_address: int = self._tables.data_ptr()
        self._origin_address: int = self._parcel.data_ptr() + 8 * loose
        self._sizes = tables, records, loose
        self.ledger.lay_out(
            (self._tables_address, 8 * _TABLE, tables),
            (rest.data_ptr(), 8 * _RECORD, records),
            (self._origin_address, -8, loose),
        )

    def _seal(self) -> None:
        used, origin = self.ledger, self._sizes[2]
        rows, loose, most_slots = used.tables, used.loose_words, used.slots
        if not (rows or loose or used.records):
            return
        room = min(rows * self._allowance + _SPARE_SLOTS, most_slots)
        with streams.on(self._queue):
            spill = self._parcel.new_empty(most_slots - room)
            if rows:
                arguments = self._tables_address, self._origin_address, room, spill.data_ptr()
                launches.launch(measuring.pack_kernel, self._queue, rows, arguments, ())
            host = streams.to_host(self._parcel[origin - loose : origin + 1 + rows * _ROW + room])
            torch._foreach_zero_(
                [self._parcel[origin - loose : origin + 1], self._tables[: max(rows, 1) * _TABLE]]
            )
        sealed, self._loose_takers = _Sealed(host, spill, loose, room, used.clear(), self._loose_takers), []
        self._sealed.append(partial(self._deliver, sealed))

    def _deliver(self, sealed: _Sealed) -> None:
        words, origin = sealed.host.numpy(), sealed.loose
        for depth, count, take in sealed.loose_takers:
            take(words[origin - depth : origin - depth + count])
        filled, rows = int(words[origin]), words[origin + 1 :]
        if 4 * filled > 3 * (len(sealed.readings) * self._allowance + _SPARE_SLOTS):
            self._allowance = min(2 * self._allowance, _MOST_ALLOWANCE)
        if filled > sealed.room:
            with streams.aside(self._queue.device):  # so as not to wait for the loop
                rows = np.concatenate([rows, sealed.spill[: filled - sealed.room].cpu().numpy()])
        _native.from_device_rows(rows, sealed.readings)
