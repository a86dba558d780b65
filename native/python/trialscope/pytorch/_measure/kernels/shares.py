"""Splits a tensor among the programs of the measuring kernel."""

from functools import lru_cache

from trialscope.pytorch._measure.kernels import layout

_TILE_BYTES, _MOST_SHARES = layout.TILE_BYTES.value, layout.MOST_SHARES.value
_AT_ONCE = 3  # shares on each multiprocessor
_GROUP_TILES, _FEWEST_SHARES = 16, 4
_ADJACENT_PROGRAMS, _UNIT_PROGRAMS = 1, 4  # that look for live units, for each multiprocessor
_LEAST_UNIT_ELEMENTS = 1 << 15


@lru_cache(maxsize=4096)
def shares_of(count: int, itemsize: int, processors: int, is_in_group: bool) -> tuple[int, int]:
    """Their size and number. Each ends with slow work, so a tensor has no more than can run at once.

    In a group, the other tensors help to keep the GPU busy.
    """
    tile = _TILE_BYTES // itemsize
    tiles, most = count // tile, min(max(_AT_ONCE * processors, 1 + _FEWEST_SHARES), _MOST_SHARES)
    least = min(tiles // (2 * _FEWEST_SHARES), _GROUP_TILES) if is_in_group else 0
    each = max(-(-tiles // (most - 1)), least, 1)
    return each * tile, 1 + -(-tiles // each)


def unit_programs(count: int, units: int, inner: int, processors: int) -> tuple[int, int]:
    """Into how many slices each unit's elements are cut, and how many programs look for live units."""
    blocks = -(-units // layout.ADJACENT_UNITS.value) if inner == 1 else units
    most = processors * (_ADJACENT_PROGRAMS if inner == 1 else _UNIT_PROGRAMS)
    slices = max(min(count // _LEAST_UNIT_ELEMENTS, most) // blocks, 1)
    return slices, blocks * slices
