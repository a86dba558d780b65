"""PyTorch's stack of TorchFunctionModes, and modes on it that do not turn off its fused kernels."""

from collections.abc import Iterable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_has_torch_function = torch.overrides.has_torch_function
mode_count, mode_at = torch._C._len_torch_function_stack, torch._C._get_function_stack_at
_placed: set[int] = set()  # in any thread


def pop_modes() -> list[Any]:
    """The lowest first."""
    return [torch._C._pop_torch_function_stack() for _ in range(mode_count())][::-1]


def push_modes(modes: list[Any]) -> None:
    for mode in modes:
        torch._C._push_on_torch_function_stack(mode)


def _has_others_torch_function(relevant_args: Iterable[Any]) -> bool:
    """Attention layers ask this before they take their fused path, which rounds differently."""
    modes = pop_modes()
    try:
        push_modes([each for each in modes if not isinstance(each, QuietMode)])
        return bool(_has_torch_function(relevant_args))
    finally:
        pop_modes()
        push_modes(modes)


class QuietMode(TorchFunctionMode):
    def is_placed(self) -> bool:
        at = mode_count()
        while at and mode_at(at - 1) is not self:
            at -= 1
        return at > 0

    def place(self, is_on: bool) -> None:
        """Beneath the user's modes, so that their `with` blocks may begin or end while it is on."""
        others = []  # the highest first
        while mode_count():
            if (mode := torch._C._pop_torch_function_stack()) is not self:
                others.append(mode)
        if is_on:  # the mode of set_default_device insists on being the lowest
            has_default = others and others[-1] is getattr(
                torch._GLOBAL_DEVICE_CONTEXT, "device_context", None
            )
            others.insert(len(others) - bool(has_default), self)
        while others:
            torch._C._push_on_torch_function_stack(others.pop())
        (_placed.add if is_on else _placed.discard)(id(self))
        # No longer than needed, since torch.compile knows the original by its identity.
        torch.overrides.has_torch_function = _has_others_torch_function if _placed else _has_torch_function  # type: ignore[assignment]
