"""Tells the watcher of the updates by the model's optimizers, and counts them for `stop_on`."""

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from trialscope._recorder.recording import Recording
from trialscope._watcher.watcher import Watcher
from trialscope.pytorch._deepspeed.engines import engine_of
from trialscope.pytorch._observe.observer import Observer
from trialscope.pytorch._optimizers import adopt, trains, unwrapped_optimizer
from trialscope.pytorch._watch.finding import OptimizerFinder
from trialscope.pytorch._watch.taping import Taper


def _is_in_backward() -> bool:
    """In a parameter's hook, and not in a callback at the end of the pass."""
    return torch._C._current_autograd_node() is not None


class UpdateFollower:
    def __init__(
        self,
        model: nn.Module,
        optimizers: list[Optimizer],
        finder: OptimizerFinder | None,
        watcher: Watcher,
        observer: Observer,
        taper: Taper,
        recording: Recording,
        offer_stop: Callable[[bool], None],
        await_end_of_backward: Callable[[], None],
    ) -> None:
        """`offer_stop` is called before an update, with whether it begins a round of them."""
        self._model, self._optimizers, self._finder = model, optimizers, finder
        self._watcher, self._observer, self._taper, self._recording = watcher, observer, taper, recording
        self._offer_stop, self._await_end_of_backward = offer_stop, await_end_of_backward
        self._is_ours: weakref.WeakKeyDictionary[Optimizer, bool] = weakref.WeakKeyDictionary()
        self._updating: int | None = None  # an optimizer, by id
        self._has_updated = False
        self._round: set[int] = set()  # the optimizers that have stepped, since one stepped for a second time

    @property
    def is_under_way(self) -> bool:
        return self._updating is not None

    def trains_model(self, optimizer: Optimizer) -> bool:
        if optimizer in self._optimizers:
            return True
        if optimizer not in self._is_ours:
            # One that wraps ours, as Lookahead does, is not another.
            is_wrapper = unwrapped_optimizer(optimizer) is not optimizer or self._updating is not None
            self._is_ours[optimizer] = not is_wrapper and trains(optimizer, self._model)
        if self._is_ours[optimizer] and (self._optimizers or self._finder is not None):
            adopt(self._optimizers, optimizer)
        return self._is_ours[optimizer]

    def adopt(self, optimizer: Optimizer) -> None:
        """An engine's, which is then the only way in which its parameters are updated."""
        self._optimizers[:] = [each for each in self._optimizers if trains(each, self._model)]
        adopt(self._optimizers, optimizer)
        if self._finder is not None:
            self._finder.note_step()

    def count(self, optimizer: Optimizer) -> None:
        """An optimizer steps again only after a backward pass, in which workers wait for each other."""
        if self._finder is not None:
            self._finder.note_step()
        begins_round = not self._round or id(optimizer) in self._round
        self._round = {id(optimizer)} if begins_round else {id(optimizer), *self._round}
        self._offer_stop(begins_round and bool(self._optimizers))

    def on_unscaling(self, given: Any) -> None:
        if engine_of(optimizer := unwrapped_optimizer(given)) is None and self.trains_model(optimizer):
            self._has_updated = False
            if self._recording.is_on:
                self._watcher.updates.before_unscaling(optimizer)

    def begin(self, optimizer: Optimizer, has_closure: bool = False) -> None:
        self._taper.before_update(has_closure)
        if self.trains_model(optimizer):
            if self._updating != id(optimizer):  # or a subclass's step has called its base's
                self.count(optimizer)
            self._updating, self._has_updated = id(optimizer), True
            if self._recording.is_on and not _is_in_backward():
                self._watcher.updates.before_update(optimizer, has_closure)
            elif self._recording.is_on and self._optimizers:
                self._await_end_of_backward()
                self._watcher.updates.before_update_in_backward(optimizer)
        elif self._recording.is_on and self._updating is None:
            self._watcher.updates.on_other_models_update()
        self._observer.before_update(optimizer, self._updating == id(optimizer), has_closure)

    def end(self, optimizer: Optimizer) -> None:
        self._observer.after_update(optimizer)
        if is_of_model := id(optimizer) == self._updating:
            self._updating = None
            if self._recording.is_on and not _is_in_backward():
                self._watcher.updates.after_update(optimizer)
            elif self._recording.is_on and self._optimizers:
                self._watcher.updates.after_update_in_backward()
        self._taper.after_update(is_of_model)

    def skip(self, optimizer: Optimizer) -> None:
        """One that had begun."""
        if id(optimizer) != self._updating:
            return self.end(optimizer)
        self._updating = None
        self._observer.after_skipped_update(optimizer)
        if self._recording.is_on:
            self._watcher.updates.after_skipped_update(optimizer)
        self._taper.after_update(True)

    def after_scaler_step(self, given: Any) -> None:
        optimizer = unwrapped_optimizer(given)
        if engine_of(optimizer) is None and self.trains_model(optimizer) and not self._has_updated:
            self._has_updated = True  # for a subclass's step that calls its base's
            self.count(optimizer)
            self._observer.after_skipped_update(optimizer)
            if self._recording.is_on:
                self._watcher.updates.after_skipped_update(optimizer)
