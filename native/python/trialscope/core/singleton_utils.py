"""The process's latest hook."""

from typing import TYPE_CHECKING, TypeVar

from trialscope._paths import PathLike

if TYPE_CHECKING:
    from trialscope.core.hook import BaseHook

Hook = TypeVar("Hook", bound="BaseHook")

_latest: "BaseHook | None" = None


def get_hook(
    *, hook_class: type[Hook], json_config_path: PathLike | None = None, create_if_not_exists: bool = False
) -> Hook | None:
    if isinstance(_latest, hook_class):
        return _latest
    try:
        return hook_class.create_from_json_file(json_config_path) if create_if_not_exists else None
    except FileNotFoundError:
        if json_config_path is not None:
            raise
        return None  # scripts use this to run unrecorded outside SageMaker


def set_hook(custom_hook: "BaseHook") -> None:
    global _latest
    _latest = custom_hook


def del_hook() -> None:
    global _latest
    _latest = None
