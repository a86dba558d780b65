"""Measures quantized tensors by their decoded values, one at a time, and tells of those that have none."""

from collections.abc import Mapping

import torch
from torch import nn

from trialscope._recorder.labels import Label
from trialscope._recorder.recording import Recording
from trialscope._watcher.entries import Entry
from trialscope.pytorch._dtensors import is_partial
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._names import NamedParameter
from trialscope.pytorch._packed import decoded, decoded_state, decoded_weight, note_unread, subclass_name
from trialscope.pytorch._sharding.whole import note_partial


class PackedMeter:
    def __init__(self, measurer: Measurer, recording: Recording) -> None:
        self._measurer, self._recording = measurer, recording
        # By name, with the identity and the version of what was decoded.
        self._frozen: dict[str, tuple[tuple[int, int], Entry | None]] = {}

    def measure(self, tensor: torch.Tensor, label: Label) -> Entry | None:
        """Any tensor of which `plain` gives nothing."""
        if is_partial(tensor):
            note_partial(self._recording, label)
        elif (name := subclass_name(tensor)) is not None:
            return self._measured(decoded(tensor), label, f"Tensors of the class {name}")
        if tensor.is_meta and label.role in ("weight", "bias"):
            note_unread(self._recording, "Weights that are offloaded to the meta device", label.name)
        return None

    def note_if_subclass(self, tensor: torch.Tensor, label: Label) -> None:
        if is_partial(tensor):
            note_partial(self._recording, label)
        elif (name := subclass_name(tensor)) is not None:
            note_unread(self._recording, f"Tensors of the class {name}", label.name)

    def measure_weight(self, named: NamedParameter, holder: nn.Module | None) -> Entry | None:
        """With its module, if it holds codes. A frozen one is decoded once, until it changes."""
        parameter, label = named.parameter, named.label
        if holder is None and subclass_name(parameter) is None:
            return self.measure(parameter, label)
        version = id(parameter), parameter._version
        known, first = self._frozen.get(label.name, (None, None))
        if known != version or parameter.requires_grad:
            if holder is None:
                first = self.measure(parameter, label)
            else:
                first = self._measured(decoded_weight(holder, parameter), label, "Some quantized weights")
            self._frozen[label.name] = version, first
            if first is not None and parameter.requires_grad:
                self._recording.note_omission(
                    "quantized_updates",
                    f"Quantized weights that train, such as {label.name}, have no update ratios.",
                )
            return first
        if first is None:
            return None
        self._measurer.repeat(first, entry := Entry(label))
        return entry

    def measure_coded_state(self, state: Mapping[str, torch.Tensor], key: str, label: Label) -> Entry | None:
        return self._measured(decoded_state(state, key), label, "Some of the optimizer's 8-bit states")

    def _measured(self, values: torch.Tensor | None, label: Label, subject: str) -> Entry | None:
        if values is None:
            note_unread(self._recording, subject, label.name)
            return None
        self._measurer.measure(values, entry := Entry(label))
        return entry
