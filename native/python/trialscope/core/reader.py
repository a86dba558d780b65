"""Reading one event file by hand."""

import mmap
import os
from collections.abc import Iterator

from trialscope import _native
from trialscope._arrays import Array, from_native
from trialscope._paths import PathLike
from trialscope._typing import Self
from trialscope.exceptions import IndexReaderException, SMDebugNotImplementedError
from trialscope.modes import ModeKeys


class FileReader:
    def __init__(self, fname: PathLike, wtype: str = "tfevent") -> None:
        if wtype != "tfevent":
            raise SMDebugNotImplementedError(f'wtype must be "tfevent", and is {wtype!r}.')
        self._path = os.fspath(fname)
        with open(self._path, "rb") as file:
            is_empty = os.fstat(file.fileno()).st_size == 0
            self._bytes = memoryview(
                b"" if is_empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            )

    def read_tensors(
        self, check: str | bool | None = "minimal"
    ) -> Iterator[tuple[str, int, Array, ModeKeys, int]]:
        """Yields (name, step, value, mode, mode step). With `check`, true checksums are checked."""
        offset = 0
        while offset < len(self._bytes):
            try:
                record = _native.decode_record(self._bytes[offset:], bool(check))
            except _native.Error as error:
                raise IndexReaderException(
                    f"{self._path}: the record at byte {offset} {error.args[1]}. "
                    "If this is a trial's event file, copy it again."
                ) from None
            size, name, step, mode, mode_step, dtype, shape, elements = record
            yield name, step, from_native(dtype, shape, elements), ModeKeys(mode), mode_step
            offset += size

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bytes.release()
