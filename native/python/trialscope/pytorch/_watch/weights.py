"""Measures a model's weights, all in one call."""

import torch

from trialscope._watcher.entries import Entry
from trialscope._watcher.options import Selection
from trialscope._watcher.step import Step
from trialscope.pytorch._fingerprints import GroupReader
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._names import Inventory
from trialscope.pytorch._tensors import readable
from trialscope.pytorch._watch.frozen import LEAST_FROZEN, FrozenWeights
from trialscope.pytorch._watch.packed import PackedMeter


class WeightMeter:
    def __init__(self, measurer: Measurer, selection: Selection, packed: PackedMeter) -> None:
        self._measurer, self._selection, self._packed = measurer, selection, packed
        self.frozen, self._read = FrozenWeights(measurer), GroupReader(readable)

    def measure(self, step: Step, inventory: Inventory) -> None:
        """Those that the step lacks."""
        known, weights, holders, restless = step.weights, {}, inventory.code_holders, self.frozen.restless
        moving: tuple[list[torch.Tensor], list[Entry]] = [], []
        frozen: tuple[list[torch.Tensor], list[Entry]] = [], []
        chosen = inventory.parameters
        if not self._selection.has_all:
            chosen = [each for each in chosen if self._selection.has(each.label.name)]
        read = self._read(
            [None if id(each) in holders or label.name in known else each for each, label, _, _ in chosen]
        )
        for named, tensor in zip(chosen, read, strict=True):
            parameter, label, _, _ = named
            if (name := label.name) in known:
                weights[name] = known[name]
            elif tensor is None:
                if (entry := self._packed.measure_weight(named, holders.get(id(parameter)))) is not None:
                    weights[name] = entry
            else:
                is_moving = parameter.requires_grad or name in restless or tensor.numel() < LEAST_FROZEN
                tensors, entries = moving if is_moving or tensor.is_sparse else frozen
                weights[name] = entry = Entry(label)
                tensors.append(tensor)
                entries.append(entry)
        self._measurer.measure_all(*moving)
        step.weights = weights
        if frozen[0]:
            self.frozen.measure(step, *frozen)
        elif not known:
            self.frozen.forget()
