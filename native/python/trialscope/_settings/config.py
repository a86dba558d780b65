"""Turns a config of any kind into flat JSON values, at a bounded cost and without raising."""

import dataclasses
import itertools
import json
import math
import os
import re
import sys
import zlib
from collections import deque
from collections.abc import Iterable, Mapping, Set
from enum import Enum
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from trialscope._paths import without_home
from trialscope._settings import omegaconf

Settings: TypeAlias = dict[str, Any]  # by dotted name
Members: TypeAlias = Iterable[tuple[object, object]]

_MOST_SETTINGS, _MOST_BYTES, _MOST_VISITS = 2000, 256 << 10, 20_000
_MOST_ITEMS, _MOST_CHARACTERS, _MOST_DEPTH = 256, 2000, 12
_MOST_SUMMED = 20_000  # items or characters, of a value that is too large to keep
_NAMED_AS_CONFIG = re.compile("config|cfg|args|arguments|settings|params|options|opts|namespace|flags", re.I)
_TOLD_BY_STR = ("datetime", "decimal", "fractions", "uuid", "numpy", "pydantic", "pydantic_core")


class Layers(tuple[object, ...]):
    """Several configs, of which the later ones prevail."""


def plain_text(text: str) -> str:
    """A long one is not cut, which could leave half of a secret that nothing would know as one."""
    if len(text) > _MOST_CHARACTERS:
        return _summary(f"text of {len(text)} characters", text[:_MOST_SUMMED] + text[-_MOST_SUMMED:])
    # A log folder's default name ends in the time and the host's name.
    text = re.sub(rf"(?<=_\d\d-\d\d-\d\d)_{re.escape(os.uname().nodename)}\Z", "", without_home(text))
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\0")


def _summary(what: str, sample: str) -> str:
    return f"<{what}, checksum {zlib.crc32(sample.encode(errors='replace')):08x}>"


def _summary_of_items(value: Any) -> str:
    first = itertools.islice(value.items() if isinstance(value, Mapping) else value, _MOST_SUMMED)
    parts = (part for each in first for part in (each[:2] if type(each) is tuple else (each,)))
    texts = [str(each)[:64] for each in parts if isinstance(each, str | int | float)]
    sample = ",".join(sorted(texts) if isinstance(value, Set) else texts)
    return _summary(f"{type(value).__name__} of {len(value)} items", sample)


def _attributes(value: Any) -> Members:
    """A class's count too, as in `class Config: lr = 0.1`. Properties are not run."""
    kind = value if isinstance(value, type) else type(value)
    found = {name: each for owner in reversed(kind.__mro__) for name, each in vars(owner).items()}
    slots = [name for name, each in found.items() if type(each).__name__ == "member_descriptor"]
    found = {name: each for name, each in found.items() if not hasattr(each, "__get__")}
    if kind is not value:
        found |= {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})
    return [
        (name, each) for name, each in found.items() if name[0] != "_" and not isinstance(each, ModuleType)
    ]


def _members(value: Any, is_whole: bool) -> Members | None:
    """None for a value that has no named parts."""
    kind = type(value)
    if isinstance(value, Mapping):
        return ((key, each) for key, each in value.items() if not str(key).startswith("__"))
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        return zip(value._fields, value, strict=False)  # type: ignore[attr-defined]
    if isinstance(value, str | bytes | int | float | list | tuple | Set | os.PathLike | Enum | None):
        return None
    if dataclasses.is_dataclass(kind) and not callable(value):  # a Flax module is a dataclass too
        names = [each.name for each in dataclasses.fields(kind) if each.name[0] != "_"]
        return ((name, getattr(value, name, None)) for name in names)
    if hasattr(kind, "__pydantic_fields_set__") or hasattr(kind, "__fields_set__"):
        return iter(value)  # type: ignore[no-any-return]
    if hasattr(kind, "flag_values_dict"):  # Abseil's, most of which are its own and its users' libraries'
        return ((each.name, each.value) for each in value.get_key_flags_for_module(sys.modules["__main__"]))
    name = value.__name__ if isinstance(value, type) else kind.__name__
    if not (is_whole or hasattr(kind, "__attrs_attrs__") or _NAMED_AS_CONFIG.search(name)):
        return None
    return value.items() if hasattr(kind, "items") and hasattr(kind, "keys") else _attributes(value)


def _number(value: int | float) -> object:
    """JSON has no NaN, and a double would merge large seeds."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(float(value))
    if value.bit_length() > 4096:
        return f"<integer of {value.bit_length()} bits>"
    return int(value) if abs(value) <= 2**53 else str(int(value))


def _from_array(value: Any) -> object:
    """One on an accelerator is not waited for."""
    is_at_hand = isinstance(value, np.ndarray) or "cpu" in str(getattr(value, "device", "")).lower()
    if is_at_hand and math.prod(value.shape) <= _MOST_ITEMS:
        array = np.asarray(value if isinstance(value, np.ndarray) else value.tolist())
        if str(value.dtype).endswith("float32"):
            array = array.astype(np.float32)
        return list(array) if array.ndim else array[()]
    return f"<{value.dtype} array of shape {tuple(value.shape)}>"


def _name_of(value: Any) -> str:
    """Not its repr, which may be slow, hold a secret, or differ in each run by an address."""
    package, kind = type(value).__module__.partition(".")[0], type(value).__name__
    is_small = (package, kind) in (("torch", "dtype"), ("torch", "device")) or isinstance(
        value, complex | range
    )
    if is_small or (package in _TOLD_BY_STR and "Generator" not in kind and "State" not in kind):
        return str(value)
    named = getattr(value, "func", value) if kind == "partial" else value
    name = getattr(named, "__name__", None) if callable(named) or kind == "module" else None
    return name if isinstance(name, str) else kind


class Flattener:
    def __init__(self) -> None:
        self.settings: Settings = {}
        self.is_cut_short = False
        self._visits = self._size = 0
        self._above: list[int] = []

    def add(self, config: object) -> None:
        for layer in config if isinstance(config, Layers) else (config,):
            if layer is not None:
                plain = self._plain(layer, is_whole=True)
                self._put("", plain if isinstance(plain, dict) else {"config": plain})

    def _put(self, prefix: str, members: Settings) -> None:
        for key, value in members.items():
            if isinstance(value, dict) and value:
                self._put(f"{prefix}{key}.", value)
                continue
            size = len(json.dumps([prefix + key, value]))
            if len(self.settings) < _MOST_SETTINGS and self._size + size <= _MOST_BYTES:
                self.settings[prefix + key] = value
                self._size += size
            else:
                self.is_cut_short = True

    def _plain(self, value: object, is_whole: bool = False) -> Any:
        self._visits += 1
        if id(value) in self._above:
            return "<cycle>"
        self._above.append(id(value))
        try:
            return self._convert(value, is_whole)
        except Exception:
            return f"<unreadable {type(value).__name__}>"
        finally:
            self._above.pop()

    def _convert(self, value: Any, is_whole: bool) -> object:
        if isinstance(value, np.generic):  # by its digits, so that a float32's 0.1 stays 0.1
            value = float(str(value)) if isinstance(value, np.floating) else value.item()
        if isinstance(value, Enum):
            value = value.value if isinstance(value.value, str) else value.name
        if isinstance(value, bool | None):
            return value
        if isinstance(value, int | float):
            return _number(value)
        if isinstance(value, str | bytes | os.PathLike):
            return plain_text(os.fsdecode(value))
        if hasattr(type(value), "shape") and hasattr(value, "dtype"):
            return self._plain(_from_array(value))
        if len(self._above) > _MOST_DEPTH or self._visits > _MOST_VISITS:
            self.is_cut_short = True
            return f"<{type(value).__name__}>"
        return self._convert_container(omegaconf.unwrapped(value), is_whole)

    def _convert_container(self, value: Any, is_whole: bool) -> object:
        is_list = isinstance(value, list | tuple | Set | deque)
        if (is_list or (isinstance(value, Mapping) and not is_whole)) and len(value) > _MOST_ITEMS:
            self._visits += _MOST_ITEMS
            return _summary_of_items(value)
        if (members := _members(value, is_whole and not is_list)) is not None:
            first = list(itertools.islice(members, _MOST_SETTINGS + 1))
            return {str(self._plain(key)): self._plain(each) for key, each in first}
        if not is_list:
            return plain_text(_name_of(value))
        items = [self._plain(each) for each in value]
        return sorted(items, key=str) if isinstance(value, Set) else items
