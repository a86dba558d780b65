"""Finds NaNs and infinities in many tensors, by one plain read of each."""

from collections.abc import Sequence

import torch

from trialscope._recorder.labels import Label
from trialscope.pytorch._measurer import Measurer

Labelled = tuple[Label, torch.Tensor]  # a readable tensor, of floating-point or complex numbers


class Probe:
    def __init__(self, measurer: Measurer, tensors: Sequence[Labelled]) -> None:
        """It does not wait for a device."""
        self._measurer, self._labels = measurer, [label for label, _ in tensors]
        self._found: dict[int, bool] = {}
        measurer.test_all([tensor for _, tensor in tensors], self._found)

    def delivered(self) -> dict[Label, bool]:
        """Those that are known so far not to be finite, with whether each holds NaN."""
        return {self._labels[at]: has_nan for at, has_nan in sorted(self._found.items())}

    def non_finite(self) -> dict[Label, bool]:
        """The same, once it has waited for the device."""
        self._measurer.settle()
        return self.delivered()
