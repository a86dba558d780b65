"""Publishes a staging folder while training goes on, and afterwards."""

import contextlib
import itertools
import math
import os
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial

from trialscope._messages import tell, warn
from trialscope._native import END_MARKER, worker_paths
from trialscope._position import RecordedStep
from trialscope._upload.destinations import open_destination
from trialscope._upload.joining import Guess, Joining, guess_of, keep_guess, staged_steps
from trialscope._upload.publisher import Publisher
from trialscope._upload.staging import Destination, StagingFolder, staged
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
_OPENING_SECONDS = 10.0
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
    """Deletes an adopted staging folder, unless its job is only silent.

    Or it leaves it, and raises StoreUnavailable, or else a RecordingError.
    """
    try:
        publisher, guess = (
            Publisher(staging, open_destination(staging.destination.address)),
            guess_of(staging),
        )
        if guess is None or Joining(publisher, guess, lambda *_: None).settle():
            publisher.publish(is_last=True)
    except Exception as error:
        if isinstance(error, TrialExists) and staging.is_sent:  # nor can its job ever send more
            return staging.delete()
        staging.release()
        kind = next(
            (each for each in (TrialExists, StoreUnavailable) if isinstance(error, each)), RecordingError
        )
        raise kind(_with_remedy(staging, error)) from None
    return staging.keep_as_sent() if staging.job.state == "silent" else staging.delete()


def oldest_first(folders: Iterable[StagingFolder]) -> list[StagingFolder]:
    """A run that was resumed blind can join its trial only once what came before it has been sent."""
    return sorted(folders, key=lambda staging: (guess_of(staging) or Guess(0)).began)


def _left_over(address: str) -> list[StagingFolder]:
    return [staging for staging in staged(address) if staging.job.state != "alive"]


def catch_up(address: str, worker: str) -> None:
    """Uploads what earlier processes left. A job's workers share that work, by each sending its own first.

    It waits for any that another process is sending, so that they all find the same trial.
    """
    own_first = sorted(_left_over(address), key=lambda staging: staging.destination.worker != worker)
    for staging in oldest_first(own_first):
        if staging.is_sent or not staging.adopt(waits=True):
            continue
        if staging.is_sent:  # by the process that this one waited for
            staging.release()
            continue
        try:
            upload_left_over(staging)
        except RecordingError as error:
            warn(str(error))


def steps_left_over(address: str) -> list[RecordedStep]:
    return staged_steps(oldest_first(_left_over(address)))


def require_no_rival(address: str, worker: str) -> None:
    """For a mounted bucket, as for any other folder. On S3 the later job takes over."""
    for other in staged(address, worker):
        if other.job.state == "alive":
            raise TrialExists(
                f"{address}: another writer is still recording here as {worker}, in {other.job}. "
                "Stop that job, or choose a new folder."
            )


def last_and_next(address: str, worker: str) -> tuple[str, str]:
    """Where a trial cannot be changed, each attempt is one of its own. Gives the latest, and a free place."""
    last = following = address
    for number in itertools.count(1):
        catch_up(following, worker)
        if not open_destination(following).has(worker_paths(worker)[0]):
            break
        last, following = following, f"{address}-resumed{f'-{number}' if number > 1 else ''}"
    return last, following


def reach(address: str, is_patient: bool) -> None:
    """Raises StoreUnavailable within seconds, if at all. A new machine's network or keys may be late."""
    deadline = time.monotonic() + (min(_OPENING_SECONDS, _timeout()) if is_patient else 0)
    store = open_destination(address, is_hasty=True)
    while True:
        try:
            store.has(END_MARKER)
            return
        except StoreUnavailable:
            if time.monotonic() >= deadline:
                raise
        time.sleep(_PAUSE_SECONDS / 2)


class Uploader:
    """Call `prepare`, open a writer on `folder`, and call `start`; or `discard` if any of that fails.

    A run that is resumed blind calls `prepare_blind` in place of the first, and then opens a new trial.
    """

    def __init__(self, destination: Destination) -> None:
        self._timeout = _timeout()
        self._staging = StagingFolder.create(destination)
        self.folder = str(self._staging.trial)
        self.failure: Exception | None = None  # of the last round
        self._publisher = Publisher(self._staging, open_destination(destination.address), self._note_progress)
        self.copy_seconds = max(_PAUSE_SECONDS, self._publisher.store.least_pause)
        self._thread = threading.Thread(target=self._run, name="trialscope upload", daemon=True)
        self._is_closing = threading.Event()
        self._last_progress = -math.inf
        self._joining: Joining | None = None  # until it is settled
        self._on_move: Callable[[str], None] = lambda _: None
        self._is_abandoned = self._is_done = False

    def prepare(self, resumes: bool) -> None:
        """A new trial can start in an outage, since the first round looks again. Resuming raises."""
        destination = self._staging.destination
        if resumes:
            reach(destination.address, is_patient=False)
            catch_up(destination.address, destination.worker)
            self._publisher.break_lock()
            self._publisher.inherit()
            return
        for earlier in staged(destination.address, destination.worker):
            if earlier.job.state != "alive" and not earlier.has_held_lock:
                raise TrialExists(
                    f"{destination.address} has a trial that is yet to be sent with {_COMMAND}."
                )
        try:
            Publisher(self._staging, open_destination(destination.address, is_hasty=True)).require_empty()
        except StoreUnavailable as error:
            self.failure = error

    def prepare_blind(self, guess: Guess, outage: Exception, on_move: Callable[[str], None]) -> None:
        """`on_move` gets the run's new address, if it cannot join its trial."""
        keep_guess(self._staging, guess)
        self._joining = Joining(self._publisher, guess, self._note_progress)
        self.failure, self._on_move = outage, on_move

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
        return self.failure is not None or self._joining is not None or self._publisher.shows_earlier_attempt

    @property
    def waits_for_closing(self) -> bool:
        """Until then the staging folder has all of this worker's steps, and the store has none."""
        return not self._publisher.store.can_overwrite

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

    def _publish(self, is_last: bool) -> None:
        if self._joining is not None:
            given = self._staging.destination.address
            try:
                if not self._joining.settle(partial(catch_up, given, self._staging.destination.worker)):
                    return
            finally:  # a warning may be set to raise
                if (address := self._staging.destination.address) != given:
                    self._joining = None
                    self._on_move(address)
            self._joining = None
        self._publisher.publish(is_last)

    def _publish_alone(self, is_last: bool) -> None:
        """Another process may have sent the folder while this one was suspended, even within a round."""
        if not (is_last or self._publisher.store.can_overwrite):
            return
        staging = self._staging
        while True:
            if staging.was_adopted:
                given = staging.destination.address
                staging.reclaim()
                address, guess = staging.destination.address, guess_of(staging)
                self._publisher = Publisher(staging, open_destination(address), self._note_progress)
                self._joining = guess and Joining(self._publisher, guess, self._note_progress)
                if address != given:
                    self._on_move(address)
            try:
                self._publish(is_last)
            except Exception:
                if not staging.was_adopted:
                    raise
            if not staging.was_adopted:
                return

    def _delete_staging_folders(self) -> None:
        """Its own, and those that were kept for a silent job whose place it has taken."""
        self._staging.delete()
        with contextlib.suppress(OSError):
            for earlier in staged(*self._staging.destination[:2], waits=False):
                if earlier.is_sent and earlier.adopt(waits=False):
                    earlier.delete()

    def _run(self) -> None:
        pause = _PAUSE_SECONDS
        while not self._is_abandoned:
            is_last = self._is_closing.is_set()
            try:
                self._publish_alone(is_last)
            except Exception as error:
                if self.failure is None and not is_last:
                    self._report(error)
                self.failure, pause = error, min(2 * pause, _LONGEST_PAUSE_SECONDS)
                is_passing = isinstance(error, StoreUnavailable) and not isinstance(error, StoreRefused)
                if isinstance(error, TrialExists) or (is_last and not is_passing):
                    self._is_closing.wait()
                    break
            else:
                self.failure, pause = None if self._joining is None else self.failure, _PAUSE_SECONDS
                if is_last:
                    self._delete_staging_folders()
                    self._is_done = True
                    return
            if is_last:
                time.sleep(1)
            self._is_closing.wait(max(pause, self.copy_seconds))
        self._staging.release()
