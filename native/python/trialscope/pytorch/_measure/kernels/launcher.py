"""Measures, copies and tests the tensors of one stream, with one launch for each call."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial

import numpy as np
import torch

from trialscope._arrays import Array, Reading
from trialscope.pytorch._fingerprints import fingerprint
from trialscope.pytorch._measure import streams
from trialscope.pytorch._measure.kernels import launches, layout, measuring, scanning
from trialscope.pytorch._measure.kernels.layout import KIND_OF
from trialscope.pytorch._measure.kernels.shares import shares_of, unit_programs
from trialscope.pytorch._measure.kernels.workspace import MOST_TABLES, Workspace
from trialscope.pytorch._measure.samples import Findings, Scans, TakeFindings, sample_size

_COPY, _COMPARE, _TEST = layout.COPY.value, layout.COMPARE.value, layout.TEST.value
_SLOTS, _SCANNED = layout.SLOTS.value, layout.SCANNED.value
_NO_UNITS = 0, 0, 0, 0
_BLANKS = 1, 5, 6, 7  # the places of the kernel's `address`, `divisor`, `tables` and `records`


# Raises if the kernel, scanning or not, fails on those kinds.
Check = Callable[[torch.device, bool, int], None]


def _take_findings(take: TakeFindings, words: Array) -> None:
    squares = words.view(np.float64)
    take(Findings(np.sqrt(squares[::3]).tolist(), np.sqrt(squares[1::3]).tolist(), words[2::3].tolist()))


def _take_live_units(take_dead: Callable[[float], None], units: int, flags: Array) -> None:
    take_dead((units - int(np.count_nonzero(flags.view(np.uint8)))) / units)


def _places_of(tensors: Sequence[torch.Tensor]) -> list[tuple[int, int, torch.dtype]]:
    return [(each.data_ptr(), each.numel(), each.dtype) for each in tensors]


def _key_of(tensors: Sequence[torch.Tensor]) -> Hashable:
    return fingerprint(tensors) or tuple(_places_of(tensors))


class Launcher:
    """Tensors are dense, real and not empty. They are read by the time that later work on the stream runs."""

    def __init__(self, queue: streams.Queue, check: Check) -> None:
        self._queue, self._check = queue, check
        self._processors = launches.processors_of(queue.device)
        self._conditions = launches.conditions_for(queue)
        self._groups = launches.Groups(queue.device)
        self._workspace = Workspace(queue)
        self.send = self._workspace.send

    def measure(
        self, tensor: torch.Tensor, reading: Reading, divisor: torch.Tensor | None
    ) -> tuple[object, ...]:
        """Gives the launch, as a Relauncher takes it."""
        count, dtype = reading.form.size, tensor.dtype
        kind, (size, shares) = KIND_OF[dtype], shares_of(count, dtype.itemsize, self._processors, False)
        self._check(self._queue.device, False, 1 << kind)
        places = self._workspace.reserve((reading,), shares, slots := min(count, _SLOTS))
        divisor_address = 0 if divisor is None else divisor.data_ptr()
        arguments = 0, tensor.data_ptr(), count, kind, size, divisor_address, *places, *_NO_UNITS
        call = self._launch(1, shares, arguments, 1 << kind)
        return self._workspace.ledger, reading.form, shares, slots, *call, _BLANKS, self._conditions

    def measure_all(
        self, tensors: Sequence[torch.Tensor], readings: Sequence[Reading], divisor: torch.Tensor | None
    ) -> None:
        if len(tensors) == 1:
            self.measure(tensors[0], readings[0], divisor)
            return
        address = 0 if divisor is None else divisor.data_ptr()
        for at in range(0, len(tensors), MOST_TABLES):
            self._measure_group(tensors[at : at + MOST_TABLES], readings[at : at + MOST_TABLES], address)

    def measure_units(
        self, tensor: torch.Tensor, axis: int, reading: Reading | None, take_dead: Callable[[float], None]
    ) -> None:
        count, dtype, units, workspace = tensor.numel(), tensor.dtype, tensor.shape[axis], self._workspace
        inner = tensor.stride(axis) if units > 1 else count
        slices, programs = unit_programs(count, units, inner, self._processors)
        words, readings = -(-units // 8), () if reading is None else (reading,)
        kind, (size, shares) = (
            KIND_OF[dtype],
            shares_of(count, dtype.itemsize, self._processors, False) if readings else (0, 0),
        )
        self._check(self._queue.device, False, 1 << kind)
        places = workspace.reserve(readings, shares, min(count, _SLOTS) if readings else 0, words)
        arguments = 0, tensor.data_ptr(), count, kind, size, 0, *places, units, inner, slices, programs
        self._launch(len(readings), shares + programs, arguments, 1 << kind)
        workspace.deliver_loose(words, partial(_take_live_units, take_dead, units))

    def copy(self, scans: Scans) -> None:
        self._scan(scans, _COPY, False)

    def compare(self, scans: Scans, tests_all: bool, take: TakeFindings) -> None:
        self._scan(scans, _COMPARE, tests_all)
        self._workspace.deliver_loose(3 * len(scans.tensors), partial(_take_findings, take))

    def _measure_group(
        self, tensors: Sequence[torch.Tensor], readings: Sequence[Reading], divisor: int
    ) -> None:
        def describe() -> tuple[list[tuple[int, ...]], list[int]]:
            entries: list[tuple[int, ...]] = []
            for at, (address, count, dtype) in enumerate(_places_of(tensors)):
                size, shares = shares_of(count, dtype.itemsize, self._processors, True)
                entries.append((address, count, KIND_OF[dtype], size, 0, shares, at))
            return entries, [each[5] for each in entries]

        table, programs, kinds, most_slots = self._groups.get(_key_of(tensors), describe)
        self._check(self._queue.device, False, kinds)
        places = self._workspace.reserve(readings, programs, most_slots)
        self._launch(
            len(readings), programs, (table.data_ptr(), 0, 0, 0, 0, divisor, *places, *_NO_UNITS), kinds
        )

    def _launch(
        self, tables: int, programs: int, arguments: tuple[int, ...], kinds: int
    ) -> tuple[object, ...]:
        try:
            return launches.launch(measuring.measure_kernel, self._queue, programs, arguments, (kinds,))
        except Exception:
            self._workspace.ledger.release(tables)
            raise

    def _scan(self, scans: Scans, task: int, tests_all: bool) -> None:
        tensors, copies, strides = scans

        def describe() -> tuple[list[tuple[int, ...]], list[int]]:
            entries: list[tuple[int, ...]] = []
            for at, (address, count, dtype) in enumerate(_places_of(tensors)):
                if copies:
                    size = sample_size(count, strides[at])
                    entries.append(
                        (address, size, KIND_OF[dtype], task, 0, strides[at], at, copies[at].data_ptr())
                    )
                if not copies or (tests_all and strides[at] > 1):
                    entries.append((address, count, KIND_OF[dtype], _TEST, 0, 1, at, 0))
            return entries, [-(-each[1] // _SCANNED) for each in entries]

        key = task, tests_all, _key_of(tensors), _key_of(copies), tuple(strides)
        table, programs, kinds, _ = self._groups.get(key, describe)
        self._check(self._queue.device, True, kinds)
        *_, findings = self._workspace.reserve((), 0, 0, 0 if task == _COPY else 3 * len(scans.tensors))
        launches.launch(scanning.scan_kernel, self._queue, programs, (table.data_ptr(), findings), (kinds,))
