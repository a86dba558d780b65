"""Publishes a spool while training goes on, and afterwards."""

import fcntl
import math
import os
import threading
import time

from trialscope._messages import tell, warn
from trialscope._stores.s3 import S3Store
from trialscope._upload.publisher import Publisher
from trialscope._upload.spool import Label, Spool, left_over, spools_folder
from trialscope.exceptions import (
    RecordingError,
    SMDebugValueError,
    StoreRefused,
    StoreUnavailable,
    TrialExists,
)

_PAUSE_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 30.0
_QUIET_SECONDS = 5.0
_COMMAND = '"python -m trialscope upload"'


def _patience() -> float:
    given = os.environ.get("TRIALSCOPE_UPLOAD_TIMEOUT") or "120"
    try:
        if (seconds := float(given)) >= 0:
            return seconds
    except ValueError:
        pass
    raise SMDebugValueError(f"TRIALSCOPE_UPLOAD_TIMEOUT must be a number of seconds, and is {given!r}.")


def _stranded(spool: Spool, error: Exception | str) -> str:
    if isinstance(error, TrialExists):
        return (
            f"{error} What was not uploaded is in {spool.trial}. Delete {spool.folder} if it is not needed."
        )
    return f"{error} What was not uploaded is safe in {spool.folder}. Send it with {_COMMAND}."


def upload_left_over(spool: Spool) -> None:
    """Deletes the spool; or leaves it, and raises TrialExists or StoreUnavailable."""
    try:
        Publisher(spool, S3Store(spool.label.address)).publish(is_last=True)
    except Exception as error:
        spool.release()
        kind = TrialExists if isinstance(error, TrialExists) else StoreUnavailable
        raise kind(_stranded(spool, error)) from None
    spool.delete()


def catch_up(address: str) -> None:
    """Uploads what earlier processes left. A machine's workers take turns, so all find the same trial."""
    if not spools_folder().is_dir():
        return
    with (spools_folder() / "turn").open("a") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        for spool in left_over(address):
            try:
                upload_left_over(spool)
            except TrialExists as error:
                warn(str(error))


class Uploader:
    """Call `prepare`, open a writer on `folder`, and call `start`; or `discard` if any of that fails.

    A new trial can do without the first, and then learns only from the first round if its address is taken.
    """

    def __init__(self, label: Label) -> None:
        self._patience = _patience()
        self._spool = Spool.create(label)
        self.folder = str(self._spool.trial)
        self.failure: Exception | None = None  # of the last round
        self._publisher = Publisher(self._spool, S3Store(label.address), self._note_progress)
        self._thread = threading.Thread(target=self._run, name="trialscope upload", daemon=True)
        self._is_closing = threading.Event()
        self._last_progress = -math.inf
        self._is_abandoned = self._is_done = False

    def prepare(self, resumes: bool) -> None:
        """A new trial can start in an outage, since the first round looks again. Resuming cannot."""
        label = self._spool.label
        if resumes:
            catch_up(label.address)
            self._publisher.evict()
            self._publisher.inherit()
            return
        for earlier in left_over(label.address):
            earlier.release()
            if not earlier.has_claimed and earlier.label.worker == label.worker:
                raise TrialExists(f"{label.address} has a trial that is yet to be sent with {_COMMAND}.")
        try:
            Publisher(self._spool, S3Store(label.address, is_hasty=True)).require_vacancy()
        except StoreUnavailable as error:
            self.failure = error

    def start(self, resumes: bool) -> None:
        if resumes:
            self._publisher.take_over()
        else:
            self._publisher.note_opening()
        if self.failure is not None:
            self._report(self.failure)
        self._thread.start()

    @property
    def is_cut_off(self) -> bool:
        """Whether what S3 shows may not be read as this run: it fails, or has steps since retired."""
        return self.failure is not None or self._publisher.shows_earlier_attempt

    def discard(self) -> None:
        self._spool.delete()

    def finish(self) -> None:
        """Waits for as long as the upload gets anywhere. The writer must have been closed."""
        self._note_progress()
        self._is_closing.set()
        has_told, start = False, time.monotonic()
        try:
            while self._thread.is_alive() and time.monotonic() - self._last_progress <= self._patience:
                self._thread.join(0.1)
                if not has_told and time.monotonic() - start > _QUIET_SECONDS:
                    has_told = True
                    tell(f"Waiting for the upload to {self._spool.label.address}.")
        finally:
            self._is_abandoned = True
        if not self._is_done:
            cause = self.failure or f"{self._spool.label.address}: S3 has not answered in time."
            raise RecordingError(_stranded(self._spool, cause))

    def _note_progress(self, bytes_sent: int | None = None) -> None:
        """After a failure only whole files count, or closing would wait forever on one that always fails."""
        if bytes_sent is None or self.failure is None:
            self._last_progress = time.monotonic()

    def _report(self, error: Exception) -> None:
        outlook = "" if isinstance(error, TrialExists) else ", and the upload will be tried again"
        warn(f"{error} Recording goes on in {self.folder}{outlook}.")

    def _run(self) -> None:
        pause = _PAUSE_SECONDS
        while not self._is_abandoned:
            is_last = self._is_closing.is_set()
            try:
                self._publisher.publish(is_last)
            except Exception as error:
                if self.failure is None and not is_last:
                    self._report(error)
                self.failure, pause = error, min(2 * pause, _LONGEST_PAUSE_SECONDS)
                is_passing = isinstance(error, StoreUnavailable) and not isinstance(error, StoreRefused)
                if isinstance(error, TrialExists) or (is_last and not is_passing):
                    self._is_closing.wait()
                    break
            else:
                self.failure, pause = None, _PAUSE_SECONDS
                if is_last:
                    self._spool.delete()
                    self._is_done = True
                    return
            if is_last:
                time.sleep(1)
            self._is_closing.wait(pause)
        self._spool.release()
