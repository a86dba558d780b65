"""Splits a tensor among the programs of the measuring kernel."""

import math
from functools import lru_cache

from trialscope.pytorch._measure.kernels import layout

_TILE_BYTES, _MOST_SHARES = layout.TILE_BYTES.value, layout.MOST_SHARES.value
_MOST_UNIT_PROGRAMS, _LEAST_UNIT_ELEMENTS = 2048, 1 << 15


@lru_cache(maxsize=4096)
def shares_of(count: int, itemsize: int, processors: int, is_in_group: bool) -> tuple[int, int]:
    """Their size and number. More of them keep more of the GPU busy, but each has a cost of its own."""
    tile, spread = _TILE_BYTES // itemsize, 16 if is_in_group else 8
    tiles, most = count // tile, min(4 * processors, _MOST_SHARES - 1)
    each = max(-(-tiles // min(math.isqrt(count) // spread + 1, most)), 1)
    return each * tile, 1 + -(-tiles // each)


def unit_programs(count: int, units: int, inner: int, processors: int) -> tuple[int, int]:
    """Into how many slices each unit's elements are cut, and how many programs look for live units."""
    blocks = -(-units // layout.ADJACENT_UNITS.value) if inner == 1 else units
    slices = max(min(count // _LEAST_UNIT_ELEMENTS, _MOST_UNIT_PROGRAMS, 16 * processors) // blocks, 1)
    return slices, blocks * slices
