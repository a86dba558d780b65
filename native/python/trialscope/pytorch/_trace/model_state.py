"""A model's attributes and buffers as they were before a pass, which changes them."""

import contextlib
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import torch
from torch import nn

from trialscope._native import pack_tables
from trialscope.pytorch._names import Inventory, named_modules
from trialscope.pytorch._tensors import is_ordinary, version_of
from trialscope.pytorch._trace.python_state import generators_of, refill

_MOST_COPIED_BYTES = 16 << 20
_MOST_ELEMENTS_OF_SMALL_BUFFER = 1 << 16
_JOINED_DTYPES = frozenset(
    {
        torch.float64,
        torch.float32,
        torch.float16,
        torch.bfloat16,
        torch.int64,
        torch.int32,
        torch.uint8,
        torch.bool,
    }
)
_SHAPE = attrgetter("shape")
_Table = dict[str, torch.Tensor | None]


class ModelLayout:
    """What is known of a model until its modules change."""

    def __init__(self, model: nn.Module, inventory: Inventory) -> None:
        self.model, self.inventory = model, inventory
        self.names = {module: name for name, module in named_modules(model)}
        self.modules = [each for each in model.modules() if not isinstance(each, torch.jit.ScriptModule)]
        self.tables = [each._buffers for each in self.modules if each._buffers]
        self.generators = generators_of(model)
        self.copies_inputs = False  # since the loop was seen to change one in place
        self.begins_early = False  # since it was seen to build part of its graph before it calls the model

    @property
    def obstacle(self) -> str | None:
        """Why the model cannot be run again by one worker alone."""
        if self.inventory.shards:
            return "the model's weights are sharded, and a rerun does not gather them from the other workers"
        return None


class _Batch:
    """Buffers of one dtype and device, which one kernel copies together."""

    def __init__(self) -> None:
        # Side by side, since an object for each buffer would keep the garbage collector busy.
        self.tables: list[_Table] = []
        self.names: list[str] = []
        self.tensors: list[torch.Tensor] = []

    def copy(self) -> None:
        shared: dict[torch.Size, torch.Size] = {}
        self._shapes = [shared.setdefault(shape, shape) for shape in map(_SHAPE, self.tensors)]
        if len(self.tensors) == 1:  # which flattening would not copy
            self._joined = self.tensors[0].clone()
        else:
            with torch._C._DisableAutocast():
                self._joined = torch._C._nn.flatten_dense_tensors(self.tensors)
        self.tensors = []

    def hand_out(self) -> list[torch.Tensor]:
        """Each gets memory and a version of its own."""
        sizes = [shape.numel() for shape in self._shapes]
        pieces = self._joined.split(sizes) if len(sizes) > 1 else [self._joined]
        copies = []
        for table, name, shape, piece in zip(self.tables, self.names, self._shapes, pieces, strict=True):
            table[name] = copy = piece.view(shape).clone() if len(sizes) > 1 else piece
            copies.append(copy)
        return copies


class ModelState:
    def __init__(self, layout: ModelLayout, is_training: bool) -> None:
        self.layout = layout
        self._attributes = pack_tables(list(map(vars, layout.modules)))
        self._buffers: list[_Table] = [table.copy() for table in layout.tables] if layout.tables else []
        self._batches: dict[object, _Batch] = {}
        self._copies: list[torch.Tensor] = []
        self.size = 0
        if is_training and self._buffers:
            self._copy_buffers()

    def _copy_buffers(self) -> None:
        for table in self._buffers:
            for name, buffer in table.items():
                if buffer is None or not is_ordinary(buffer):
                    continue
                # BatchNorm and `.data` write with no sign. A large one is mostly a table, written once.
                may_change = buffer.numel() <= _MOST_ELEMENTS_OF_SMALL_BUFFER or (version_of(buffer) or 0) > 1
                if not may_change or (size := self.size + buffer.nbytes) > _MOST_COPIED_BYTES:
                    continue
                self.size, dtype = size, buffer.dtype
                can_join = type(buffer) is torch.Tensor and dtype in _JOINED_DTYPES and buffer.is_contiguous()
                key = (dtype, buffer.device) if can_join else len(self._batches)
                batch = self._batches.get(key) or self._batches.setdefault(key, _Batch())
                batch.tables.append(table)
                batch.names.append(name)
                batch.tensors.append(buffer.detach() if buffer.requires_grad else buffer)
                table[name] = None
        for batch in self._batches.values():
            batch.copy()

    @property
    def copies(self) -> list[torch.Tensor]:
        """Of buffers. They are taken apart only for a rerun."""
        self._hand_out()
        return self._copies

    def _hand_out(self) -> None:
        with torch.inference_mode(False):
            while self._batches:
                self._copies += self._batches.popitem()[1].hand_out()

    @contextlib.contextmanager
    def lent(self) -> Iterator[None]:
        """Puts it into the model for a while. A later state is as it was afterwards."""
        self._hand_out()
        tables: list[dict[str, Any]] = [*map(vars, self.layout.modules), *self.layout.tables]
        present = [table.copy() for table in tables]
        try:
            for table, earlier in zip(tables, [*_unpacked(self._attributes), *self._buffers], strict=True):
                refill(table, {name: _stand_in(value) for name, value in earlier.items()})
            yield
        finally:
            for table, contents in zip(tables, present, strict=True):
                refill(table, contents)


def _unpacked(packed: tuple[Any, ...]) -> list[dict[str, Any]]:
    items = iter(packed)
    return [{next(items): next(items) for _ in range(size)} for size in items]


def _stand_in(value: object) -> object:
    """So that a write in place does not join the model's own tensor to the rerun's graph."""
    return value.detach() if type(value) is torch.Tensor and not value.requires_grad else value
