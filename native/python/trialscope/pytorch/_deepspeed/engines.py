"""What is asked of a DeepSpeedEngine. None of it is a collective.

An engine is known by its basic optimizer: the torch.optim.Optimizer at the bottom of its wrappers. That has
the learning rates and the state, but holds flat master weights in place of the model's parameters.
"""

import math
import sys
import weakref
from contextlib import suppress
from functools import cached_property
from typing import Any

import torch
from torch.optim import Optimizer

from trialscope.pytorch._deepspeed.pieces import LAYOUTS, Layout, Piece

_known: "weakref.WeakKeyDictionary[Optimizer, weakref.ref[Any]]" = weakref.WeakKeyDictionary()


def engine_class() -> Any:
    """None until the program has imported it."""
    return getattr(sys.modules.get("deepspeed.runtime.engine"), "DeepSpeedEngine", None)


def is_engine(module: object) -> bool:
    return (kind := engine_class()) is not None and isinstance(module, kind)


def layout_of(optimizer: object) -> Layout | None:
    names = (each.__name__ for each in type(optimizer).__mro__ if each.__module__.startswith("deepspeed."))
    return next((LAYOUTS[name] for name in names if name in LAYOUTS), None)


class Engine:
    """A view for the moment, which is not to be kept."""

    def __init__(self, engine: Any) -> None:
        self._engine, self._wrapper = engine, engine.optimizer
        self._layout = layout_of(self._wrapper)
        self.optimizer: Optimizer = self._wrapper if self._layout is None else self._wrapper.optimizer

    def parameters(self) -> list[torch.Tensor]:
        if self._layout is None:
            return [each for group in self.optimizer.param_groups for each in group["params"]]
        return [each for group in getattr(self._wrapper, self._layout.groups) for each in group]

    @property
    def has_masters(self) -> bool:
        return self._layout is not None

    @property
    def is_partitioned(self) -> bool:
        return self._layout is not None and self._layout.is_partitioned

    @property
    def has_shards(self) -> bool:
        """Of gradients, master weights and state."""
        return self.is_partitioned and not self.has_whole_gradients

    @property
    def has_whole_gradients(self) -> bool:
        engine = self._engine
        is_split = self.is_partitioned or engine.mpu is not None or engine.has_moe_layers
        return not is_split or torch.distributed.get_world_size() == 1

    @property
    def obstacle(self) -> str | None:
        """Why the master weights, gradients and state cannot be read."""
        if getattr(self._wrapper, "swap_optimizer", False):
            return "they are swapped out to NVMe"
        if self._found is None:
            return f"it is not known where this version's {type(self._wrapper).__name__} keeps them"
        return None

    @cached_property
    def _found(self) -> list[Piece] | None:
        """A subclass may update its tensors in the background, and a new version may have other tables."""
        if self._layout is None:
            return [Piece(each, each, 0, each.numel(), each.grad) for each in self.parameters()]
        with suppress(AttributeError, LookupError):
            if type(self._wrapper).__name__ in LAYOUTS:
                return list(self._layout.pieces(self._wrapper))
        return None

    def pieces(self) -> dict[int, Piece]:
        """By the parameter's id, of those of which this worker has any."""
        found = None if self.obstacle else self._found
        return {id(each.parameter): each for each in found or () if each.size}

    def gradients(self) -> dict[int, torch.Tensor]:
        """Just before the update: reduced, and not yet unscaled or clipped."""
        if getattr(self._wrapper, "cpu_offload", False) or getattr(self._wrapper, "offload_optimizer", False):
            sys.modules["deepspeed"].get_accelerator().synchronize()  # they may be on their way to the host
        return {
            key: gradient
            for key, each in self.pieces().items()
            if (gradient := each.gradient()) is not None and not self.has_rewritten_gradient(each.parameter)
        }

    def has_rewritten_gradient(self, parameter: torch.Tensor) -> bool:
        """ZeRO puts Muon's update in its place."""
        is_muon = "muon" in type(self.optimizer).__name__.lower() and getattr(parameter, "use_muon", False)
        return is_muon and self.is_partitioned

    def trained_weights(self) -> dict[int, torch.Tensor | None]:
        """The master weights where the model's own are rounded, since those miss most of a small update."""
        narrow = (each for each in self.parameters() if self.has_masters and each.dtype.itemsize < 4)
        keys = list(map(id, narrow))
        pieces = self.pieces() if keys else {}
        return {key: pieces[key].of(pieces[key].flat) if key in pieces else None for key in keys}

    def state(self) -> dict[torch.Tensor, dict[str, torch.Tensor]]:
        """By the model's parameters. Under partial offload, a second optimizer has some of it."""
        states = {**getattr(getattr(self._wrapper, "backup_optimizer", None), "state", {})}
        states.update(self.optimizer.state)
        return {
            piece.parameter: {
                key: part
                for key, value in states.get(piece.flat, {}).items()
                if (part := piece.of(value)) is not None
            }
            for piece in self.pieces().values()
        }

    # The loss

    def divisor(self, is_averaged: bool) -> int:
        """Of each batch's loss. `is_averaged` is what `backward` was given as `scale_wrt_gas`."""
        overriding = vars(self._engine).get("scale_wrt_gas")
        is_averaged = is_averaged if overriding is None else overriding
        return int(self._engine.gradient_accumulation_steps()) if is_averaged else 1

    @property
    def takes_plain_backward(self) -> bool:
        """Whether the loop may call `loss.backward()`, and the engine then averages the batches."""
        return hasattr(type(self._engine), "_backward_prologue_per_tensor")

    @property
    def grad_scaler(self) -> Any:
        """PyTorch's, with `torch_autocast` in float16."""
        of_zero = getattr(self._wrapper, "torch_autocast_gradscaler", None)
        return of_zero or vars(self._engine).get("torch_autocast_z0_gradscaler")

    def loss_scale(self) -> float | None:
        wrapper = self._wrapper
        if self.grad_scaler is not None:
            return float(self.grad_scaler.get_scale())
        if getattr(wrapper, "custom_loss_scaler", False):
            return float(wrapper.external_loss_scale)
        if self._layout is None or not self._engine.fp16_enabled():
            return None
        return float(getattr(wrapper, "loss_scale_config", wrapper).cur_scale)

    # The update

    def has_overflowed(self) -> bool:
        return bool(getattr(self._wrapper, "overflow", False))

    def kept_norm(self) -> Any:
        """An update that computes none leaves the last one's here."""
        return vars(self._engine if self._layout is None else self._wrapper).get("_global_grad_norm")

    def gradient_norm(self, earlier: object) -> float | None:
        """After an update. `earlier` is the `kept_norm` from before it."""
        norm = self.kept_norm()
        is_scaled = self.grad_scaler is not None or type(self._wrapper).__name__ == "FP16_UnfusedOptimizer"
        if norm is None or norm is earlier or (is_scaled and self.loss_scale() is not None):
            return None
        return math.inf if (number := float(norm)) < 0 else number


def register(engine: Any) -> Engine | None:
    """None for one that only infers, or is still being made."""
    if vars(engine).get("optimizer") is None or not isinstance(
        (found := Engine(engine)).optimizer, Optimizer
    ):
        return None
    _known[found.optimizer] = weakref.ref(engine)
    return found


def engine_of(optimizer: object) -> Engine | None:
    known = _known.get(optimizer) if isinstance(optimizer, Optimizer) and _known else None
    engine = None if known is None else known()
    return None if engine is None or engine.optimizer is None else Engine(engine)
