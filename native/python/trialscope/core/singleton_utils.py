"""The process's latest hook."""

from typing import Protocol, TypeVar

from trialscope._paths import PathLike
from trialscope._typing import Self

__all__ = ["del_hook", "get_hook", "set_hook"]


class _Hook(Protocol):
    @classmethod
    def create_from_json_file(cls, json_file_path: PathLike | None = ...) -> Self: ...


Hook = TypeVar("Hook", bound=_Hook)
Found = TypeVar("Found", covariant=True)


class HookGetter(Protocol[Found]):
    def __call__(
        self, json_config_path: PathLike | None = None, create_if_not_exists: bool = ...
    ) -> Found | None: ...


_latest: _Hook | None = None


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


def hook_getter(hook_class: type[Hook], creates: bool = False) -> HookGetter[Hook]:
    """A framework's `get_hook`."""

    def get(json_config_path: PathLike | None = None, create_if_not_exists: bool = creates) -> Hook | None:
        """The latest hook; or else, if asked, one from the JSON config, if there is such a file."""
        return get_hook(
            hook_class=hook_class,
            json_config_path=json_config_path,
            create_if_not_exists=create_if_not_exists,
        )

    return get


def set_hook(custom_hook: _Hook) -> None:
    global _latest
    _latest = custom_hook


def del_hook() -> None:
    global _latest
    _latest = None
