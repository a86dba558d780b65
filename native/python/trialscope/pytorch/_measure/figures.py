"""A tensor's figures by torch's own operations, none of which waits for the device."""

import torch

from trialscope._device_figures import FIGURE_COUNT, MOST_SHIFT, NARROW_BINS, SLOT_COUNT

_CHUNK = 1 << 22  # bounds the float64 copies
_FLOAT32_MAX = torch.finfo(torch.float32).max
_MOST_EXPONENT = 1000


def _widened(chunk: torch.Tensor) -> torch.Tensor:
    return chunk.to(torch.complex128).abs() if chunk.is_complex() else chunk.to(torch.float64)


def _signed_rank(values: torch.Tensor) -> torch.Tensor:
    """The rank of docs/reference/histograms.md, less 2**31."""
    magnitude = values.abs().clamp(max=_FLOAT32_MAX)
    nearest = magnitude.to(torch.float32)
    bits = nearest.view(torch.int32).long() - (nearest > magnitude).long()
    bits = torch.maximum(bits, (values != 0).long())
    return torch.where(values < 0, -1 - bits, bits)


def _survey(values: torch.Tensor) -> torch.Tensor:
    is_finite = values.isfinite()
    counted = (is_finite, values == 0, values.isnan(), values == torch.inf, values == -torch.inf)
    low, high = values.where(is_finite, torch.inf).amin(), values.where(is_finite, -torch.inf).amax()
    return torch.stack([*(each.sum(dtype=torch.float64) for each in counted), low, high])


def fill_row(tensor: torch.Tensor, row: torch.Tensor) -> None:
    """`row` starts as zeros."""
    chunks = tensor.reshape(-1).split(_CHUNK)
    surveys = torch.stack([_survey(_widened(chunk)) for chunk in chunks])
    counts, low, high = surveys[:, :5].sum(0), surveys[:, 5].amin(), surveys[:, 6].amax()

    extremes = torch.stack([low, high]).nan_to_num(0, 0, 0)
    keys = _signed_rank(extremes)[:, None] >> torch.arange(MOST_SHIFT, device=tensor.device)
    shift = (keys[1] - keys[0] >= NARROW_BINS).sum()
    # A power of two that keeps float64's squares in range, built from its bits to be exact.
    exponent = extremes.abs().amax().frexp().exponent.clamp(-_MOST_EXPONENT, _MOST_EXPONENT).long()
    scale = ((1023 - exponent) << 52).view(torch.float64)

    sums = torch.zeros(3, dtype=torch.float64, device=tensor.device)
    for chunk in chunks:
        values = _widened(chunk).nan_to_num(0, 0, 0)
        slots = (_signed_rank(values) >> shift) & (SLOT_COUNT - 1)
        row[2 * FIGURE_COUNT :].scatter_add_(0, slots, (values != 0).int())
        values *= scale
        sums[0] += values.sum()
        sums[1] += values.abs().sum()
    mean = (sums[0] / counts[0]).clamp(extremes[0] * scale, extremes[1] * scale)
    for chunk in chunks:
        values = _widened(chunk)
        sums[2] += (values * scale - mean).where(values.isfinite(), 0).square().sum()
    figures = torch.cat([counts, extremes, exponent.double()[None], sums])
    row[: 2 * len(figures)].view(torch.float64).copy_(figures)
