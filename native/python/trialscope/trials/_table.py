"""Series as one table."""

from typing import TYPE_CHECKING

from trialscope.analysis.utils import no_refresh
from trialscope.core.modes import ModeKeys

try:
    import pandas as pd
except ImportError as error:
    raise ImportError("to_pandas needs pandas: pip install pandas") from error

if TYPE_CHECKING:
    from trialscope.trials.trial import Trial

_COLUMNS = [
    *("tensor", "worker", "mode", "step", "global_step", "value"),
    *("count", "min", "max", "mean", "std", "l1", "l2", "nan", "inf", "zeros"),
]


def table_of(trial: "Trial", names: list[str], mode: ModeKeys, workers: list[str]) -> pd.DataFrame:
    with no_refresh(trial):
        series = ((name, worker, trial.series(name, mode, worker)) for name in names for worker in workers)
        parts = [
            pd.DataFrame(each).assign(tensor=name, worker=worker)
            for name, worker, each in series
            if len(each["step"])
        ]
        if not parts:
            return pd.DataFrame(columns=_COLUMNS)
        table = pd.concat(parts, ignore_index=True)
        modes = {step: each.name for step, (each, _) in trial._timeline.by_global_step.items()}
    return table.assign(mode=table["global_step"].map(modes)).reindex(columns=_COLUMNS)
