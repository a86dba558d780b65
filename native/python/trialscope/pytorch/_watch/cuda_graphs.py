"""Tells the watcher of each replay of a CUDA graph as of the passes and the update that were captured.

The weights are measured before the replay, and all else after it, where the graph has left it.
"""

import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.optim import Optimizer

from trialscope._recorder.recording import Recording
from trialscope._watcher.calls import Place
from trialscope._watcher.options import Options
from trialscope._watcher.passes import BackwardMarker, Source
from trialscope._watcher.watcher import Watcher
from trialscope.pytorch._listen import graphs
from trialscope.pytorch._listen.backward import BackwardCall
from trialscope.pytorch._observe.observer import Observer
from trialscope.pytorch._taps import Site
from trialscope.pytorch._unobserved import outside_graphs
from trialscope.pytorch._watch.calls import CallObserver
from trialscope.pytorch._watch.cuda_capture import Capture, CapturedCall
from trialscope.pytorch._watch.meter import TorchMeter

_OMISSIONS = {
    "graph_layers": "In a CUDA graph the layers' outputs are not recorded, and no op can be named for a NaN. "
    "To have both, run without the graph.",
    "graph": "In a CUDA graph the layers' outputs are not recorded, no op can be named for a NaN, and bugs "
    "that raise no error are not looked for. To have all that, run without the graph.",
    "graph_gradients": "The gradients are not recorded, since the CUDA graph clips, unscales or clears them "
    "after its backward pass. To have them, do that and the update outside the graph.",
    "graph_steps": "A CUDA graph holds several steps, so each replay is recorded as one, with only the "
    "weights and what is logged. To tell them apart, capture one step.",
    "graph_optimizers": "A CUDA graph steps several optimizers, and only the first one's state and update "
    "ratios are recorded.",
    "graph_unknown": "A CUDA graph that was captured before watching began is replayed. What it does is not "
    "recorded, and bugs that raise no error are not looked for. Call watch before the capture.",
}


class UpdateHooks(NamedTuple):
    trains_model: Callable[[Optimizer], bool]
    count_update: Callable[[Optimizer], None]  # for `stop_on`
    stopping: Callable[[Callable[[object], None]], Callable[[object], None]]  # guards what may then stop


@contextmanager
def _lent(capture: Capture) -> Iterator[None]:
    """The graph has its own gradients and rates, whatever the loop has since assigned."""
    with ExitStack() as returning:
        for parameter, gradient in capture.gradients.items():
            returning.callback(setattr, parameter, "grad", parameter.grad)
            parameter.grad = gradient.value
        for optimizer, rates in capture.rates.items():
            for group, rate in zip(optimizer.param_groups, rates, strict=False):
                if rate is not None:
                    returning.callback(group.update, lr=group["lr"])
                    group["lr"] = rate
        yield


class GraphFollower:
    def __init__(
        self,
        model: nn.Module,
        watcher: Watcher,
        meter: TorchMeter,
        calls: CallObserver,
        observer: Observer,
        recording: Recording,
        options: Options,
        log: Callable[[object, Mapping[str, object]], None],
    ) -> None:
        self._model, self._watcher, self._meter, self._calls = model, watcher, meter, calls
        self._observer, self._recording, self._options, self._log = observer, recording, options, log
        self._captures: weakref.WeakKeyDictionary[object, Capture | None] = weakref.WeakKeyDictionary()
        self._capture: Capture | None = None  # that is under way
        self._unseen: list[tuple[bool, bool]] = []  # the calls in compiled code before it
        self._replayed: tuple[Capture, Place | None] | None = None  # likewise, with its call of the model

    def connect(self, leaving: ExitStack, updates: UpdateHooks) -> None:
        self._updates, recording = updates, self._recording
        listener = graphs.GraphListener(
            outside_graphs(recording, self._before_capture),
            outside_graphs(recording, self._after_capture),
            updates.stopping(self._before_replay),
            outside_graphs(recording, self._after_replay),
            outside_graphs(recording, self._on_graphed),
        )
        leaving.enter_context(graphs.listeners.including(listener))

    def _omit(self, cause: str) -> None:
        self._recording.note_omission(cause, _OMISSIONS[cause])

    # The capture. The hooks call these in place of their usual work.

    def on_call(self, site: Site, args: object, kwargs: Any) -> None:
        if self._capture is not None:
            self._capture.on_call(site, args, kwargs, self._meter.is_training())

    def on_outputs(self, site: Site, args: object, kwargs: object, output: object) -> None:
        if self._capture is not None:
            self._capture.on_outputs(output)

    def on_scaling(self, scale: Any, loss: object, scaled: object) -> None:
        if self._capture is not None:
            self._capture.on_scaling(scale, loss, scaled)

    def on_unscaling(self, _: object) -> None:
        if self._capture is not None:
            self._capture.are_changed = True

    def before_backward(self, _: BackwardCall) -> None:
        if self._capture is not None:
            self._capture.before_backward()

    def after_backward(self, call: BackwardCall) -> None:
        if self._capture is not None:
            self._capture.after_backward(call)

    def on_update(self, optimizer: Optimizer, *_: object) -> None:
        if self._capture is not None and self._updates.trains_model(optimizer):
            self._capture.on_update(optimizer)

    def on_log(self, values: object, named: Mapping[Any, object]) -> None:
        if self._capture is not None:
            self._capture.on_log({**values, **named} if isinstance(values, Mapping) else named)

    def _before_capture(self) -> None:
        """One within a pass, as the compiler makes, is a part of that."""
        is_in_pass = self._calls.is_in_call or torch._C._current_graph_task_id() != -1
        self._capture = None if is_in_pass else Capture(self._model, self._options.evidence_bytes)
        self._unseen = self._watcher.calls.take_unseen()

    def _after_capture(self, graph: object) -> None:
        capture, self._capture = self._capture, None
        unseen = self._watcher.calls.take_unseen()
        for each in self._unseen:
            self._watcher.calls.note_unseen(*each)
        if capture is not None:
            capture.calls += [CapturedCall(None, *each) for each in unseen]
            capture.end()
        is_of_model = capture is not None and (capture.has_passes or capture.rates or capture.logs)
        self._captures[graph] = capture if is_of_model else None

    def _on_graphed(self, modules: list[nn.Module]) -> None:
        if not set(self._model.modules()).isdisjoint(modules) and self._options.activations is not False:
            self._omit("graph_layers")

    # The replay

    def _before_replay(self, graph: object) -> None:
        self._replayed, self._meter.moments.is_on = None, False
        if self._calls.is_in_call or torch._C._current_graph_task_id() != -1:
            return
        if self._captures.get(graph, True) is not None:
            self._watcher.timeline.distrust_nodes()
        if graph not in self._captures:
            self._observer.stop()
            self._omit("graph_unknown")
        if (capture := self._captures.get(graph)) is None:
            return
        for optimizer in capture.rates:
            self._updates.count_update(optimizer)
        if not self._recording.is_on:
            return
        self._tell_of(capture)
        with _lent(capture):
            if capture.rates and not capture.has_several_steps:
                self._watcher.updates.before_update(next(iter(capture.rates)), has_closure=capture.has_passes)
            self._replayed = capture, self._begin_call(capture) if capture.calls else None

    def _tell_of(self, capture: Capture) -> None:
        if capture.has_passes:
            self._meter.tracing.taper.close()
        if capture.gradients or capture.rates:  # the witnesses would take what they do not see for a bug
            self._observer.stop()
            self._omit("graph")
        elif capture.calls and self._options.activations is not False:
            self._omit("graph_layers")
        if capture.has_several_steps:
            self._omit("graph_steps")
        elif capture.gradients and capture.are_changed:
            self._omit("graph_gradients")
        if len(capture.rates) > 1 and not capture.has_several_steps:
            self._omit("graph_optimizers")

    def _begin_call(self, capture: Capture) -> Place:
        call = max(capture.calls, key=lambda each: each.tracks_gradients)
        return self._watcher.begin_call(
            call.site or Source.UNSEEN_CALL, call.is_training, call.tracks_gradients
        )

    def _after_replay(self, is_launched: bool) -> None:
        replayed, self._replayed = self._replayed, None
        if replayed is None or not is_launched:
            self._watcher.calls.updating = None if replayed else self._watcher.calls.updating
            return
        capture, place = replayed
        for step in filter(None, (self._watcher.calls.updating, place and place[0])):
            step.stepped.update(map(id, list(capture.rates)[:1]))  # so the weights are no evidence
        with _lent(capture):
            marker = BackwardMarker() if capture.gradients else None
            if place is not None:
                self._end_call(capture.calls[0], place, marker)
            if marker is not None:
                self._end_backward(capture, marker)
            elif place is not None:  # the next replay will overwrite the evidence
                self._watcher.calls.examine_returned(place[0])
            for at, optimizer in enumerate(capture.rates):
                is_measured = at == 0 and not capture.has_several_steps
                (
                    self._watcher.updates.after_update
                    if is_measured
                    else self._watcher.updates.after_skipped_update
                )(optimizer)
        for values in capture.logs:
            self._log({name: each.value for name, each in values.items() if each.value is not None}, {})

    def _end_call(self, captured: CapturedCall, place: Place, marker: BackwardMarker | None) -> None:
        (step, call), site = place, captured.site
        if site is None or call is None:
            return
        self._meter.forward.hold_inputs(
            call, f"{site.name}_input", site.name, captured.inputs.value, step.is_measured
        )
        self._watcher.calls.thread.call = place
        self._calls.on_model_outputs(site, (), captured.keywords, captured.outputs.value, marker)

    def _end_backward(self, capture: Capture, marker: BackwardMarker) -> None:
        watcher, losses = self._watcher, self._meter.losses
        if capture.scale is not None:
            watcher.on_loss_scaling()
            self._meter.scale = capture.scale
        watcher.on_reached(marker)
        if capture.are_changed:
            watcher.timeline.for_gradients().spent_gradients.update(map(id, capture.gradients))
        with losses.replaying(tuple(each.value for each in capture.losses), capture.are_fresh):
            for parameter in reversed(capture.gradients):
                watcher.on_gradient(parameter)
            watcher.after_backward()
