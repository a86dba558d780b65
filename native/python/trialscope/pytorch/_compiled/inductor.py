"""Keeps our ops from swaying how inductor plans the rest of the graph. Graphs without them are untouched."""

import functools
from typing import Any

import torch
from torch._functorch.partitioners import OpTypes
from torch._inductor import ir, lowering
from torch._inductor.virtualized import V
from torch.utils._pytree import tree_leaves


def _has_channels_last(buffer: Any) -> bool:
    strides = None if buffer is None else buffer.maybe_get_stride()
    return strides is not None and len(strides) == 4 and strides[1] == 1 and buffer.get_size()[-1] != 1


def _lay_out(buffer: Any) -> None:
    """Inductor's own choice overlooks a source that is read by computed indices, as a pool's gradient is."""
    sources = map(V.graph.try_get_buffer, buffer.get_read_names())
    if len(buffer.get_size()) == 4 and any(map(_has_channels_last, sources)):
        buffer.freeze_layout_with_stride_order(ir.NHWC_STRIDE_ORDER)
    else:
        buffer.decide_layout()


def _keep_layouts(op: Any) -> None:
    """It would make the op's tensors contiguous, which channels-last neighbours would have to transpose."""
    fall_back: Any = lowering.fallback_handler(op, add_to_fallback_set=False)

    def lower(*arguments: Any) -> Any:
        for each in tree_leaves(arguments):
            if isinstance(each, ir.TensorBox) and isinstance(each.data, ir.StorageBox):
                each.realize()
                buffer = each.data.data
                if isinstance(buffer, ir.ComputedBuffer) and isinstance(buffer.layout, ir.FlexibleLayout):
                    _lay_out(buffer)
        return fall_back(*arguments)

    lowering.lowerings[op] = lower


def _keep_recomputing(ops: tuple[Any, ...]) -> None:
    """What comes after an op that cannot be fused is saved for the backward pass, and not computed again."""
    original = OpTypes.is_fusible

    def is_fusible(self: OpTypes, node: Any) -> bool:
        is_ours = node.target is torch.ops.higher_order.with_effects and node.args[1] in ops
        return is_ours or original(self, node)

    OpTypes.is_fusible = is_fusible  # type: ignore[method-assign]


@functools.cache
def introduce(*ops: Any) -> None:
    _keep_recomputing(ops)
    for op in ops:
        _keep_layouts(op)
