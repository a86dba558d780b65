"""Writing one step's file by hand."""

import os
import threading
from collections.abc import Sequence

from trialscope import _native
from trialscope._arrays import as_array, to_native
from trialscope._paths import PathLike, local_folder
from trialscope._recorder.recording import exception_for
from trialscope._typing import Self
from trialscope._values import is_disabled, mode_of
from trialscope.core._tensorboard import append_records, encode_summary
from trialscope.core.locations import TensorboardFileLocation, TensorFileLocation
from trialscope.exceptions import SMDebugRuntimeError, SMDebugValueError
from trialscope.modes import ModeKeys


class FileWriter:
    """One worker's tensors at one step, which appear when it is closed; or its summaries for TensorBoard.

    It keeps no digest; `trialscope index` adds one. Unlike a hook, it raises when it fails.
    `max_queue`, `flush_secs` and `verbose` have no effect.
    """

    def __init__(
        self,
        trial_dir: PathLike,
        worker: str,
        step: int = 0,
        wtype: str = "events",
        mode: ModeKeys = ModeKeys.GLOBAL,
        max_queue: int = 10,
        flush_secs: int = 120,
        verbose: bool = False,
        write_checksum: bool = False,
    ) -> None:
        if wtype not in ("events", "tensorboard"):
            raise SMDebugValueError(f'wtype must be "events" or "tensorboard", and is {wtype!r}.')
        self.trial_dir = local_folder(trial_dir, "trial_dir")
        self.worker = worker
        self.step = step
        self.wtype = wtype
        self.mode = mode_of(mode)
        self.write_checksum = write_checksum
        if wtype == "events":
            self.event_file_path = TensorFileLocation(step, worker).get_file_location(self.trial_dir)
        else:
            location = TensorboardFileLocation(step, worker, self.mode)
            self.event_file_path = location.get_file_location(self.trial_dir)
        self._file: _native.StepFile | None = None
        self._summaries: list[bytes] = []
        self._lock = threading.Lock()
        self._is_closed = False
        self._is_disabled = is_disabled()

    def write_tensor(
        self,
        tdata: object,
        tname: str,
        write_index: bool = True,
        mode: ModeKeys | None = ModeKeys.GLOBAL,
        mode_step: int | None = None,
        timestamp: float | None = None,
    ) -> None:
        tensor = to_native(as_array(tdata))
        mode_number = mode_of(mode or ModeKeys.GLOBAL)._value_
        in_mode = self.step if mode_step is None else mode_step
        try:
            with self._lock:
                if file := self._file or self._open():
                    file.write_value(tname, tensor, mode_number, in_mode, write_index, timestamp or 0)
        except _native.Error as error:
            raise exception_for(error) from None

    def write_shape(
        self,
        name: str,
        shape: Sequence[int],
        mode: ModeKeys = ModeKeys.GLOBAL,
        mode_step: int | None = None,
        original_name: str | None = None,
    ) -> None:
        try:
            with self._lock:
                if file := self._file or self._open():
                    file.write_shape(
                        name, shape, mode_of(mode).value, self.step if mode_step is None else mode_step
                    )
        except _native.Error as error:
            raise exception_for(error) from None

    def write_scalar_summary(
        self, name: str, value: object, global_step: int, timestamp: float | None = None
    ) -> None:
        number = _native.measure(to_native(as_array(value))).number
        if number is None:
            raise SMDebugValueError(f'"{name}" must be one number to be a scalar summary.')
        self._add_summary(encode_summary(name, global_step, number, timestamp))

    def write_histogram_summary(
        self, tdata: object, tname: str, global_step: int, bins: object = "default"
    ) -> None:
        """The bins are always trialscope's own."""
        self._add_summary(
            encode_summary(tname, global_step, _native.measure(to_native(as_array(tdata))), None)
        )

    def name(self) -> str:
        return self.event_file_path

    def flush(self) -> None:
        """Writes the summaries so far. Tensors appear only on closing."""
        with self._lock:
            summaries, self._summaries = self._summaries, []
            if summaries and not self._is_disabled:
                append_records(self.event_file_path, summaries)

    def close(self) -> None:
        self.flush()
        with self._lock:
            file, self._file, self._is_closed = self._file, None, True
        try:
            if file is not None:
                file.finish()
        except _native.Error as error:
            raise exception_for(error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require(self, wtype: str, what: str) -> None:
        if self._is_closed:
            raise SMDebugRuntimeError(
                f"{self.event_file_path} has been closed. Open a FileWriter for a new step."
            )
        if self.wtype != wtype:
            raise SMDebugValueError(f'{what} need a FileWriter with wtype="{wtype}".')

    def _open(self) -> _native.StepFile | None:
        self._require("events", "Tensors and shapes")
        if not self._is_disabled:
            self._file = _native.StepFile(
                os.fsencode(self.trial_dir), self.worker, self.step, self.write_checksum
            )
        return self._file

    def _add_summary(self, record: bytes) -> None:
        with self._lock:
            self._require("tensorboard", "Summaries")
            self._summaries.append(record)
