"""Finds and replaces the leaves of nested arguments and results."""

import copy
import dataclasses
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

import torch

_MOST_NESTING = 8
SCALARS = frozenset({int, float, bool, str, type(None), slice, torch.dtype, torch.device, torch.Size})


def _is_record(value: object) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, (type, torch.nn.Module))


def tensors_in(value: object) -> list[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        return [value]
    found: list[torch.Tensor] = []
    _collect(value, found, _MOST_NESTING)
    return found


def _collect(value: Any, found: list[torch.Tensor], depth: int) -> None:
    if isinstance(value, torch.Tensor):
        found.append(value)
    elif type(value) in SCALARS or depth == 0:
        return
    elif isinstance(value, (tuple, list)):
        for item in value:
            _collect(item, found, depth - 1)
    elif isinstance(value, (dict, Mapping)):
        for item in value.values():
            _collect(item, found, depth - 1)
    elif _is_record(value):
        for field in dataclasses.fields(value):
            _collect(getattr(value, field.name, None), found, depth - 1)


def _shared(value: object) -> object:
    return value


def mapped(
    value: Any,
    kind: type,
    change: Callable[[Any], Any],
    other: Callable[[Any], Any] = _shared,
    depth: int = _MOST_NESTING,
) -> Any:
    """A copy of the containers, in which each leaf of that kind is changed. `other` gets other objects."""
    if isinstance(value, kind):
        return change(value)
    own = type(value)
    if own in SCALARS or depth == 0:
        return value
    if own is tuple or own is list or own is dict:
        twin = value.copy() if own is dict else list(value)
        for key, item in value.items() if own is dict else enumerate(value):
            if isinstance(item, kind):
                twin[key] = change(item)
            elif type(item) not in SCALARS:
                twin[key] = mapped(item, kind, change, other, depth - 1)
        return tuple(twin) if own is tuple else twin
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return tuple.__new__(own, [mapped(item, kind, change, other, depth - 1) for item in value])
    if isinstance(value, dict) or (
        isinstance(value, MutableMapping) and "data" in getattr(value, "__dict__", ())
    ):
        twin = copy.copy(value)  # which for a dict or a UserDict shares no table with the original
        for key, item in value.items():
            twin[key] = mapped(item, kind, change, other, depth - 1)
        return twin
    if _is_record(value):
        twin = copy.copy(value)
        for field in dataclasses.fields(value):
            if hasattr(value, field.name):
                item = mapped(getattr(value, field.name), kind, change, other, depth - 1)
                object.__setattr__(twin, field.name, item)
        return twin
    return other(value)
