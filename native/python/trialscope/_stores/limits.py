"""The limits that a host has to keep, as wasm/src/limits.ts does. docs/reference/limits.md states them."""

from typing import NamedTuple

from trialscope.exceptions import IndexReaderException

MOST_WHOLE_FILE_BYTES = 256 << 20  # as TRC_MAX_WHOLE_FILE_SIZE


class ArchiveLimit(NamedTuple):
    most: int
    phrase: str

    def check(self, archive: object, amount: int) -> None:
        if amount > self.most:
            raise IndexReaderException(
                f"{archive}: it is over the limit of {self.phrase}. Unpack the archive, and open its folder."
            )


ENTRIES = ArchiveLimit(500_000, "500000 entries")
DIRECTORY = ArchiveLimit(128 << 20, "128 MiB of directory")
PATH = ArchiveLimit(4096, "4096 characters in a path")
UNPACKED = ArchiveLimit(64 << 30, "64 GiB unpacked")  # of a whole tar, or of one member of a zip
