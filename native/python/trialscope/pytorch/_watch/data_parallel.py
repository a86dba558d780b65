"""nn.DataParallel, whose replicas share the model's hooks, and each have a thread and a part of the batch.

The hooks pass over replicas. The model's call is taken at the wrapper, where the batch is whole.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from torch import nn

from trialscope._recorder.recording import Recording
from trialscope._watcher.passes import Source
from trialscope.pytorch._listen import replication
from trialscope.pytorch._names import unwrapped
from trialscope.pytorch._taps import Site, Taps
from trialscope.pytorch._unobserved import outside_graphs
from trialscope.pytorch._watch.calls import CallObserver

_LAYERS = (
    "Under nn.DataParallel the outputs of the layers within, the gradients at them and the losses that the "
    "replicas return are not recorded, since each replica has only a part of the batch. "
    "DistributedDataParallel has no such gap."
)
_CALLS = (
    "The model's inputs and outputs are not recorded, and no op can be named for a NaN in it, since it is "
    "replicated by something other than an nn.DataParallel of the model itself. Watch the module that is "
    "replicated, and call the wrapper."
)


class ReplicaFollower:
    def __init__(
        self, model: nn.Module, calls: CallObserver, taps: Taps, recording: Recording, wants_layers: bool
    ) -> None:
        self._model, self._calls, self._taps, self._recording = model, calls, taps, recording
        self._wants_layers = wants_layers
        self._wrappers: dict[Site, nn.Module] = {}

    def connect(self, leaving: ExitStack, entries: list[Site], tap: Callable[[Site], None]) -> None:
        """`tap` puts the hooks of a model on a site."""
        self._entries, self._tap = {unwrapped(each.module): each for each in entries}, tap
        listener = replication.ReplicationListener(
            outside_graphs(self._recording, self._before_call),
            outside_graphs(self._recording, self._before_replicating),
        )
        leaving.enter_context(replication.including(listener))

    def _before_call(self, wrapper: nn.Module) -> None:
        """Only the latest is kept, since the Trainer makes a wrapper for each evaluation."""
        site = self._entries.get(unwrapped(wrapper.get_submodule("module")))
        if site is not None and (earlier := self._wrappers.get(site)) is not wrapper:
            if earlier is not None:
                self._taps.remove(earlier)
            self._wrappers[site] = wrapper
            self._tap(replace(site, wrapper=wrapper))

    def _before_replicating(self, module: nn.Module) -> None:
        copied = set(module.modules())
        if copied.isdisjoint(self._model.modules()):
            return
        if not self._calls.is_in_call:
            self._recording.note_omission("replicated_calls", _CALLS)
            self._calls.on_hidden_call(
                Source.PARTS if copied.isdisjoint(self._entries) else Source.UNSEEN_CALL
            )
        elif self._wants_layers:
            self._recording.note_omission("replicated_layers", _LAYERS)
