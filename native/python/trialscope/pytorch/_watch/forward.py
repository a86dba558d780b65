"""Measures a forward pass."""

import re
import weakref
from collections.abc import Callable

import torch
from torch import nn

from trialscope._arrays import measure_number
from trialscope._watch_options import Options
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._taps import Site
from trialscope.pytorch._tensors import plain
from trialscope.pytorch._watch.entries import Entry
from trialscope.pytorch._watch.holding import Held, version_of
from trialscope.pytorch._watch.passes import DEAD_UNITS, MOST_CALLS, Forward

_LEAST_SAMPLED, _SAMPLED_PART = 1 << 18, 8
_RECTIFIER = re.compile(r"(?<!Leaky)(?<![PR])ReLU|GELU|SiLU|[Ss]wish|Mish")
_SQUASHERS = {"Tanh": "tanh", "Sigmoid": "sigmoid"}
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
    def __init__(self, measurer: Measurer, options: Options, is_suspect: Callable[[Entry], bool]) -> None:
        self._measurer = measurer
        self._selection = options.selection
        self.squashers: dict[str, str] = {}  # by module: the collection by which a check knows its outputs
        self._kinds: dict[type, str] = {}
        self._has_channels_first: bool | None = None  # as the latest layer that tells had them
        self._last: tuple[weakref.ref[torch.Tensor], int | None, Entry] | None = None
        self._is_suspect = is_suspect

    def hold_inputs(self, forward: Forward, stem: str, inputs: object, is_measured: bool) -> None:
        """A batch is held at every step, since one that is not measured may yet go wrong."""
        self._last = None
        for name, value in forward.numbering.name(stem, inputs):
            if (tensor := plain(value)) is not None:
                forward.holdings.hold_input(Held(name, "input", "", tensor))
                if is_measured:
                    self._measure_input(forward, name, tensor)

    def measure_held_inputs(self, forward: Forward) -> None:
        for held in forward.holdings.batch:
            if (tensor := held.unchanged()) is not None:
                self._measure_input(forward, held.name, tensor)

    def measure_outputs(self, forward: Forward, site: Site, inputs: object, output: object) -> list[Entry]:
        stem = f"{site.name}_output"
        calls = forward.call_counts[site] = forward.call_counts.get(site, 0) + 1
        is_surplus = calls > MOST_CALLS or forward.numbering.counts.get(stem, 0) >= MOST_CALLS
        kind = self._kind_of(site.module)
        if kind in _SQUASHERS.values():
            self.squashers[site.name] = kind
        counts_dead_units = kind == "rectifier" and not is_surplus
        measured = {}
        for name, value in forward.numbering.name(stem, output):
            # The names of an endless loop's calls would fill the selection's memory.
            is_wanted = self._selection.has(f"{stem}_0" if is_surplus else name)
            wants_dead_units = counts_dead_units and self._selection.has_derived(DEAD_UNITS + name, name)
            tensor = plain(value) if is_wanted or wants_dead_units else None
            if tensor is not None and is_wanted:
                self._measure(value, tensor, entry := Entry(name, "activation", site.name))
                measured[entry] = tensor
                forward.entries.append(entry)
            if tensor is not None and wants_dead_units:
                self._measure_dead_units(forward, tensor, Entry(DEAD_UNITS + name, "dead_units", site.name))
        if measured and forward.holdings.budget > 0:
            forward.holdings.hold_call(site, inputs, measured, self._is_suspect, is_surplus)
        if is_surplus:
            forward.surplus += measured
            if len(forward.surplus) >= MOST_CALLS:
                self._measurer.settle()
                forward.sift()
        return list(measured)

    def _measure_input(self, forward: Forward, name: str, tensor: torch.Tensor) -> None:
        if self._selection.has(name):
            module = forward.source.name if isinstance(forward.source, Site) else ""
            self._measurer.measure(tensor, entry := Entry(name, "input", module))
            forward.entries.append(entry)

    def _kind_of(self, module: nn.Module) -> str:
        kind = self._kinds.get(type(module))
        if kind is None:
            kind = "rectifier" if _RECTIFIER.search(type(module).__name__) and not module._modules else ""
            kind = _SQUASHERS.get(type(module).__name__, kind)
            kind = "first" if isinstance(module, _CHANNELS_FIRST) else kind
            kind = self._kinds[type(module)] = "last" if isinstance(module, _CHANNELS_LAST) else kind
        if kind in ("first", "last"):
            self._has_channels_first = kind == "first"
        return kind

    def _measure(self, value: torch.Tensor, tensor: torch.Tensor, entry: Entry) -> None:
        """A container's output is usually its last child's."""
        version = version_of(tensor)
        if (
            self._last is not None
            and self._last[0]() is value
            and version is not None
            and self._last[1] == version
        ):
            self._measurer.repeat(self._last[2], entry)
        else:
            self._measurer.measure(tensor, entry)
            self._last = weakref.ref(value), version, entry

    def _measure_dead_units(self, forward: Forward, tensor: torch.Tensor, entry: Entry) -> None:
        if tensor.dim() < 2 or tensor.numel() == 0 or tensor.is_sparse or not tensor.is_floating_point():
            return
        is_first = tensor.dim() > 3 if self._has_channels_first is None else self._has_channels_first
        axis = 1 if is_first else tensor.dim() - 1
        if _is_plainly_alive(tensor, axis):
            entry.measurement = measure_number(0)
        else:
            self._measurer.measure_number(_dead_share(tensor, axis), entry)
        forward.entries.append(entry)
