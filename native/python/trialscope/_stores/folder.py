"""A folder on disk, out of which no path or symbolic link leads."""

import errno
import itertools
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from trialscope._stores.base import Part, Result, Store, chunks_of, inside, missing, outside, size_within

_MOST_FAILURES = 10  # which takes a second


def until_fresh(work: Callable[[], Result]) -> Result:
    """Repeats work that opens its file anew.

    NFS calls a file stale when another machine has replaced it, and Mountpoint forbids opening one to read
    while it is being written, and the other way round.
    """
    for failures in range(1, _MOST_FAILURES):
        try:
            return work()
        except OSError as error:
            if error.errno not in (errno.ESTALE, errno.EPERM):
                raise
        time.sleep(2**failures / 1000)
    return work()


def files_under(folder: Path) -> list[str]:
    """The paths from it, at any depth. One that cannot be listed must not pass for empty, as in os.walk."""

    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            raise error

    def walk() -> list[str]:
        found = os.walk(folder, onerror=refuse)
        return [os.path.relpath(Path(parent, name), folder) for parent, _, names in found for name in names]

    return until_fresh(walk)


class FolderStore(Store):
    def __init__(self, folder: str | Path) -> None:
        self.name = os.path.abspath(folder)

    def names(self, folder: str) -> list[str]:
        def scan() -> list[str]:
            with os.scandir(self._resolve(folder)) as entries:
                return [entry.name + ("/" if entry.is_dir() else "") for entry in entries]

        return until_fresh(scan)

    def size(self, path: str) -> int:
        return until_fresh(lambda: self._file(path).stat().st_size)

    def part(self, path: str, offset: int = 0, size: int | None = None) -> Part:
        return until_fresh(lambda: self._begin_part(path, offset, size))

    def _begin_part(self, path: str, offset: int, size: int | None) -> Part:
        """It reads the first chunks at once, which are all that a file has if a job may replace it."""
        file = self._file(path).open("rb")
        file_size = 0

        def chunks() -> Iterator[bytes]:
            nonlocal file_size
            with file:
                file_size = os.fstat(file.fileno()).st_size
                rest = chunks_of(file, offset, size_within(file_size, offset, size))
                first = list(itertools.islice(rest, 3))
                yield b""
                yield from itertools.chain(first, rest)

        next(started := chunks())  # so that dropping it closes the file
        return Part(file_size, started)

    def _resolve(self, path: str) -> Path:
        try:
            root = Path(self.name).resolve(strict=True)  # each time, since a job may be yet to make it
            found = (root / inside(path)).resolve(strict=True)
        except (ValueError, RuntimeError, NotADirectoryError):  # a NUL, a loop of links, a file in the way
            raise missing() from None
        if not found.is_relative_to(root):
            raise outside()
        return found

    def _file(self, path: str) -> Path:
        if not (found := self._resolve(path)).is_file():  # a pipe would wait forever
            raise missing()
        return found


class LoneFileStore(FolderStore):
    """A folder that has only this file."""

    def __init__(self, file: str) -> None:
        super().__init__(os.path.dirname(file))
        self._file_name = os.path.basename(file)

    def names(self, folder: str) -> list[str]:
        if folder:
            raise missing()
        return [self._file_name]

    def _file(self, path: str) -> Path:
        if path != self._file_name:
            raise missing()
        return Path(self.name, path)
