"""A folder with what one worker has recorded and S3 may not have yet. It outlives a killed process."""

import fcntl
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

from trialscope._paths import write_whole

_LABEL = "spool.json"
_CLAIMED = "claimed"


class Label(NamedTuple):
    address: str
    worker: str
    worker_count: int


def spools_folder() -> Path:
    """Not under /tmp or a cache, which are emptied without asking."""
    if chosen := os.environ.get("TRIALSCOPE_SPOOL"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "trialscope/spool")


class Spool:
    """Locked for as long as this holds it. Opening one that is in use raises BlockingIOError."""

    def __init__(self, folder: Path, label: Label | None = None) -> None:
        self.folder, self.trial = folder, folder / "trial"
        self._lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.label = label or Label(**json.loads((folder / _LABEL).read_bytes()))
            if label is not None:
                write_whole(str(folder / _LABEL), json.dumps(label._asdict()))
        except BaseException:
            os.close(self._lock)
            raise

    @classmethod
    def create(cls, label: Label) -> Self:
        folder = spools_folder() / uuid.uuid4().hex
        folder.mkdir(mode=0o700, parents=True)
        return cls(folder, label)

    @property
    def has_claimed(self) -> bool:
        """Whether the address has ever been this spool's."""
        return (self.folder / _CLAIMED).exists()

    def note_claim(self) -> None:
        (self.folder / _CLAIMED).touch()

    def files(self, folder: str) -> list[str]:
        """The finished ones under a folder of the trial, in order of their steps."""
        found = [
            os.path.relpath(os.path.join(parent, name), self.trial)
            for parent, _, names in os.walk(self.trial / folder)
            for name in names
            if not name.endswith(".tmp")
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
        (self.folder / _LABEL).unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)
        self.release()


def is_inherited(facts: os.stat_result) -> bool:
    return facts.st_mtime_ns == 0


def left_over(address: str | None = None) -> Iterator[Spool]:
    """The spools that no process is using. The caller releases or deletes each."""
    for label in sorted(spools_folder().glob(f"*/{_LABEL}")):
        try:
            spool = Spool(label.parent)
        except (OSError, ValueError, TypeError):
            continue
        if address in (None, spool.label.address):
            yield spool
        else:
            spool.release()
