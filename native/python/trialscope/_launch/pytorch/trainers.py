"""Gives each Trainer, Lightning's or Hugging Face's, the callback that a script could have given it."""

import functools
from types import ModuleType
from typing import Any

from trialscope._launch.session import Session
from trialscope._tracebacks import drop_frames


def _add_to_lightning(package: ModuleType, trainer: Any) -> None:
    from trialscope._launch.pytorch.lightning_callback import AddedCallback

    # With both of Lightning's packages imported, the other's models are left to the scout.
    if issubclass(AddedCallback, package.Callback):
        trainer.callbacks.insert(0, AddedCallback())


def _add_to_hugging_face(trainer: Any, session: Session) -> None:
    from trialscope._launch.pytorch.transformers_callback import AddedCallback

    trainer.add_callback(AddedCallback(trainer.callback_handler.callbacks))
    session.claim(trainer.model)


def connect(module: ModuleType, session: Session) -> None:
    original = module.Trainer.__init__

    @session.guard
    def add_callback(trainer: Any) -> None:
        if module.__name__.startswith("transformers"):
            _add_to_hugging_face(trainer, session)
        else:
            _add_to_lightning(module, trainer)

    @functools.wraps(original)
    def make(trainer: Any, *args: Any, **kwargs: Any) -> None:
        try:
            original(trainer, *args, **kwargs)
        except Exception as error:  # whose traceback is not to have this frame
            drop_frames(error)
            raise
        add_callback(trainer)

    module.Trainer.__init__ = make
