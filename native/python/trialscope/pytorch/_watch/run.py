"""What `watch` returns for a PyTorch model."""

import os
import sys
from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from trialscope._arrays import measure_number
from trialscope._paths import PathLike
from trialscope._recorder.labels import logged_label
from trialscope._recorder.workers import Worker
from trialscope._settings.job import Setup
from trialscope._values import is_disabled
from trialscope._watcher import supervision
from trialscope._watcher.entries import Entry
from trialscope._watcher.faults import ReportLimits
from trialscope._watcher.options import Options
from trialscope._watcher.run import BaseRun
from trialscope._watcher.watcher import Watcher
from trialscope.exceptions import SMDebugTypeError
from trialscope.pytorch._configured import chosen_seed, describe_optimizer
from trialscope.pytorch._dtensors import is_partial
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._names import without_replication
from trialscope.pytorch._observe.observer import Observer
from trialscope.pytorch._optimizers import list_optimizers
from trialscope.pytorch._setups.hugging_face import TrainerFollower
from trialscope.pytorch._sharding.whole import note_partial
from trialscope.pytorch._tensors import readable, this_worker
from trialscope.pytorch._unobserved import is_capturing, outside_graphs, unobserved
from trialscope.pytorch._watch.calls import CallObserver
from trialscope.pytorch._watch.cuda_graphs import GraphFollower
from trialscope.pytorch._watch.finding import OptimizerFinder
from trialscope.pytorch._watch.hooks import Hooks
from trialscope.pytorch._watch.meter import TorchMeter

_REPORTS = ReportLimits(harmless=1, total=4)


def _shared_store(worker: Worker) -> Any:
    """Not a collective, which would hang if some workers were not watched."""
    distributed = sys.modules.get("torch.distributed")
    if worker.world_size == 1 or distributed is None or not distributed.is_initialized():
        return None
    return distributed.distributed_c10d._get_default_store()


def _any_store(worker: Worker) -> Any:
    """torchrun's is there before the script has made its process group."""
    if (store := _shared_store(worker)) is not None or os.getenv("TORCHELASTIC_USE_AGENT_STORE") != "True":
        return store
    address, port = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    return torch._C._distributed_c10d.TCPStore(address, port, is_master=False, timeout=timedelta(seconds=30))


class Run(BaseRun):
    """A model that `trialscope.watch` is watching. Closing it, or the end of the program, ends it."""

    def __init__(
        self, model: nn.Module, out_dir: PathLike | None, optimizer: object, options: Options
    ) -> None:
        if not isinstance(model, nn.Module):
            raise SMDebugTypeError(
                f"watch takes a torch.nn.Module and then a folder, and was given {type(model).__name__}."
            )
        optimizers, worker = list_optimizers(optimizer), this_worker()
        folder = supervision.current.choose_folder(out_dir, options, worker, partial(_any_store, worker))
        super().__init__(folder, options)
        if is_disabled():
            return
        model, recording = without_replication(model), self._recording
        self._hooks, self._measurer = Hooks(recording), Measurer()
        meter = TorchMeter(model, optimizers, self._measurer, options, recording, self._hooks.follow)
        setup = Setup(optimizers.copy, describe_optimizer, chosen_seed)
        watcher = self._open(worker, meter, optimizers, _REPORTS, _shared_store(worker), setup)
        if watcher is not None:
            calls = CallObserver(model, watcher, meter, self._measurer, options.activations is not False)
            on_update = partial(self._stopper.at_update, self.close) if self._stopper is not None else None
            self._log = outside_graphs(recording, self._log_each, if_captured=self._hooks.on_captured_log)
            observer = Observer(
                model, optimizers, watcher, meter.inventory, recording, options, self._measurer.fetch
            )
            if optimizer is None:
                self._hooks.finder = OptimizerFinder(model, optimizers, watcher.updates.on_update_by_hand)
            self._hooks.trainer = TrainerFollower(model, watcher, self._measurer, recording)
            graphs = GraphFollower(model, watcher, meter, calls, observer, recording, options, self._log_each)
            self._hooks.connect(
                watcher, meter, calls, observer, graphs, model, optimizers, options.activations, on_update
            )
        supervision.current.on_open(self, model)

    def log(self, values: Mapping[str, object] | None = None, /, **named: object) -> None:
        """Records numbers with the latest step: their mean, if a name comes several times in it.

        A name with "loss" in it is a loss. A tensor of several elements is recorded by its statistics,
        which cover all the tensors of that name in the step.
        """
        if self._watcher is not None:
            self._log(values, named)

    def set_batch(self, batch: object) -> None:
        """Before a forward pass: gives its whole batch, for where the model is not passed the labels."""
        if self._watcher is not None:
            self._hooks.on_batch(batch)

    @unobserved
    def flush(self) -> None:
        """Waits until readers can see every step whose update is done. Call it after `log`."""
        if not is_capturing():
            self._recording.guard(self._write_out)()

    @unobserved
    def close(self) -> None:
        """Writes what is left, marks the run as ended, and removes every hook."""
        error = sys.exc_info()[1] or getattr(sys, "last_value", None)  # the latter at the program's end
        try:
            if self._watcher is not None and isinstance(error, Exception):
                self._recording.guard(self._watcher.on_exception)(partial(self._hooks.find_rejected, error))
        finally:
            super().close()

    def _detach(self) -> None:
        self._hooks.disconnect()

    def _log_value(self, watcher: Watcher, name: str, value: Any) -> bool:
        entry, tensor = Entry(logged_label(name)), None
        if isinstance(value, torch.Tensor) and is_partial(value):
            note_partial(self._recording, entry.label)
            return True
        try:
            if isinstance(value, int | float):
                entry.measurement = measure_number(float(value))
            else:
                tensor = readable(
                    value if isinstance(value, torch.Tensor) else torch.from_numpy(np.array(value))
                )
        except (TypeError, ValueError, RuntimeError, OverflowError):
            return False
        if tensor is not None:
            self._measurer.measure(tensor, entry)
        elif not entry.is_delivered:
            return False
        if entry.label.role == "loss" and isinstance(value, torch.Tensor) and value.numel() == 1:
            self._hooks.on_logged_loss(value)
        node = getattr(value, "grad_fn", None)
        watcher.on_log(entry, None if node is None else node._sequence_nr())
        return True

    def _log_loss(self, loss: torch.Tensor, factor: int) -> None:
        """For a trainer that has divided it."""
        outside_graphs(self._recording, lambda: self._log_each({"loss": loss.detach() * factor}, {}))()
