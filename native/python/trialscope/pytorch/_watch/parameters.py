"""Measures a model's weights and their gradients."""

from collections.abc import Callable, Iterable

import torch
from torch import nn

from trialscope._recording import Recording, note_shards
from trialscope._watch_options import Selection
from trialscope.pytorch._gauge import Gauge
from trialscope.pytorch._names import Inventory, NamedParameter, named_modules
from trialscope.pytorch._tensors import plain
from trialscope.pytorch._watch.step import Entry, Step

Scale = Callable[[torch.Tensor], torch.Tensor]


def _unscaled(gradient: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    unscaled = gradient / scale.to(gradient.device, non_blocking=not gradient.is_cpu)
    return unscaled.coalesce() if unscaled.is_sparse else unscaled


class ParameterMeter:
    def __init__(self, model: nn.Module, gauge: Gauge, selection: Selection, recording: Recording) -> None:
        self._model, self._gauge, self._selection, self._recording = model, gauge, selection, recording
        self._inventory: Inventory | None = None
        self.are_measured = False  # the weights, since they last changed

    def inventory(self, looks_again: bool = False) -> Inventory:
        """It is first taken at the first step, by when any sharding has replaced the parameters."""
        if self._inventory is None or (looks_again and self._inventory.is_stale()):
            self._inventory = Inventory(self._model)
            note_shards(self._recording.writer, self._inventory.shards)
        return self._inventory

    def of_module(self, name: str) -> list[NamedParameter]:
        """Its own, by identity, since a tied one bears another module's name."""
        module = dict(named_modules(self._model)).get(name)
        own = {id(each) for each in module.parameters(recurse=False)} if module is not None else set()
        return [
            each for each in self.inventory().parameters if each.module == name or id(each.parameter) in own
        ]

    def measure_weights(self, step: Step) -> None:
        if step.weights is not None:
            return
        step.weights = []
        self.are_measured = True
        for name, parameter, role, module in self.inventory().parameters:
            if self._selection.has(name) and (tensor := plain(parameter)) is not None:
                self._gauge.measure(tensor, entry := Entry(name, role, module))
                step.weights.append(entry)

    def measure_gradients(self, step: Step, arrivals: Iterable[int], scale: Scale | None) -> None:
        """`arrivals` are the parameters' ids, in the order in which their gradients came."""
        places = {key: place for place, key in enumerate(arrivals)}
        backwards = reversed(self.inventory().parameters)
        step.gradients, factor = [], None
        for name, parameter, _, module in sorted(
            backwards, key=lambda each: places.get(id(each.parameter), len(places))
        ):
            gradient = (
                plain(parameter.grad) if parameter.requires_grad and parameter.grad is not None else None
            )
            if gradient is None:
                continue
            if scale is not None:
                factor = self._measure_scale(step, scale, gradient.device) if factor is None else factor
                gradient = _unscaled(gradient, factor)
            self._gauge.measure(gradient, entry := Entry(f"gradient/{name}", "gradient", module))
            step.gradients.append(entry)

    def _measure_scale(self, step: Step, scale: Scale, device: torch.device) -> torch.Tensor:
        """By scaling 1, since asking the scaler would wait for the device."""
        factor = scale(torch.ones((), dtype=torch.float32, device=device))
        self._gauge.measure_number(factor, entry := Entry("optimizer/loss_scale", "loss_scale"))
        step.optimizer_figures[entry.name] = entry
        return factor
