"""Measures a forward pass."""

import re
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import nn

from trialscope._recorder.labels import MODEL, Label
from trialscope._watcher.entries import Entry
from trialscope._watcher.options import Selection
from trialscope._watcher.passes import DEAD_UNITS, MOST_CALLS, ModelCall, Source
from trialscope.pytorch._compiled.loans import is_lending
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._names import name_tensors
from trialscope.pytorch._taps import Site
from trialscope.pytorch._tensors import readable, version_of
from trialscope.pytorch._watch.holding import HeldTorchTensor, hold_call, input_label
from trialscope.pytorch._watch.output_gradients import OutputGradientMeter
from trialscope.pytorch._watch.packed import PackedMeter

_RECTIFIER = re.compile(r"(?<!Leaky)(?<![PR])ReLU|GELU|SiLU|[Ss]wish|Mish")
_SATURATING = {"Tanh": "tanh", "Sigmoid": "sigmoid"}
_CHANNELS_FIRST = (nn.modules.conv._ConvNd, nn.modules.batchnorm._NormBase, nn.GroupNorm)
_CHANNELS_LAST = (nn.Linear, nn.LayerNorm, nn.Embedding)


class _Output(NamedTuple):
    """What is recorded of a module's output of one name."""

    label: Label
    is_wanted: bool
    wants_gradient: bool
    dead_units: Label | None


class _Layer(NamedTuple):
    stem: str
    kind: str
    outputs: dict[str, _Output]  # by name


def _kind_of(module: nn.Module) -> str:
    if isinstance(module, _CHANNELS_LAST):
        return "last"
    if isinstance(module, _CHANNELS_FIRST):
        return "first"
    name = type(module).__name__
    return _SATURATING.get(name, "rectifier" if _RECTIFIER.search(name) and not module._modules else "")


def _has_units(tensor: torch.Tensor) -> bool:
    return tensor.dim() > 1 and tensor.numel() > 0 and tensor.is_floating_point() and not tensor.is_sparse


class ForwardMeter:
    def __init__(
        self, measurer: Measurer, selection: Selection, gradients: OutputGradientMeter, packed: PackedMeter
    ) -> None:
        self._packed = packed
        self._measurer, self._selection, self._gradients = measurer, selection, gradients
        self.output_collections: dict[str, str] = {}
        self._layers: dict[Site, _Layer] = {}
        self._has_channels_first: bool | None = None  # as the latest layer that tells had them
        self._last: tuple[weakref.ref[torch.Tensor], int | None, Entry] | None = None

    def hold_inputs(
        self, call: ModelCall, stem: str, module: str, inputs: object, is_measured: bool, op: str = MODEL
    ) -> None:
        """A batch is held at every step, since one that is not measured may yet go wrong."""
        self._last = None
        for name, value in name_tensors(stem, inputs, call.counts):
            if (tensor := readable(value)) is not None:
                label = input_label(name, module, op)
                if op != MODEL:
                    label = label._replace(role="activation", collection="activations")
                storage = None if tensor.is_sparse else tensor.untyped_storage().data_ptr()
                held = HeldTorchTensor(label, tensor)
                if is_lending() and call.held.held_bytes + held.size <= call.held.budget:
                    held, storage = HeldTorchTensor(label, tensor.clone()), None
                call.held.hold_input(held, storage)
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
        stem, kind, outputs = self._layers.get(site) or self._add_layer(site)
        calls = call.module_calls[site] = call.module_calls.get(site, 0) + 1
        is_surplus = calls > MOST_CALLS or call.counts.get(stem, 0) >= MOST_CALLS
        source = None
        if kind in ("first", "last"):
            self._has_channels_first = kind == "first"
        elif kind in ("tanh", "sigmoid") and inputs:
            source = self._measured_as(inputs[0])
        awaits_gradients = call.tracks_gradients and not is_surplus
        measured, untracked = {}, {}
        for place, (name, value) in enumerate(name_tensors(stem, output, call.counts)):
            label, is_wanted, wants_gradient, dead_units = outputs.get(name) or self._output(
                site, name, is_surplus
            )
            entry = Entry(label if source is None else label._replace(of=source.label.name))
            if awaits_gradients and wants_gradient:
                if torch.is_grad_enabled():
                    self._gradients.expect(call.output_gradients, entry, value, site.module)
                else:
                    untracked[place] = entry
            tensor = readable(value) if is_wanted or dead_units else None
            if tensor is None:
                if is_wanted and (decoded := self._packed.measure(value, entry.label)) is not None:
                    call.entries.append(decoded)
                continue
            dead = Entry(dead_units) if dead_units and not is_surplus and _has_units(tensor) else None
            self._measure(value, tensor, entry if is_wanted else None, dead)
            if is_wanted:
                measured[entry] = tensor
                call.entries.append(entry)
            if dead is not None:
                call.entries.append(dead)
        if untracked:
            self._gradients.expect_replay(call, site, untracked)
        if measured and call.held.budget > 0:
            may_be_last = not site.is_inner or call.source is Source.PARTS
            hold_call(call.held, site, inputs, measured, is_suspect, awaits_gradients, may_be_last)
        if is_surplus:
            call.surplus += measured
            if len(call.surplus) >= MOST_CALLS:
                self._measurer.settle()
                call.drop_surplus()
        return list(measured)

    def _add_layer(self, site: Site) -> _Layer:
        layer = self._layers[site] = _Layer(f"{site.name}_output", _kind_of(site.module), {})
        if layer.kind in _SATURATING.values():
            self.output_collections[site.name] = layer.kind
        return layer

    def _output(self, site: Site, name: str, is_surplus: bool) -> _Output:
        layer, selection = self._layers[site], self._selection
        label = Label(name, "activation", "activations", site.name, "", site.op)
        if is_surplus:  # the names of an endless loop's calls would fill the memory
            return _Output(label, selection.has(f"{layer.stem}_0"), False, None)
        is_wanted, dead_units = selection.has(name), None
        if layer.kind == "rectifier" and selection.has_derived(DEAD_UNITS + name, name):
            dead_units = Label(DEAD_UNITS + name, "dead_units", "dead_units", site.name, name, site.op)
        layer.outputs[name] = _Output(
            label, is_wanted, selection.has_derived(f"gradient/{name}", name), dead_units
        )
        return layer.outputs[name]

    def _measure_input(self, call: ModelCall, label: Label, tensor: torch.Tensor) -> None:
        if self._selection.has(label.name):
            self._measurer.measure(tensor, entry := Entry(label))
            call.entries.append(entry)

    def _measured_as(self, value: Any) -> Entry | None:
        """The last output's entry, if this is that tensor, unchanged."""
        if self._last is None or self._last[0]() is not value or value is None:
            return None
        _, version, entry = self._last
        return entry if version is not None and version == version_of(value) else None

    def _measure(
        self, value: torch.Tensor, tensor: torch.Tensor, entry: Entry | None, dead: Entry | None
    ) -> None:
        """A container's output is usually its last child's."""
        if entry is not None:
            if (same := self._measured_as(value)) is not None:
                self._measurer.repeat(same, entry)
                entry = None
            else:
                self._last = weakref.ref(value), version_of(value), entry
        if dead is not None:
            is_first = tensor.dim() > 3 if self._has_channels_first is None else self._has_channels_first
            self._measurer.measure_units(tensor, 1 if is_first else tensor.dim() - 1, entry, dead)
        elif entry is not None:
            self._measurer.measure(tensor, entry)
