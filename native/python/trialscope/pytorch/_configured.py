"""An optimizer's settings as they were configured, before a schedule changed them; and the seed."""

import sys
import weakref
from collections.abc import Iterable, Mapping
from types import FrameType
from typing import Any

import torch
from torch.optim import Optimizer

_CONSTRUCTOR = ("__init__", "torch.optim.optimizer")
_OF_IMPLEMENTATION = ("params", "foreach", "fused", "capturable", "differentiable")
_first_seen: weakref.WeakKeyDictionary[Optimizer, list[dict[str, Any]]] = weakref.WeakKeyDictionary()


def _plain_in(group: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in group.items() if isinstance(value, int | float | tuple)}


def _remember(optimizer: Optimizer, groups: Iterable[object]) -> None:
    if type(optimizer).__hash__ is object.__hash__ and optimizer not in _first_seen:
        _first_seen[optimizer] = [_plain_in(each) for each in groups if isinstance(each, dict)]


def remember_settings(optimizer: Optimizer) -> None:
    """As early as may be: a loop may set a warm-up's rate before it first calls the model."""
    if isinstance(groups := vars(optimizer).get("param_groups"), list) and groups:
        _remember(optimizer, groups)


def remember_settings_in_making() -> None:
    """Of an optimizer whose constructor is running now, and so began before anything listened."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and (frame.f_code.co_name, frame.f_globals.get("__name__")) != _CONSTRUCTOR:
        frame = frame.f_back
    names = frame.f_locals if frame is not None else {}
    if isinstance(names.get("self"), Optimizer) and isinstance(names.get("param_groups"), list):
        _remember(names["self"], [names["defaults"] | each for each in names["param_groups"]])


def _configured(
    group: Mapping[str, Any], first: Mapping[str, Any], defaults: Mapping[str, Any]
) -> dict[str, Any]:
    settings = {name: first.get(name, group.get(name)) for name in defaults or _plain_in(group)}
    if "lr" in settings:
        rate = group.get("max_lr", group.get("initial_lr", settings["lr"]))
        settings["lr"] = float(f"{rate.item():.7g}") if isinstance(rate, torch.Tensor) else rate
    return {
        name: value
        for name, value in settings.items()
        if name not in _OF_IMPLEMENTATION and value is not None
    }


def describe_optimizer(optimizer: Optimizer) -> dict[str, Any]:
    """With its first group's settings, and those in which each later group differs."""
    remember_settings(optimizer)
    seen = _first_seen.get(optimizer, []) if type(optimizer).__hash__ is object.__hash__ else []
    defaults = getattr(optimizer, "defaults", None) or {}
    groups = [
        _configured(group, seen[at] if at < len(seen) else {}, defaults)
        for at, group in enumerate(optimizer.param_groups)
    ]
    if groups and all(each.get("lr") == 0 for each in groups):  # a warm-up by hand, begun before watching
        groups = [each | {"lr": defaults.get("lr", 0)} for each in groups]
    described = {"class": type(optimizer).__name__} | (groups[0] if groups else {})
    for at, group in enumerate(groups[1:], 1):
        if own := {name: value for name, value in group.items() if str(value) != str(groups[0].get(name))}:
            described[f"group{at}"] = own
    return described


def chosen_seed() -> int | None:
    """PyTorch draws its own from 64 bits."""
    seed = torch.initial_seed()
    return seed if seed < 2**32 else None
