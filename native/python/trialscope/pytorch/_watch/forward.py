"""Measures a forward pass."""

import re
import weakref
from collections.abc import Callable

import torch
from torch import nn

from trialscope._arrays import measure_number
from trialscope._watch_options import Options
from trialscope.pytorch._gauge import Gauge
from trialscope.pytorch._taps import Site
from trialscope.pytorch._tensors import plain
from trialscope.pytorch._watch import holding
from trialscope.pytorch._watch.step import Entry, Held, Pass, version_of

_MOST_OUTPUTS = 256  # of one module in one pass, such as a recurrent cell's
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
    def __init__(self, gauge: Gauge, options: Options, is_suspect: Callable[[Entry], bool]) -> None:
        self._gauge = gauge
        self._selection = options.selection
        self._budget = options.evidence_bytes
        self._squashed: set[str] = set()
        self.new_members: list[tuple[str, str]] = []  # of collections, by which a check knows a layer
        self._kinds: dict[type, str] = {}
        self._has_channels_first: bool | None = None  # as the latest layer that tells had them
        self._last: tuple[weakref.ref[torch.Tensor], int | None, Entry] | None = None
        self._is_suspect = is_suspect

    def measure_inputs(self, current: Pass, stem: str, inputs: object, module: str) -> None:
        self._last = None
        if current.numbering.counts.get(stem, 0) >= _MOST_OUTPUTS:
            return
        for name, value in current.numbering.name(stem, inputs):
            if (tensor := plain(value)) is not None:
                current.batch.append(Held(name, "input", tensor))
                if self._selection.has(name):
                    self._gauge.measure(tensor, entry := Entry(name, "input", module))
                    current.forward.append(entry)

    def measure_outputs(self, current: Pass, site: Site, inputs: object, output: object) -> list[Entry]:
        stem = f"{site.name}_output"
        number = current.numbering.counts.get(stem, 0)
        if number >= _MOST_OUTPUTS:
            return []
        kind = self._kind_of(site.module)
        entries, tensors = [], []
        for name, value in current.numbering.name(stem, output):
            is_wanted = self._selection.has(name)
            wants_dead_units = kind == "rectifier" and self._selection.has_derived(f"dead_units/{name}", name)
            tensor = plain(value) if is_wanted or wants_dead_units else None
            if tensor is not None and is_wanted:
                self._measure(value, tensor, entry := Entry(name, "activation", site.name))
                entries.append(entry)
                tensors.append(tensor)
                current.forward.append(entry)
            if tensor is not None and wants_dead_units:
                self._measure_dead_units(
                    current, tensor, Entry(f"dead_units/{name}", "dead_units", site.name)
                )
            if kind in _SQUASHERS.values() and name not in self._squashed:
                self._squashed.add(name)
                self.new_members.append((kind, name))
        if entries and self._budget > 0:
            holding.hold(
                current,
                site,
                inputs,
                dict(zip(entries, tensors, strict=True)),
                self._budget,
                self._is_suspect,
            )
        return entries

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
            self._gauge.repeat(self._last[2], entry)
        else:
            self._gauge.measure(tensor, entry)
            self._last = weakref.ref(value), version, entry

    def _measure_dead_units(self, current: Pass, tensor: torch.Tensor, entry: Entry) -> None:
        if tensor.dim() < 2 or tensor.numel() == 0 or tensor.is_sparse or not tensor.is_floating_point():
            return
        is_first = tensor.dim() > 3 if self._has_channels_first is None else self._has_channels_first
        axis = 1 if is_first else tensor.dim() - 1
        if _is_plainly_alive(tensor, axis):
            entry.measurement = measure_number(0)
        else:
            self._gauge.measure_number(_dead_share(tensor, axis), entry)
        current.forward.append(entry)
