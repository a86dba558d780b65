"""Reading a trial."""

from trialscope.trials._sweep import list_runs
from trialscope.trials.trial import LocalTrial, Trial, create_trial

__all__ = ["LocalTrial", "Trial", "create_trial", "list_runs"]
