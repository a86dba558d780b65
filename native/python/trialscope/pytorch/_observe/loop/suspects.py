"""Finds the parameters that are meant to be trained, also where `model.parameters()` does not."""

import itertools
import re
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import torch
from torch import nn

from trialscope.pytorch._names import named_modules, plain_path
from trialscope.pytorch._observe.common.weight_samples import WeightSample
from trialscope.pytorch._observe.loop.mode_layers import calling_module
from trialscope.pytorch._trace.noting import TorchCall
from trialscope.pytorch._trace.stacks import Stack, stack_from
from trialscope.pytorch._versions import in_train_mode

_MOST_NESTING, _MOST_ITEMS = 3, 256  # of a plain container
_MODULES_OWN = frozenset(vars(nn.Module()))
_CONTAINERS = (list, tuple, dict, set)
_OF_A_COPY = re.compile(
    r"teacher|target_?(net|model|enc|q|critic|actor)|(^|[._])(ema|target|ref)([._]|$)", re.I
)


@dataclass(eq=False)
class Suspect:
    parameter: torch.Tensor
    path: str
    container: str | None = None  # the attribute that holds it, if that is a plain list or dict
    attribute: Literal["tensor", "copy"] | None = None  # a plain tensor, or a parameter's converted copy
    is_excused: bool = False  # it is a teacher's or another copy's, by its name or its eval mode
    layer: "weakref.ref[nn.Module] | None" = None  # if that is no part of the model
    use: Stack | None = None
    before_pass: object = None
    sample: WeightSample | None = None  # from its first gradient


def _within(path: str, value: object, depth: int) -> Iterator[tuple[str, nn.Module | nn.Parameter]]:
    if isinstance(value, nn.Module | nn.Parameter):
        yield path, value
    elif depth and isinstance(value, _CONTAINERS):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in itertools.islice(items, _MOST_ITEMS):
            if isinstance(item, (nn.Module, nn.Parameter, *_CONTAINERS)):
                yield from _within(f"{path}[{key!r}]", item, depth - 1)


def _unregistered(path: str, tensor: torch.Tensor) -> Suspect | None:
    if tensor._base is not None and tensor._base.requires_grad:
        return None  # asking for its node raises, if it is one of FSDP's views and the weights have moved
    if (node := tensor.grad_fn) is None:
        return Suspect(tensor, path, attribute="tensor")
    if node.name() == "ToCopyBackward0":
        original = getattr(node.next_functions[0][0], "variable", None)
        if isinstance(original, nn.Parameter):
            return Suspect(original, path, attribute="copy")
    return None


def suspects_in(model: nn.Module) -> dict[int, Suspect]:
    """By id: the model's parameters, and then what its modules keep in plain containers and attributes."""
    found: dict[int, Suspect] = {}
    containers, tensors = [], []
    for name, module in named_modules(model):
        prefix = "" if module is model else f"{name}."
        for key, each in module._parameters.items():
            if each is not None:
                is_excused = (in_train_mode(model) and not module.training) or bool(_OF_A_COPY.search(prefix))
                found.setdefault(id(each), Suspect(each, prefix + key, is_excused=is_excused))
        for key in sorted(vars(module).keys() - _MODULES_OWN):
            if isinstance(value := vars(module)[key], _CONTAINERS):
                containers.append((prefix + key, value))
            elif type(value) is torch.Tensor and value.requires_grad:
                tensors.append(_unregistered(prefix + key, value))
    for suspect in filter(None, tensors):
        found.setdefault(id(suspect.parameter), suspect)
    for container, value in containers:
        for path, item in _within(container, value, _MOST_NESTING):
            is_excused = bool(_OF_A_COPY.search(container)) or not getattr(item, "training", True)
            for name, each in item.named_parameters(path) if isinstance(item, nn.Module) else [(path, item)]:
                found.setdefault(id(each), Suspect(each, plain_path(name), container, is_excused=is_excused))
    return found


class Outsiders:
    """Layers that are no part of the model, and which one forward pass calls within it or on its output.

    It leaves out what looks like another model at work: one that has inputs of its own, as a teacher does;
    one that is called twice, as for a perceptual loss; and one in eval mode.
    """

    def __init__(self, known: set[int]) -> None:
        self._known = known  # parameters, by id
        self._has_other_model = False
        self.found: dict[int, Suspect] = {}

    def on_use(self, parameter: nn.Parameter, made: TorchCall, is_in_model: bool) -> None:
        if id(parameter) in self._known or not parameter.requires_grad or self._has_other_model:
            return
        inputs = [each for each in made.args if type(each) is torch.Tensor]
        if not inputs:
            return
        if not is_in_model and not any(each.requires_grad for each in inputs):
            self._has_other_model, self.found = True, {}
            return
        layer = calling_module(made.caller)
        names = [] if layer is None else [key for key, each in layer._parameters.items() if each is parameter]
        if id(parameter) in self.found or layer is None or not (layer.training and names):
            self._known.add(id(parameter))
            self.found.pop(id(parameter), None)
        else:
            path, use = f"{type(layer).__name__}.{names[0]}", stack_from(made.caller)
            self.found[id(parameter)] = Suspect(parameter, path, layer=weakref.ref(layer), use=use)
