"""Tells, without reading them, whether a model's gradients are still those that a backward pass left."""

from trialscope.pytorch._names import Inventory

Marks = dict[int, tuple[int, int]]  # by the id of each parameter that has one: its id and its version


def mark_gradients(inventory: Inventory) -> Marks:
    return {
        id(named.parameter): (id(gradient), gradient._version)
        for named in inventory.parameters
        if (gradient := named.parameter.grad) is not None
    }


def were_overwritten(earlier: Marks, later: Marks) -> bool:
    """And not only cleared or replaced."""
    return any(
        (now := later.get(key, then))[0] == then[0] and now[1] != then[1] for key, then in earlier.items()
    )
