"""Accelerate and Lightning divide each loss by the batches of a full step, even in a short one."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from trialscope.pytorch._setups.lightning import STRATEGIES

# By the module that has the library's `backward` method: the divisor, from that method's `self`.
_DIVISORS: dict[str, Callable[[Any], int]] = {
    "accelerate.accelerator": lambda accelerator: accelerator.gradient_accumulation_steps,
    **dict.fromkeys(
        STRATEGIES,
        lambda strategy: strategy.lightning_module.trainer.accumulate_grad_batches,
    ),
}


def loss_divisor() -> int:
    """Within a call of `backward`: what a library has divided the loop's loss by."""
    frame: FrameType | None = None if sys.modules.keys().isdisjoint(_DIVISORS) else sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == "backward" and (
            read := _DIVISORS.get(frame.f_globals.get("__name__", ""))
        ):
            return read(frame.f_locals["self"])
        frame = frame.f_back
    return 1
