"""Copies a pass's batch, which the loop may free or overwrite before the pass is judged."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import torch
from torch import nn

from trialscope._watcher.held import HeldTensor
from trialscope._watcher.passes import ForwardPass
from trialscope.pytorch import _measurer
from trialscope.pytorch._tensors import is_ordinary
from trialscope.pytorch._trace.tape import Tape
from trialscope.pytorch._watch.holding import HeldTorchTensor

_MOST_COPIES = 8  # since each is a launch. The others are only held


def _place_of(tensor: torch.Tensor) -> object:
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()


def _is_on_device(tensor: torch.Tensor) -> bool:
    return is_ordinary(tensor) and not tensor.is_meta and _measurer.is_asynchronous(tensor)


def _is_intact(held: HeldTensor) -> bool:
    return isinstance(held, HeldTorchTensor) and _is_on_device(held.tensor) and held.is_unchanged


def _with_copies(tensors: Iterable[HeldTensor], copies: dict[object, torch.Tensor]) -> Iterator[HeldTensor]:
    sizes = {each.nbytes for each in copies.values()}
    for held in tensors:
        copy = copies.get(_place_of(held.tensor)) if held.size in sizes and _is_intact(held) else None
        yield held if copy is None else HeldTorchTensor(held.label, copy)


def copy_batch(
    passed: ForwardPass, tape: Tape | None, fits: Callable[[Sequence[torch.Tensor]], bool]
) -> list[torch.Tensor] | None:
    """Gives what has to be kept alive besides, or None if there is no room."""
    givens = [
        (given, tensor)
        for given in (tape.givens if tape is not None else ())
        if not (given.is_copy or given.is_changed)
        if (tensor := given.tensor) is not None and not isinstance(tensor, nn.Parameter)
    ]
    if not fits([tensor for _, tensor in givens if _is_on_device(tensor)]):
        return None
    copies: dict[object, torch.Tensor] = {}
    kept: list[torch.Tensor] = []
    for given, tensor in givens:
        if len(copies) < _MOST_COPIES and not given.node_name and _is_on_device(tensor):
            given.keep_copy(tensor)
            copies[_place_of(tensor)] = given.tensor  # type: ignore[assignment]
        else:
            kept.append(tensor)
    for call in passed.calls:
        for held in filter(_is_intact, call.held.batch):
            if (place := _place_of(held.tensor)) not in copies and len(copies) < _MOST_COPIES:
                copies[place] = held.tensor.clone()
        call.held.batch = list(_with_copies(call.held.batch, copies))
        for each in call.held.calls:  # modules take it too
            if each.tensors:
                each.tensors = tuple(_with_copies(each.tensors, copies))
    return kept
