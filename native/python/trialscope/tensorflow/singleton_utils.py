"""The process's latest hook, of either kind."""

from trialscope._paths import PathLike
from trialscope.core import singleton_utils
from trialscope.core._tf_hook import TensorFlowHook
from trialscope.exceptions import SMDebugValueError
from trialscope.keras import KerasHook
from trialscope.tensorflow.session import SessionHook

_HOOKS: dict[str | None, type[TensorFlowHook]] = {
    "session": SessionHook,
    "estimator": SessionHook,
    "keras": KerasHook,
}


def get_hook(
    hook_type: str | None = None, json_config_path: PathLike | None = None, create_if_not_exists: bool = False
) -> TensorFlowHook | None:
    """The latest hook; or else, if asked, one of that type from the JSON config, if there is such a file."""
    latest = singleton_utils.get_hook(hook_class=TensorFlowHook)
    if hook_type is None and (latest is not None or not create_if_not_exists):
        return latest
    if hook_type not in _HOOKS:
        raise SMDebugValueError(f'hook_type must be "session", "estimator" or "keras", and is {hook_type!r}.')
    return singleton_utils.hook_getter(_HOOKS[hook_type])(json_config_path, create_if_not_exists)
