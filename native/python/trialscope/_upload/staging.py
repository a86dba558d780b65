"""A folder with what one worker has recorded and its store may not have yet. It outlives a killed process.

These often lie in a home folder that every machine shares. The job holds a lease on its folder for as long as
it lives, and any other process that sends the folder holds a second one. Silence does not prove that a job on
another machine is dead, so its folder is sent and then kept, with a mark that the job will find if it wakes.
"""

import contextlib
import copy
import fcntl
import json
import os
import shutil
import time
import uuid
import zlib
from pathlib import Path
from typing import NamedTuple

from trialscope import _native
from trialscope._paths import write_whole
from trialscope._stores.folder import files_under, until_fresh
from trialscope._typing import Self

# Folders that earlier versions left have these names.
_DESTINATION = "spool.json"
_HAS_HELD_LOCK = "claimed"

_JOB, _SENDER = "job", "sender"  # the leases
_ADOPTED = "adopted"  # the mark; once all has been sent, it holds the job's last signs of life
_MOST_REMOVALS = 10
_LONGEST_WAIT_SECONDS = 600


class Destination(NamedTuple):
    address: str
    worker: str
    worker_count: int


class Job(NamedTuple):
    state: str  # as _native.find_holder gives it
    host: str
    process: int

    def __str__(self) -> str:
        return f"process {self.process} on {self.host}"


def staging_root() -> Path:
    """Not under /tmp or a cache, which are emptied without asking."""
    if chosen := os.environ.get("TRIALSCOPE_SPOOL"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "trialscope/spool")


def _read(file: Path) -> bytes:
    with contextlib.suppress(FileNotFoundError):
        return until_fresh(file.read_bytes)
    return b""


def _destination_of(folder: Path) -> Destination:
    return Destination(**json.loads(_read(folder / _DESTINATION)))


class StagingFolder:
    """Only its job may change one, or a process that has adopted it."""

    def __init__(self, folder: Path, destination: Destination) -> None:
        self.folder, self.trial, self.destination = folder, folder / "trial", destination
        self.job = Job("alive", "an unknown host", 0)  # until it has been looked for
        self._last_signs = b""
        self._held = contextlib.ExitStack()

    @classmethod
    def create(cls, destination: Destination) -> Self:
        staging = cls(staging_root() / uuid.uuid4().hex, destination)
        staging.folder.mkdir(mode=0o700, parents=True)
        try:
            staging._take_lease(_JOB)
            staging._lock_folder()
            write_whole(str(staging.folder / _DESTINATION), json.dumps(destination._asdict()))
        except BaseException:
            staging.delete()
            raise
        return staging

    @property
    def has_held_lock(self) -> bool:
        """Whether it has ever held the worker's lock at its address."""
        return (self.folder / _HAS_HELD_LOCK).exists()

    def note_lock(self) -> None:
        if not self.has_held_lock:
            until_fresh((self.folder / _HAS_HELD_LOCK).touch)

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
        """The finished ones under a folder of the trial, in order of their steps.

        NFS keeps a deleted file under a hidden name for as long as it is open.
        """
        return sorted(
            os.path.join(folder, path)
            for path in files_under(self.trial / folder)
            if not (path.endswith(_native.UNFINISHED_SUFFIX) or os.path.basename(path).startswith("."))
        )

    def inherit(self, path: str, content: bytes = b"") -> None:
        """Adds a file that the store has, or an empty one in its place. Its date marks it, even if moved."""
        file = self.trial / path
        file.parent.mkdir(parents=True, exist_ok=True)
        until_fresh(lambda: file.write_bytes(content))
        os.utime(file, ns=(0, 0))

    def release(self) -> None:
        self._held.close()

    def delete(self) -> None:
        with contextlib.suppress(OSError):
            (self.folder / _DESTINATION).unlink()
        self.release()  # first, since NFS cannot delete a folder that has an open file
        for _ in range(_MOST_REMOVALS):  # a handle may go stale
            shutil.rmtree(self.folder, ignore_errors=True)
            if not os.path.lexists(self.folder):
                return

    # For another process

    def find_job(self, waits: bool = False) -> None:
        """Waiting takes seconds if the job is on another machine. One that cannot be read counts as alive."""
        earlier, self.job = self._last_signs, self.job._replace(state="alive")
        with contextlib.suppress(OSError, _native.Error):
            self._last_signs = self._signs_of_life()
            has_stirred = earlier not in (b"", self._last_signs)
            job = Job(*_native.find_holder(os.fsencode(self.folder), _JOB, waits and not has_stirred))
            self.job = job._replace(state="alive") if has_stirred and job.state == "silent" else job

    @property
    def is_sent(self) -> bool:
        """Whether all has been uploaded, and its job has shown no life since."""
        return bool(self._last_signs) and _read(self.folder / _ADOPTED) == self._last_signs

    def adopt(self, waits: bool) -> bool:
        """False if it has gone or its job has woken; or if another process has it, unless this `waits`."""
        try:
            self._become_sender(waits)
        except _native.Error as error:
            if error.args[0] == "exists":  # any other may be a full disk, which only sending can relieve
                return False
        with contextlib.suppress(OSError, ValueError):
            self.destination = _destination_of(self.folder)
            # An earlier version's job has no lease, and shows only by its lock.
            if self._lock_folder() or self.job.state != "none":
                if self.job.state == "silent" and not self.is_sent:
                    write_whole(str(self.folder / _ADOPTED), "")
                if self.job.state != "silent" or self._signs_of_life() == self._last_signs:
                    return True
        self.release()
        with contextlib.suppress(OSError):
            self.folder.rmdir()  # if taking the lease kept it from being deleted
        return False

    def keep_as_sent(self) -> None:
        with contextlib.suppress(OSError):  # it is then sent again
            write_whole(str(self.folder / _ADOPTED), self._last_signs.decode())
        self.release()

    # For the job

    @property
    def was_adopted(self) -> bool:
        """By listing, since NFS remembers that a name was missing."""
        return _ADOPTED in until_fresh(lambda: os.listdir(self.folder))

    def reclaim(self) -> None:
        """Waits for the process that took this job for dead."""
        sender = StagingFolder(self.folder, self.destination)
        sender._become_sender(waits=True)
        try:
            self.destination = _destination_of(self.folder)
            (self.folder / _ADOPTED).unlink(missing_ok=True)
        finally:
            sender.release()

    def _signs_of_life(self) -> bytes:
        """The job's lease, which changes at each beat; and its journal, which may do so before that."""
        journal = self.trial / _native.worker_paths(self.destination.worker)[1] / _native.JOURNAL
        size = 0
        with contextlib.suppress(FileNotFoundError), until_fresh(lambda: journal.open("rb")) as file:
            size = os.fstat(file.fileno()).st_size  # opening it makes NFS ask its server
        return b"%d %d" % (zlib.crc32(_read(self.folder / "locks" / f"{_JOB}.lock")), size)

    def _take_lease(self, name: str) -> None:
        self._held.callback(_native.Lease(os.fsencode(self.folder), name).release)

    def _become_sender(self, waits: bool) -> None:
        deadline = time.monotonic() + waits * _LONGEST_WAIT_SECONDS
        while True:
            try:
                return self._take_lease(_SENDER)
            except _native.Error as error:
                if error.args[0] != "exists" or time.monotonic() >= deadline:
                    raise
            time.sleep(0.1)

    def _lock_folder(self) -> bool:
        """Earlier versions on this machine go by this alone. False only if another process has it."""
        descriptor = until_fresh(lambda: os.open(self.folder, os.O_RDONLY))
        self._held.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        self._held.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a forked child may have a copy
        return True


def is_inherited(facts: os.stat_result) -> bool:
    return facts.st_mtime_ns == 0


def staged(address: str | None = None, worker: str | None = None, waits: bool = True) -> list[StagingFolder]:
    """With what is known of each one's job, and in the same order for every process."""
    found = []
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        for folder in until_fresh(lambda: sorted(staging_root().iterdir())):
            with contextlib.suppress(OSError, ValueError, TypeError):
                destination = _destination_of(folder)
                if address in (None, destination.address) and worker in (None, destination.worker):
                    found.append(StagingFolder(folder, destination))
    for staging in found:
        staging.find_job()
    # The wait for one serves for the rest, of which a large job leaves hundreds.
    deadline = time.monotonic() + _native.SILENCE_MS / 1000
    for staging in found if waits else ():
        if staging.job.state in ("alive", "silent") and not staging.is_sent:
            staging.find_job(waits=time.monotonic() < deadline)
    return [staging for staging in found if os.path.exists(staging.folder / _DESTINATION)]
