"""Measures, copies and tests the tensors of one stream, with one launch for each call."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np
import torch

from trialscope._arrays import Array
from trialscope.pytorch._measure import streams
from trialscope.pytorch._measure.kernels import launches, layout, measuring, scanning
from trialscope.pytorch._measure.kernels.layout import KIND_OF
from trialscope.pytorch._measure.kernels.workspace import MOST_TABLES, Workspace
from trialscope.pytorch._measure.samples import Finding, Scan, TakeFindings, Taker, sample_size

_TILE_BYTES, _MOST_SHARES, _SCANNED = layout.TILE_BYTES.value, layout.MOST_SHARES.value, layout.SCANNED.value
_COPY, _COMPARE, _TEST = layout.COPY.value, layout.COMPARE.value, layout.TEST.value
_SLOTS, _ADJACENT_UNITS = layout.SLOTS.value, measuring.ADJACENT_UNITS.value
_MOST_UNIT_PROGRAMS, _LEAST_UNIT_ELEMENTS = 2048, 1 << 15
_NO_UNITS = 0, 0, 0, 0, 0

Check = Callable[
    [torch.device, bool, int], None
]  # raises if the kernel, scanning or not, fails on those kinds


@lru_cache(maxsize=4096)
def _shares(count: int, itemsize: int, spread: int) -> tuple[int, int]:
    """Their size and number. More of them keep more of the GPU busy, but each has a cost of its own."""
    tile = _TILE_BYTES // itemsize
    tiles = count // tile
    each = max(-(-tiles // min(math.isqrt(count) // spread + 1, _MOST_SHARES - 1)), 1)
    return each * tile, 1 + -(-tiles // each)


def _take_findings(take: TakeFindings, words: Array) -> None:
    norms, faults = np.sqrt(words.view(np.float64).reshape(-1, 3)[:, :2]).tolist(), words[2::3].tolist()
    take(
        [Finding(pair[0], pair[1], fault == 0, fault == 2) for pair, fault in zip(norms, faults, strict=True)]
    )


class Launcher:
    """Tensors are dense, real and not empty. They are read by the time that later work on the stream runs."""

    def __init__(self, queue: streams.Queue, check: Check) -> None:
        self._queue, self._check = queue, check
        self._groups = launches.Groups(queue.device)
        self._workspace = Workspace(queue)
        self.send = self._workspace.send

    def measure(
        self, tensors: Sequence[torch.Tensor], takers: Sequence[Taker], divisor: torch.Tensor | None
    ) -> None:
        divisor_address = 0 if divisor is None else divisor.data_ptr()
        if len(tensors) == 1:
            self._measure_one(tensors[0], takers, divisor_address, _NO_UNITS)
            return
        for at in range(0, len(tensors), MOST_TABLES):
            self._measure_group(
                tensors[at : at + MOST_TABLES], takers[at : at + MOST_TABLES], divisor_address
            )

    def measure_units(
        self, tensor: torch.Tensor, axis: int, takers: Sequence[Taker], take_dead: Callable[[float], None]
    ) -> None:
        units = tensor.shape[axis]
        inner = tensor.stride(axis) if units > 1 else tensor.numel()
        blocks = -(-units // _ADJACENT_UNITS) if inner == 1 else units
        slices = max(min(tensor.numel() // _LEAST_UNIT_ELEMENTS, _MOST_UNIT_PROGRAMS) // blocks, 1)
        words = -(-units // 8)
        self._measure_one(tensor, takers, 0, (words, units, inner, slices, blocks * slices))
        self._workspace.deliver_loose(
            words, lambda flags: take_dead((units - int(np.count_nonzero(flags.view(np.uint8)))) / units)
        )

    def copy(self, scans: Sequence[Scan]) -> None:
        self._scan(scans, _COPY, False)

    def compare(self, scans: Sequence[Scan], tests_all: bool, take: TakeFindings) -> None:
        self._scan(scans, _COMPARE, tests_all)
        self._workspace.deliver_loose(3 * len(scans), partial(_take_findings, take))

    def _measure_one(
        self,
        tensor: torch.Tensor,
        takers: Sequence[Taker],
        divisor: int,
        of_units: tuple[int, int, int, int, int],
    ) -> None:
        """`of_units` has the number of words for their flags, and then the kernel's last arguments."""
        count, dtype, workspace = tensor.numel(), tensor.dtype, self._workspace
        kind, (size, shares) = KIND_OF[dtype], _shares(count, dtype.itemsize, 8) if takers else (0, 0)
        self._check(self._queue.device, False, 1 << kind)
        workspace.make_room(len(takers), shares, of_units[0])
        places = (
            *workspace.reserve(takers, shares, min(count, _SLOTS) if takers else 0),
            workspace.reserve_loose(of_units[0]),
        )
        arguments = 0, tensor.data_ptr(), count, kind, size, divisor, *places, *of_units[1:]
        self._launch(len(takers), shares + of_units[4], arguments, 1 << kind)

    def _measure_group(self, tensors: Sequence[torch.Tensor], takers: Sequence[Taker], divisor: int) -> None:
        forms = tuple([(each.data_ptr(), each.numel(), each.dtype) for each in tensors])

        def describe() -> tuple[list[tuple[int, ...]], list[int]]:
            entries: list[tuple[int, ...]] = []
            for at, (address, count, dtype) in enumerate(forms):
                size, shares = _shares(count, dtype.itemsize, 16)
                entries.append((address, count, KIND_OF[dtype], size, 0, shares, at))
            return entries, [each[5] for each in entries]

        table, programs, kinds, most_slots = self._groups.get(forms, describe)
        self._check(self._queue.device, False, kinds)
        self._workspace.make_room(len(takers), programs, 0)
        places = self._workspace.reserve(takers, programs, most_slots)
        arguments = table.data_ptr(), 0, 0, 0, 0, divisor, *places, *_NO_UNITS
        self._launch(len(takers), programs, arguments, kinds)

    def _launch(self, tables: int, programs: int, arguments: tuple[int, ...], kinds: int) -> None:
        try:
            launches.launch(measuring.measure_kernel, self._queue, programs, arguments, (kinds,))
        except Exception:
            self._workspace.release(tables)
            raise

    def _scan(self, scans: Sequence[Scan], task: int, tests_all: bool) -> None:
        forms = tuple(
            [
                (
                    tensor.data_ptr(),
                    tensor.numel(),
                    tensor.dtype,
                    0 if copy is None else copy.data_ptr(),
                    stride,
                )
                for tensor, copy, stride in scans
            ]
        )

        def describe() -> tuple[list[tuple[int, ...]], list[int]]:
            entries: list[tuple[int, ...]] = []
            for at, (address, count, dtype, copy, stride) in enumerate(forms):
                if copy:
                    entries.append(
                        (address, sample_size(count, stride), KIND_OF[dtype], task, 0, stride, at, copy)
                    )
                if not copy or (tests_all and stride > 1):
                    entries.append((address, count, KIND_OF[dtype], _TEST, 0, 1, at, 0))
            return entries, [-(-each[1] // _SCANNED) for each in entries]

        table, programs, kinds, _ = self._groups.get((task, tests_all, forms), describe)
        self._check(self._queue.device, True, kinds)
        words = 0 if task == _COPY else 3 * len(scans)
        self._workspace.make_room(0, 0, words)
        arguments = table.data_ptr(), self._workspace.reserve_loose(words)
        launches.launch(scanning.scan_kernel, self._queue, programs, arguments, (kinds,))
