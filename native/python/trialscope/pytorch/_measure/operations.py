"""What the kernels do, by torch's own operations, none of which waits for the device.

The tensors of a dtype are joined and reduced in blocks, so their number does not matter.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

import torch

from trialscope import _native
from trialscope._arrays import Reading
from trialscope.pytorch._measure.groups import chosen
from trialscope.pytorch._measure.samples import (
    HOLDS_INFINITY,
    HOLDS_NAN,
    Findings,
    Scans,
    TakeFindings,
    flat,
    sample,
)
from trialscope.pytorch._tensors import to_native

Fetch: TypeAlias = Callable[[torch.Tensor, Callable[[torch.Tensor], None]], None]

MOST_WHOLE: float = 1 << 14  # elements of a tensor that the host measures
_BLOCK, _TAIL = 1 << 14, 17  # as in shared/tensor/device_blocks.h
_CHUNK = 1 << 23  # bounds the copies
_SAMPLE = 1 << 13  # elements, at the least
# Rules read the histograms of other dtypes as exact, so the host measures those too.
_REDUCED = torch.float32, torch.float16, torch.bfloat16, torch.float64
_EXPONENT_BITS = {torch.float32: (torch.int32, 0xFF << 23), torch.float64: (torch.int64, 0x7FF << 52)}


def _by_dtype(tensors: Sequence[torch.Tensor]) -> Iterator[list[int]]:
    places: dict[torch.dtype, list[int]] = {}
    for at, tensor in enumerate(tensors):
        places.setdefault(tensor.dtype, []).append(at)
    return iter(places.values())


def _joined(parts: Sequence[torch.Tensor]) -> torch.Tensor:
    if len(parts) == 1:
        return parts[0]
    if parts[0].dtype in _REDUCED:
        return torch.cat(list(parts))
    return torch.cat([each.view(torch.uint8) for each in parts]).view(parts[0].dtype)  # cat lacks some dtypes


def _widened(values: torch.Tensor, factor: torch.Tensor | None = None) -> torch.Tensor:
    wide = values if values.dtype is torch.float64 else values.float()
    return wide if factor is None else wide * factor


def _chunks(tensors: Sequence[torch.Tensor]) -> Iterator[torch.Tensor]:
    """Each tensor is filled up to whole blocks with NaN."""
    filling = (
        tensors[0].new_full((_BLOCK,), math.nan) if any(len(each) % _BLOCK for each in tensors) else None
    )
    parts: list[torch.Tensor] = []
    size = 0
    for piece in (piece for tensor in tensors for piece in tensor.split(_CHUNK)):
        if size + len(piece) > _CHUNK:
            yield _joined(parts)
            parts, size = [], 0
        lack = -len(piece) % _BLOCK
        parts += [piece] if filling is None or not lack else [piece, filling[:lack]]
        size += len(piece) + lack
    yield _joined(parts)


def _summed(chunk: torch.Tensor) -> torch.Tensor:
    """Gives a trc_device_block for each block."""
    values, inf, nan = chunk.view(-1, _BLOCK), math.inf, math.nan
    counts = [each.sum(1, True, dtype=values.dtype) for each in (values == 0, values == inf, values == -inf)]
    finite = values.nan_to_num(nan, nan, nan)
    counts.append((finite == finite).sum(1, True, dtype=values.dtype))
    least = values.nan_to_num(inf, inf, inf).topk(_TAIL, 1, largest=False).values
    greatest = values.nan_to_num(-inf, -inf, -inf).topk(_TAIL, 1).values
    # A power of two keeps the squares in range, and divides exactly.
    (integers, exponent_bits), tiny = _EXPONENT_BITS[values.dtype], torch.finfo(values.dtype).tiny
    magnitude = torch.maximum(-least[:, :1], greatest[:, :1])
    unit = (magnitude.view(integers) & exponent_bits).view(values.dtype).clamp_(tiny, 1 / tiny)
    finite /= unit
    absolute, pivot = finite.abs().nansum(1, True), finite.nanmean(1, True)
    finite -= pivot
    sums = [unit, absolute, pivot, finite.nansum(1, True), finite.square_().nansum(1, True)]
    return torch.cat([*counts, *sums, least, greatest], 1)


def _even_sample(tensor: torch.Tensor) -> torch.Tensor:
    """A stride that shares no factor with the size, or with the usual periods, falls evenly on every axis."""
    stride = max(len(tensor) // _SAMPLE, 1)
    while math.gcd(stride, 2 * 3 * 5 * len(tensor)) > 1:
        stride -= 1
    return tensor[::stride]


def _take_whole(readings: Sequence[Reading], host: torch.Tensor) -> None:
    parts = host.split([each.form.size for each in readings])
    for reading, part in zip(readings, parts, strict=True):
        reading.measurement = _native.measure(to_native(part), reading.form.shape)


def _take_blocks(readings: Sequence[Reading], sizes: list[int], host: torch.Tensor) -> None:
    parts = host.double().split(sizes)
    for reading, blocks, sampled in zip(readings, parts, parts[len(readings) :], strict=False):
        form = reading.form
        reading.measurement = _native.from_device_blocks(
            form.dtype, form.shape, blocks.numpy(), sampled.numpy()
        )


def _pairs(scans: Scans, places: Sequence[int]) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
    """The copies, and the parts of the tensors that they are of."""
    parts = [sample(scans.tensors[at], scans.strides[at]) for at in places]
    return [scans.copies[at].view(part.shape) for at, part in zip(places, parts, strict=True)], parts


def _greatest_magnitudes(tensors: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
    return torch._foreach_norm(
        [each if each.dtype in _REDUCED else each.float() for each in tensors], math.inf
    )


class Operations:
    """It takes what the kernels' Launcher takes."""

    def __init__(self, fetch: Fetch) -> None:
        self._fetch = fetch

    def measure(self, tensor: torch.Tensor, reading: Reading, divisor: torch.Tensor | None) -> None:
        self.measure_all((tensor,), (reading,), divisor)

    def measure_all(
        self, tensors: Sequence[torch.Tensor], readings: Sequence[Reading], divisor: torch.Tensor | None
    ) -> None:
        factor = None if divisor is None else divisor.reciprocal()
        for places in _by_dtype(tensors):
            whole = {
                at: None
                for at in places
                if tensors[at].dtype not in _REDUCED
                # The host would take the magnitudes of complex numbers for real ones.
                or (tensors[at].numel() <= MOST_WHOLE and not readings[at].form.dtype.startswith("complex"))
            }
            if whole:
                values = _joined([flat(tensors[at]) for at in whole])
                values = values if factor is None else _widened(values, factor)
                self._fetch(values, partial(_take_whole, [readings[at] for at in whole]))
            if reduced := [at for at in places if at not in whole]:
                self._reduce([flat(tensors[at]) for at in reduced], chosen(readings, reduced), factor)

    def measure_units(
        self, tensor: torch.Tensor, axis: int, reading: Reading | None, take_dead: Callable[[float], None]
    ) -> None:
        if reading is not None:
            self.measure(tensor, reading, None)
        values = tensor.detach() if tensor.dtype in _REDUCED else tensor.detach().float()
        others = [each for each in range(tensor.dim()) if each != axis]
        greatest = values.amax(others) if others else values
        self._fetch(greatest, lambda host: take_dead(int((host <= 0).sum()) / len(host)))

    def copy(self, scans: Scans) -> None:
        for places in _by_dtype(scans.tensors):
            torch._foreach_copy_(*_pairs(scans, places))

    def compare(self, scans: Scans, tests_all: bool, take: TakeFindings) -> None:
        count, groups = len(scans.tensors), list(_by_dtype(scans.tensors))
        sizes, distances, faults = [0.0] * count, [0.0] * count, [0] * count

        def take_norms(places: list[int], host: torch.Tensor) -> None:
            for at, (greatest, *norms) in zip(places, host.view(-1, len(places)).T.tolist(), strict=True):
                sizes[at], distances[at] = norms or (0, 0)
                faults[at] = HOLDS_NAN if math.isnan(greatest) else HOLDS_INFINITY * math.isinf(greatest)
            if places is groups[-1]:
                take(Findings(sizes, distances, faults))

        for places in groups:
            tested = [sample(scans.tensors[at], 1 if tests_all else scans.strides[at]) for at in places]
            norms = [torch.stack(list(_greatest_magnitudes(tested)))]
            if scans.copies:
                old, new = ([_widened(each) for each in side] for side in _pairs(scans, places))
                changes = torch._foreach_sub(new, old)
                norms = [norms[0].to(old[0].dtype), torch.stack(list(torch._foreach_norm([*old, *changes])))]
            self._fetch(_joined(norms), partial(take_norms, places))

    def _reduce(
        self, tensors: list[torch.Tensor], readings: Sequence[Reading], factor: torch.Tensor | None
    ) -> None:
        blocks = [_summed(_widened(chunk, factor)) for chunk in _chunks(tensors)]
        sampled = [_even_sample(each) for each in tensors]
        sizes = [-(-len(each) // _BLOCK) * blocks[0].shape[1] for each in tensors] + [
            len(each) for each in sampled
        ]
        found = torch.cat([*(each.view(-1) for each in blocks), _widened(_joined(sampled), factor)])
        self._fetch(found, partial(_take_blocks, readings, sizes))
