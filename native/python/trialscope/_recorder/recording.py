"""A writer's life within a training process: it opens, fails without harm, and is closed come what may."""

import atexit
import contextlib
import itertools
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from trialscope import _native
from trialscope._messages import warn
from trialscope._paths import TENSORBOARD_FOLDER, is_on_s3
from trialscope._position import Position, position_after, recorded_steps
from trialscope._recorder.workers import Worker
from trialscope._source import Source
from trialscope._upload.buckets import REMEDY, Bucket, bucket_at
from trialscope._values import truth, whole_number
from trialscope.exceptions import (
    RecordingError,
    SMDebugError,
    SMDebugValueError,
    StoreRefused,
    StoreUnavailable,
    TrialExists,
)

if TYPE_CHECKING:
    from trialscope._upload.uploader import Uploader

P = ParamSpec("P")
T = TypeVar("T")
_MOST_BYTES = 2**63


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


class Recording:
    """Off until it is opened, and again after a failure, after closing, and in a forked child."""

    writer: _native.Writer

    def __init__(
        self, folder: str, on_error: str = "warn", sync: bool = False, max_bytes: int | None = None
    ) -> None:
        if on_error not in ("warn", "raise"):
            raise SMDebugValueError(f'on_error must be "warn" or "raise", and is {on_error!r}.')
        self._syncs = truth(sync, "sync")
        self._max_bytes = (
            0 if max_bytes is None else min(whole_number(max_bytes, "max_bytes", 1), _MOST_BYTES)
        )
        self.folder = folder  # until the run has to go beside the trial that it resumes
        self.on_move: Callable[[str], None] = lambda _: None  # is told of that, on the uploader's thread
        self._outage: StoreUnavailable | None = None  # that hid the trial which the run resumes
        self._assumed: tuple[list[int] | None, int | None] = None, None  # its position, and its start_step
        self._began = time.time()
        self.is_on = False
        self._place, self.worker = folder if is_on_s3(folder) else os.path.realpath(folder), Worker()
        self._address = self._place  # that a staging folder is sent to
        self._uploader: Uploader | None = None
        self.raises = on_error == "raise"
        self._lock = threading.RLock()
        self._warned_of: set[str] = set()
        self._omissions: set[str] = set()

    def take_over(self, worker: Worker, resumes: bool) -> None:
        """Comes before `open`. To resume, it closes this process's own recording, as in a notebook."""
        self.worker = worker
        for earlier, close in list(_owners.items()) if resumes else ():
            if (earlier._place, earlier.worker) == (self._place, worker):
                close()
        self._began = time.time()

    def look_back(self, read: Callable[[str], T]) -> T | None:
        """Between `take_over` and `open`: reads the trial that is to be resumed. None in an outage."""
        try:
            if self._is_staged:
                from trialscope._upload.uploader import catch_up, last_and_next, reach

                reach(self._address, is_patient=True)
                with contextlib.suppress(OSError):  # opening tries again, and reports it
                    if self._bucket is not None and not self._bucket.can_resume:
                        return read(last_and_next(self._address, self.worker.name)[0])
                    catch_up(self._address)
            return read(self.folder)
        except StoreUnavailable as error:
            self._note_outage(error)
            self._assumed = Position().numbers(), None
            return None

    def resumed_position(self, training_step: int | None = None, store: Any = None) -> Position:
        """It goes by all workers' steps, so each of them finds the same position.

        One that is cut off hears it from the others through `store`, or goes by what its machine has staged.
        """
        steps = self.look_back(lambda folder: recorded_steps(Source(folder)))
        key = f"trialscope/position/{self.folder}/{training_step}"
        if steps is None:
            from trialscope._upload.uploader import steps_left_over

            steps = []
            with contextlib.suppress(OSError, SMDebugError):  # it is only a guess
                steps = steps_left_over(self._address)
        position = position_after(steps, training_step)
        if store is not None and self._is_staged:
            with contextlib.suppress(RuntimeError):  # the store has failed
                if self._outage is None:
                    store.set(key, json.dumps(position.numbers()))
                elif store.check([key]):
                    position = Position.from_numbers(json.loads(store.get(key)))
        self._assumed = position.numbers(), training_step
        return position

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
            if is_on_s3(self.folder):
                self._open_on_store(resumes)
            elif self._bucket is not None:
                self._open_on_mount(self._bucket, resumes)
            else:
                self._open_writer(self.folder, resumes)
        except (StoreUnavailable, OSError) as error:
            self._fail(error)
            return
        except _native.Error as error:
            explained = _explain(error, self.folder, resumes)
            if type(explained) is not RecordingError:
                raise explained from None
            self._fail(error)
            return
        self.is_on = True
        _close_at_exit(self, close_owner)

    def on_disk(self, path: str) -> str:
        """Where to write what is to be at `path`. Of a staged trial, that is its tensorboard/ folder."""
        board = os.path.join(self._place, TENSORBOARD_FOLDER)
        if self._uploader is None or (path if is_on_s3(path) else os.path.realpath(path)) != board:
            return path
        return os.path.join(self._uploader.folder, TENSORBOARD_FOLDER)

    def new_source(self) -> Source:
        """For reading the trial on the training thread. Ask it nothing while `is_cut_off`."""
        if self._uploader is not None and self._uploader.waits_for_closing:
            return Source(self._uploader.folder)
        if not is_on_s3(self.folder):
            return Source(self.folder)
        from trialscope._upload.destinations import open_destination

        return Source(open_destination(self.folder, is_hasty=True))

    @property
    def local_folder(self) -> str:
        """Where the writer writes. For a staged trial it keeps this worker's digest, but not its values."""
        return self.folder if self._uploader is None else self._uploader.folder

    @property
    def is_cut_off(self) -> bool:
        return self._uploader is not None and self._uploader.is_cut_off

    def guard(self, work: Callable[P, None]) -> Callable[P, None]:
        """Makes `work` run alone, only while recording, and with no exception reaching the training loop."""

        def guarded(*arguments: P.args, **keywords: P.kwargs) -> None:
            if self.is_on:
                with self._lock:
                    try:
                        if self.is_on:
                            work(*arguments, **keywords)
                    except Exception as error:
                        self._fail(error)

        return guarded

    def shield(self, work: Callable[P, None]) -> Callable[P, None]:
        """The same, but `work` goes on being run once the recording is off."""
        guarded = self.guard(work)

        def shielded(*arguments: P.args, **keywords: P.kwargs) -> None:
            if self.is_on:
                guarded(*arguments, **keywords)
            else:
                with contextlib.suppress(Exception):  # the one warning has been given
                    work(*arguments, **keywords)

        return shielded

    def end_step(self) -> None:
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
            self.writer.finish()

        try:
            self.guard(finish)()
        finally:
            self._stop()
            if _owners.pop(self, None) is not None:  # which a forked child's is not
                self._finish_upload()

    def _open_writer(self, folder: str, resumes: bool, copy_seconds: float = 0) -> None:
        worker = self.worker
        self.writer = _native.Writer(
            os.fsencode(folder),
            worker.name,
            worker.world_size,
            resumes,
            self._syncs,
            self._max_bytes,
            copy_seconds,
        )

    def _note_outage(self, error: StoreUnavailable) -> None:
        if self.raises:
            raise error
        self._outage = error

    def _move(self, address: str) -> None:
        self.folder = self._address = address
        self.on_move(address)

    @cached_property
    def _bucket(self) -> Bucket | None:
        """That the folder is mounted from. Finding out makes the folder."""
        return None if is_on_s3(self.folder) else bucket_at(self._place, creates=True)

    @property
    def _is_staged(self) -> bool:
        return is_on_s3(self.folder) or self._bucket is not None

    def _open_on_mount(self, bucket: Bucket, resumes: bool) -> None:
        from trialscope._upload.uploader import last_and_next, require_no_rival

        limits = []
        if resumes and not bucket.can_resume and self._outage is None:
            resumes, following = False, last_and_next(self._address, self.worker.name)[1]
            if following != self._address:
                self._move(following)
                limits.append("the mount lets no trial be changed, so this run goes on in a new one")
        require_no_rival(self._address, self.worker.name)
        self._open_on_store(resumes)
        if not bucket.can_overwrite:
            limits.append(
                "the mount lets no file be overwritten, so the trial gets there only when the run ends"
            )
        if limits and self.worker.rank == 0:
            self.warn_once(f"{'; and '.join(limits)}. {REMEDY}")

    def _open_on_store(self, resumes: bool) -> None:
        if resumes and self._outage is None:
            try:
                return self._open_staging_folder(resumes=True)
            except StoreUnavailable as error:
                self._note_outage(error)
        return self._open_staging_folder(resumes=False)

    def _open_staging_folder(self, resumes: bool) -> None:
        from trialscope._upload.joining import Guess
        from trialscope._upload.staging import Destination
        from trialscope._upload.uploader import Uploader

        uploader = Uploader(Destination(self._address, self.worker.name, self.worker.world_size))
        try:
            if self._outage is None:
                uploader.prepare(resumes)
            else:
                uploader.prepare_blind(Guess(self._began, *self._assumed), self._outage, self._move)
            if self.raises and isinstance(uploader.failure, StoreRefused):
                raise uploader.failure
            self._open_writer(uploader.folder, resumes, uploader.copy_seconds)
            self.writer.flush()
            uploader.start(resumes)
        except BaseException as error:
            self._stop()
            uploader.discard()
            if isinstance(error, TrialExists):
                raise TrialExists(
                    f"{error} Choose a new name, or pass resume=True to carry on in it."
                ) from None
            if isinstance(error, _native.Error) and error.args[0] == "bad_argument":
                raise SMDebugValueError(error.args[1].replace(uploader.folder, self.folder)) from None
            raise
        self._uploader = uploader

    def _finish_upload(self) -> None:
        uploader, self._uploader = self._uploader, None
        try:
            if uploader is not None:
                uploader.finish()
        except RecordingError as error:
            if self.raises:
                raise
            warn(str(error))

    def _stop(self) -> None:
        self.is_on = False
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
