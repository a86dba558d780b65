"""Publishes a staging folder while training goes on, and afterwards."""

import fcntl
import math
import os
import threading
import time

from trialscope._messages import tell, warn
from trialscope._upload.destinations import open_destination
from trialscope._upload.publisher import Publisher
from trialscope._upload.staging import Destination, StagingFolder, left_over, staging_root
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
_COMMAND = '"trialscope upload"'


def _timeout() -> float:
    given = os.environ.get("TRIALSCOPE_UPLOAD_TIMEOUT") or "120"
    try:
        if (seconds := float(given)) >= 0:
            return seconds
    except ValueError:
        pass
    raise SMDebugValueError(f"TRIALSCOPE_UPLOAD_TIMEOUT must be a number of seconds, and is {given!r}.")


def _with_remedy(staging: StagingFolder, error: Exception | str) -> str:
    if isinstance(error, TrialExists):
        remedy = f"Delete {staging.folder} if it is not needed."
        return f"{error} What was not uploaded is in {staging.trial}. {remedy}"
    return f"{error} What was not uploaded is safe in {staging.folder}. Send it with {_COMMAND}."


def upload_left_over(staging: StagingFolder) -> None:
    """Deletes the staging folder; or leaves it, and raises TrialExists or StoreUnavailable."""
    try:
        Publisher(staging, open_destination(staging.destination.address)).publish(is_last=True)
    except Exception as error:
        staging.release()
        kind = TrialExists if isinstance(error, TrialExists) else StoreUnavailable
        raise kind(_with_remedy(staging, error)) from None
    staging.delete()


def catch_up(address: str) -> None:
    """Uploads what earlier processes left. A machine's workers take turns, so all find the same trial."""
    if not staging_root().is_dir():
        return
    with (staging_root() / "turn").open("a") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        for staging in left_over(address):
            try:
                upload_left_over(staging)
            except TrialExists as error:
                warn(str(error))


class Uploader:
    """Call `prepare`, open a writer on `folder`, and call `start`; or `discard` if any of that fails.

    A new trial can do without the first, and then learns only from the first round if its address is taken.
    """

    def __init__(self, destination: Destination) -> None:
        self._timeout = _timeout()
        self._staging = StagingFolder.create(destination)
        self.folder = str(self._staging.trial)
        self.failure: Exception | None = None  # of the last round
        self._publisher = Publisher(self._staging, open_destination(destination.address), self._note_progress)
        self._thread = threading.Thread(target=self._run, name="trialscope upload", daemon=True)
        self._is_closing = threading.Event()
        self._last_progress = -math.inf
        self._is_abandoned = self._is_done = False

    def prepare(self, resumes: bool) -> None:
        """A new trial can start in an outage, since the first round looks again. Resuming cannot."""
        destination = self._staging.destination
        if resumes:
            catch_up(destination.address)
            self._publisher.break_lock()
            self._publisher.inherit()
            return
        for earlier in left_over(destination.address):
            earlier.release()
            if not earlier.has_held_lock and earlier.destination.worker == destination.worker:
                raise TrialExists(
                    f"{destination.address} has a trial that is yet to be sent with {_COMMAND}."
                )
        try:
            Publisher(self._staging, open_destination(destination.address, is_hasty=True)).require_empty()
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
        self._staging.delete()

    def finish(self) -> None:
        """Waits for as long as the upload gets anywhere. The writer must have been closed."""
        self._note_progress()
        self._is_closing.set()
        has_told, start = False, time.monotonic()
        try:
            while self._thread.is_alive() and time.monotonic() - self._last_progress <= self._timeout:
                self._thread.join(0.1)
                if not has_told and time.monotonic() - start > _QUIET_SECONDS:
                    has_told = True
                    tell(f"Waiting for the upload to {self._staging.destination.address}.")
        finally:
            self._is_abandoned = True
        if not self._is_done:
            cause = self.failure or f"{self._staging.destination.address}: S3 has not answered in time."
            raise RecordingError(_with_remedy(self._staging, cause))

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
                    self._staging.delete()
                    self._is_done = True
                    return
            if is_last:
                time.sleep(1)
            self._is_closing.wait(pause)
        self._staging.release()
