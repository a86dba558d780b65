"""A folder on disk, out of which no path or symbolic link leads."""

import os
from collections.abc import Iterator
from pathlib import Path

from trialscope._stores.base import Part, Store, chunks_of, inside, missing, outside, size_within


class FolderStore(Store):
    def __init__(self, folder: str | Path) -> None:
        self.name = os.path.abspath(folder)

    def names(self, folder: str) -> list[str]:
        with os.scandir(self._resolve(folder)) as entries:
            return [entry.name + ("/" if entry.is_dir() else "") for entry in entries]

    def size(self, path: str) -> int:
        return self._file(path).stat().st_size

    def part(self, path: str, offset: int = 0, size: int | None = None) -> Part:
        file = self._file(path).open("rb")
        file_size = os.fstat(file.fileno()).st_size

        def chunks() -> Iterator[bytes]:
            with file:
                yield b""
                yield from chunks_of(file, offset, size_within(file_size, offset, size))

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
