"""Splits a list of tensors by their devices. Most lists have one, and are then not copied."""

from collections.abc import Sequence
from operator import attrgetter
from typing import TypeVar

import torch

T = TypeVar("T")
DEVICE, DTYPE, SHAPE = map(attrgetter, ("device", "dtype", "shape"))


def places_by_device(tensors: Sequence[torch.Tensor]) -> list[Sequence[int]]:
    devices = list(map(DEVICE, tensors))
    if len(distinct := dict.fromkeys(devices)) == 1:
        return [range(len(devices))]
    return [[at for at, own in enumerate(devices) if own == device] for device in distinct]


def chosen(items: Sequence[T], places: Sequence[int]) -> Sequence[T]:
    """The places are in order."""
    return items if len(places) == len(items) else [items[at] for at in places]
