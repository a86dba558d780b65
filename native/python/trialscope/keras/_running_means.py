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
        self._non_finite: set[str] = set()

    def batch_loss(self, model: Any) -> float | None:
        """From the sums behind `loss`. None if the step did not add to them, or they were not finite."""
        tracker = getattr(model, "_loss_tracker", None)
        # Across several workers, reading them would be a collective.
        strategy = getattr(model, "distribute_strategy", None)
        if tracker is None or (strategy is not None and strategy.extended._in_multi_worker_mode()):
            return None
        total, count = to_array(tracker.total).item(), to_array(tracker.count).item()
        added, weight = total - self._total, count - self._count
        was_finite = math.isfinite(self._total)
        self._total, self._count = total, count
        return added / weight if was_finite and weight > 0 else None

    def carried_over(self, logs: Mapping[str, Any]) -> set[str]:
        """The names that are not finite, and were not before this batch either. They say nothing of it."""
        before = self._non_finite
        self._non_finite = {
            name for name, value in logs.items() if isinstance(value, float) and not math.isfinite(value)
        }
        return before & self._non_finite
