"""Runs a rule over a trial's steps."""

import bisect
import math

from trialscope import exceptions
from trialscope._messages import warn
from trialscope.rules.rule import Rule

_LACKS = (exceptions.TensorUnavailable, exceptions.TensorUnavailableForStep, exceptions.StepUnavailable)


def invoke_rule(
    rule_obj: Rule, start_step: int | None = 0, end_step: int | None = None, raise_eval_cond: bool = False
) -> None:
    """Follows a running job. As in smdebug, it raises NoMoreData if the run ends before `end_step`."""
    step, judged, lack = start_step or 0, 0, None
    try:
        while step < (math.inf if end_step is None else end_step):
            try:
                rule_obj.invoke(step)
                judged += 1
            except _LACKS as error:
                lack = error
                if isinstance(
                    error, exceptions.StepUnavailable
                ):  # and so are all up to the next that was saved
                    saved = rule_obj.base_trial.steps(show_incomplete_steps=True)
                    step = max([step + 1, *saved[bisect.bisect_right(saved, step) :][:1]]) - 1
            except exceptions.RuleEvaluationConditionMet as met:
                judged += 1
                if raise_eval_cond:
                    raise
                rule_obj.logger.warning("%s", met)
                if met.end_of_rule:
                    return
            step += 1
    finally:
        if judged == 0 and lack is not None:
            warn(f"{rule_obj.rule_name} could judge no step, which is not a pass. {lack}")
