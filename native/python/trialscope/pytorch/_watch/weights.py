"""Measures a model's weights, all in one call."""

import torch

from trialscope._watcher.entries import Entry
from trialscope._watcher.options import Selection
from trialscope._watcher.step import Step
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._names import Inventory
from trialscope.pytorch._tensors import readable
from trialscope.pytorch._watch.frozen import LEAST_FROZEN, FrozenWeights
from trialscope.pytorch._watch.packed import PackedMeter


class WeightMeter:
    def __init__(self, measurer: Measurer, selection: Selection, packed: PackedMeter) -> None:
        self._measurer, self._selection, self._packed = measurer, selection, packed
        self.frozen = FrozenWeights(measurer)

    def measure(self, step: Step, inventory: Inventory) -> None:
        """Those that the step lacks."""
        known, weights, holders = step.weights, {}, inventory.code_holders
        moving: tuple[list[torch.Tensor], list[Entry]] = [], []
        frozen: tuple[list[torch.Tensor], list[Entry]] = [], []
        for named in inventory.parameters:
            parameter, label, _, _ = named
            if (name := label.name) in known:
                weights[name] = known[name]
            elif not self._selection.has(name):
                continue
            elif id(parameter) in holders or (tensor := readable(parameter)) is None:
                if (entry := self._packed.measure_weight(named, holders.get(id(parameter)))) is not None:
                    weights[name] = entry
            else:
                is_still = not parameter.requires_grad and name not in self.frozen.restless
                is_still = is_still and tensor.numel() >= LEAST_FROZEN and not tensor.is_sparse
                tensors, entries = frozen if is_still else moving
                weights[name] = entry = Entry(label)
                tensors.append(tensor)
                entries.append(entry)
        self._measurer.measure_all(*moving)
        step.weights = weights
        if frozen[0]:
            self.frozen.measure(step, *frozen)
        elif not known:
            self.frozen.forget()
