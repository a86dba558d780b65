"""Tells of every GradScaler's work, so that none need be passed to `watch`.

PyTorch has no hooks for this, and a step that a scaler skips never reaches the optimizer's. So three of the
class's methods are wrapped for as long as anything is watched.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch


class ScalerListener(NamedTuple):
    on_scale: Callable[[Callable[[torch.Tensor], torch.Tensor]], None]  # is given the scaler's own `scale`
    before_unscaling: Callable[[object], None]  # is given the optimizer
    after_step: Callable[[object], None]  # is given the optimizer, whether or not that stepped


_listeners: list[ScalerListener] = []
_originals: list[tuple[type, str, Any, Any]] = []


def _scale(original: Any, scaler: Any, *args: Any, **kwargs: Any) -> Any:
    for listener in _listeners:
        listener.on_scale(functools.partial(original, scaler))
    return original(scaler, *args, **kwargs)


def _unscale(original: Any, scaler: Any, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
    for listener in _listeners:
        listener.before_unscaling(optimizer)
    return original(scaler, optimizer, *args, **kwargs)


def _step(original: Any, scaler: Any, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
    result = _unscale(original, scaler, optimizer, *args, **kwargs)
    for listener in list(_listeners):  # one may close its run
        listener.after_step(optimizer)
    return result


def _wrapped(original: Any, around: Callable[..., Any]) -> Any:
    @functools.wraps(original)
    def method(scaler: Any, *args: Any, **kwargs: Any) -> Any:
        return (
            around(original, scaler, *args, **kwargs)
            if scaler.is_enabled()
            else original(scaler, *args, **kwargs)
        )

    return method


def _with_subclasses(kind: type[object]) -> Iterator[type[object]]:
    yield kind
    for subclass in kind.__subclasses__():
        yield from _with_subclasses(subclass)


def listen(listener: ScalerListener) -> None:
    if not _listeners:
        for kind in dict.fromkeys(_with_subclasses(torch.amp.GradScaler)):
            for name, around in (("scale", _scale), ("unscale_", _unscale), ("step", _step)):
                if (original := vars(kind).get(name)) is not None:
                    setattr(kind, name, wrapper := _wrapped(original, around))
                    _originals.append((kind, name, original, wrapper))
    _listeners.append(listener)


def stop_listening(listener: ScalerListener) -> None:
    _listeners.remove(listener)
    while _originals and not _listeners:
        kind, name, original, wrapper = _originals.pop()
        if vars(kind).get(name) is wrapper:  # or another library has wrapped it since
            setattr(kind, name, original)
