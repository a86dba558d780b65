"""Keras reports means over the epoch so far. This tells what the latest batch added to them."""

import math
from collections.abc import Mapping
from typing import Any

from trialscope.keras._tensors import to_array


class RunningMeans:
    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        """For when Keras resets its metrics."""
        self._total = self._count = 0.0
        self.is_behind = False  # the sums are slow to read, and are not read for a batch whose loss is known
        self._non_finite: set[str] = set()

    def catch_up(self, model: Any) -> None:
        """With the sums behind `loss`."""
        tracker = getattr(model, "_loss_tracker", None)
        # Across several workers, reading them would be a collective.
        strategy = getattr(model, "distribute_strategy", None)
        if tracker is not None and (strategy is None or not strategy.extended._in_multi_worker_mode()):
            self._total, self._count = to_array(tracker.total).item(), to_array(tracker.count).item()
        self.is_behind = False

    def batch_loss(self, model: Any) -> float | None:
        """None if the step did not add to the sums, or they were unknown or not finite before it."""
        total, count, was_known = self._total, self._count, not self.is_behind
        self.catch_up(model)
        weight = self._count - count
        return (self._total - total) / weight if was_known and math.isfinite(total) and weight > 0 else None

    def carried_over(self, logs: Mapping[str, Any]) -> set[str]:
        """The names that are not finite, and were not before this batch either. They say nothing of it."""
        before = self._non_finite
        self._non_finite = {
            name for name, value in logs.items() if isinstance(value, float) and not math.isfinite(value)
        }
        return before & self._non_finite
