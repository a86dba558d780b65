"""Sets a process up to watch whatever it goes on to train.

It imports neither a framework nor numpy before the script does, which may first set their variables.
"""

import atexit
import importlib
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING

from trialscope._imports import after_import
from trialscope._launch import absence
from trialscope._launch.settings import Settings

if TYPE_CHECKING:
    from trialscope._launch.session import Session

# A framework's module, and ours whose `connect` is to be given it.
_ADAPTERS = {
    "torch": "pytorch.tripwire",
    "lightning.pytorch": "pytorch.trainers",
    "pytorch_lightning": "pytorch.trainers",
    "transformers.trainer": "pytorch.trainers",
    "keras": "keras_fit",
}


def begin(settings: Settings) -> Callable[[], None]:
    """Gives what closes the runs and tells the verdict, which is also done when the process exits."""

    @cache
    def session() -> "Session":
        from trialscope._launch.preflight import PreflightSession
        from trialscope._launch.session import Session
        from trialscope._watcher import supervision

        made = Session(settings) if settings.preflight_steps is None else PreflightSession(settings)
        supervision.current = made
        return made

    def connect(module: ModuleType) -> None:
        importlib.import_module(f"{__package__}.{_ADAPTERS[module.__name__]}").connect(module, session())

    def finish() -> None:
        if session.cache_info().currsize:
            session().finish()
        else:
            absence.conclude(settings, has_trained=False)

    if settings.originals is not None:
        from trialscope._launch.originals import Keeper

        Keeper(settings.originals, settings.began).connect()
    atexit.register(finish)
    for name in _ADAPTERS:
        after_import(name, lambda module: session().guard(connect)(module))
    return finish
