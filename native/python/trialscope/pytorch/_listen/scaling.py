"""Tells of every GradScaler's work, so that none need be passed to `watch`.

PyTorch has no hooks for this, and a step that a scaler skips never reaches the optimizer's. So three of the
class's methods are wrapped for as long as anything is watched.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

from trialscope.pytorch._heap import with_subclasses
from trialscope.pytorch._listen.wrapping import Listeners, Target


class ScalerListener(NamedTuple):
    # It is given the scaler's own `scale`, and what that took and gave.
    on_scale: Callable[[Callable[[torch.Tensor], torch.Tensor], object, object], None]
    before_unscaling: Callable[[object], None]  # is given the optimizer
    after_step: Callable[[object], None]  # is given the optimizer, whether or not that stepped


def _scale(original: Any, scaler: Any, outputs: Any, *args: Any, **kwargs: Any) -> Any:
    scaled = original(scaler, outputs, *args, **kwargs)
    for listener in listeners.all:
        listener.on_scale(functools.partial(original, scaler), outputs, scaled)
    return scaled


def _unscale(original: Any, scaler: Any, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
    for listener in listeners.all:
        listener.before_unscaling(optimizer)
    return original(scaler, optimizer, *args, **kwargs)


def _step(original: Any, scaler: Any, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
    result = _unscale(original, scaler, optimizer, *args, **kwargs)
    for listener in listeners.all:
        listener.after_step(optimizer)
    return result


def _wrapped(around: Callable[..., Any], original: Any) -> Any:
    @functools.wraps(original)
    def method(scaler: Any, *args: Any, **kwargs: Any) -> Any:
        return (
            around(original, scaler, *args, **kwargs)
            if scaler.is_enabled()
            else original(scaler, *args, **kwargs)
        )

    return method


def _targets() -> Iterator[Target]:
    for kind in dict.fromkeys(with_subclasses(torch.amp.GradScaler)):
        for name, around in (("scale", _scale), ("unscale_", _unscale), ("step", _step)):
            yield kind, name, functools.partial(_wrapped, around)


listeners: Listeners[ScalerListener] = Listeners(_targets)
