"""Settings as people type them. Each function raises an error that names the setting."""

import operator
import os
import re
from collections.abc import Iterable
from typing import Any

from trialscope.exceptions import SMDebugValueError
from trialscope.modes import ModeKeys

_TRUTHS = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}


def whole_number(value: Any, setting: str, least: int = 0) -> int:
    try:
        is_inexact = isinstance(value, str | float) and float(value).is_integer()
        number = int(float(value)) if is_inexact else operator.index(value)
    except (TypeError, ValueError):
        number = None
    if number is None or number < least or isinstance(value, bool):
        raise SMDebugValueError(f"{setting} must be a whole number, {least} or more, and is {value!r}.")
    return number


def truth(value: object, setting: str) -> bool:
    found = _TRUTHS.get(str(value).strip().lower())
    if found is None:
        raise SMDebugValueError(f"{setting} must be true or false, and is {value!r}.")
    return found


def items(value: object) -> list[Any]:
    """Of a list, or of a comma-separated string. A comma inside a pattern's brackets or braces is its own."""
    if isinstance(value, str):
        parts = re.findall(r"(?:\\.|\[[^\]]*\]|\{[^}]*\}|[^,])+", value)
        return [part.strip() for part in parts if part.strip()]
    return list(value) if isinstance(value, Iterable) else [value]


def flattened(value: object) -> list[Any]:
    """One thing, None, or lists nested to any depth, as one list."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [leaf for item in value for leaf in flattened(item)]
    return [] if value is None else [value]


def mode_of(value: object) -> ModeKeys:
    found = ModeKeys.__members__.get(value.strip().upper()) if isinstance(value, str) else value
    if not isinstance(found, ModeKeys):
        raise SMDebugValueError(f"A mode must be TRAIN, EVAL, PREDICT or GLOBAL, and is {value!r}.")
    return found


def check_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[^\0\ud800-\udfff]+", name):
        raise SMDebugValueError("A name must be a string, not empty, with no NUL and no lone surrogate.")


def is_disabled() -> bool:
    return os.environ.get("TRIALSCOPE_DISABLE", "").strip().lower() not in ("", "0", "false", "no", "off")
