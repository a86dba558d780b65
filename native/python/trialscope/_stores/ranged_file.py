"""A remote file that Python's readers of archives can seek in."""

import io
import os
from collections.abc import Callable
from typing import IO, Any

from trialscope.exceptions import IndexReaderException

# A zip is read a member at a time, and a tar from end to end.
_ZIP_BUFFER_SIZE, _TAR_BUFFER_SIZE = 64 << 10, 8 << 20


class _RangedFile(io.RawIOBase):
    def __init__(self, size: int, read: Callable[[int, int], bytes]) -> None:
        self._size, self._read, self._position = size, read, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError("it is cut short")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        size = min(len(buffer), self._size - self._position)
        found = self._read(self._position, size) if size > 0 else b""
        buffer[: len(found)] = found
        self._position += len(found)
        return len(found)


def ranged_file(name: str, size: int, read: Callable[[int, int], bytes]) -> IO[bytes]:
    """`read` takes an offset and a size."""
    is_zip = name.lower().endswith(".zip")
    return io.BufferedReader(_RangedFile(size, read), _ZIP_BUFFER_SIZE if is_zip else _TAR_BUFFER_SIZE)


def replaced(name: str) -> IndexReaderException:
    return IndexReaderException(f"{name}: it has been replaced since it was opened. Open it again.")
