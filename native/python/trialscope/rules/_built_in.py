"""The core's rules, as classes that `invoke_rule` takes."""

import math
import os
from collections.abc import Iterable
from functools import cache
from typing import Any

from trialscope import _checks
from trialscope._source import Source
from trialscope.exceptions import (
    InsufficientInformationForRuleInvocation,
    RuleEvaluationConditionMet,
    SMDebugValueError,
)
from trialscope.rules.rule import Rule
from trialscope.trials import Trial


class BuiltInRule(Rule):
    """It judges all the steps so far together, and fires at the steps of its findings."""

    def __init__(
        self, base_trial: Trial, other_trials: Trial | Iterable[Trial] | None = None, **parameters: Any
    ) -> None:
        others = [other_trials] if isinstance(other_trials, Trial) else list(other_trials or ())
        if len(others) > 1:
            raise SMDebugValueError("A rule compares with one other trial. Make a rule for each.")
        super().__init__(base_trial, None, others or None)
        self._choice = parameters | {"rule": self.rule_name}
        _checks.checklist(base_trial._source, [self._choice])
        self._result: dict[str, Any] = {}
        self._judged_up_to = -math.inf
        self._told: set[tuple[object, object]] = set()

    def evaluate(self) -> dict[str, Any]:
        """Its result in the report of `Trial.check`."""
        return self._judge(running=False)

    def _judge(self, running: bool) -> dict[str, Any]:
        baseline = self.other_trials[0]._source if self.other_trials else None
        self.base_trial.maybe_refresh()
        self.base_trial._collections.tell_core()
        report = _checks.run(
            self.base_trial._source, rules=[self._choice], baseline=baseline, running=running
        )
        results: list[dict[str, Any]] = report["results"]
        self._result = results[0]
        has_ended = self.base_trial.loaded_all_steps
        self._judged_up_to = math.inf if has_ended else max(self.base_trial.steps(), default=-1)
        return self._result

    def invoke_at_step(self, step: int) -> bool:
        if step > self._judged_up_to:
            # A running job may yet record what its baseline has.
            self._judge(running=self.rule_name == "RunDrift")
        if self._result["outcome"] == "not_evaluated" and self._judged_up_to == math.inf:
            raise InsufficientInformationForRuleInvocation(self.rule_name, self._result["reason"])
        # On a running job, a finding may be about a step that has been passed.
        due = {
            (each["tensor"], each["step"]): each
            for each in self._result["findings"]
            if (each["step"] or 0) <= step
        }
        new = [finding for key, finding in due.items() if key not in self._told]
        self._told.update(due)
        if new:
            raise RuleEvaluationConditionMet(self.rule_name, step, message=new[0]["message"])
        return False


@cache
def built_in_rules() -> dict[str, type[BuiltInRule]]:
    return {
        rule["name"]: type(
            rule["name"],
            (BuiltInRule,),
            {"__doc__": f"It fires when {rule['firesWhen']}.", "__module__": "trialscope.rules"},
        )
        for rule in Source(os.curdir).ask("rules").json["rules"]
    }
