"""How far tensors have moved since they were copied."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

# A tensor's place among those that were copied, the L2 norm of its copy, that of the change in the same
# elements, and whether it is finite now. One that has since changed its form has no move.
Move: TypeAlias = tuple[int, float, float, bool]
TakeMoves: TypeAlias = Callable[[Iterable[Move]], None]
