"""smdebug's names for a model's tensors, which compiling, sharding and checkpointing do not change."""

import dataclasses
import operator
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple, cast

import torch
from torch import nn

from trialscope._recorder.labels import Label, gradient_label, parameter_label
from trialscope.pytorch._deepspeed.engines import engine_of, is_engine
from trialscope.pytorch._fsdp import resting_parameters
from trialscope.pytorch._packed import holds_codes
from trialscope.pytorch._tensors import is_sharded

_WRAPPED = ("_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module")
_WRAPPER_IN_PATH = re.compile(rf"(^|\.)({'|'.join(_WRAPPED)})(?=\.|$)")
MOST_NESTING = 8
_HOLDING_NOTHING = frozenset({type(None), bool, int, float, str})
_KNOWN_TO_RULES = (nn.ReLU, nn.ReLU6, nn.Sigmoid, nn.Tanh)


class NamedParameter(NamedTuple):
    parameter: nn.Parameter
    label: Label
    gradient_label: Label
    update_label: Label


class NamedBuffer(NamedTuple):
    """By its place, since a module may assign another tensor to it."""

    table: Mapping[str, torch.Tensor | None]
    key: str
    label: Label


def plain_path(path: str) -> str:
    return _WRAPPER_IN_PATH.sub("", path).lstrip(".")


def _wrapped_by(module: nn.Module) -> nn.Module | None:
    return next((module._modules[key] for key in _WRAPPED if key in module._modules), None)


def unwrapped(model: nn.Module) -> nn.Module:
    while (inner := _wrapped_by(model)) is not None:
        model = inner
    return model


def without_replication(model: nn.Module) -> nn.Module:
    inner = unwrapped(model)
    if is_engine(inner):
        return cast(nn.Module, inner.module)
    return inner.module if isinstance(inner, nn.parallel.DistributedDataParallel | nn.DataParallel) else model


def model_name(model: nn.Module) -> str:
    kind = type(unwrapped(model))
    is_made_by_fsdp = any(base.__name__ == "FSDPModule" for base in kind.__bases__)
    return kind.__name__.removeprefix("FSDP") if is_made_by_fsdp else kind.__name__


def op_of(module: nn.Module) -> str:
    return next((kind.__name__ for kind in _KNOWN_TO_RULES if isinstance(module, kind)), None) or model_name(
        module
    )


def entry_points(module: nn.Module) -> Iterator[nn.Module]:
    """The model; or, if it is only a container, the models in it."""
    if isinstance(module, nn.ModuleDict | nn.ModuleList):
        for child in module.children():
            yield from entry_points(child)
    else:
        yield module


def named_modules(model: nn.Module) -> Iterator[tuple[str, nn.Module]]:
    for path, module in model.named_modules():
        # A parametrization is called whenever its weight is read, which is no forward pass.
        if _wrapped_by(module) is None and "parametrizations" not in path.split("."):
            yield plain_path(path) or model_name(model), module


def named_parameters(model: nn.Module) -> list[NamedParameter]:
    """A tied parameter comes once, under its first name."""
    prefix, found = model_name(model), []
    ops = {name: op_of(module) for name, module in named_modules(model)}
    for path, parameter in resting_parameters(model):
        owner, _, own_name = plain_path(path).rpartition(".")
        name, op = f"{prefix}_{plain_path(path)}", ops.get(owner or prefix, "")
        label = parameter_label(name, "bias" in own_name, owner or prefix, op)
        update = Label(f"update_ratio/{name}", "update_ratio", "update_ratios", label.module, name, op)
        found.append(NamedParameter(parameter, label, gradient_label(f"gradient/{name}", label), update))
    return found


def named_buffers(model: nn.Module) -> list[NamedBuffer]:
    """A shared buffer comes once, under its first name."""
    prefix = model_name(model)
    found: dict[object, NamedBuffer] = {}
    for path, module in model.named_modules():
        owner = plain_path(path)
        for key, buffer in module._buffers.items():
            name = f"{prefix}_{owner}.{key}" if owner else f"{prefix}_{key}"
            label = Label(name, "buffer", "buffers", owner or prefix, op=op_of(module))
            found.setdefault(name if buffer is None else id(buffer), NamedBuffer(module._buffers, key, label))
    return list(found.values())


def parameters_of(optimizer: torch.optim.Optimizer) -> list[torch.Tensor]:
    if (engine := engine_of(optimizer)) is not None:
        return engine.parameters()
    return [each for group in optimizer.param_groups for each in group["params"]]


def parameter_ids(optimizer: torch.optim.Optimizer) -> set[int]:
    return set(map(id, parameters_of(optimizer)))


class Inventory:
    """A model's parameters and buffers, and a quick way to tell that its parts have since been replaced."""

    def __init__(self, model: nn.Module) -> None:
        self.parameters, self.buffers = named_parameters(model), named_buffers(model)
        self.by_id = {id(each.parameter): each for each in self.parameters}
        self.shards = [named.label.name for named in self.parameters if is_sharded(named.parameter)]
        self.code_holders = {  # the modules of quantized parameters, by the parameter's id
            id(parameter): module
            for module in model.modules()
            for key, parameter in module._parameters.items()
            if parameter is not None and not parameter.requires_grad and holds_codes(module, key, parameter)
        }
        self.note_lazy_modules()
        # FSDP swaps its parameters in and out at every pass.
        modules = [] if self.shards else list(model.modules())
        tables: list[Mapping[str, object]] = [
            table for each in modules for table in (each._modules, each._parameters)
        ]
        self._contents = [(table, list(table.values())) for table in tables if table]
        self._empty = [table for table in tables if not table]
        self._buffer_tables: list[Mapping[str, object]] = [each._buffers for each in modules]
        self._buffer_count = sum(map(len, self._buffer_tables))

    def note_lazy_modules(self) -> None:
        """Those whose parameters will be made by their first call."""
        self.lazy_modules = {
            each.label.module for each in self.parameters if nn.parameter.is_lazy(each.parameter)
        }

    def is_stale(self) -> bool:
        for table, known in self._contents:
            if len(table) != len(known) or any(map(operator.is_not, table.values(), known)):
                # functional_call lends plain tensors, and takes them back.
                return not any(type(each) is torch.Tensor for each in table.values())
        return any(self._empty) or sum(map(len, self._buffer_tables)) != self._buffer_count


def name_tensors(stem: str, value: object, counts: dict[str, int]) -> list[tuple[str, torch.Tensor]]:
    """Those in dicts have their keys. Those in sequences are numbered on from `counts`, which it updates."""
    if type(value) is tuple and len(value) == 1:  # as most modules' inputs are
        value = value[0]
    found: list[tuple[str, torch.Tensor]] = []
    _walk(stem, value, True, counts, found, MOST_NESTING)
    return found


def _walk(
    stem: str,
    value: object,
    is_numbered: bool,
    counts: dict[str, int],
    found: list[tuple[str, torch.Tensor]],
    depth: int,
) -> None:
    if isinstance(value, torch.Tensor):
        number = counts.get(stem, 0)
        counts[stem] = number + 1
        found.append((f"{stem}_{number}" if is_numbered or number else stem, value))
    elif type(value) in _HOLDING_NOTHING or depth == 0:
        return
    elif isinstance(value, (tuple, list)):
        for item in value:
            _walk(stem, item, True, counts, found, depth - 1)
    elif isinstance(value, (dict, Mapping)):
        for key, item in value.items():
            _walk(f"{stem}_{key}", item, False, counts, found, depth - 1)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            _walk(f"{stem}_{field.name}", getattr(value, field.name, None), False, counts, found, depth - 1)
