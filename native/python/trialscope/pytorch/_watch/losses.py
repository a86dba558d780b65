"""Measures the loss that `backward` was called on, and tells whether earlier gradients are still there."""

import threading
import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch

from trialscope._recorder.labels import LOSS
from trialscope._watcher.entries import Entry
from trialscope._watcher.losses import BackwardLoss
from trialscope._watcher.step import Step
from trialscope.pytorch._dtensors import is_partial, local
from trialscope.pytorch._listen.backward import BackwardCall
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._setups.accumulation import loss_divisor
from trialscope.pytorch._sharding.whole import WholeFigures
from trialscope.pytorch._tensors import is_sharded, plain

Scale = Callable[[torch.Tensor], torch.Tensor]
_NO_CALL = BackwardCall((), ()), None


class _Witness(NamedTuple):
    """A parameter that the last pass gave a gradient, with the versions of both."""

    parameter: torch.Tensor
    version: int
    gradient_version: int

    def has_moved(self) -> bool:
        return self.parameter._version != self.version

    def is_cleared(self) -> bool:
        """Only a gradient that has been changed in place is read."""
        gradient = self.parameter.grad
        if gradient is None or gradient._version == self.gradient_version:
            return gradient is None
        tensor = plain(gradient)
        return tensor is not None and not (tensor.values() if tensor.is_sparse else tensor).any()


def _number(root: object) -> torch.Tensor | None:
    """Of a partial DTensor, it is this worker's term."""
    if not isinstance(root, torch.Tensor) or root.numel() != 1:
        return None
    return plain(own) if (own := local(root)) is root or own.numel() == 1 else None


def _added(total: torch.Tensor, term: torch.Tensor) -> torch.Tensor:
    """In float32 at least, since a sum of halves would round."""
    return total.to(torch.promote_types(total.dtype, torch.float32)) + term.to(total.device)


class LossMeter:
    def __init__(self, measurer: Measurer, whole: WholeFigures) -> None:
        self._measurer, self._whole = measurer, whole
        self._factor = 1.0  # of the pass that is ending
        self._divisor = 1  # of the latest pass's loss, by a library that accumulates
        self._calls: dict[int, tuple[BackwardCall, bool | None]] = {}  # that are under way, by thread
        self._is_replay = False
        self._witnesses: list[_Witness] = []
        self._scaled: tuple[weakref.ref[torch.Tensor], torch.Tensor] | None = None

    def note_scaling(self, loss: object, scaled: object) -> None:
        """A loss may overflow only once it is scaled, so it is better not to divide the scale out again."""
        if (number := _number(loss)) is not None and isinstance(scaled, torch.Tensor):
            self._scaled = weakref.ref(scaled), number

    def before_backward(self, call: BackwardCall) -> None:
        witnesses = self._witnesses and self._reliable_witnesses()
        is_fresh = all(each.is_cleared() for each in witnesses) if witnesses else None
        self._calls[threading.get_ident()] = call, is_fresh
        self._divisor = loss_divisor()

    def begin_from(self, losses: tuple[object, ...], factor: float) -> None:
        """For a pass that is a pipeline's many, whose losses are known only at its end."""
        self._factor, thread = factor, threading.get_ident()
        self._calls[thread] = BackwardCall(losses, ()), self._calls[thread][1]

    def measure_sum(
        self, step: Step, losses: Sequence[Any], factor: float, scale: Scale | None = None
    ) -> Entry | None:
        total = None
        for each in losses:
            if (term := self._unscaled(each, scale)) is None:
                return None
            total = term if total is None else _added(total, term)
        if total is None:
            return None
        self._measurer.measure(total := total if factor == 1 else total * factor, entry := Entry(LOSS))
        if any(map(is_partial, losses)):
            self._whole.note_loss(step, losses, total, entry)
        return entry

    def after_backward(self, _: BackwardCall) -> None:
        self._calls.pop(threading.get_ident(), None)

    @contextmanager
    def replaying(self, losses: tuple[object, ...], is_fresh: bool) -> Iterator[None]:
        """Around the end of a CUDA graph's backward passes. Their losses have no scale."""
        self.before_backward(call := BackwardCall(losses, ()))
        if is_fresh:
            self._calls[threading.get_ident()] = call, True
        self._is_replay = True
        try:
            yield
        finally:
            self._is_replay = False
            self.after_backward(call)

    def is_in_backward(self) -> bool:
        return bool(self._calls)

    def forget_gradients(self) -> None:
        self._witnesses = []

    def measure(self, step: Step, arrivals: Collection[torch.Tensor], scale: Scale | None) -> BackwardLoss:
        """At the end of a pass that has reached the model, which may come on a device's thread."""
        only = next(iter(self._calls)) if len(self._calls) == 1 else threading.get_ident()
        call, is_fresh = self._calls.get(only, _NO_CALL)
        has_moved = bool(self._witnesses) and any(each.has_moved() for each in self._reliable_witnesses())
        arrived, self._witnesses = list(arrivals), []
        del arrived[1:-1]
        for parameter in arrived:
            if (gradient := parameter.grad) is not None:
                self._witnesses.append(_Witness(parameter, parameter._version, gradient._version))
        factor, self._factor = self._factor, 1
        entry = self.measure_sum(step, call.roots, factor, scale)
        return BackwardLoss(entry, is_fresh, has_moved, self._divisor)

    def _reliable_witnesses(self) -> list[_Witness]:
        """FSDP takes gradients away and brings them back."""
        return [each for each in self._witnesses if not is_sharded(each.parameter)]

    def _unscaled(self, root: object, scale: Scale | None) -> torch.Tensor | None:
        if self._scaled is not None and self._scaled[0]() is root:
            return self._scaled[1]
        number = _number(root)
        if number is None or scale is None or self._is_replay:
            return number
        return number / scale(torch.ones((), dtype=torch.float32, device=number.device))
