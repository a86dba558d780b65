"""The export of scalars and histograms to TensorBoard: a run for each mode."""

import os
import re
import time

from trialscope import _native
from trialscope._arrays import Reading
from trialscope.modes import ModeKeys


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
    def __init__(self, folder: str) -> None:
        self._folder = os.path.abspath(folder)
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
            append_records(os.path.join(self._folder, mode.name, self._file_name), records)
