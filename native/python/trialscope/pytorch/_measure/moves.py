"""How far tensors have moved since they were copied."""

from collections.abc import Callable
from typing import NamedTuple


class Move(NamedTuple):
    size: float  # the L2 norm of what was copied
    distance: float  # that of the change in the same elements
    is_finite: bool  # the tensor, as it is now


# A place is a tensor's, among those that were copied. One that has since changed its form has no move.
TakeMoves = Callable[[dict[int, Move]], None]
