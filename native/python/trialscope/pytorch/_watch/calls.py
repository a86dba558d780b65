"""Tells the watcher of each call of the model, and has its tensors measured."""

from collections.abc import Mapping

import torch
from torch import nn

from trialscope._recorder.labels import LOSS, RECEIVE, Label
from trialscope._watcher.calls import Place
from trialscope._watcher.entries import Entry
from trialscope._watcher.passes import BackwardMarker, Source
from trialscope._watcher.watcher import Watcher
from trialscope.pytorch import _measurer
from trialscope.pytorch._listen.pipelines import ScheduleStep
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._names import name_tensors
from trialscope.pytorch._taps import Site
from trialscope.pytorch._tensors import readable
from trialscope.pytorch._trace.custom_functions import is_in_function
from trialscope.pytorch._trace.replicas import has_replicas
from trialscope.pytorch._versions import in_train_mode
from trialscope.pytorch._watch.meter import TorchMeter

_REJECTED = Label("rejected_input", "other")


def _tracks_gradients() -> bool:
    """Reentrant checkpointing turns gradients off only until its backward pass."""
    return torch.is_grad_enabled() or is_in_function()


class CallObserver:
    def __init__(
        self, model: nn.Module, watcher: Watcher, meter: TorchMeter, measurer: Measurer, takes_outputs: bool
    ) -> None:
        self._model, self._watcher, self._meter, self._measurer = model, watcher, meter, measurer
        self._calls, self._thread, self._takes_outputs = watcher.calls, watcher.calls.thread, takes_outputs
        self._learners: set[Site] = set()  # the members of a container that have been trained
        self.schedule: ScheduleStep | None = None  # of a pipeline, while it is under way

    @property
    def is_in_call(self) -> bool:
        """Of the model, on this thread."""
        return self._thread.call is not None

    def on_hidden_call(self, source: Source) -> None:
        """Whose tensors no hook will see."""
        self._begin(source)

    def on_compiled_call(self, *_: object) -> None:
        self._calls.note_unseen(in_train_mode(self._model), torch.is_grad_enabled())

    def on_transformed_call(self) -> None:
        """torch.func takes its gradients with no backward pass that could be seen."""
        self.on_compiled_call()
        self._calls.is_unseen_call_differentiated = torch.is_grad_enabled()

    def on_batch(self, batch: object) -> None:
        step, call = self._begin(Source.BATCH)
        if call is not None:
            self._meter.forward.hold_inputs(call, "batch", "", batch, step.is_measured)

    def on_model_call(self, site: Site, args: object, kwargs: object) -> bool:
        """Whether the modules within are to be measured."""
        self._thread.call = step, call = self._begin(site)
        if self.schedule is not None and self._meter.is_settled():
            step.current.drop_sound_repeats()
        if call is not None and self.schedule is not None and self.schedule.feeds(site.module):
            self._meter.forward.hold_inputs(
                call, f"{site.name}_received", site.name, args, step.is_measured, RECEIVE
            )
            args = ()
        if call is not None:
            inputs = (args, kwargs) if kwargs else args
            self._meter.forward.hold_inputs(call, f"{site.name}_input", site.name, inputs, step.is_measured)
        return call is not None and step.is_measured

    def on_outputs(self, site: Site, args: object, kwargs: object, output: object) -> list[Entry]:
        place = self._thread.call
        if place is None:
            if not name_tensors("", output, {}):
                return []  # as when torch.fx traces the model
            place = self._begin(Source.PARTS)
            if site.name in self._meter.inventory().lazy_modules:
                self._meter.find_new_parameters(place[0])
        step, call = place
        if call is None or not step.is_measured or not self._takes_outputs:
            return []
        inputs = (args, kwargs) if kwargs else args
        return self._meter.forward.measure_outputs(
            call, site, inputs, output, self._watcher.faults.is_suspect
        )

    def on_replay(self, site: Site, _args: object, _kwargs: object, output: object) -> None:
        if (step := self._watcher.timeline.latest) is not None and step.is_measured:
            self._meter.output_gradients.on_replay(step.current.calls, site, output)

    def on_model_outputs(
        self,
        site: Site,
        args: object,
        kwargs: Mapping[str, object],
        output: object,
        marker: BackwardMarker | None,
        is_taped: bool = True,
    ) -> None:
        """A call within a compiled function is on the tape only once that has returned."""
        self._thread.call = step, call = self._thread.call or self._begin(Source.PARTS)
        entries, self._thread.call = self.on_outputs(site, args, kwargs, output), None
        if self._watcher.timeline.updated is None or self._meter.inventory().lazy_modules:
            self._meter.find_new_parameters(step)
        if call is None:
            return
        call.model_outputs += entries
        loss = output.get("loss") if isinstance(output, Mapping) else getattr(output, "loss", None)
        if has_replicas(site.called):  # each gave its own, and the loop decides what they come to
            loss = None
        if isinstance(loss, torch.Tensor) and loss.numel() == 1 and (tensor := readable(loss)) is not None:
            self._measurer.measure(tensor, entry := Entry(LOSS))
            call.loss = entry
            # Hugging Face's Trainer has the model divide by the items of all the step's batches.
            step.sums_model_losses = kwargs.get("num_items_in_batch") is not None
        self._watcher.end_call(step, call, marker, examines=is_taped)

    def on_tested_loss(self, loss: torch.Tensor) -> None:
        if (tensor := readable(loss)) is not None:
            self._measurer.measure(tensor, entry := Entry(LOSS))
            self._watcher.on_checked_loss(entry)

    def on_read(self, tensor: torch.Tensor) -> None:
        if not self._measurer.is_settled and _measurer.is_asynchronous(tensor):
            self._measurer.settle_if_done(tensor.device)
            self._watcher.on_wait()

    def measure_rejected(self, given: torch.Tensor) -> Entry | None:
        if (tensor := readable(given)) is None:
            return None
        self._measurer.measure(tensor, entry := Entry(_REJECTED))
        return entry

    def _begin(self, source: Site | Source) -> Place:
        is_training, tracks_gradients = self._meter.is_training(), _tracks_gradients()
        if self._meter.members and isinstance(source, Site):
            if in_train_mode(source.module) and tracks_gradients:
                self._learners.add(source)
            elif not in_train_mode(source.module) and not tracks_gradients and source in self._learners:
                is_training = False  # unlike a teacher, which is always in eval mode
        if self.schedule is not None and not self.schedule.has_backward:
            if source is not Source.BATCH and (step := self._watcher.timeline.latest) and step.fault:
                return step, None  # or each later micro-batch would be a step
            is_training = tracks_gradients = False
        return self._watcher.begin_call(source, is_training, tracks_gradients)
