"""Measures a model's weights and their gradients."""

from collections.abc import Callable, Container, Iterable

import torch
from torch import nn
from torch.multiprocessing.reductions import StorageWeakRef

from trialscope._recording import Recording, note_shards
from trialscope._watch_options import Selection
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._names import Inventory, NamedParameter, named_modules
from trialscope.pytorch._tensors import is_sharded, plain
from trialscope.pytorch._watch.entries import Entry
from trialscope.pytorch._watch.step import Gradient, Step

Scale = Callable[[torch.Tensor], torch.Tensor]


def _unscaled(gradient: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    unscaled = gradient / scale.to(gradient.device, non_blocking=not gradient.is_cpu)
    return unscaled.coalesce() if unscaled.is_sparse else unscaled


def _is_assigned(parameter: torch.Tensor, measured: Gradient | None) -> bool:
    """Clipping and unscaling work in place. FSDP moves the same gradients, and sparse ones are copied."""
    gradient = parameter.grad
    if gradient is None or measured is None:
        return gradient is not None
    is_plain = type(gradient) is torch.Tensor and gradient.layout is torch.strided and not gradient.is_conj()
    return (
        is_plain and measured.storage.cdata != gradient.untyped_storage()._cdata and not is_sharded(parameter)
    )


class ParameterMeter:
    def __init__(
        self, model: nn.Module, measurer: Measurer, selection: Selection, recording: Recording
    ) -> None:
        self._model, self._measurer, self._selection, self._recording = model, measurer, selection, recording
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
        """Those that the step lacks: a lazy module's come only with its first call."""
        if step.has_all_weights or step.stepped:
            return
        weights = {}
        for name, parameter, role, module in self.inventory().parameters:
            if name in step.weights:
                weights[name] = step.weights[name]
            elif self._selection.has(name) and (tensor := plain(parameter)) is not None:
                self._measurer.measure(tensor, entry := Entry(name, role, module))
                weights[name] = entry
        step.weights, step.has_all_weights, self.are_measured = weights, True, True

    def measure_gradients(
        self, step: Step, arrivals: Iterable[int], scale: Scale | None, only_arrivals: bool
    ) -> None:
        """After a backward pass. `arrivals` are the parameters' ids, in the order that it reached them."""
        places = {key: place for place, key in enumerate(arrivals)}
        wanted = [
            each
            for each in reversed(self.inventory().parameters)
            if not only_arrivals or id(each.parameter) in places or id(each.parameter) in step.gradients
        ]
        wanted.sort(key=lambda each: places.get(id(each.parameter), len(places)))
        step.gradients = self._measured(step, wanted, scale)

    def measure_assigned_gradients(self, step: Step, owned: Container[int], scale: Scale | None) -> bool:
        """Before an update: those of its parameters that no backward pass put there. False if none."""
        wanted = [
            each
            for each in reversed(self.inventory().parameters)
            if (key := id(each.parameter)) in owned and _is_assigned(each.parameter, step.gradients.get(key))
        ]
        if wanted and not step.stepped:  # the loop has cleared what a backward pass gave
            cleared = {
                id(each.parameter) for each in self.inventory().parameters if each.parameter.grad is None
            }
            step.gradients = {key: each for key, each in step.gradients.items() if key not in cleared}
        step.gradients |= self._measured(step, wanted, scale)
        return bool(wanted)

    def has_finite_gradients(self) -> bool:
        """As they are now. It reads them once, and waits for their device."""
        by_device: dict[torch.device, list[torch.Tensor]] = {}
        for _, parameter, _, _ in self.inventory().parameters:
            tensor = plain(parameter.grad) if parameter.grad is not None else None
            values = tensor.values() if tensor is not None and tensor.is_sparse else tensor
            if values is not None and values.numel() > 0:
                by_device.setdefault(values.device, []).append(values)
        greatest = (torch.stack(torch._foreach_norm(each, torch.inf)) for each in by_device.values())
        return all(each.isfinite().all() for each in greatest)

    def _measured(self, step: Step, wanted: list[NamedParameter], scale: Scale | None) -> dict[int, Gradient]:
        measured, factor = {}, None
        for name, parameter, _, module in wanted:
            given = parameter.grad if parameter.requires_grad else None
            if given is None or (gradient := plain(given)) is None:
                continue
            storage = StorageWeakRef(
                (gradient.values() if gradient.is_sparse else gradient).untyped_storage()
            )
            if scale is not None:
                factor = self._measure_scale(step, scale, gradient.device) if factor is None else factor
                gradient = _unscaled(gradient, factor)
            self._measurer.measure(gradient, entry := Entry(f"gradient/{name}", "gradient", module))
            measured[id(parameter)] = Gradient(entry, storage)
        return measured

    def _measure_scale(self, step: Step, scale: Scale, device: torch.device) -> torch.Tensor:
        """By scaling 1, since asking the scaler would wait for the device."""
        factor = scale(torch.ones((), dtype=torch.float32, device=device))
        self._measurer.measure_number(factor, entry := Entry("optimizer/loss_scale", "loss_scale"))
        step.optimizer_figures[entry.name] = entry
        return factor
