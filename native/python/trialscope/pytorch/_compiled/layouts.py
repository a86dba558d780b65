"""An op takes only a flat list of tensors, so the containers that give them their names go beside it."""

import ast
import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from trialscope.pytorch._names import MOST_NESTING

_TENSOR = 1


def take_apart(value: object, tensors: list[torch.Tensor], depth: int = MOST_NESTING) -> object:
    """Adds its tensors to the list, and gives the rest as a literal. The compiler traces this."""
    if isinstance(value, torch.Tensor):
        tensors.append(value)
        return _TENSOR
    if depth == 0:
        return None
    if isinstance(value, (tuple, list)):
        return tuple(take_apart(item, tensors, depth - 1) for item in value)
    if isinstance(value, (dict, Mapping)):
        return {f"{key}": take_apart(item, tensors, depth - 1) for key, item in value.items()}
    if not isinstance(value, (int, float, str, type(None))) and dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        return {name: take_apart(getattr(value, name, None), tensors, depth - 1) for name in names}
    return None


def put_together(layout: str, tensors: list[torch.Tensor]) -> Any:
    """From the literal's repr."""
    return _filled(_parsed(layout), iter(tensors))


_parsed = functools.lru_cache(1024)(ast.literal_eval)


def _filled(layout: object, tensors: Iterator[torch.Tensor]) -> object:
    if isinstance(layout, tuple):
        return tuple(_filled(item, tensors) for item in layout)
    if isinstance(layout, dict):
        return {key: _filled(item, tensors) for key, item in layout.items()}
    return next(tensors) if layout == _TENSOR else layout
