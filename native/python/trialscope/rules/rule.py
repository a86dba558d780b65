"""The base of a rule that is written in Python."""

import json
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

from trialscope._messages import warn
from trialscope.analysis.utils import no_refresh
from trialscope.exceptions import RuleEvaluationConditionMet
from trialscope.rules.req_tensors import RequiredTensors
from trialscope.trials import Trial


def _names_an_action(action_str: str | None) -> bool:
    try:
        return bool(action_str and json.loads(action_str))
    except ValueError:
        return bool(action_str and action_str.strip())


class Rule(ABC):
    def __init__(
        self, base_trial: Trial, action_str: str | None = None, other_trials: Iterable[Trial] | None = None
    ) -> None:
        self.base_trial = base_trial
        self.other_trials = None if other_trials is None else list(other_trials)
        self.trials = [base_trial, *(self.other_trials or ())]
        self.req_tensors = RequiredTensors(base_trial, self.other_trials)
        self.rule_name = type(self).__name__
        self.logger = logging.getLogger("trialscope")
        self.report: dict[str, Any] = {
            "RuleTriggered": 0,
            "Violations": 0,
            "Details": {},
            "Datapoints": 0,
            "RuleParameters": "",
        }
        if _names_an_action(action_str):
            warn(f"{self.rule_name}: AWS actions are not taken. Catch RuleEvaluationConditionMet.")

    def set_required_tensors(self, step: int) -> None:  # noqa: B027 (it is optional)
        """Adds to `req_tensors` what must have been written before the step is judged."""

    @abstractmethod
    def invoke_at_step(self, step: int) -> object:
        """Gives something true if the rule fires at this global step."""

    def invoke(self, step: int) -> None:
        """Waits for the step, and raises RuleEvaluationConditionMet if the rule fires."""
        self.base_trial.wait_for_steps([step])
        with no_refresh(self.trials):
            self.req_tensors.clear()
            self.set_required_tensors(step)
            self.req_tensors.fetch()
            has_fired = self.invoke_at_step(step)
        if has_fired:
            raise RuleEvaluationConditionMet(self.rule_name, step)
