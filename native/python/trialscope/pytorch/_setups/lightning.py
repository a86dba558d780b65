"""Lightning runs a step's method as the model's `forward`, so that a wrapper such as DDP sees it.

That is no call of the model: it takes the whole batch, and may hold the backward pass and the update.
"""

import sys
from types import FrameType

from torch import nn

STRATEGIES = ("lightning.pytorch.strategies.strategy", "pytorch_lightning.strategies.strategy")
_MODULE_CALL = nn.Module._call_impl.__code__


def is_redirected(module: nn.Module) -> bool:
    """Within one of its hooks. By the stack, since Lightning has put `forward` back before the call ends."""
    frame: FrameType | None = sys._getframe() if vars(module).get("_trainer") is not None else None
    while frame is not None and frame.f_code is not _MODULE_CALL:
        frame = frame.f_back
    return frame is not None and getattr(frame.f_locals.get("forward_call"), "__module__", None) in STRATEGIES
