"""The data on which predictions and SHAP values are computed."""

import csv
import os
import re
from typing import TypeAlias

import xgboost

from trialscope._paths import PathLike
from trialscope.exceptions import SMDebugTypeError, SMDebugValueError

Data: TypeAlias = xgboost.DMatrix | PathLike | tuple[PathLike, str | None] | None


def cause_of(error: Exception) -> str:
    """Without XGBoost's time of day and stack trace."""
    return re.sub(r"^\[[\d:]+\] \S+ ", "", str(error).partition("\n")[0])


def _csv_options(path: str) -> str:
    with open(path, errors="replace") as file:
        line = file.readline()
    try:
        delimiter = csv.Sniffer().sniff(line, ",;\t |").delimiter
    except csv.Error:
        delimiter = ","
    return f"&label_column=0&delimiter={delimiter}"


def as_matrix(data: Data, argument: str) -> xgboost.DMatrix | None:
    """A bare path is of CSV if it ends so, and otherwise of LIBSVM."""
    if data is None or isinstance(data, xgboost.DMatrix):
        return data
    given, content_type = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    if not isinstance(given, str | os.PathLike):
        raise SMDebugTypeError(
            f"{argument} must be a DMatrix, a path, or a path and its content type, "
            f"and is {type(data).__name__}."
        )
    path = os.path.expanduser(given)
    kind = (
        str(content_type or ("csv" if path.lower().endswith(".csv") else "libsvm"))
        .lower()
        .removeprefix("text/")
        .removeprefix("x-")
    )
    if kind not in ("csv", "libsvm"):
        raise SMDebugValueError(
            f'{argument}: the content type must be "csv" or "libsvm", and is {content_type!r}.'
        )
    if not os.path.isfile(path):
        raise SMDebugValueError(f"{argument}: there is no file {path}. Give a local file, or a DMatrix.")
    try:
        return xgboost.DMatrix(f"{path}?format={kind}{_csv_options(path) if kind == 'csv' else ''}")
    except xgboost.core.XGBoostError as error:
        raise SMDebugValueError(
            f"{argument}: {path} cannot be read as {kind} ({cause_of(error)}). "
            "Load it yourself, and give the DMatrix."
        ) from None
