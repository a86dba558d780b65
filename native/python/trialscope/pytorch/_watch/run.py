"""What `watch` returns."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from trialscope._paths import PathLike, location_of
from trialscope._position import Position
from trialscope._recording import Recording
from trialscope._stopping import Stopper
from trialscope._values import check_name, is_disabled
from trialscope._watch_options import Options, logged_values
from trialscope.exceptions import SMDebugTypeError
from trialscope.pytorch._names import without_replication
from trialscope.pytorch._tensors import plain, this_worker
from trialscope.pytorch._unobserved import outside_graphs, unobserved
from trialscope.pytorch._watch.updates import list_optimizers
from trialscope.pytorch._watch.watcher import Watcher
from trialscope.pytorch._watch.wiring import Wiring


def _loggable(value: Any) -> torch.Tensor | float:
    if isinstance(value, int | float):
        return float(value)
    tensor = plain(value if isinstance(value, torch.Tensor) else torch.from_numpy(np.array(value)))
    if tensor is None:
        raise SMDebugTypeError("It has no memory to read.")
    return tensor


class Run:
    """A model that `trialscope.watch` is watching. Closing it, or the end of the program, ends it."""

    def __init__(self, model: nn.Module, out_dir: PathLike, optimizer: object, options: Options) -> None:
        if not isinstance(model, nn.Module):
            raise SMDebugTypeError(
                f"watch takes a torch.nn.Module and then a folder, and was given {type(model).__name__}."
            )
        optimizers = list_optimizers(optimizer)
        self.out_dir = location_of(out_dir, "out_dir")
        self._recording = recording = Recording(
            self.out_dir, options.on_error, options.sync, options.max_bytes
        )
        self._wiring = Wiring(recording)
        self._watcher: Watcher | None = None
        self._position = Position()
        if is_disabled():
            return
        worker = this_worker()
        stopper = Stopper(options.stop_on, recording, worker) if options.stop_on else None
        recording.take_over(worker, options.resume)
        with recording.opening():
            self._position = options.starting_position(recording)
            recording.open(options.resume, self.close)
            self.out_dir = recording.folder
        if stopper is not None:
            stopper.first_step = self._position.next_step
        if recording.is_on or (stopper is not None and stopper.is_shared):  # it must stop when the others do
            model = without_replication(model)
            self._watcher = Watcher(
                model, optimizers, options, recording, worker, self._position, self._wiring.follow, stopper
            )
            on_update = partial(stopper.at_update, self.close) if stopper is not None else None
            self._log = outside_graphs(recording, self._log_each)
            self._wiring.connect(self._watcher, model, optimizers, options.activations, on_update)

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
            self._wiring.on_batch(batch)

    @unobserved
    def flush(self) -> None:
        """Waits until readers can see every step whose update is done. Call it after `log`."""
        self._recording.guard(self._write_out)()

    @unobserved
    def close(self) -> None:
        """Writes what is left, marks the run as ended, and removes every hook."""
        watcher, self._watcher = self._watcher, None
        try:
            if watcher is not None:
                self._recording.close(watcher.finish)
        finally:
            self._wiring.disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as in a pickled model, records nothing."""
        return _inert_run, (self.out_dir,)

    def __repr__(self) -> str:
        return f"<Run {self.out_dir!r}: {'recording' if self._recording.is_on else 'not recording'}>"

    def _log_each(self, values: object, named: Mapping[str, object]) -> None:
        for name, value in logged_values(self._recording, values, named).items():
            try:
                check_name(name)
                loggable = _loggable(value)
            except (TypeError, ValueError, RuntimeError, OverflowError):
                self._recording.warn_once(
                    f"{name!r} is not logged. That takes a name, and a number or a tensor."
                )
                continue
            if self._watcher is not None:
                self._watcher.on_log(name, value, loggable)

    def _log_loss(self, loss: torch.Tensor, factor: int) -> None:
        """For a trainer that has divided it."""
        outside_graphs(self._recording, lambda: self._log_each({"loss": loss.detach() * factor}, {}))()

    def _write_out(self) -> None:
        if self._watcher is not None:
            self._watcher.write_finished()
            self._recording.writer.flush()


def _inert_run(out_dir: str) -> Run:
    run = Run.__new__(Run)
    run.out_dir, run._recording, run._watcher = out_dir, Recording(out_dir), None
    run._wiring = Wiring(run._recording)
    return run
