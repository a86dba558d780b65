"""Measures a large frozen weight once, and repeats its figures until it changes.

A write through `.data` leaves a tensor's version as it was, so a sample of the elements is compared as well.
What that could miss, a change to very few of them, shows when they are all measured again.
"""

from collections.abc import Iterable
from functools import partial

import torch

from trialscope._watcher.entries import Entry
from trialscope._watcher.step import Step
from trialscope.pytorch import _measurer
from trialscope.pytorch._measure.moves import Move
from trialscope.pytorch._measurer import Copies, Measurer
from trialscope.pytorch._tensors import version_of

LEAST_FROZEN = 1 << 16  # elements. Fewer are measured about as quickly as they are sampled
_SAMPLED = 2048  # of each weight's
_MOST_REPEATS = 100


def _form_of(tensor: torch.Tensor) -> object:
    """A view that is assigned to `.data` may change only this, and samples of two forms are not compared."""
    return tensor.shape, tensor.stride(), tensor.dtype


class FrozenWeights:
    def __init__(self, measurer: Measurer) -> None:
        self._measurer, self._samples = measurer, Copies(measurer)
        self._states: dict[str, object] = {}  # by name, when they were measured
        self._measured: list[Entry] = []
        self._repeats = 0
        self._repeated: tuple[list[torch.Tensor], list[Entry]] = [], []  # at the latest step
        self.restless: set[str] = set()  # those that were seen to change, as a moving average does

    def measure(self, step: Step, tensors: list[torch.Tensor], entries: list[Entry]) -> None:
        """The entries are among the step's weights."""
        states: dict[str, object] = {
            entry.label.name: (tensor.data_ptr(), version_of(tensor), _form_of(tensor))
            for tensor, entry in zip(tensors, entries, strict=True)
        }
        if self._repeats < _MOST_REPEATS and list(states.items()) == list(self._states.items()):
            self._repeats += 1
            for measured, entry in zip(self._measured, entries, strict=True):
                self._measurer.repeat(measured, entry)
            self._repeated = tensors, entries
            self._samples.compare(tensors, partial(self._take_moves, step, tensors, entries), False)
            return
        self._measurer.measure_all(tensors, entries)
        self._samples.take(tensors, [each.numel() // _SAMPLED | 1 for each in tensors])
        if self._repeats == 0:  # one change may be a checkpoint's loading, and two in a row are a habit
            self.restless |= {name for name, old in self._states.items() if states.get(name, old) != old}
        self._states, self._measured, self._repeats, self._repeated = states, entries, 0, ([], [])

    def forget(self) -> None:
        """None is frozen any more, and other tensors may have taken their names."""
        if self._states:
            self._states, self._measured, self._repeated = {}, [], ([], [])

    def measure_repeated(self, step: Step) -> None:
        """Once something has gone wrong, which a single element may have caused."""
        (tensors, entries), self._repeated = self._repeated, ([], [])
        if tensors:
            self._measurer.measure_all(tensors, entries)
            self._measured = entries
            for entry in entries:  # on a device, the step may be an earlier one
                if (own := step.weights.get(entry.label.name, entry)) is not entry:
                    self._measurer.repeat(entry, own)

    def _take_moves(
        self, step: Step, tensors: list[torch.Tensor], entries: list[Entry], moves: Iterable[Move]
    ) -> None:
        for at, _, distance, _ in moves:
            if distance != 0:
                self.restless.add(name := entries[at].label.name)
                if _measurer.is_asynchronous(tensors[at]):  # by now it may have changed again
                    step.weights.pop(name, None)
                else:
                    self._measurer.measure(tensors[at], entries[at])
