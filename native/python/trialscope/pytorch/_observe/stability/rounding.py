"""What an update does to weights of 16 bits."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch.optim import Optimizer

from trialscope._observations.samples import Sample
from trialscope.pytorch._deepspeed.engines import engine_of
from trialscope.pytorch._observe.scene import Scene
from trialscope.pytorch._observe.witness import Update, Witness
from trialscope.pytorch._tensors import dtype_name, plain

_NARROW = (torch.bfloat16, torch.float16)
_UPDATES_PER_LOOK, _MOST_TENSORS, _MOST_ELEMENTS, _LEAST_STUCK = 4, 8, 2048, 8
_MOMENTS = frozenset({"exp_avg", "exp_avg_sq", "max_exp_avg_sq", "momentum_buffer", "state1", "state2"})
_LEAP = 4  # times the exact update. Rounding to the nearest can at most double that


@dataclass(kw_only=True)
class Rounding(Sample):
    """Of some elements of some weights. The site is the optimizer's number."""

    kind = "rounding"
    dtype: str
    pushed: int  # they have a gradient
    kept: int  # of those, with the same bits as before
    leaps: int | None  # moved much further than the rate allows. Not counted for PyTorch's own optimizers
    has_other_state: bool  # as large as the weight, where the optimizer may keep what was rounded away
    rate: float | None
    full_rate: float | None  # that a scheduler began with, or leads to
    stuck: str | None  # the first weight of which all were kept


class _Watched(NamedTuple):
    parameter: torch.Tensor
    group: dict[str, Any]
    before: torch.Tensor


def _some_of(tensor: torch.Tensor | None) -> torch.Tensor | None:
    found = None if tensor is None else plain(tensor)
    if found is None or found.is_sparse or found.numel() == 0:
        return None
    for axis, size in enumerate(found.shape):
        if found.numel() > _MOST_ELEMENTS:
            stride = min(-(-found.numel() // _MOST_ELEMENTS), size)
            found = found[(*[slice(None)] * axis, slice(None, None, stride))]
    return found


def _number(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float | torch.Tensor) else None


def _has_other_state(optimizer: Optimizer, parameter: torch.Tensor) -> bool:
    state = optimizer.state.get(parameter)
    return isinstance(state, dict) and any(
        key not in _MOMENTS and isinstance(value, torch.Tensor) and value.numel() == parameter.numel() > 1
        for key, value in state.items()
    )


class RoundingWitness(Witness):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._watched: dict[int, list[_Watched]] = {}  # by optimizer
        self._last_update = 0

    def on_look(self) -> None:
        self._last_update = self.scene.looks.updates + _UPDATES_PER_LOOK * max(len(self.scene.optimizers), 1)

    def after_look(self) -> None:
        self._watched.clear()

    def before_update(self, update: Update) -> None:
        if not update.is_of_model or self.scene.looks.updates >= self._last_update:
            return
        if (engine := engine_of(update.optimizer)) is not None and engine.has_masters:
            return
        narrow = [
            (each, group)
            for group in update.optimizer.param_groups
            for each in group["params"]
            if each.dtype in _NARROW
            and (each.grad is not None or update.has_closure)
            and group.get("lr") != 0
        ]
        matrices, vectors = (
            [pair for pair in narrow if (pair[0].dim() > 1) is wanted] for wanted in (True, False)
        )
        self._watched[id(update.optimizer)] = [
            _Watched(each, group, some.clone())
            for kind in (matrices, vectors)
            # An odd stride does not keep to one kind of weight in each block.
            for each, group in kind[:: -(-len(kind) // _MOST_TENSORS) | 1]
            if (some := _some_of(each)) is not None
        ]

    def after_update(self, update: Update) -> None:
        optimizer = update.optimizer
        is_stock = type(optimizer).__module__.startswith("torch.optim.")
        counted = [
            (each, counts)
            for each in self._watched.pop(id(optimizer), ())
            if (counts := self._count(each, optimizer, is_stock)) is not None
        ]
        if not counted:
            return
        rows = {id(each.parameter): counts.tolist() for each, counts in counted}
        pushed, kept, leaps = map(sum, zip(*rows.values(), strict=True))
        stuck = {key for key, (many, same, _) in rows.items() if many == same >= _LEAST_STUCK}
        labels = (each.label for each in self.scene.inventory().parameters if id(each.parameter) in stuck)
        first, group, _ = counted[0][0]
        sample = Rounding(
            site=self.scene.optimizer_numbers.of(optimizer),
            dtype=dtype_name(first),
            pushed=pushed,
            kept=kept,
            leaps=None if is_stock else leaps,
            has_other_state=not is_stock and _has_other_state(optimizer, first),
            rate=_number(group.get("lr")),
            full_rate=_number(group.get("max_lr", group.get("initial_lr"))),
            stuck=next((each.name for each in labels if each.role == "weight"), None),
        )
        self.scene.note(self.scene.located(sample))

    def _count(self, watched: _Watched, optimizer: Optimizer, is_stock: bool) -> torch.Tensor | None:
        after, gradient = _some_of(watched.parameter), _some_of(watched.parameter.grad)
        if after is None or gradient is None or not after.shape == gradient.shape == watched.before.shape:
            return None
        is_pushed = gradient != 0
        pushed, kept = is_pushed.sum(), (is_pushed & (after == watched.before)).sum()
        if is_stock:
            return torch.stack((pushed, kept, torch.zeros_like(kept)))
        reach: Any = _LEAP * (_number(watched.group.get("lr")) or math.inf)
        if "betas" not in watched.group and "eps" not in watched.group:  # so it goes with the gradient's size
            momentum = _some_of(optimizer.state.get(watched.parameter, {}).get("momentum_buffer"))
            reach *= gradient.abs().float() + (0 if momentum is None else momentum.abs())
        return torch.stack((pushed, kept, ((after.float() - watched.before).abs() > reach).sum()))
