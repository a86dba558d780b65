"""What every store does."""

import errno
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO, NamedTuple, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

CHUNK_SIZE = 1 << 20


class Part(NamedTuple):
    file_size: int  # of the same version of the file as the chunks, since a running job replaces files
    chunks: Iterable[bytes]


class NoListing(OSError):
    """The store cannot list the trial. The core may manage without, and shows the message if not."""


class HugeFile(OSError):
    """It is too large to read whole, which the core words."""


class Store(ABC):
    """Paths are relative, and a folder's is "" or ends with "/". Any thread may call any method.

    Each raises an OSError for a fault of one file, and StoreUnavailable when no file can be had.
    """

    name: str
    concurrency = 1  # how many requests are worth making at once

    @property
    def merged_gap(self) -> float:
        """Ranges of a file within this many bytes of each other are asked for as one. -1 is for none."""
        return -1

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """A subfolder's ends with "/"."""

    @abstractmethod
    def size(self, path: str) -> int: ...

    @abstractmethod
    def part(self, path: str, offset: int = 0, size: int | None = None) -> Part:
        """Fewer bytes than were asked for means that the file ends there."""

    def read(self, path: str, offset: int = 0, size: int | None = None) -> bytes:
        return b"".join(self.part(path, offset, size).chunks)


def in_parallel(work: Callable[[Item], Result], items: list[Item], concurrency: int) -> list[Result]:
    if min(concurrency, len(items)) <= 1:
        return list(map(work, items))
    with ThreadPoolExecutor(concurrency) as pool:
        try:
            results = pool.map(work, items)
        except RuntimeError:  # no thread starts once the interpreter is exiting
            results = map(work, items)
        return list(results)


def missing() -> OSError:
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))


def outside() -> OSError:
    return PermissionError(errno.EACCES, "Outside the served folder")


def inside(path: str) -> str:
    if path.startswith("/") or ".." in path.split("/"):
        raise outside()
    return path


def size_within(file_size: int, offset: int, size: int | None) -> int:
    return max(0, file_size - offset if size is None else min(size, file_size - offset))


def chunks_of(file: IO[bytes], offset: int, size: int) -> Iterator[bytes]:
    """Leaves the file's position alone, so threads can share it."""
    end = offset + size
    while offset < end and (chunk := os.pread(file.fileno(), min(end - offset, CHUNK_SIZE), offset)):
        offset += len(chunk)
        yield chunk
