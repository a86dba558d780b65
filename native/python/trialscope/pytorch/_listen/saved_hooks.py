"""Whether a tensor that a node of the autograd graph has saved would be unpacked by a hook.

Recent versions of PyTorch say so. On the others, a node is taken to have hooks unless it is newer than the
end of the last block that set any.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._compile import _disable_dynamo

from trialscope.pytorch._listen.wrapping import Listeners, Target

_IS_SHOWN = hasattr(torch._C._autograd.SavedTensor, "unpack_hook")


class _Latest(threading.local):
    block_end = 0  # as a node's sequence number, which each thread counts for itself


_latest = _Latest()


def _around_end(original: Callable[[], None]) -> Callable[[], None]:
    def end() -> None:
        _latest.block_end = torch._C._autograd._get_sequence_nr()
        original()

    return _disable_dynamo(end)


def _targets() -> Iterator[Target]:
    if not _IS_SHOWN:
        yield torch._C._autograd, "_pop_saved_tensors_default_hooks", _around_end


def may_have_hook(node: Any, name: str) -> bool:
    """Ask only while among the `listeners`."""
    if _IS_SHOWN:
        return getattr(node, f"_raw_saved_{name}").unpack_hook is not None
    # Disabling them fails within a block.
    with contextlib.suppress(RuntimeError), torch.autograd.graph.disable_saved_tensors_hooks(""):
        return bool(node._sequence_nr() < _latest.block_end)
    return True


listeners: Listeners[object] = Listeners(_targets)
