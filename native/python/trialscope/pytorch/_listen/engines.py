"""Finds DeepSpeed's engines, and tells of their backward passes and updates, for which it has no hooks."""

import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from trialscope.pytorch._deepspeed.engines import Engine, engine_class, register
from trialscope.pytorch._deepspeed.pieces import LAYOUTS
from trialscope.pytorch._heap import instances_of, with_subclasses
from trialscope.pytorch._listen.wrapping import Listeners, Target


class EngineListener(NamedTuple):
    """Each is given the engine, or for an update the optimizer."""

    on_engine: Callable[[Any], None]
    on_loss: Callable[[Any, object, bool], None]  # with the loss as the loop has it, and `scale_wrt_gas`
    before_update: Callable[[Any], None]  # it may be told twice of one update, and so may the next
    after_update: Callable[[Any, bool], None]  # with whether that came to its end


def find_engines() -> list[Engine]:
    kind = engine_class()
    return [] if kind is None else [found for each in instances_of(kind) if (found := register(each))]


def _around_making(original: Any) -> Any:
    @functools.wraps(original)
    def make(engine: Any, *args: Any, **kwargs: Any) -> None:
        original(engine, *args, **kwargs)
        for listener in listeners.all:
            listener.on_engine(engine)

    return make


def _around_loss(original: Any) -> Any:
    """The place of `scale_wrt_gas` differs between versions, so only its keyword is read."""

    @functools.wraps(original)
    def take_loss(engine: Any, *args: Any, **kwargs: Any) -> Any:
        loss = kwargs.get("loss") if not args else args[0] if len(args) <= 2 else None
        for listener in listeners.all:
            listener.on_loss(engine, loss, kwargs.get("scale_wrt_gas", True))
        return original(engine, *args, **kwargs)

    return take_loss


def _around_update(original: Any) -> Any:
    @functools.wraps(original)
    def update(owner: Any, *args: Any, **kwargs: Any) -> Any:
        told, optimizer, is_done = listeners.all, owner.optimizer, False
        try:
            for listener in told:
                listener.before_update(optimizer)
            result, is_done = original(owner, *args, **kwargs), True
        finally:
            for listener in told:
                listener.after_update(optimizer, is_done)
        return result

    return update


def _targets() -> Iterator[Target]:
    engine = engine_class()
    yield engine, "__init__", _around_making
    yield engine, "backward", _around_loss
    yield engine, "scale", _around_loss
    # This begins before clipping. The optimizer's step ends before the scheduler's; and a loop may call it.
    yield engine, "_take_model_step", _around_update
    for name, layout in LAYOUTS.items():
        # The engine imports ZeRO-3's only when it needs it.
        module = importlib.import_module(f"deepspeed.runtime.{layout.module}")
        for kind in dict.fromkeys(with_subclasses(getattr(module, name))):
            yield kind, "step", _around_update


listeners: Listeners[EngineListener] = Listeners(_targets)
