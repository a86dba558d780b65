"""Finds NaNs and infinities in many tensors, by one plain read of each."""

from typing import NamedTuple

import torch

from trialscope._recorder.labels import Label
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._tensors import readable


def floating(value: object) -> torch.Tensor | None:
    """Readable, if it has numbers that could be other than finite. A buffer need not be a tensor."""
    if isinstance(value, torch.Tensor) and (value.is_floating_point() or value.is_complex()):
        return readable(value) if value.numel() else None
    return None


class Labelled(NamedTuple):
    labels: list[Label]
    tensors: list[torch.Tensor]  # readable, and of floating-point or complex numbers

    def joined(self, other: "Labelled") -> "Labelled":
        return Labelled(self.labels + other.labels, self.tensors + other.tensors)


def labelled(labels: list[Label], tensors: list[torch.Tensor | None]) -> Labelled:
    """Those that are there."""
    there = [label for label, each in zip(labels, tensors, strict=True) if each is not None]
    return Labelled(there, [each for each in tensors if each is not None])


class Probe:
    def __init__(self, measurer: Measurer, group: Labelled) -> None:
        """It does not wait for a device."""
        self._measurer, self._labels = measurer, group.labels
        self._found: dict[int, bool] = {}
        measurer.test_all(group.tensors, self._found)

    def delivered(self) -> dict[Label, bool]:
        """Those that are known so far not to be finite, with whether each holds NaN."""
        return {self._labels[at]: has_nan for at, has_nan in sorted(self._found.items())}

    def non_finite(self) -> dict[Label, bool]:
        """The same, once it has waited for the device."""
        self._measurer.settle()
        return self.delivered()
