"""What `watch` returns, in any framework."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

from trialscope._paths import PathLike, location_of
from trialscope._position import Position
from trialscope._recorder.recording import Recording
from trialscope._recorder.workers import Worker
from trialscope._settings.job import Setup
from trialscope._typing import Self
from trialscope._values import check_name
from trialscope._watcher.faults import ReportLimits
from trialscope._watcher.meter import Meter
from trialscope._watcher.options import Options
from trialscope._watcher.stopping import Stopper
from trialscope._watcher.watcher import Watcher


class BaseRun:
    _watcher: Watcher | None = None  # until it is opened, after it is closed, and in a copy
    _stopper: Stopper | None = None

    def __init__(self, out_dir: PathLike, options: Options) -> None:
        self.out_dir, self._options = location_of(out_dir, "out_dir"), options
        self._recording = Recording(self.out_dir, options.on_error, options.sync, options.max_bytes)
        self._position = Position()

    def close(self) -> None:
        """Writes what is left, marks the run as ended, and removes every hook."""
        watcher, self._watcher = self._watcher, None
        if watcher is not None:
            try:
                self._recording.close(watcher.finish)
            finally:
                self._detach()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as in a pickled model, records nothing."""
        return _inert, (type(self), self.out_dir)

    def __repr__(self) -> str:
        return f"<Run {self.out_dir!r}: {'recording' if self._recording.is_on else 'not recording'}>"

    # For an adapter

    def _open(
        self,
        worker: Worker,
        meter: Meter,
        optimizers: Sequence[object],
        limits: ReportLimits,
        store: Any = None,
        setup: Setup | None = None,
    ) -> Watcher | None:
        """None if there is nothing to do. `store` is one that the workers share."""
        options, recording = self._options, self._recording
        if options.stop_on:
            self._stopper = Stopper(options.stop_on, recording, worker, store)
        recording.place.on_move = partial(setattr, self, "out_dir")
        recording.take_over(worker, options.resume)
        with recording.opening():
            self._position = options.starting_position(recording, store)
            recording.open(options.resume, self.close)
        recording.describe_job(options.config, setup or Setup())
        options.config = None  # which may hold a model or a data set
        stopper = self._stopper
        if stopper is not None:
            stopper.first_step = self._position.next_step
        if recording.is_on or (stopper is not None and stopper.is_shared):  # it must stop when the others do
            self._watcher = Watcher(recording, options, self._position, stopper, meter, optimizers, limits)
        return self._watcher

    def _detach(self) -> None:
        """Takes the hooks off the model."""
        raise NotImplementedError

    def _log_value(self, watcher: Watcher, name: str, value: Any) -> bool:
        """False if it is not a number or a tensor."""
        raise NotImplementedError

    def _log_each(self, values: object, named: Mapping[str, object]) -> None:
        """Takes the arguments of `log`, under the recording's guard."""
        if values is not None and isinstance(values, Mapping):
            named = {**values, **named}
        elif values is not None:
            self._recording.warn_once(
                "log needs names, as in log(loss=loss). A value without one is not recorded."
            )
        for name, value in named.items():
            if self._watcher is not None and not (
                _is_name(name) and self._log_value(self._watcher, name, value)
            ):
                self._recording.warn_once(
                    f"{name!r} is not logged. That takes a name, and a number or a tensor."
                )

    def _write_out(self) -> None:
        if self._watcher is not None:
            self._watcher.write_finished()
            self._recording.writer.flush()


@lru_cache(1024)
def _is_name(name: object) -> bool:
    try:
        check_name(name)
    except ValueError:
        return False
    return True


def _inert(kind: type[BaseRun], out_dir: str) -> BaseRun:
    run = kind.__new__(kind)
    run.out_dir, run._recording = out_dir, Recording(out_dir)
    return run
