"""At which steps tensors are saved."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from trialscope._typing import Self
from trialscope._values import items, mode_of, whole_number
from trialscope.exceptions import SMDebugTypeError, SMDebugValueError
from trialscope.modes import ModeKeys

__all__ = ["SaveConfig", "SaveConfigMode"]

_FIELDS = ("save_interval", "save_steps", "start_step", "end_step")


class SaveConfigMode:
    """A mode step is saved if it is in `save_steps`, or is a multiple of the interval in [start, end)."""

    def __init__(
        self,
        save_interval: int | str | None = None,
        start_step: int | str | None = None,
        end_step: int | str | None = None,
        save_steps: Iterable[int] | str | None = None,
    ) -> None:
        self.save_interval = 500 if save_interval is None else whole_number(save_interval, "save_interval", 1)
        self.start_step = 0 if start_step is None else whole_number(start_step, "start_step")
        self.end_step = None if end_step is None else whole_number(end_step, "end_step")
        listed = [] if save_steps is None else items(save_steps)
        self.save_steps = [whole_number(step, "Each of save_steps") for step in listed]

    def should_save_step(self, step_num: int) -> bool:
        is_in_range = self.start_step <= step_num and (self.end_step is None or step_num < self.end_step)
        return (is_in_range and step_num % self.save_interval == 0) or step_num in self.save_steps

    def to_json_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FIELDS}

    @classmethod
    def from_dict(
        cls, params: Mapping[str, Any] | None, default_values: Mapping[str, Any] | None = None
    ) -> Self | None:
        if params is None:
            return None
        if not isinstance(params, Mapping):
            raise SMDebugTypeError(
                f"A mode's save config must be a SaveConfigMode or a dict, and is {params!r}."
            )
        given = {**(default_values or {}), **params}
        return cls(**{name: given.get(name) for name in _FIELDS})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SaveConfigMode) and self.to_json_dict() == other.to_json_dict()

    def __repr__(self) -> str:
        return f"SaveConfigMode({', '.join(f'{name}={getattr(self, name)}' for name in _FIELDS)})"


class SaveConfig:
    """One schedule for all modes, or one for each. A mode left out takes the hook's, or else the default."""

    def __init__(
        self,
        mode_save_configs: Mapping[ModeKeys, SaveConfigMode | None] | None = None,
        save_interval: int | str | None = None,
        start_step: int | str | None = None,
        end_step: int | str | None = None,
        save_steps: Iterable[int] | str | None = None,
    ) -> None:
        if mode_save_configs is None:
            mode_save_configs = {
                mode: SaveConfigMode(save_interval, start_step, end_step, save_steps) for mode in ModeKeys
            }
        if not isinstance(mode_save_configs, Mapping):
            raise SMDebugTypeError(
                "SaveConfig's first argument is a dict by mode. Name the others: save_interval=10."
            )
        self.mode_save_configs: dict[ModeKeys, SaveConfigMode | None] = dict.fromkeys(ModeKeys)
        for mode, config in mode_save_configs.items():
            if config is not None:
                self.set_save_config(mode, config)

    def get_save_config(self, mode: ModeKeys) -> SaveConfigMode:
        return self.mode_save_configs[mode] or SaveConfigMode()

    def set_save_config(self, mode: ModeKeys, save_config_mode: SaveConfigMode) -> None:
        if not isinstance(save_config_mode, SaveConfigMode):
            raise SMDebugValueError(
                f"A mode's save config must be a SaveConfigMode, and is {save_config_mode!r}."
            )
        self.mode_save_configs[mode_of(mode)] = save_config_mode

    def should_save_step(self, mode: ModeKeys, step_num: int) -> bool:
        return self.get_save_config(mode).should_save_step(step_num)

    def merge_default_save_config(self, default_save_config: "SaveConfig") -> None:
        for mode, config in self.mode_save_configs.items():
            self.mode_save_configs[mode] = config or default_save_config.get_save_config(mode)

    def to_json_dict(self) -> dict[str, Any]:
        return {
            mode.name: config and config.to_json_dict() for mode, config in self.mode_save_configs.items()
        }

    def to_json(self) -> str:
        return json.dumps(self.to_json_dict())

    @classmethod
    def from_dict(
        cls, params: Mapping[Any, Any] | None, default_values: Mapping[str, Any] | None = None
    ) -> Self | None:
        if params is None:
            return None
        by_mode = {
            mode_of(mode): each
            if isinstance(each, SaveConfigMode)
            else SaveConfigMode.from_dict(each, default_values)
            for mode, each in params.items()
        }
        return cls(by_mode)

    @classmethod
    def from_json(cls, json_str: str) -> Self | None:
        return cls.from_dict(json.loads(json_str))

    @classmethod
    def parse(cls, obj: "AnySaveConfig | None") -> "SaveConfig":
        if isinstance(obj, SaveConfig):
            return obj
        if isinstance(obj, SaveConfigMode):
            return cls(dict.fromkeys(ModeKeys, obj))
        if obj is not None and not isinstance(obj, Mapping):
            raise SMDebugTypeError(f"save_config must be a SaveConfig or a dict by mode, and is {obj!r}.")
        return cls.from_dict(obj) or cls()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SaveConfig) and self.mode_save_configs == other.mode_save_configs

    def __repr__(self) -> str:
        return f"SaveConfig({self.mode_save_configs})"


AnySaveConfig: TypeAlias = SaveConfig | SaveConfigMode | Mapping[ModeKeys, SaveConfigMode | None]
