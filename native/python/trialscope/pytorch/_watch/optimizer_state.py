"""Finds the tensors in an optimizer's state, and names them."""

from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple

import torch
from torch.optim import Optimizer

from trialscope._recorder.labels import Label
from trialscope._recorder.recording import Recording, add_to_collection
from trialscope._watcher.entries import Entry
from trialscope._watcher.options import Selection
from trialscope.pytorch._deepspeed.engines import engine_of
from trialscope.pytorch._fingerprints import fingerprint
from trialscope.pytorch._names import NamedParameter, name_tensors
from trialscope.pytorch._packed import CODED_STATE, PAGED_STATE, has_coded_state, is_paged
from trialscope.pytorch._tensors import is_sharded
from trialscope.pytorch._watch.finiteness import Labelled, floating
from trialscope.pytorch._watch.packed import PackedMeter

_MOST_NESTED = 8  # of the tensors under one key of the state, where LBFGS keeps a long history
_INNER_OPTIMIZERS = ("optim", "base_optimizer")  # of ZeroRedundancyOptimizer and SAM, which step them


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


class _Found(NamedTuple):
    """In a state that is only plain tensors."""

    likeness: object
    labels: list[Label]
    places: list[int]  # among all the values


class StateFinder:
    def __init__(self, selection: Selection, recording: Recording, packed: PackedMeter) -> None:
        self._selection, self._recording, self._packed = selection, recording, packed
        self._labels: dict[tuple[str, object], Label | None] = {}  # by parameter and key
        self._last = _Found(None, [], [])

    def find(
        self, optimizer: Optimizer, parameters: list[NamedParameter], decoded: list[Entry] | None = None
    ) -> Labelled:
        """Quantized ones are measured into `decoded` instead, so that only one is unpacked at a time."""
        states = _state_of(optimizer)
        own: list[Any] = [states.get(each.parameter, {}) for each in parameters] if states else []
        are_dicts = {dict}.issuperset(map(type, own))
        values = list(chain.from_iterable(map(dict.values, own))) if are_dicts else []
        where = fingerprint(values) if are_dicts else None
        likeness = where and (where, [each.label for each in parameters], [*map(len, own)], [*chain(*own)])
        if likeness and likeness == self._last.likeness:
            return Labelled(self._last.labels, [values[at] for at in self._last.places])
        found, is_plain = self._search(optimizer, parameters, own, decoded)
        places = {id(each): at for at, each in enumerate(values)} if likeness and is_plain else {}
        if places and all(id(each) in places for each in found.tensors):
            self._last = _Found(likeness, found.labels, [places[id(each)] for each in found.tensors])
        return found

    def _search(
        self,
        optimizer: Optimizer,
        parameters: list[NamedParameter],
        states: list[Any],
        decoded: list[Entry] | None,
    ) -> tuple[Labelled, bool]:
        """With whether none was paged or quantized."""
        found, is_plain = Labelled([], []), True
        for named, state in zip(parameters, states, strict=False):
            is_coded = has_coded_state(state)
            for key, value in _tensors_in(state):
                # A lone number beside a larger parameter is a counter, or follows from one.
                if value.dim() == 0 < named.parameter.dim() or (is_coded and key not in CODED_STATE):
                    continue
                if (named.label.name, key) not in self._labels:
                    self._labels[named.label.name, key] = self._label(named, key, optimizer)
                if (label := self._labels[named.label.name, key]) is None:
                    continue
                tensor = None if is_paged(value) else floating(value)
                is_plain = is_plain and tensor is not None
                if tensor is not None:
                    found.labels.append(label)
                    found.tensors.append(tensor)
                elif is_paged(value):
                    self._recording.note_omission("paged_state", PAGED_STATE)
                elif decoded is not None:
                    entry = (
                        self._packed.measure_coded_state(state, str(key), label)
                        if is_coded
                        else self._packed.measure(value, label)
                    )
                    decoded += [entry] if entry is not None else []
        return found, is_plain

    def _label(self, named: NamedParameter, key: object, optimizer: Optimizer) -> Label | None:
        """None if it is not selected."""
        owner = named.label
        name = f"optimizer_state/{key}/{owner.name}"
        if is_sharded(named.parameter) or ((engine := engine_of(optimizer)) and engine.has_shards):
            add_to_collection(self._recording.writer, "shards", [name])
        label = Label(name, "optimizer_state", "optimizer_state", owner.module, owner.name, owner.op)
        return label if self._selection.has_derived(name, owner.name) else None
