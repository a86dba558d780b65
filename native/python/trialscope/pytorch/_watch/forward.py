"""Measures a forward pass."""

import re
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from trialscope._arrays import measure_number
from trialscope._recorder.labels import MODEL, Label
from trialscope._watcher.entries import Entry
from trialscope._watcher.options import Selection
from trialscope._watcher.passes import DEAD_UNITS, MOST_CALLS, ModelCall
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._names import name_tensors
from trialscope.pytorch._taps import Site
from trialscope.pytorch._tensors import plain, version_of
from trialscope.pytorch._watch.holding import HeldTorchTensor, hold_call
from trialscope.pytorch._watch.output_gradients import OutputGradientMeter
from trialscope.pytorch._watch.packed import PackedMeter

_LEAST_SAMPLED, _SAMPLED_PART = 1 << 18, 8
_RECTIFIER = re.compile(r"(?<!Leaky)(?<![PR])ReLU|GELU|SiLU|[Ss]wish|Mish")
_SATURATING = {"Tanh": "tanh", "Sigmoid": "sigmoid"}
_CHANNELS_FIRST = (nn.modules.conv._ConvNd, nn.modules.batchnorm._NormBase, nn.GroupNorm)
_CHANNELS_LAST = (nn.Linear, nn.LayerNorm, nn.Embedding)


def _dead_share(output: torch.Tensor, axis: int) -> torch.Tensor:
    others = [each for each in range(output.dim()) if each != axis]
    return (output.amax(others) <= 0).mean(dtype=torch.float32)


def _is_plainly_alive(output: torch.Tensor, axis: int) -> bool:
    """In a large output on the CPU, an eighth of the batch usually shows that every unit fires."""
    if not output.is_cpu or output.numel() < _LEAST_SAMPLED or len(output) < _SAMPLED_PART:
        return False
    return _dead_share(output[: len(output) // _SAMPLED_PART], axis).item() == 0


class ForwardMeter:
    def __init__(
        self, measurer: Measurer, selection: Selection, gradients: OutputGradientMeter, packed: PackedMeter
    ) -> None:
        self._packed = packed
        self._measurer, self._selection, self._gradients = measurer, selection, gradients
        self.output_collections: dict[str, str] = {}
        self._kinds: dict[type, str] = {}
        self._has_channels_first: bool | None = None  # as the latest layer that tells had them
        self._last: tuple[weakref.ref[torch.Tensor], int | None, Entry] | None = None

    def hold_inputs(
        self, call: ModelCall, stem: str, module: str, inputs: object, is_measured: bool, op: str = MODEL
    ) -> None:
        """A batch is held at every step, since one that is not measured may yet go wrong."""
        self._last = None
        kind = ("input", "inputs") if op == MODEL else ("activation", "activations")
        for name, value in name_tensors(stem, inputs, call.counts):
            if (tensor := plain(value)) is not None:
                label = Label(name, *kind, module, "", op)
                storage = None if tensor.is_sparse else tensor.untyped_storage().data_ptr()
                call.held.hold_input(HeldTorchTensor(label, tensor), storage)
                if is_measured:
                    self._measure_input(call, label, tensor)
            elif self._selection.has(name):
                self._packed.note_if_subclass(value, Label(name, "input", "inputs"))

    def measure_held_inputs(self, call: ModelCall) -> None:
        for held in call.held.batch:
            if isinstance(held, HeldTorchTensor) and held.is_unchanged:
                self._measure_input(call, held.label, held.tensor)

    def measure_outputs(
        self, call: ModelCall, site: Site, inputs: Any, output: object, is_suspect: Callable[[Entry], bool]
    ) -> list[Entry]:
        stem = f"{site.name}_output"
        calls = call.module_calls[site] = call.module_calls.get(site, 0) + 1
        is_surplus = calls > MOST_CALLS or call.counts.get(stem, 0) >= MOST_CALLS
        kind, of = self._kind_of(site.module), ""
        if kind in _SATURATING.values():
            self.output_collections[site.name] = kind
            source = self._measured_as(inputs[0], inputs[0]) if inputs else None
            of = source.label.name if source is not None else ""
        counts_dead_units = kind == "rectifier" and not is_surplus
        awaits_gradients = call.tracks_gradients and not is_surplus
        measured, differentiable = {}, {}
        for place, (name, value) in enumerate(name_tensors(stem, output, call.counts)):
            # The names of an endless loop's calls would fill the selection's memory.
            is_wanted = self._selection.has(f"{stem}_0" if is_surplus else name)
            wants_dead_units = counts_dead_units and self._selection.has_derived(DEAD_UNITS + name, name)
            tensor = plain(value) if is_wanted or wants_dead_units else None
            entry = Entry(Label(name, "activation", "activations", site.name, of, site.op))
            if awaits_gradients and self._selection.has_derived(f"gradient/{name}", name):
                differentiable[place] = entry, value
            if tensor is not None and is_wanted:
                self._measure(value, tensor, entry)
                measured[entry] = tensor
                call.entries.append(entry)
            elif is_wanted and (decoded := self._packed.measure(value, entry.label)) is not None:
                call.entries.append(decoded)
            if tensor is not None and wants_dead_units:
                label = Label(DEAD_UNITS + name, "dead_units", "dead_units", site.name, name, site.op)
                self._measure_dead_units(call, tensor, Entry(label))
        if differentiable:
            self._gradients.expect(call, site, differentiable)
        if measured and call.held.budget > 0:
            hold_call(call.held, site, inputs, measured, is_suspect, awaits_gradients)
        if is_surplus:
            call.surplus += measured
            if len(call.surplus) >= MOST_CALLS:
                self._measurer.settle()
                call.drop_surplus()
        return list(measured)

    def _measure_input(self, call: ModelCall, label: Label, tensor: torch.Tensor) -> None:
        if self._selection.has(label.name):
            self._measurer.measure(tensor, entry := Entry(label))
            call.entries.append(entry)

    def _kind_of(self, module: nn.Module) -> str:
        kind = self._kinds.get(type(module))
        if kind is None:
            kind = "rectifier" if _RECTIFIER.search(type(module).__name__) and not module._modules else ""
            kind = _SATURATING.get(type(module).__name__, kind)
            kind = "first" if isinstance(module, _CHANNELS_FIRST) else kind
            kind = self._kinds[type(module)] = "last" if isinstance(module, _CHANNELS_LAST) else kind
        if kind in ("first", "last"):
            self._has_channels_first = kind == "first"
        return kind

    def _measured_as(self, value: Any, plain_value: Any) -> Entry | None:
        """The last output's entry, if this is that tensor, unchanged."""
        if self._last is None:
            return None
        tensor, version, entry = self._last
        is_same = value is not None and tensor() is value and version is not None
        return entry if is_same and version == version_of(plain_value) else None

    def _measure(self, value: torch.Tensor, tensor: torch.Tensor, entry: Entry) -> None:
        """A container's output is usually its last child's."""
        if (same := self._measured_as(value, tensor)) is not None:
            self._measurer.repeat(same, entry)
        else:
            self._measurer.measure(tensor, entry)
            self._last = weakref.ref(value), version_of(tensor), entry

    def _measure_dead_units(self, call: ModelCall, tensor: torch.Tensor, entry: Entry) -> None:
        if tensor.dim() < 2 or tensor.numel() == 0 or tensor.is_sparse or not tensor.is_floating_point():
            return
        is_first = tensor.dim() > 3 if self._has_channels_first is None else self._has_channels_first
        axis = 1 if is_first else tensor.dim() - 1
        if _is_plainly_alive(tensor, axis):
            entry.measurement = measure_number(0)
        else:
            self._measurer.measure_number(_dead_share(tensor, axis), entry)
        call.entries.append(entry)
