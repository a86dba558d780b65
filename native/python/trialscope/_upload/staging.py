"""A folder with what one worker has recorded and S3 may not have yet. It outlives a killed process."""

import copy
import fcntl
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from trialscope import _native
from trialscope._paths import write_whole
from trialscope._typing import Self

# Folders that earlier versions left have these names.
_DESTINATION = "spool.json"
_HAS_HELD_LOCK = "claimed"


class Destination(NamedTuple):
    address: str
    worker: str
    worker_count: int


def staging_root() -> Path:
    """Not under /tmp or a cache, which are emptied without asking."""
    if chosen := os.environ.get("TRIALSCOPE_SPOOL"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "trialscope/spool")


class StagingFolder:
    """Locked for as long as this holds it. Opening one that is in use raises BlockingIOError."""

    def __init__(self, folder: Path, destination: Destination | None = None) -> None:
        self.folder, self.trial = folder, folder / "trial"
        self._lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.destination = destination or Destination(**json.loads((folder / _DESTINATION).read_bytes()))
            if destination is not None:
                write_whole(str(folder / _DESTINATION), json.dumps(destination._asdict()))
        except BaseException:
            os.close(self._lock)
            raise

    @classmethod
    def create(cls, destination: Destination) -> Self:
        folder = staging_root() / uuid.uuid4().hex
        folder.mkdir(mode=0o700, parents=True)
        return cls(folder, destination)

    @property
    def has_held_lock(self) -> bool:
        """Whether it has ever held the worker's lock at its address."""
        return (self.folder / _HAS_HELD_LOCK).exists()

    def note_lock(self) -> None:
        (self.folder / _HAS_HELD_LOCK).touch()

    def redirect(self, address: str) -> None:
        (self.folder / _HAS_HELD_LOCK).unlink(missing_ok=True)
        self.destination = self.destination._replace(address=address)
        write_whole(str(self.folder / _DESTINATION), json.dumps(self.destination._asdict()))

    def beside(self, name: str) -> Self:
        """A second trial in the same folder, under the same locks. It is not to be released or deleted."""
        other = copy.copy(self)
        other.trial = self.folder / name
        return other

    def files(self, folder: str) -> list[str]:
        """The finished ones under a folder of the trial, in order of their steps."""
        found = [
            os.path.relpath(os.path.join(parent, name), self.trial)
            for parent, _, names in os.walk(self.trial / folder)
            for name in names
            if not name.endswith(_native.UNFINISHED_SUFFIX)
        ]
        return sorted(found)

    def inherit(self, path: str, content: bytes = b"") -> None:
        """Adds a file that S3 has, or an empty one in its place. Its date marks it, even once moved."""
        file = self.trial / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        os.utime(file, ns=(0, 0))

    def release(self) -> None:
        fcntl.flock(self._lock, fcntl.LOCK_UN)  # closing is not enough while a forked child has a copy
        os.close(self._lock)

    def delete(self) -> None:
        (self.folder / _DESTINATION).unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)
        self.release()


def is_inherited(facts: os.stat_result) -> bool:
    return facts.st_mtime_ns == 0


def left_over(address: str | None = None) -> Iterator[StagingFolder]:
    """The staging folders that no process is using. The caller releases or deletes each."""
    for file in sorted(staging_root().glob(f"*/{_DESTINATION}")):
        try:
            staging = StagingFolder(file.parent)
        except (OSError, ValueError, TypeError):
            continue
        if address in (None, staging.destination.address):
            yield staging
        else:
            staging.release()
