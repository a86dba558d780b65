"""Measures what a run carries from step to step beside its weights: buffers, and the optimizer's state.

They can go wrong while the loss stays finite, so they are looked at in every step, as updated weights are.
"""

from collections.abc import Callable
from functools import partial

from torch.optim import Optimizer

from trialscope._native import are_finite
from trialscope._recorder.labels import Label
from trialscope._recorder.recording import Recording
from trialscope._watcher.entries import Entry
from trialscope._watcher.meter import Spoilage, StateMeter
from trialscope._watcher.options import Selection
from trialscope._watcher.step import Step
from trialscope.pytorch._fingerprints import GroupReader
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._names import Inventory, NamedParameter, parameter_ids
from trialscope.pytorch._tensors import readable
from trialscope.pytorch._watch.finiteness import Labelled, Probe, floating, labelled
from trialscope.pytorch._watch.optimizer_state import StateFinder
from trialscope.pytorch._watch.packed import PackedMeter
from trialscope.pytorch._watch.updates import UpdateMeter


def _non_finite(entries: list[Entry]) -> dict[Label, bool]:
    if are_finite(entries):
        return {}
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
        self._measurer, self._selection, self._inventory, self._updates = (
            measurer,
            selection,
            inventory,
            updates,
        )
        self._states = StateFinder(selection, recording, packed)
        self._read_buffers, self._read_weights = GroupReader(floating), GroupReader(readable)
        self._spoiled: dict[Label, bool] = {}  # when each was last looked at, with whether it held NaN
        self._seen_buffers: set[Label] = set()

    def take_stock(self) -> None:
        """What a model comes with was not spoiled by a step. But a buffer's NaN is still to be told of."""
        buffers = self._buffers()
        self._seen_buffers.update(buffers.labels)
        found = Probe(
            self._measurer, buffers.joined(self._weights(self._inventory().parameters))
        ).non_finite()
        self._spoiled |= {label: has_nan and label.role != "buffer" for label, has_nan in found.items()}

    def look_at_buffers(self, step: Step) -> Spoilage:
        if not self._inventory().buffers or not (labels := (buffers := self._buffers()).labels):
            return list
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
        entries = self._measured(self._states.find(optimizer, self._parameters_of(optimizer)))
        step.optimizer_state |= {entry.label.name: entry for entry in entries}

    def look_at_update(self, step: Step, optimizer: Optimizer) -> Spoilage:
        """Taking the update ratios has tested most weights already."""
        parameters, compared = self._parameters_of(optimizer), self._updates.take_compared(step)
        decoded: list[Entry] | None = [] if step.is_measured else None
        states = self._states.find(optimizer, parameters, decoded)
        entries = self._measured(states) if step.is_measured else []
        step.optimizer_state |= {entry.label.name: entry for entry in entries + (decoded or [])}
        untested = self._weights([each for each in parameters if id(each.parameter) not in compared.tested])
        untested = untested if step.is_measured else untested.joined(states)
        probe, labels = Probe(self._measurer, untested) if untested.labels else None, states.labels

        def find_spoiled() -> list[Label]:
            found = _non_finite(entries) | ({} if probe is None else probe.delivered())
            if compared.non_finite:
                failed = [each for each in parameters if id(each.parameter) in compared.non_finite]
                found |= Probe(self._measurer, self._weights(failed)).non_finite()
            if not found and not self._spoiled:
                return []
            return self._news(self._weights(parameters).labels + labels, found)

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

    def _measured(self, group: Labelled) -> list[Entry]:
        entries = list(map(Entry, group.labels))
        self._measurer.measure_all(group.tensors, entries)
        return entries

    def _buffers(self) -> Labelled:
        buffers = self._inventory().buffers
        if not self._selection.has_all:
            buffers = [each for each in buffers if self._selection.has(each.label.name)]
        read = self._read_buffers([table.get(key) for table, key, _ in buffers])
        return labelled([each.label for each in buffers], read)

    def _parameters_of(self, optimizer: Optimizer) -> list[NamedParameter]:
        owned = parameter_ids(optimizer)
        return [each for key, each in self._inventory().by_id.items() if key in owned]

    def _weights(self, parameters: list[NamedParameter]) -> Labelled:
        trained = [each for each in parameters if each.parameter.requires_grad]
        if not self._selection.has_all:
            trained = [each for each in trained if self._selection.has(each.label.name)]
        return labelled(
            [each.label for each in trained], self._read_weights([each.parameter for each in trained])
        )
