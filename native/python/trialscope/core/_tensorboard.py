"""The export of scalars and histograms to TensorBoard: a run for each mode."""

import os
import re
import time

from trialscope import _native
from trialscope._arrays import Reading
from trialscope.modes import ModeKeys

# An upload sends a file whole whenever it has grown, so one of this size and age is followed by another.
_FULL_FILE_BYTES, _FULL_FILE_SECONDS = 256 << 10, 60


def encode_summary(
    name: str, step: int, content: float | _native.Measurement, timestamp: float | None
) -> bytes:
    tag = re.sub(r"[^\w./-]", "_", name).lstrip(
        "/"
    )  # as smdebug's are, so that old and new runs share charts
    return _native.summary(tag, step, timestamp or time.time(), content)


def append_records(path: str, records: list[bytes]) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "ab") as file:
        file.write(b"".join(records))


class TensorBoardExport:
    def __init__(self, folder: str, is_uploaded: bool = False) -> None:
        self._folder, self._is_uploaded = os.path.abspath(folder), is_uploaded
        self._part, self._part_size, self._part_start = 0, 0, time.monotonic()
        self._file_name = f"events.out.tfevents.{int(time.time())}.trialscope.{os.getpid()}"
        self._waiting: list[tuple[str, Reading, bool, float | None]] = []

    def add(self, name: str, reading: Reading, is_scalar: bool, timestamp: float | None = None) -> None:
        self._waiting.append((name, reading, is_scalar, timestamp))

    def end_step(self, step: int, mode: ModeKeys) -> None:
        """The readings must have been delivered."""
        waiting, self._waiting = self._waiting, []
        records = []
        for name, reading, is_scalar, timestamp in waiting:
            content = reading.measurement.number if is_scalar else reading.measurement
            if content is not None:
                records.append(encode_summary(name, step, content, timestamp))
        if records:
            append_records(os.path.join(self._folder, mode.name, self._name_for(records)), records)

    def _name_for(self, records: list[bytes]) -> str:
        """TensorBoard reads a run's files in the order of their names."""
        now = time.monotonic()
        is_full = self._part_size >= _FULL_FILE_BYTES and now - self._part_start >= _FULL_FILE_SECONDS
        if self._is_uploaded and is_full:
            self._part, self._part_size, self._part_start = self._part + 1, 0, now
        self._part_size += sum(map(len, records))
        return f"{self._file_name}.{self._part:09}" if self._part else self._file_name
