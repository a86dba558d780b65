"""The tensors that a rule needs, and at which steps."""

from collections.abc import Iterable

from trialscope.core.tensor import Tensor
from trialscope.trials import Trial


class RequiredTensors:
    """With no `trial`, each method is about the base trial."""

    def __init__(self, base_trial: Trial, other_trials: Iterable[Trial] | None = None) -> None:
        self.base_trial = base_trial
        self._steps: dict[Trial, dict[str, list[int]]] = {
            each: {} for each in (base_trial, *(other_trials or ()))
        }

    def add(
        self, name: str, steps: Iterable[int], trial: Trial | None = None, should_match_regex: bool = False
    ) -> None:
        trial, steps = trial or self.base_trial, list(steps)
        for found in trial.tensor_names(regex=[name]) if should_match_regex else [trial.tensor(name).name]:
            self._steps[trial].setdefault(found, []).extend(steps)

    def get_names(self, trial: Trial | None = None) -> list[str]:
        return list(self._steps[trial or self.base_trial])

    def get(self, trial: Trial | None = None) -> list[Tensor]:
        return [(trial or self.base_trial).tensor(name) for name in self.get_names(trial)]

    def get_tensor_steps(self, name: str, trial: Trial | None = None) -> list[int]:
        return self._steps[trial or self.base_trial][name]

    def clear(self) -> None:
        for wanted in self._steps.values():
            wanted.clear()

    def fetch(self) -> None:
        """Waits for the steps, and raises if a tensor was not recorded at one of its own."""
        for trial, wanted in self._steps.items():
            trial.wait_for_steps(sorted({step for steps in wanted.values() for step in steps}))
            for name, steps in wanted.items():
                for step in steps:
                    trial.tensor(name).workers(step)
