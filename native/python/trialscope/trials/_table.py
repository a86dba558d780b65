"""Series as one table."""

from typing import TYPE_CHECKING

from trialscope.analysis.utils import no_refresh
from trialscope.modes import ModeKeys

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


def _part(trial: "Trial", name: str, mode: ModeKeys, worker: str) -> pd.DataFrame:
    series = trial.series(name, mode, worker)
    samples = trial._source.ask("samples", name=name, mode=mode.name, worker=worker)
    columns, mode_names = samples.columns(), samples.json["modes"]
    modes = [mode_names[int(place)] for place in columns["mode"][trial._is_in_range(columns["globalStep"])]]
    return pd.DataFrame(series).assign(tensor=name, worker=worker, mode=modes)


def table_of(trial: "Trial", names: list[str], mode: ModeKeys, workers: list[str]) -> pd.DataFrame:
    with no_refresh(trial):
        parts = [_part(trial, name, mode, worker) for name in names for worker in workers]
    filled = [part for part in parts if len(part)]
    return (pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()).reindex(columns=_COLUMNS)
