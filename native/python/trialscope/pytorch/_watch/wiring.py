"""Connects a watcher to the model, the optimizers, autograd and any loss scaler; and disconnects it."""

import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook
from torch.utils.hooks import RemovableHandle

from trialscope._recording import Recording
from trialscope.pytorch._names import (
    Inventory,
    NamedParameter,
    Numbering,
    model_name,
    named_modules,
    named_parameters,
    unwrapped,
)
from trialscope.pytorch._taps import Site, Taps, can_have_gradient, outside_graphs, parameter_hook
from trialscope.pytorch._watch import scaling
from trialscope.pytorch._watch.updates import adopt, unwrapped_optimizer
from trialscope.pytorch._watch.watcher import Watcher


def _entry_points(module: nn.Module) -> Iterator[nn.Module]:
    """The model; or, if it is only a container, the models in it."""
    if isinstance(module, nn.ModuleDict | nn.ModuleList):
        for child in module.children():
            yield from _entry_points(child)
    else:
        yield module


def _when_backward_ends(work: Callable[[], None]) -> None:
    torch.autograd.Variable._execution_engine.queue_callback(work)


class Wiring:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._taps = Taps()
        self._handles: list[RemovableHandle] = []
        self._scaler_listener: scaling.ScalerListener | None = None
        self._awaited_backward = -1
        self._inventory: Inventory | None = None
        self._strangers: weakref.WeakSet[Optimizer] = weakref.WeakSet()
        self._is_updating = self._has_updated = False
        self.on_update: Callable[[], None] | None = None  # once in a step, before its update. It may raise

    def connect(
        self, watcher: Watcher, model: nn.Module, optimizers: list[Optimizer], activations: bool | None
    ) -> None:
        self._watcher, self._model, self._optimizers, self._activations = (
            watcher,
            model,
            optimizers,
            activations,
        )
        recording = self._recording
        # These outlive the connection, so they reach the watcher through self.
        self.on_batch = outside_graphs(recording, lambda batch: self._watcher.on_batch(batch))
        self._consider = recording.guard(self._adopt_if_ours)
        self._on_gradient = parameter_hook(outside_graphs(recording, self._note_gradient))
        self._on_output_gradient = outside_graphs(recording, lambda _: self._await_end_of_backward())
        self._after_backward = outside_graphs(recording, lambda: self._watcher.after_backward())
        self._before_update = outside_graphs(recording, lambda each: self._watcher.before_update(each))
        self._after_update = outside_graphs(recording, lambda each: self._watcher.after_update(each))
        self._after_scaler_step = outside_graphs(
            recording, lambda each: self._watcher.after_scaler_step(each)
        )
        self._tap_entry_points()
        self._tap_inner_modules()
        self._tap_gradients(named_parameters(model))
        if optimizers:  # the hooks are on all, since the loop may make a new one
            self._handles.append(
                register_optimizer_step_pre_hook(torch.compiler.disable(self._note_coming_update))
            )
            self._handles.append(register_optimizer_step_post_hook(torch.compiler.disable(self._note_update)))
        self._scaler_listener = scaling.ScalerListener(
            outside_graphs(recording, watcher.on_scale),
            outside_graphs(recording, watcher.collect_gradients),
            self._note_scaler_step,
        )
        scaling.listen(self._scaler_listener)

    def follow(self, inventory: Inventory) -> None:
        """At each step, since parameters are unfrozen or replaced, and modes change."""
        if inventory is not self._inventory:
            self._inventory = inventory
            self._taps.keep_only([self._model])
            self._tap_inner_modules()
        self._taps.follow_modes()
        self._tap_gradients(inventory.parameters)

    def disconnect(self) -> None:
        """Also lets go of the model and the optimizers, since the user may keep the run."""
        self._taps.remove_all()
        while self._handles:
            self._handles.pop().remove()
        if self._scaler_listener is not None:
            scaling.stop_listening(self._scaler_listener)
            self._scaler_listener = None
            self._optimizers, self._inventory, self.on_update = [], None, None
            del self._watcher, self._model

    def _tap_entry_points(self) -> None:
        on_call = outside_graphs(self._recording, self._note_model_call)
        on_model_outputs = outside_graphs(self._recording, self._note_model_outputs)
        names = {module: name for name, module in named_modules(self._model)}
        for entry in _entry_points(self._model):
            # A wrapper's hooks run outside the graph that torch.compile makes of the model within.
            site = Site(names.get(unwrapped(entry)) or model_name(entry), entry, self._activations is True)
            self._taps.before(site, on_call, self._watcher.note_compiled_call)
            self._taps.after(site, on_model_outputs)

    def _tap_inner_modules(self) -> None:
        on_outputs = outside_graphs(self._recording, self._note_outputs)
        entries = set(map(unwrapped, _entry_points(self._model)))
        for name, module in named_modules(self._model) if self._activations is not False else ():
            if module not in entries and not self._taps.has(module):
                self._taps.after(Site(name, module, self._activations is True, is_inner=True), on_outputs)
        self._taps.spare_fusible_layers(self._model)

    def _tap_gradients(self, parameters: list[NamedParameter]) -> None:
        for _, parameter, _, _ in parameters:
            if not self._taps.is_on(parameter) and can_have_gradient(parameter):
                self._taps.keep(parameter, parameter.register_post_accumulate_grad_hook(self._on_gradient))

    def _adopt_if_ours(self, optimizer: Optimizer) -> None:
        # One that wraps ours, as Lookahead does, is not another.
        is_wrapper = unwrapped_optimizer(optimizer) is not optimizer or self._is_updating
        if optimizer in self._strangers or is_wrapper or not adopt(self._optimizers, optimizer, self._model):
            self._strangers.add(optimizer)

    def _note_coming_update(self, optimizer: Optimizer, *_: object) -> None:
        if optimizer not in self._optimizers:
            self._consider(optimizer)
        if optimizer in self._optimizers:
            self._is_updating = self._has_updated = True
            self._before_update(optimizer)
            self._at_update(optimizer)

    def _note_update(self, optimizer: Optimizer, *_: object) -> None:
        if optimizer in self._optimizers:
            self._is_updating = False
            self._after_update(optimizer)

    def _note_scaler_step(self, optimizer: Any) -> None:
        self._after_scaler_step(optimizer)
        was_skipped, self._has_updated = not self._has_updated, False
        if was_skipped and unwrapped_optimizer(optimizer) in self._optimizers:
            self._at_update(unwrapped_optimizer(optimizer))

    def _at_update(self, optimizer: Optimizer | None) -> None:
        if self.on_update is not None and optimizer is next(iter(self._optimizers), None):
            self.on_update()

    def _note_model_call(self, site: Site, args: object, kwargs: object) -> None:
        self._watcher.on_model_call(site, args, kwargs)
        self._taps.are_resting = self._watcher.is_resting

    def _note_outputs(self, site: Site, args: object, kwargs: object, output: object) -> None:
        self._watcher.on_outputs(site, args, kwargs, output)

    def _note_model_outputs(
        self, site: Site, args: object, kwargs: Mapping[str, object], output: object
    ) -> None:
        self._taps.are_resting = False
        self._watcher.on_model_outputs(site, args, kwargs, output)
        # Under FSDP or reentrant checkpointing, no parameter's hook need run in the outermost backward pass.
        for _, tensor in Numbering().name("", output) if torch.is_grad_enabled() else ():
            if tensor.grad_fn is not None:
                tensor.register_hook(parameter_hook(self._on_output_gradient))

    def _note_gradient(self, parameter: torch.Tensor) -> None:
        self._watcher.on_gradient(parameter)
        self._await_end_of_backward()

    def _await_end_of_backward(self) -> None:
        task = torch._C._current_graph_task_id()
        if task not in (-1, self._awaited_backward):
            self._awaited_backward = task
            _when_backward_ends(self._queue_last)

    def _queue_last(self) -> None:
        """Behind the callbacks by which DDP and FSDP finish their gradients. A nested pass is not the end."""
        if torch._C._current_autograd_node() is None:
            _when_backward_ends(self._end_backward)

    def _end_backward(self) -> None:
        self._after_backward()
        self._at_update(None)
