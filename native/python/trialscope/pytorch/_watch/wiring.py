"""Connects a watcher to the model, the optimizers, autograd and any loss scaler; and disconnects it."""

from collections.abc import Callable, Iterator, Mapping

import torch
from torch import nn
from torch.optim import Optimizer
from torch.utils.hooks import RemovableHandle

from trialscope._recording import Recording
from trialscope.pytorch._names import (
    NamedParameter,
    Numbering,
    model_name,
    named_modules,
    named_parameters,
    unwrapped,
)
from trialscope.pytorch._taps import Site, Taps, can_have_gradient, outside_graphs, parameter_hook
from trialscope.pytorch._watch import scaling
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

    def connect(
        self, watcher: Watcher, model: nn.Module, optimizers: list[Optimizer], activations: bool | None
    ) -> None:
        self._watcher = watcher
        recording = self._recording
        self._on_gradient = parameter_hook(outside_graphs(recording, self._note_gradient))
        self._on_output_gradient = outside_graphs(recording, lambda _: self._await_end_of_backward())
        self._after_backward = outside_graphs(recording, watcher.after_backward)
        self._tap_modules(model, activations)
        self.follow(named_parameters(model))
        before_update = outside_graphs(recording, lambda optimizer, *_: watcher.before_update(optimizer))
        after_update = outside_graphs(recording, lambda *_: watcher.after_update())
        for optimizer in optimizers:
            self._handles.append(optimizer.register_step_pre_hook(before_update))
            self._handles.append(optimizer.register_step_post_hook(after_update))
        self._scaler_listener = scaling.ScalerListener(
            outside_graphs(recording, watcher.on_scale),
            outside_graphs(recording, watcher.collect_gradients),
            outside_graphs(recording, watcher.after_scaler_step),
        )
        scaling.listen(self._scaler_listener)

    def follow(self, parameters: list[NamedParameter]) -> None:
        """At each step, since parameters are unfrozen and modes change."""
        self._taps.follow_modes()
        for named in parameters:
            if not self._taps.is_on(named.parameter) and can_have_gradient(named.parameter):
                self._taps.keep(
                    named.parameter, named.parameter.register_post_accumulate_grad_hook(self._on_gradient)
                )

    def disconnect(self) -> None:
        self._taps.remove_all()
        while self._handles:
            self._handles.pop().remove()
        if self._scaler_listener is not None:
            scaling.stop_listening(self._scaler_listener)
            self._scaler_listener = None

    def _tap_modules(self, model: nn.Module, activations: bool | None) -> None:
        watcher, recording = self._watcher, self._recording
        on_call = outside_graphs(recording, self._note_model_call)
        on_model_outputs = outside_graphs(recording, self._note_model_outputs)
        on_outputs = outside_graphs(recording, self._note_outputs)
        names = {module: name for name, module in named_modules(model)}
        for entry in _entry_points(model):
            # A wrapper's hooks run outside the graph that torch.compile makes of the model within.
            site = Site(names.pop(unwrapped(entry), "") or model_name(entry), entry, activations is True)
            self._taps.before(site, on_call, watcher.note_compiled_call)
            self._taps.after(site, on_model_outputs)
        for module, name in names.items() if activations is not False else ():
            self._taps.after(Site(name, module, activations is True, is_inner=True), on_outputs)
        self._taps.spare_fusible_layers(model)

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
            _when_backward_ends(self._after_backward)
