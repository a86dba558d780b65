"""Hooks from smdebug's JSON config file, read as people type it."""

import contextlib
import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, TypeVar

from trialscope._messages import compile_pattern, nearest
from trialscope._paths import PathLike, local_folder, location_of
from trialscope._values import items, truth, whole_number
from trialscope.core import config_constants as constants
from trialscope.core.collection import CollectionKeys
from trialscope.core.reduction_config import ReductionConfig
from trialscope.core.save_config import SaveConfig, SaveConfigMode
from trialscope.exceptions import SMDebugTypeError, SMDebugValueError
from trialscope.modes import ModeKeys

__all__ = ["CONFIG_FILE_PATH_ENV_STR", "create_hook_from_json_config"]


class _HasCollections(Protocol):
    def get_collection(self, name: str) -> Any: ...


Hook = TypeVar("Hook", bound=_HasCollections)

CONFIG_FILE_PATH_ENV_STR = constants.CONFIG_FILE_PATH_ENV_STR

_SCHEDULE = ("save_interval", "save_steps", "start_step", "end_step")
_BY_MODE = tuple(f"{mode.name.lower()}.{key}" for mode in ModeKeys for key in _SCHEDULE)
_REDUCTION = ("reductions", "save_raw_tensor", "save_shape")
_SHARED = (*_SCHEDULE, *_BY_MODE, *_REDUCTION, "include_regex")
_SWITCHES = ("save_all", "dry_run", "export_tensorboard", "resume", "sync")
_HOOK_KEYS = (
    *_SHARED,
    *_SWITCHES,
    "include_collections",
    "include_workers",
    "tensorboard_dir",
    "on_error",
    "max_bytes",
)
# The last two are SageMaker's own, and have no effect here.
_TOP_KEYS = ("LocalPath", "HookParameters", "CollectionConfigurations", "S3OutputPath", "S3Path")


@contextlib.contextmanager
def _within(place: object) -> Iterator[None]:
    try:
        yield
    except (SMDebugValueError, SMDebugTypeError) as error:
        raise SMDebugValueError(f"{place}: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    seen = set()
    for key, _ in pairs:
        if _plain(key) in seen:
            raise SMDebugValueError(f'"{key}" is given twice. Keep one.')
        seen.add(_plain(key))
    return dict(pairs)


def _read(path: PathLike) -> object:
    try:
        return json.loads(Path(path).read_bytes(), object_pairs_hook=_without_repeats)  # finds any BOM
    except json.JSONDecodeError as error:
        raise SMDebugValueError(
            f"it is not JSON, at line {error.lineno}, column {error.colno} ({error.msg}). Look there for "
            "a comment, a stray comma, a curly quote or a single backslash."
        ) from None
    except UnicodeDecodeError:
        raise SMDebugValueError("it is neither UTF-8 nor UTF-16. Save it as UTF-8.") from None


def _plain(key: str) -> str:
    return "".join(key.lower().replace("_", " ").replace("-", " ").split())


def _fields(section: object, known: Collection[str], allows_others: bool = False) -> dict[str, Any]:
    """Under their proper names, and without those left blank."""
    if not isinstance(section, dict | None):
        raise SMDebugValueError(f"an object in braces is needed, and this is {json.dumps(section)}.")
    proper = {_plain(key): key for key in known}
    fields = {}
    for key, value in (section or {}).items():
        given = value.strip() if isinstance(value, str) else value
        if _plain(key) not in proper and not allows_others:
            raise SMDebugValueError(f'"{key}" is not a key here. Is it "{nearest(key, known, 1)[0]}"?')
        if _plain(key) in proper and given is not None and given != "":
            fields[proper[_plain(key)]] = given
    return fields


def _schedules(
    fields: Mapping[str, Any], inherited: Mapping[ModeKeys, Any]
) -> dict[ModeKeys, dict[str, Any]]:
    for key in fields.keys() & _BY_MODE:
        with _within(key):
            SaveConfigMode(**{key.partition(".")[2]: fields[key]})
    schedules = {}
    for mode in ModeKeys:
        prefixes = ("", f"{mode.name.lower()}.")
        own = {
            key: fields[prefix + key] for prefix in prefixes for key in _SCHEDULE if prefix + key in fields
        }
        schedules[mode] = {**inherited[mode], **own}
    return schedules


def _reduction_config(fields: Mapping[str, Any]) -> ReductionConfig | None:
    if not fields.keys() & _REDUCTION:
        return None
    return ReductionConfig.from_dict({"save_raw_tensor": "reductions" not in fields, **fields})


def _patterns(fields: Mapping[str, Any]) -> list[str]:
    return [compile_pattern(each, "include_regex").pattern for each in items(fields.get("include_regex", ""))]


def _collection_name(typed: object) -> str:
    """In any letter case, a built-in collection's name means that collection."""
    return getattr(CollectionKeys, str(typed).upper(), str(typed))


def _collection_settings(entry: object, schedules: Mapping[ModeKeys, Any]) -> tuple[str, dict[str, Any]]:
    outer = _fields(entry, ("CollectionName", "CollectionParameters"))
    name = outer.get("CollectionName")
    if not isinstance(name, str):
        raise SMDebugValueError("CollectionName is needed, as a string.")
    with _within("CollectionParameters"):
        fields = _fields(outer.get("CollectionParameters"), (*_SHARED, "save_histogram"))
        return _collection_name(name), {
            "save_config": SaveConfig.from_dict(_schedules(fields, schedules)),
            "reduction_config": _reduction_config(fields),
            "save_histogram": truth(fields.get("save_histogram", True), "save_histogram"),
            "patterns": _patterns(fields),
        }


def _hook_arguments(fields: Mapping[str, Any], schedules: Mapping[ModeKeys, Any]) -> dict[str, Any]:
    arguments: dict[str, Any] = {key: truth(fields[key], key) for key in _SWITCHES if key in fields}
    return arguments | {
        "save_config": SaveConfig.from_dict(schedules),
        "reduction_config": _reduction_config(fields),
        "include_regex": _patterns(fields) or None,
        "include_collections": [
            _collection_name(name) for name in items(fields.get("include_collections", ""))
        ],
        "tensorboard_dir": fields.get("tensorboard_dir"),
        "max_bytes": whole_number(fields["max_bytes"], "max_bytes", 1) if "max_bytes" in fields else None,
        **{key: str(fields[key]).lower() for key in ("include_workers", "on_error") if key in fields},
    }


def folder_named_by(variable: str, default_path: str) -> str | None:
    """The LocalPath of the JSON file that an environment variable names, if there is that file."""
    path = os.environ.get(variable) or default_path
    if not os.path.isfile(path):
        return None
    with _within(path):
        folder = _fields(_read(path), ("LocalPath",), allows_others=True).get("LocalPath")
        return None if folder is None else local_folder(folder, "LocalPath")


def create_hook_from_json_config(
    hook_cls: Callable[..., Hook],
    json_config_path: PathLike | None,
    default_values: Mapping[str, Any] | None = None,
) -> Hook:
    """Without a path, it reads the file that SMDEBUG_CONFIG_FILE_PATH names."""
    path = json_config_path or os.environ.get(CONFIG_FILE_PATH_ENV_STR) or constants.DEFAULT_CONFIG_FILE_PATH
    if not os.path.exists(path):
        raise FileNotFoundError(
            f"{path}: there is no such config. Pass its path, or set {CONFIG_FILE_PATH_ENV_STR}."
        )
    board = folder_named_by(
        constants.TENSORBOARD_CONFIG_FILE_PATH_ENV_STR, constants.DEFAULT_SAGEMAKER_TENSORBOARD_PATH
    )
    with _within(path):
        top = _fields(_read(path), _TOP_KEYS)
        with _within("HookParameters"):
            fields = _fields(top.get("HookParameters"), _HOOK_KEYS)
            schedules = _schedules(fields, dict.fromkeys(ModeKeys, default_values or {}))
            arguments = _hook_arguments(fields, schedules)
        collections = []
        entries = top.get("CollectionConfigurations", [])
        for number, entry in enumerate(entries if isinstance(entries, list) else [entries]):
            with _within(f"CollectionConfigurations[{number}]"):
                collections.append(_collection_settings(entry, schedules))
        arguments["include_collections"] += [name for name, _ in collections]
        arguments["tensorboard_dir"] = arguments["tensorboard_dir"] or board
        out_dir = location_of(top.get("LocalPath", constants.DEFAULT_SAGEMAKER_OUTDIR), "LocalPath")
        hook = hook_cls(out_dir=out_dir, **arguments)
    for name, settings in collections:
        collection = hook.get_collection(name)
        collection.include(settings.pop("patterns"))
        for setting, value in settings.items():
            setattr(collection, setting, value)
    return hook
