"""The ops that stand in a compiled graph for a tap.

Dynamo puts `tap` there. AOTAutograd traces through it, and is left with `lend` in the forward graph, and
`lend_gradient` in the backward one. These give nothing back, so the model's own ops are connected as before.
They are declared to have an effect, which keeps them in the graph, in order, and out of what is recomputed.
"""

import contextlib
import sys
import threading
import weakref
from functools import partial
from typing import Any

import torch
from torch._library.effects import EffectType
from torch.utils import _python_dispatch, checkpoint

from trialscope.pytorch._compiled import lending
from trialscope.pytorch._compiled.lending import HAS_GRADIENT, IS_INPUT, IS_LAST, IS_UNREADABLE
from trialscope.pytorch._dtensors import is_partial, local
from trialscope.pytorch._origins import origin_of
from trialscope.pytorch._tensors import version_of

_library: Any = torch.library.Library("trialscope", "DEF")


def _effectful(name: str, arguments: str, work: Any) -> Any:
    """Inductor need not copy a tensor to give it the strides of eager code, and may not capture the op."""
    _library.define(
        f"{name}({arguments}) -> ()", tags=(torch.Tag.flexible_layout, torch.Tag.cudagraph_unsafe)
    )
    _library.impl(name, work, "CompositeExplicitAutograd")
    _library.impl(name, torch.library.fallthrough_kernel, "Autograd")
    torch.library.register_fake(f"trialscope::{name}", lambda *_: None, lib=_library)
    _library._register_effectful_op(f"trialscope::{name}", EffectType.ORDERED)
    return torch.fx.node.has_side_effect(getattr(torch.ops.trialscope, name).default)


_lend = _effectful(
    "lend",
    "Tensor number, Tensor[] tensors, int[] facts, str layout, int place, bool tracks_gradients",
    lending.lend,
)
_lend_gradient = _effectful("lend_gradient", "Tensor gradient, int place, int at", lending.lend_gradient)


class _Traced(threading.local):
    last: tuple[weakref.ref[torch.Tensor], int | None] | None = None  # with its version

    def is_last(self, tensor: torch.Tensor) -> bool:
        return self.last is not None and self.last[0]() is tensor and self.last[1] == version_of(tensor)


_traced = _Traced()


def _readable(tensor: torch.Tensor) -> torch.Tensor | None:
    """Of a DTensor, this worker's part. Other wrappers would not know the ops."""
    if is_partial(tensor):
        return None
    tensor = local(tensor)
    is_wrapper = _python_dispatch.is_traceable_wrapper_subclass(tensor)
    return None if is_wrapper or tensor.layout is not torch.strided else tensor


def _on_gradients(place: int, at: int, number: int, shape: torch.Size, given: Any) -> None:
    if (gradient := given[number]) is None:
        return
    if (
        gradient := _readable(gradient if gradient.dim() == len(shape) else gradient.reshape(shape))
    ) is not None:
        _lend_gradient(gradient, place, at)


def _hook(output: torch.Tensor, is_of_linear: bool, place: int, at: int) -> bool:
    """An input of the graph has no node in it, and only a part of its gradient."""
    origin = origin_of(output, is_of_linear)
    if origin.grad_fn is None:
        return False
    origin.grad_fn.register_prehook(partial(_on_gradients, place, at, origin.output_nr, output.shape))
    return True


def _tap(
    number: torch.Tensor,
    tensors: list[torch.Tensor],
    inputs: int,
    layout: str,
    place: int,
    tracks_gradients: bool,
    is_output: bool,
    is_of_linear: bool,
    _release: str,
) -> None:
    if type(number) is torch.Tensor:
        return lending.hear_eagerly(number, tensors, layout)
    if "torch._inductor.lowering" in sys.modules:  # which takes seconds to import
        from trialscope.pytorch._compiled.inductor import introduce

        introduce(_lend, _lend_gradient)
    # A checkpoint's policy is not asked about the op, and its second run has none.
    mode = _python_dispatch._get_current_dispatch_mode()
    if isinstance(mode, checkpoint._CachedTorchDispatchMode):
        return None
    is_in_checkpoint = isinstance(mode, checkpoint._CachingTorchDispatchMode)
    given, facts = [], []
    for at, tensor in enumerate(tensors):
        fact = IS_LAST if is_output and at <= inputs and _traced.is_last(tensor) else 0
        if at < inputs:
            fact |= IS_INPUT
        elif (readable := _readable(tensor)) is None:
            fact = IS_UNREADABLE
        else:
            given.append(readable)
            if is_output and tracks_gradients and not fact and _hook(tensor, is_of_linear, place, at):
                fact = HAS_GRADIENT
        facts.append(fact)
    if tensors:
        is_kept = is_output and len(tensors) > inputs
        _traced.last = (weakref.ref(tensors[-1]), version_of(tensors[-1])) if is_kept else None
    with _python_dispatch._pop_mode_temporarily() if is_in_checkpoint else contextlib.nullcontext():
        _lend(number, given, facts, layout, place, tracks_gradients)
    return None


# The first `inputs` tensors are a module's inputs, and the rest its outputs. `release` keeps the compiler's
# caches, which know this op only by its name, from giving out what another release made of it.
_library.define(
    "tap(Tensor number, Tensor[] tensors, int inputs, str layout, int place, bool tracks_gradients, "
    "bool is_output, bool is_of_linear, str release) -> ()"
)
_library.impl("tap", _tap, "CompositeImplicitAutograd")
tap: Any = torch.fx.node.has_side_effect(torch.ops.trialscope.tap.default)
