"""What a CUDA graph does to the model, as the hooks saw at its capture.

Nothing here launches a kernel or reads a value. A tensor that is kept stays at its place in the graph's pool,
and so has each replay's value afterwards, unless the graph goes on to write to it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from trialscope.pytorch._listen.backward import BackwardCall
from trialscope.pytorch._taps import Site
from trialscope.pytorch._tensors import version_of
from trialscope.pytorch._trace.structure import mapped, tensors_in
from trialscope.pytorch._watch.losses import Scale


class Kept:
    """Tensors in their containers, without their autograd graph."""

    def __init__(self, value: object = None) -> None:
        self.value = mapped(value, torch.Tensor, torch.Tensor.detach, lambda _: None)
        self._versions = list(map(version_of, tensors_in(self.value)))

    @property
    def is_overwritten(self) -> bool:
        return self._versions != list(map(version_of, tensors_in(self.value)))

    def drop_if_overwritten(self) -> None:
        if self.is_overwritten:
            self.value = None


@dataclass
class CapturedCall:
    site: Site | None  # None in compiled code
    is_training: bool
    tracks_gradients: bool
    inputs: Kept = field(default_factory=Kept)
    outputs: Kept = field(default_factory=Kept)
    keywords: Mapping[str, object] = field(default_factory=dict)


def _stamps(parameters: Iterable[nn.Parameter]) -> dict[nn.Parameter, tuple[int, int] | None]:
    return {each: None if each.grad is None else (id(each.grad), each.grad._version) for each in parameters}


class Capture:
    def __init__(self, model: nn.Module, budget: int) -> None:
        """`budget` bounds the bytes of the model's outputs that are kept."""
        self._model, self._budget = model, budget
        self._before = _stamps(model.parameters())  # the gradients, at the start or the latest backward pass
        self.calls: list[CapturedCall] = []
        self.losses: list[Kept] = []  # that backward passes began from, without any loss scale
        self.scale: Scale | None = None
        self._scaled: tuple[object, object] | None = None
        self.gradients: dict[nn.Parameter, Kept] = {}
        self.are_fresh = False  # the gradients, and not added to those that were there
        self.are_changed = False  # by what the graph does after the backward pass
        self.rates: dict[Optimizer, list[Any]] = {}  # of each group. A graph keeps a float for good
        self.has_several_steps = False
        self.logs: list[dict[object, Kept]] = []

    @property
    def has_passes(self) -> bool:
        return bool(self.calls or self.gradients)

    def on_call(self, site: Site, args: object, kwargs: Mapping[str, object], is_training: bool) -> None:
        inputs = Kept((args, kwargs) if kwargs else args)
        self.calls.append(CapturedCall(site, is_training, torch.is_grad_enabled(), inputs))
        self.calls[-1].keywords = {name: True for name, value in kwargs.items() if value is not None}

    def on_outputs(self, output: object) -> None:
        if len(self.calls) == 1 and sum(each.nbytes for each in tensors_in(output)) <= self._budget:
            self.calls[0].outputs = Kept(output)

    def on_scaling(self, scale: Scale, loss: object, scaled: object) -> None:
        self.scale, self._scaled = scale, (loss, scaled)

    def before_backward(self) -> None:
        earlier, self._before = self._before, _stamps(self._model.parameters())
        if not self.gradients:
            self.are_fresh = all(now is None or now != earlier.get(key) for key, now in self._before.items())

    def after_backward(self, call: BackwardCall) -> None:
        stamps = _stamps(self._model.parameters())
        if reached := [
            key for key, now in stamps.items() if now is not None and now != self._before.get(key)
        ]:
            self.has_several_steps |= bool(self.rates)
            self.gradients |= {each: Kept(each.grad) for each in reached}
            loss, scaled = self._scaled or (None, None)
            self.losses += [Kept(loss if each is scaled else each) for each in call.roots]
        self._scaled = None

    def on_update(self, optimizer: Optimizer) -> None:
        self.rates[optimizer] = [group.get("lr") for group in optimizer.param_groups]

    def on_log(self, values: Mapping[object, object]) -> None:
        """A Python number is that of the capture, and of no replay."""
        self.logs.append(
            {name: Kept(each) for name, each in values.items() if isinstance(each, torch.Tensor)}
        )

    def end(self) -> None:
        self._before, self._scaled = {}, None
        self.are_changed |= self.has_several_steps or any(
            each.is_overwritten for each in self.gradients.values()
        )
        if self.has_several_steps:
            self.losses = []
        for call in self.calls[1:] and self.calls:  # the tensors of one would pass for those of all
            call.site, call.inputs, call.outputs = None, Kept(), Kept()
        kept = [*self.losses, *(each for log in self.logs for each in log.values())]
        for each in kept + [each for call in self.calls for each in (call.inputs, call.outputs)]:
            each.drop_if_overwritten()
