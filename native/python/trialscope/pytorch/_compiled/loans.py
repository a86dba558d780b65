"""The tensors that a compiled graph is showing to a tap just now.

They have no place in autograd, and the graph writes over them afterwards, so only a copy may be kept.
"""

import threading
from collections.abc import Callable
from typing import Any

# Like a node's pre-hook, it is given a tuple, of the one gradient.
GradientHook = Callable[[Any], None]


class _Loans(threading.local):
    # By each tensor's id: the hooks that the backward graph will call, or None if it has no gradient there.
    hooks: dict[int, list[GradientHook] | None] | None = None


loans = _Loans()


def is_lending() -> bool:
    return loans.hooks is not None


def hooks_of_lent(tensor: object) -> list[GradientHook] | None:
    return None if loans.hooks is None else loans.hooks.get(id(tensor))
