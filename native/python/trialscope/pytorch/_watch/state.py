"""Measures what a run carries from step to step beside its weights: buffers, and the optimizer's state.

They can go wrong while the loss stays finite, so they are looked at in every step, as updated weights are.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch.optim import Optimizer

from trialscope._recorder.labels import Label
from trialscope._recorder.recording import Recording, add_to_collection
from trialscope._watcher.entries import Entry
from trialscope._watcher.meter import Spoilage, StateMeter
from trialscope._watcher.options import Selection
from trialscope._watcher.step import Step
from trialscope.pytorch._deepspeed.engines import engine_of
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._names import Inventory, NamedParameter, name_tensors, parameter_ids
from trialscope.pytorch._packed import CODED_STATE, PAGED_STATE, has_coded_state, is_paged
from trialscope.pytorch._tensors import is_sharded, readable
from trialscope.pytorch._watch.finiteness import Labelled, Probe
from trialscope.pytorch._watch.packed import PackedMeter
from trialscope.pytorch._watch.updates import UpdateMeter

_MOST_NESTED = 8  # of the tensors under one key of the state, where LBFGS keeps a long history
_INNER_OPTIMIZERS = ("optim", "base_optimizer")  # of ZeroRedundancyOptimizer and SAM, which step them


def _floating(value: object) -> torch.Tensor | None:
    if (
        isinstance(value, torch.Tensor)
        and (value.is_floating_point() or value.is_complex())
        and value.numel()
    ):
        return readable(value)
    return None


def _state_of(optimizer: Optimizer) -> Mapping[torch.Tensor, Any]:
    if (engine := engine_of(optimizer)) is not None and engine.has_masters:
        return engine.state()
    for name in _INNER_OPTIMIZERS:
        if isinstance(inner := getattr(optimizer, name, None), Optimizer) and inner.state:
            return inner.state
    return optimizer.state


def _tensors_in(state: object) -> list[tuple[object, torch.Tensor]]:
    """A counter is left out."""
    found: list[tuple[object, torch.Tensor]] = []
    for key, value in state.items() if isinstance(state, (dict, Mapping)) else ():
        if not isinstance(value, torch.Tensor):
            found += name_tensors(str(key), value, {})[:_MOST_NESTED]
        elif key != "step":
            found.append((key, value))
    return found


def _non_finite(entries: list[Entry]) -> dict[Label, bool]:
    return {each.label: each.measurement.nan > 0 for each in entries if not each.measurement.is_finite}


class TorchStateMeter(StateMeter):
    def __init__(
        self,
        measurer: Measurer,
        selection: Selection,
        recording: Recording,
        inventory: Callable[[], Inventory],
        packed: PackedMeter,
        updates: UpdateMeter,
    ) -> None:
        self._measurer, self._selection, self._recording = measurer, selection, recording
        self._inventory, self._packed, self._updates = inventory, packed, updates
        self._labels: dict[str, dict[object, Label | None]] = {}  # by parameter and key
        self._spoiled: dict[Label, bool] = {}  # when each was last looked at, with whether it held NaN
        self._seen_buffers: set[Label] = set()

    def take_stock(self) -> None:
        """What a model comes with was not spoiled by a step. But a buffer's NaN is still to be told of."""
        buffers = self._buffers()
        self._seen_buffers.update(label for label, _ in buffers)
        found = Probe(self._measurer, buffers + self._weights(self._inventory().parameters)).non_finite()
        self._spoiled |= {label: has_nan and label.role != "buffer" for label, has_nan in found.items()}

    def look_at_buffers(self, step: Step) -> Spoilage:
        if not self._inventory().buffers or not (buffers := self._buffers()):
            return list
        labels = [label for label, _ in buffers]
        if not step.is_measured:
            return partial(self._spoiled_buffers, labels, Probe(self._measurer, buffers).delivered)
        step.buffers = self._measured(buffers)
        return partial(self._spoiled_buffers, labels, partial(_non_finite, step.buffers))

    def _spoiled_buffers(self, labels: list[Label], find: Callable[[], dict[Label, bool]]) -> list[Label]:
        """An infinity that a buffer has had from the first is a mask, or where a running minimum starts."""
        found = find()
        spoiled = [each for each in self._news(labels, found) if found[each] or each in self._seen_buffers]
        self._seen_buffers.update(labels)
        return spoiled

    def measure_optimizer_state(self, step: Step, optimizer: Optimizer) -> None:
        entries = self._measured(self._states(optimizer, self._parameters_of(optimizer)))
        step.optimizer_state |= {entry.label.name: entry for entry in entries}

    def look_at_update(self, step: Step, optimizer: Optimizer) -> Spoilage:
        """Taking the update ratios has tested most weights already."""
        parameters, compared = self._parameters_of(optimizer), self._updates.take_compared(step)
        decoded: list[Entry] | None = [] if step.is_measured else None
        states = self._states(optimizer, parameters, decoded)
        entries = self._measured(states) if step.is_measured else []
        step.optimizer_state |= {entry.label.name: entry for entry in entries + (decoded or [])}
        untested = self._weights([each for each in parameters if id(each.parameter) not in compared.tested])
        untested += [] if step.is_measured else states
        probe = Probe(self._measurer, untested) if untested else None

        def find_spoiled() -> list[Label]:
            found = _non_finite(entries) | ({} if probe is None else probe.delivered())
            if compared.non_finite:
                failed = [each for each in parameters if id(each.parameter) in compared.non_finite]
                found |= Probe(self._measurer, self._weights(failed)).non_finite()
            if not found and not self._spoiled:
                return []
            return self._news([label for label, _ in self._weights(parameters) + states], found)

        return find_spoiled

    def _news(self, labels: list[Label], found: dict[Label, bool]) -> list[Label]:
        """Those that were finite, or have their first NaN."""
        if not found and not self._spoiled:
            return []
        before = {label: self._spoiled.pop(label) for label in labels if label in self._spoiled}
        self._spoiled |= found
        return [
            each for each in labels if each in found and (each not in before or found[each] > before[each])
        ]

    def _measured(self, tensors: list[Labelled]) -> list[Entry]:
        entries = [Entry(label) for label, _ in tensors]
        if entries:
            self._measurer.measure_all([tensor for _, tensor in tensors], entries)
        return entries

    def _buffers(self) -> list[Labelled]:
        return [
            (label, tensor)
            for table, key, label in self._inventory().buffers
            if (tensor := _floating(table.get(key))) is not None and self._selection.has(label.name)
        ]

    def _parameters_of(self, optimizer: Optimizer) -> list[NamedParameter]:
        owned = parameter_ids(optimizer)
        return [each for each in self._inventory().parameters if id(each.parameter) in owned]

    def _weights(self, parameters: list[NamedParameter]) -> list[Labelled]:
        return [
            (label, tensor)
            for parameter, label, _, _ in parameters
            if parameter.requires_grad
            and self._selection.has(label.name)
            and (tensor := readable(parameter)) is not None
        ]

    def _states(
        self, optimizer: Optimizer, parameters: list[NamedParameter], decoded: list[Entry] | None = None
    ) -> list[Labelled]:
        """Quantized ones are measured into `decoded` instead, so that only one is unpacked at a time."""
        states, found = _state_of(optimizer), []
        for named in parameters if states else ():
            state: Any = states.get(named.parameter)
            is_coded, labels = has_coded_state(state), self._labels.setdefault(named.label.name, {})
            for key, value in _tensors_in(state):
                # A lone number beside a larger parameter is a counter, or follows from one.
                if value.dim() == 0 < named.parameter.dim() or (is_coded and key not in CODED_STATE):
                    continue
                if key not in labels:
                    labels[key] = self._label(named, key, optimizer)
                if (label := labels[key]) is None:
                    continue
                if is_paged(value):
                    self._recording.note_omission("paged_state", PAGED_STATE)
                elif (tensor := _floating(value)) is not None:
                    found.append((label, tensor))
                elif decoded is not None:
                    entry = (
                        self._packed.measure_coded_state(state, str(key), label)
                        if is_coded
                        else self._packed.measure(value, label)
                    )
                    decoded += [entry] if entry is not None else []
        return found

    def _label(self, named: NamedParameter, key: object, optimizer: Optimizer) -> Label | None:
        """None if it is not selected."""
        owner = named.label
        name = f"optimizer_state/{key}/{owner.name}"
        if is_sharded(named.parameter) or ((engine := engine_of(optimizer)) and engine.has_shards):
            add_to_collection(self._recording.writer, "shards", [name])
        label = Label(name, "optimizer_state", "optimizer_state", owner.module, owner.name, owner.op)
        return label if self._selection.has_derived(name, owner.name) else None
