"""Series as one table."""

from trialscope.core.tensor import Tensor
from trialscope.modes import ModeKeys

try:
    import pandas as pd
except ImportError as error:
    raise ImportError("to_pandas needs pandas: pip install pandas") from error

_COLUMNS = [
    *("tensor", "worker", "mode", "step", "global_step", "value"),
    *("count", "min", "max", "mean", "std", "l1", "l2", "nan", "inf", "zeros"),
]


def _part(tensor: Tensor, mode: ModeKeys, worker: str) -> pd.DataFrame:
    series = tensor.series(mode, worker)
    samples = tensor._ask("samples", mode, worker=worker)
    columns, mode_names = samples.columns(), samples.json["modes"]
    shown = tensor.trial._is_in_range(columns["globalStep"])
    modes = [mode_names[int(place)] for place in columns["mode"][shown]]
    return pd.DataFrame(series).assign(tensor=tensor.name, worker=worker, mode=modes)


def table_of(tensors: list[Tensor], mode: ModeKeys, workers: list[str]) -> pd.DataFrame:
    parts = [_part(tensor, mode, worker) for tensor in tensors for worker in workers]
    filled = [part for part in parts if len(part)]
    return (pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()).reindex(columns=_COLUMNS)
