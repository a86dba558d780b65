"""A writer's life within a training process: it opens, fails without harm, and is closed come what may."""

import atexit
import contextlib
import itertools
import json
import os
import sys
from collections.abc import Callable, Iterator
from typing import ParamSpec

from trialscope import _native
from trialscope._messages import warn
from trialscope._recorder.place import Place
from trialscope._recorder.workers import Worker
from trialscope._settings.job import JobSettings, Setup
from trialscope._values import truth, whole_number
from trialscope.exceptions import RecordingError, SMDebugValueError, StoreUnavailable, TrialExists

P = ParamSpec("P")
_MOST_BYTES = 2**63
_SETTINGS_LEFT_OUT = (
    "Some settings are left out, as too many or unreadable. Give config fewer and plainer values."
)


def add_to_collection(writer: _native.Writer, collection: str, names: list[str]) -> None:
    if names:
        writer.merge_collections(json.dumps({"collections": {collection: {"tensor_names": names}}}))


def note_shards(writer: _native.Writer, names: list[str]) -> None:
    """So that a check does not take them for replicas that differ."""
    add_to_collection(writer, "shards", names + [f"gradient/{name}" for name in names])


def _unused_name(folder: str) -> str:
    names = (f"{os.path.normpath(folder)}-{number}" for number in itertools.count(2))
    return next(name for name in names if not os.path.lexists(name))


def exception_for(error: _native.Error) -> Exception:
    code, message = error.args
    return {"exists": TrialExists, "bad_argument": SMDebugValueError}.get(code, RecordingError)(message)


def _explain(error: _native.Error, folder: str, resumes: bool) -> Exception:
    code, message = error.args
    if code == "exists" and not resumes and "TRS_RESUME" in message:
        return TrialExists(
            f'{folder} already holds a trial, which will not be overwritten. Choose a new name, such as "'
            f'{_unused_name(folder)}", or pass resume=True to carry on in this one.'
        )
    return exception_for(error)


class Recording(_native.Gate):
    """Off until it is opened, and again after a failure, after closing, and in a forked child."""

    writer: _native.Writer
    _note_cost: Callable[[float, float], None] | None = None
    _job: JobSettings | None = None

    def __init__(
        self, folder: str, on_error: str = "warn", sync: bool = False, max_bytes: int | None = None
    ) -> None:
        if on_error not in ("warn", "raise"):
            raise SMDebugValueError(f'on_error must be "warn" or "raise", and is {on_error!r}.')
        self._syncs = truth(sync, "sync")
        self._max_bytes = (
            0 if max_bytes is None else min(whole_number(max_bytes, "max_bytes", 1), _MOST_BYTES)
        )
        self.raises = on_error == "raise"
        self.place = Place(folder, self.raises)
        self._warned_of: set[str] = set()
        self._omissions: set[str] = set()

    @property
    def folder(self) -> str:
        return self.place.folder

    @property
    def worker(self) -> Worker:
        return self.place.worker

    def take_over(self, worker: Worker, resumes: bool) -> None:
        """Comes before `open`. To resume, it closes this process's own recording, as in a notebook."""
        for earlier, close in list(_owners.items()) if resumes else ():
            if (earlier.place.origin, earlier.worker) == (self.place.origin, worker):
                close()
        self.place.begin(worker)

    @contextlib.contextmanager
    def opening(self) -> Iterator[None]:
        """Around `open` and what is read before it, so that an outage there is a failure like any other."""
        try:
            yield
        except StoreUnavailable as error:
            self._fail(error)

    def open(self, resumes: bool, close_owner: Callable[[], None]) -> None:
        """Raises for a mistake that the user can mend. A disk's fault is a failure like any other."""
        try:
            self.writer = self.place.open(resumes, self._new_writer)
        except (StoreUnavailable, OSError) as error:
            self._fail(error)
            return
        except _native.Error as error:
            explained = _explain(error, self.folder, resumes)
            if type(explained) is not RecordingError:
                raise explained from None
            self._fail(error)
            return
        self.is_on, self._note_cost = True, self.writer.note_cost
        _close_at_exit(self, close_owner)

    def guard(self, work: Callable[P, None]) -> Callable[P, None]:
        """Makes `work` run alone, only while recording, and with no exception reaching the training loop.

        Its time counts as the run's own cost.
        """
        return _native.Guard(work, self)

    def describe_job(self, config: object, setup: Setup) -> None:
        def describe() -> None:
            self._job = JobSettings(config, setup)
            self.note_settings()

        self.guard(describe)()

    def note_settings(self, is_last: bool = False) -> None:
        if self._job is not None and (news := self._job.news(is_last)) is not None:
            if self._job.is_cut_short:
                self.note_omission("settings", _SETTINGS_LEFT_OUT)
            self.writer.set_settings(*news)

    def end_step(self) -> None:
        self.note_settings()
        self.writer.end_step()
        self.warn_if_out_of_bytes()

    def warn_if_out_of_bytes(self) -> None:
        if self._max_bytes and not self.writer.stores_values():
            self.warn_once(
                f"max_bytes ({self._max_bytes:,}) has run out. Statistics are still recorded, and values are "
                "not. Raise it, or save fewer tensors or steps."
            )

    def warn_once(self, message: str) -> None:
        if message not in self._warned_of:
            self._warned_of.add(message)
            warn(f"{self.folder}: {message}")

    def note_omission(self, cause: str, message: str) -> None:
        """Says and records, once for each cause, what is left out or cannot be told apart."""
        if self.is_on and cause not in self._omissions:
            self._omissions.add(cause)
            self.writer.merge_collections(json.dumps({"collections": {}, "_meta": {"omissions": [message]}}))
            warn(f"{self.folder}: {message}")

    def close(self, last_work: Callable[[], None]) -> None:
        def finish() -> None:
            last_work()
            self.note_settings(is_last=True)
            self.writer.finish()

        try:
            self.guard(finish)()
        finally:
            self._stop()
            if _owners.pop(self, None) is not None:  # which a forked child's is not
                self._finish_upload()

    def _new_writer(self, folder: str, resumes: bool, copy_seconds: float) -> _native.Writer:
        worker = self.worker
        return _native.Writer(
            os.fsencode(folder),
            worker.name,
            worker.world_size,
            resumes,
            self._syncs,
            self._max_bytes,
            copy_seconds,
        )

    def _finish_upload(self) -> None:
        try:
            self.place.finish_upload()
        except RecordingError as error:
            if self.raises:
                raise
            warn(str(error))

    def _stop(self) -> None:
        self.is_on, self._note_cost, self._job = False, None, None
        self.__dict__.pop("writer", None)  # which writes out the finished steps, and lets go of the folder

    def _fail(self, error: Exception) -> None:
        self._stop()
        is_worded = isinstance(error, _native.Error | StoreUnavailable)
        cause = error.args[-1] if is_worded else f"{self.folder}: {type(error).__name__}: {error}."
        if self.raises:
            raise RecordingError(cause) from (None if is_worded else error)
        warn(f"{cause} Recording has stopped, and training goes on. The steps written so far can be read.")


_owners: dict[Recording, Callable[[], None]] = {}
_process_with_handlers = 0


def _close_all() -> None:
    for close in list(_owners.values()):
        try:
            close()
        except RecordingError as error:
            warn(str(error))


def _close_at_exit(recording: Recording, close: Callable[[], None]) -> None:
    global _process_with_handlers
    _owners[recording] = close
    if _process_with_handlers != os.getpid():
        _process_with_handlers = os.getpid()
        atexit.register(_close_all)
        if multiprocessing := sys.modules.get("multiprocessing.util"):  # its children skip atexit
            multiprocessing.Finalize(None, _close_all, exitpriority=0)


def _disown_all() -> None:
    for recording in _owners:
        recording.is_on = False
    _owners.clear()


os.register_at_fork(after_in_child=_disown_all)
