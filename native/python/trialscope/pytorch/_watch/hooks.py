"""Connects a watcher to the model, the optimizers, autograd and any loss scaler; and disconnects it.

Under `stop_on` every worker has to count the same updates, so what finds them outlasts the recording.
"""

import weakref
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from operator import attrgetter
from typing import Any, ParamSpec

import torch
from torch import nn
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook
from torch.utils.hooks import RemovableHandle

from trialscope._recorder.labels import MODEL
from trialscope._recorder.recording import Recording
from trialscope._watcher.entries import Entry
from trialscope._watcher.passes import BackwardMarker
from trialscope._watcher.watcher import Watcher
from trialscope.pytorch._compiled.loans import hooks_of_lent, is_lending
from trialscope.pytorch._listen import backward, clipping, pipelines, scaling
from trialscope.pytorch._names import (
    Inventory,
    entry_points,
    model_name,
    name_tensors,
    named_modules,
    named_parameters,
    op_of,
    unwrapped,
)
from trialscope.pytorch._observe.observer import Observer
from trialscope.pytorch._setups.hugging_face import TrainerFollower
from trialscope.pytorch._setups.lightning import is_redirected
from trialscope.pytorch._taps import Site, Taps, can_have_gradient, parameter_hook
from trialscope.pytorch._unobserved import outside_graphs, uncompiled
from trialscope.pytorch._versions import HAS_GRAPH_TAPS, forget_compiled_code
from trialscope.pytorch._watch.calls import CallObserver
from trialscope.pytorch._watch.cuda_graphs import GraphFollower, UpdateHooks
from trialscope.pytorch._watch.data_parallel import ReplicaFollower
from trialscope.pytorch._watch.engines import EngineFollower, Loop
from trialscope.pytorch._watch.finding import OptimizerFinder
from trialscope.pytorch._watch.losses import Scale
from trialscope.pytorch._watch.meter import TorchMeter
from trialscope.pytorch._watch.parts import tap_parts
from trialscope.pytorch._watch.pipelines import PipelineObserver
from trialscope.pytorch._watch.stepping import UpdateFollower

P = ParamSpec("P")
_requires_grad = attrgetter("requires_grad")


def _when_backward_ends(work: Callable[[], None]) -> None:
    torch.autograd.Variable._execution_engine.queue_callback(work)


class Hooks:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._taps, self._part_taps = Taps(), Taps()
        self._untapped: list[torch.Tensor] = []  # parameters that are frozen, or lazy
        self._handles: list[RemovableHandle] = []
        self._listening = ExitStack()
        self._awaited_backward = -1
        self._inventory: Inventory | None = None
        self._chance_to_stop: bool | None = None  # and whether it begins a round
        self._on_update: Callable[[bool], None] | None = None
        self.finder: OptimizerFinder | None = None  # if no optimizer was given
        self.trainer: TrainerFollower | None = None

    def connect(
        self,
        watcher: Watcher,
        meter: TorchMeter,
        calls: CallObserver,
        observer: Observer,
        graphs: GraphFollower,
        model: nn.Module,
        optimizers: list[Optimizer],
        activations: bool | None,
        on_update: Callable[[bool], None] | None,
    ) -> None:
        """`on_update` is called before an update, with whether it begins a round of them. It may raise."""
        self._watcher, self._meter, self._calls, self._observer = watcher, meter, calls, observer
        self._model, self._optimizers = model, optimizers
        self._activations, self._on_update = activations, on_update
        self._thread = watcher.calls.thread
        self._graphs, self._taper = graphs, meter.tracing.taper
        self._taper.has_unseen_call, self._taper.on_tested_loss = (
            watcher.calls.has_unseen,
            calls.on_tested_loss,
        )
        self._taper.on_read = calls.on_read
        # These outlive the connection, so they reach the watcher through self.
        self.on_batch = outside_graphs(self._recording, self._note_batch)
        self._on_replay = outside_graphs(self._recording, lambda *passed: self._calls.on_replay(*passed))
        self._on_gradient = parameter_hook(self._lasting(self._note_gradient))
        self._on_output_gradient = self._lasting(self._note_output_gradient)
        self._on_outer_node = self._lasting(lambda *_: self._await_end_of_backward())
        self._on_last_node = self._lasting(self._queue_last)
        self._on_end_of_backward = self._stopping(self._note_end_of_backward)
        self._pipeline = PipelineObserver(self._recording, model, watcher, meter, calls)
        self._updates = UpdateFollower(
            model,
            optimizers,
            self.finder,
            watcher,
            observer,
            self._taper,
            self._recording,
            self._offer_stop,
            self._await_end_of_backward,
        )
        loop = Loop(
            self._updates.adopt,
            self._updates.begin,
            self._updates.end,
            self._updates.skip,
            self._lasting,
            self._stopping,
        )
        self._engines = EngineFollower(model, watcher, meter, self._recording, loop)
        self._lasting(self._attach)()

    def follow(self, inventory: Inventory) -> None:
        """At each pass, since parameters are unfrozen or replaced, and modes change."""
        if inventory is not self._inventory:
            self._inventory = inventory
            self._taps.keep_only([self._model])
            self._tap_inner_modules()
            self._tap_gradients(each.parameter for each in inventory.parameters)
        elif any(map(_requires_grad, self._untapped)):
            self._tap_gradients(self._untapped)
        self._taps.follow_modes()
        self._part_taps.follow_modes()
        self._follow_trainer()

    def on_logged_loss(self, loss: torch.Tensor) -> None:
        self._taper.on_logged_loss(loss)

    def find_rejected(self, error: Exception) -> Entry | None:
        tensor = self._meter.tracing.find_rejected(error)
        return None if tensor is None else self._calls.measure_rejected(tensor)

    def disconnect(self) -> None:
        """Also lets go of the model and the optimizers, since the user may keep the run."""
        self._taps.remove_all()
        while self._handles:
            self._handles.pop().remove()
        self._listening.close()
        self._optimizers, self._inventory, self._on_update, self.finder = [], None, None, None
        self.trainer, self._untapped = None, []
        for name in (
            "_graphs",
            "_thread",
            "_watcher",
            "_meter",
            "_calls",
            "_observer",
            "_taper",
            "_model",
            "_pipeline",
            "_engines",
            "_updates",
        ):
            vars(self).pop(name, None)

    def on_captured_log(self, values: object, named: Mapping[str, object]) -> None:
        self._graphs.on_log(values, named)

    def _lasting(
        self, work: Callable[P, None], if_captured: Callable[P, None] | None = None
    ) -> Callable[P, None]:
        outlasts = self._on_update is not None
        return outside_graphs(self._recording, work, if_captured=if_captured, outlasts_recording=outlasts)

    def _stopping(self, work: Callable[P, None]) -> Callable[P, None]:
        """Lets `stop_on` raise afterwards, outside the guard."""
        guarded = self._lasting(work)
        if self._on_update is None:
            return guarded

        def then_stop(*arguments: P.args, **keywords: P.kwargs) -> None:
            guarded(*arguments, **keywords)
            begins_round, self._chance_to_stop = self._chance_to_stop, None
            if begins_round is not None and self._on_update is not None:
                self._on_update(begins_round)

        return uncompiled(then_stop)

    def _attach(self) -> None:
        graphs = self._graphs
        graphs.connect(
            self._listening, UpdateHooks(self._updates.trains_model, self._updates.count, self._stopping)
        )
        # The hooks are on all optimizers, since the loop may make a new one.
        self._handles.append(register_optimizer_step_pre_hook(self._stopping(self._note_coming_update)))
        self._handles.append(
            register_optimizer_step_post_hook(self._lasting(self._note_update, graphs.on_update))
        )
        of_scalers = scaling.ScalerListener(
            outside_graphs(self._recording, self._note_scaling, if_captured=graphs.on_scaling),
            self._lasting(self._updates.on_unscaling, graphs.on_unscaling),
            self._stopping(self._updates.after_scaler_step),
        )
        # These outlast the recording, so as to take the tape's mode off.
        around_backward = partial(outside_graphs, self._recording, outlasts_recording=True)
        of_backward = backward.BackwardListener(
            around_backward(self._note_backward, if_captured=graphs.before_backward),
            around_backward(self._note_return_from_backward, if_captured=graphs.after_backward),
        )
        of_clipping = outside_graphs(self._recording, self._note_clipping)
        self._listening.enter_context(clipping.listeners.including(of_clipping))
        self._listening.enter_context(scaling.listeners.including(of_scalers))
        self._listening.enter_context(backward.listeners.including(of_backward))
        self._listening.enter_context(
            pipelines.listeners.including(self._pipeline.listener(self._lasting, self._on_end_of_backward))
        )
        self._listening.callback(self._meter.whole.close)
        if self.finder is not None:
            self.finder.connect(self._listening)
        self._tap_gradients(each.parameter for each in named_parameters(self._model))
        if self._activations:
            forget_compiled_code()
        self._tap_entry_points()
        self._tap_inner_modules()
        self._meter.tracing.connect(self._listening)
        if self._taper.is_on:
            tap_parts(
                self._part_taps, self._model, self._taper, self._observer, self._recording, self._listening
            )
        self._observer.connect(self._listening)
        self._engines.connect(self._listening)
        self._follow_trainer()

    def _follow_trainer(self) -> None:
        if self.trainer is not None:
            self.trainer.connect(self._listening)
            self.trainer.before_pass()

    def _site(self, name: str, module: nn.Module, op: str, is_inner: bool) -> Site:
        is_in_graph = self._activations is True and HAS_GRAPH_TAPS
        breaks_graph = self._activations is True and not HAS_GRAPH_TAPS
        return Site(name, module, op, breaks_graph, is_inner, is_in_graph=is_in_graph)

    def _tap_entry_points(self) -> None:
        on_call = outside_graphs(
            self._recording,
            self._note_model_call,
            if_transformed=self._calls.on_transformed_call,
            if_captured=self._graphs.on_call,
        )
        on_model_outputs = self._lasting(self._note_model_outputs, self._graphs.on_outputs)

        def tap(site: Site) -> None:
            self._taps.before(site, on_call, self._calls.on_compiled_call)
            self._taps.after(site, on_model_outputs, self._on_replay)

        names = {module: name for name, module in named_modules(self._model)}
        # A wrapper's hooks run outside the graph that torch.compile makes of the model within.
        sites = [
            self._site(names.get(unwrapped(entry)) or model_name(entry), entry, MODEL, is_inner=False)
            for entry in entry_points(self._model)
        ]
        for site in sites:
            tap(site)
        wants_layers = self._activations is not False
        replicas = ReplicaFollower(self._model, self._calls, self._taps, self._recording, wants_layers)
        replicas.connect(self._listening, sites, tap)

    def _tap_inner_modules(self) -> None:
        on_outputs = outside_graphs(self._recording, self._note_outputs)
        entries = set(map(unwrapped, entry_points(self._model)))
        for name, module in named_modules(self._model) if self._activations is not False else ():
            if module not in entries and not self._taps.has(module):
                site = self._site(name, module, op_of(module), is_inner=True)
                self._taps.after(site, on_outputs, self._on_replay)
        self._taps.spare_fusible_layers(self._model)

    def _tap_gradients(self, parameters: Iterable[torch.Tensor]) -> None:
        untapped = [each for each in parameters if not self._taps.is_on(each)]
        for parameter in filter(can_have_gradient, untapped):
            self._taps.keep(parameter, parameter.register_post_accumulate_grad_hook(self._on_gradient))
        self._untapped = [each for each in untapped if not self._taps.is_on(each)]

    # The forward pass

    def _before_pass(self) -> None:
        self._engines.connect(self._listening)
        if self.finder is not None:
            self.finder.before_pass()

    def _note_batch(self, batch: object) -> None:
        self._before_pass()
        self._calls.on_batch(batch)
        self._taper.on_batch(batch)
        self._observer.on_given_batch(batch)

    def _note_model_call(self, site: Site, args: object, kwargs: object) -> None:
        if is_redirected(site.module):
            return
        self._before_pass()
        self._taps.rest.is_on = not self._calls.on_model_call(site, args, kwargs)
        self._taper.before_module(site.called, site.name, args, kwargs)
        if not is_lending():  # or the witnesses would miss the autograd graph
            self._observer.before_call(site, args, kwargs)

    def _note_outputs(self, site: Site, args: object, kwargs: object, output: object) -> None:
        if self._thread.call is None:
            self._before_pass()
        self._calls.on_outputs(site, args, kwargs, output)
        if self._taper.open_module is None:
            self._taper.after_inner_module()

    def _note_model_outputs(
        self, site: Site, args: object, kwargs: Mapping[str, object], output: object
    ) -> None:
        self._taps.rest.is_on = False
        if is_call := not is_redirected(site.module):
            self._taper.after_module(site.called, output)
            self._observer.after_call(site, output)
        marker = BackwardMarker()
        hook = partial(self._on_output_gradient, marker)
        # Under FSDP or reentrant checkpointing, no parameter's hook need run in the outermost backward pass.
        for _, tensor in name_tensors("", output, {}) if torch.is_grad_enabled() else ():
            if (node := tensor.grad_fn) is not None:
                marker.hook = weakref.ref(hook)
                node.register_prehook(hook)
            elif (hooks := hooks_of_lent(tensor)) is not None:
                marker.hook = weakref.ref(hook)
                hooks.insert(0, hook)
        if is_call and self._recording.is_on:
            is_taped = self._taper.interceptor.compiled_frame is None
            self._calls.on_model_outputs(
                site, args, kwargs, output, marker if marker.hook else None, is_taped
            )

    # The backward pass

    def _note_scaling(self, scale: Scale, loss: object, scaled: object) -> None:
        self._watcher.on_loss_scaling()
        self._meter.losses.note_scaling(loss, scaled)
        self._meter.scale, self._meter.tracing.has_heard_change = scale, True

    def _note_clipping(self, *_: object) -> None:
        self._meter.tracing.has_heard_change = True
        self._watcher.updates.before_clipping()

    def _note_backward(self, call: backward.BackwardCall) -> None:
        if self._recording.is_on:
            self._before_pass()
            self._engines.before_backward(call)
            if self._pipeline.running is None:
                self._watcher.before_backward()
                self._meter.before_backward(call, self._watcher.calls.is_loss_scaled)
        self._taper.before_backward(call)
        self._observer.before_backward(call)

    def _note_return_from_backward(self, call: backward.BackwardCall) -> None:
        if self._observer.looks.is_on:
            self._observer.after_backward(call)
        self._taper.after_backward(call)
        if self._recording.is_on and self._pipeline.running is None:
            self._watcher.calls.after_backward()
            self._meter.losses.after_backward(call)

    def _note_output_gradient(self, marker: BackwardMarker, _: object) -> None:
        self._await_end_of_backward()
        if self._recording.is_on:
            self._watcher.on_reached(marker)

    def _note_gradient(self, parameter: torch.Tensor) -> None:
        if torch._C._current_graph_task_id() != self._awaited_backward:
            self._await_end_of_backward()
        if self._recording.is_on and self._pipeline.running is None:
            self._watcher.on_gradient(parameter)

    def _await_end_of_backward(self) -> None:
        task = torch._C._current_graph_task_id()
        if task not in (-1, self._awaited_backward) and self._pipeline.running is None:
            self._awaited_backward = task
            _when_backward_ends(self._on_last_node)

    def _queue_last(self) -> None:
        """Behind the callbacks by which DDP and FSDP finish their gradients."""
        outer_node = torch._C._current_autograd_node()
        if outer_node is None:
            _when_backward_ends(self._on_end_of_backward)
        else:  # a reentrant checkpoint's pass, which may be all that the outer one shows of itself
            outer_node.register_hook(self._on_outer_node)

    def _note_end_of_backward(self) -> None:
        if not self._optimizers or self._updates.is_under_way:  # the update follows with no hook called
            self._chance_to_stop = not self._optimizers
        if self._recording.is_on:
            self._engines.show_failed_gradients_to(self._watcher.after_backward)
            if self.finder is not None:
                self.finder.after_backward()

    # The update

    def _note_coming_update(
        self, optimizer: Optimizer, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        if not self._engines.before_step(optimizer):
            self._updates.begin(optimizer, any(map(callable, (*args[1:], *kwargs.values()))))

    def _note_update(self, optimizer: Optimizer, *_: object) -> None:
        if not self._engines.after_step(optimizer):
            self._updates.end(optimizer)

    def _offer_stop(self, begins_round: bool) -> None:
        self._chance_to_stop = begins_round
