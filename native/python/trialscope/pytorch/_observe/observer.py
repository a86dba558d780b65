"""Passes the loop's events on to the witnesses, for as long as a look lasts."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from trialscope._recorder.recording import Recording
from trialscope._watcher.options import Options
from trialscope._watcher.watcher import Watcher
from trialscope.pytorch._listen import backward, loading
from trialscope.pytorch._listen.interception import interceptors
from trialscope.pytorch._names import Inventory
from trialscope.pytorch._observe.close_look import CloseLook
from trialscope.pytorch._observe.scene import Fetch, Scene
from trialscope.pytorch._observe.witness import Call, LoadedBatch, Update, Witness
from trialscope.pytorch._observe.witnesses import WITNESSES
from trialscope.pytorch._taps import Site
from trialscope.pytorch._trace.custom_functions import is_in_function
from trialscope.pytorch._trace.noting import TorchCall
from trialscope.pytorch._versions import in_train_mode

_MOST_INFERENCES = 16  # calls in a row in eval mode or without gradients
_EVENTS = (
    "on_given_batch",
    "before_call",
    "before_part",
    "after_call",
    "before_backward",
    "after_backward",
    "before_update",
    "after_update",
    "after_skipped_update",
)


class Observer:
    """Its events must be called under the recording's guard, after the watcher has found their step."""

    def __init__(
        self,
        model: nn.Module,
        optimizers: list[Optimizer],
        watcher: Watcher,
        inventory: Callable[[], Inventory],
        recording: Recording,
        options: Options,
        fetch: Fetch,
    ) -> None:
        self._scene = scene = Scene(
            model, optimizers, watcher, inventory, recording, options, fetch, self._follow_looks
        )
        self.looks = scene.looks
        self._witnesses = [each(scene) for each in WITNESSES] if scene.is_on else []
        self._close_look = CloseLook(scene.hook(self._on_torch_call))
        self._calls: dict[Site, tuple[Call, list[Witness]]] = {}  # that are under way, and who heard of each
        self._updates: list[Update] = []  # likewise, since one optimizer may step another
        self._are_models: dict[Site, bool] = {}  # of the model's parts
        self._inferences = 0
        self._training_calls = 0  # since the last backward pass
        self._usual_training_calls = 0  # the most, before the first update
        for name in _EVENTS:
            setattr(self, name, scene.guard(getattr(self, name)))

    def connect(self, leaving: ExitStack) -> None:
        if not self._scene.is_on:
            return
        hook, interceptor = self._scene.hook, self._close_look.interceptor
        leaving.enter_context(interceptors.including(interceptor))
        leaving.enter_context(loading.listeners.including(hook(self._on_loaded_batch)))
        leaving.callback(interceptor.remove)
        for each in self._witnesses:
            each.connect(leaving)
        self.looks.begin()

    def stop(self) -> None:
        """For good, since a part of the loop is out of sight."""
        if self._scene.is_on:
            self._scene.is_on = False
            self._follow_looks()

    def _hearing(self, event: str) -> list[Witness]:
        if self.looks.is_on and self._inferences <= _MOST_INFERENCES:
            return self._witnesses
        if (followers := self._scene.followers.get(event)) is None:
            followers = self._scene.followers[event] = [
                each
                for each in self._witnesses
                if each.is_following and getattr(type(each), event) is not getattr(Witness, event)
            ]
        return followers

    def _follow_looks(self) -> None:
        if not self._scene.is_on:
            self._close_look.end()
        elif self.looks.is_on:
            self._close_look.begin(is_first=self.looks.count == 1)
            for each in self._witnesses:
                each.on_look()
        else:
            self._close_look.end()
            for each in self._witnesses:
                each.after_look()

    # The forward pass

    def _on_loaded_batch(self, iterator: Any, value: object) -> None:
        if hearing := self._hearing("on_loaded_batch"):
            loader = self._scene.loader_numbers.of(iterator._index_sampler)
            batch = LoadedBatch(value, loader, iterator._num_yielded - 1, iterator)
            for each in hearing:
                each.on_loaded_batch(batch)

    def on_given_batch(self, batch: object) -> None:
        for each in self._hearing("on_given_batch"):
            each.on_given_batch(batch)

    def before_call(self, site: Site, args: object, kwargs: object) -> None:
        is_training, tracks_gradients = (
            in_train_mode(site.module),
            torch.is_grad_enabled() or is_in_function(),
        )
        self._inferences = 0 if tracks_gradients and is_training else self._inferences + 1
        self._training_calls += not self._inferences
        # An evaluation that lacks both eval() and no_grad shows only as calls with no backward pass.
        surplus = self._training_calls - self._usual_training_calls if self.looks.updates else 0
        manner = is_training, tracks_gradients, surplus > 0 and not self._inferences
        if self.looks.note_manner(manner) and self.looks.is_on:
            self._inferences = min(self._inferences, 1)
            self._close_look.begin(is_first=False)
        if self.looks.is_on:
            self._close_look.before_model_call(self._inferences or surplus)
        call = Call(site.module, site.name, args, kwargs, is_training, tracks_gradients)
        self._calls[site] = call, self._hearing("after_call")
        for each in self._hearing("before_call"):
            each.before_call(call)

    def _end_training_calls(self) -> None:
        if not self.looks.updates:
            self._usual_training_calls = max(self._usual_training_calls, self._training_calls)
        self._training_calls = 0

    def after_call(self, site: Site, output: object) -> None:
        if (begun := self._calls.pop(site, None)) is not None:
            call, hearing = begun
            for each in hearing:
                each.after_call(call, output)

    def before_part(self, site: Site, args: object, kwargs: object) -> None:
        """That the loop calls by itself. One with layers of its own, as `self.net` has, counts as a model."""
        if site not in self._are_models:
            self._are_models[site] = any("." in name for name, _ in site.module.named_parameters())
        if self._are_models[site]:
            self.before_call(site, args, kwargs)
        elif in_train_mode(site.module) and torch.is_grad_enabled():
            self._close_look.before_model_call(0)

    def _on_torch_call(self, made: TorchCall, result: object) -> None:
        for each in self._witnesses:
            each.on_torch_call(made, result)

    # The backward pass

    def before_backward(self, call: backward.BackwardCall) -> None:
        self._inferences = 0
        self._end_training_calls()
        self._calls.clear()  # those have raised
        if self.looks.is_on:
            self._close_look.interceptor.set_paused("backward", True)
        for each in self._hearing("before_backward"):
            each.before_backward(call)

    def after_backward(self, call: backward.BackwardCall) -> None:
        """Only within a look."""
        for each in self._witnesses:
            each.after_backward(call)
        self._close_look.after_backward()
        self.looks.count_pass()

    # The update

    def before_update(self, optimizer: Optimizer, is_of_model: bool, has_closure: bool) -> None:
        self._inferences = 0
        self._end_training_calls()  # its gradients may have been taken with no backward pass
        if self._updates and any(each.optimizer is optimizer for each in self._updates):
            return  # that is its base's step, or it had raised
        self._updates.append(update := Update(optimizer, is_of_model, has_closure))
        if self.looks.is_on:
            self._close_look.interceptor.set_paused("updating", not has_closure)
        for each in self._hearing("before_update"):
            each.before_update(update)

    def after_update(self, optimizer: Optimizer) -> None:
        at = len(self._updates) - 1
        while at >= 0 and self._updates[at].optimizer is not optimizer:
            at -= 1
        if at < 0:
            return
        update = self._updates[at]
        del self._updates[at:]
        for each in self._hearing("after_update"):
            each.after_update(update)
        if self.looks.is_on:
            self._close_look.after_update(update.is_of_model)
        if update.is_of_model:
            self.looks.count_update()

    def after_skipped_update(self, optimizer: Optimizer) -> None:
        self._inferences = 0
        if self._updates and self._updates[-1].optimizer is optimizer:  # an engine's, which had begun
            self._updates.pop()
            self._close_look.interceptor.set_paused("updating", False)
        for each in self._hearing("after_skipped_update"):
            each.after_skipped_update(optimizer)
