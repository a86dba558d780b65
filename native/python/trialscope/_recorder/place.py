"""Where a worker's trial goes: straight to a disk, or through a staging folder to S3 or a mounted bucket."""

import contextlib
import json
import os
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from trialscope import _native
from trialscope._messages import warn
from trialscope._paths import TENSORBOARD_FOLDER, is_on_s3
from trialscope._position import Position, position_after, recorded_steps
from trialscope._recorder.workers import Worker, store_key
from trialscope._source import Source
from trialscope._upload.buckets import REMEDY, Bucket, bucket_at
from trialscope.exceptions import (
    SMDebugError,
    SMDebugValueError,
    StoreRefused,
    StoreUnavailable,
    TrialExists,
)

if TYPE_CHECKING:
    from trialscope._upload.uploader import Uploader

T = TypeVar("T")
# Takes a local folder, whether it resumes, and how often the folder is published, or 0.
NewWriter = Callable[[str, bool, float], _native.Writer]


class Place:
    def __init__(self, folder: str, raises: bool) -> None:
        """Unless it `raises`, a run that resumes in an outage is staged blind."""
        self.folder = folder  # until the run has to go beside the trial that it resumes
        self.origin = folder if is_on_s3(folder) else os.path.realpath(folder)
        self.on_move: Callable[[str], None] = lambda _: None  # it may be called on the uploader's thread
        self.worker = Worker()
        self._raises = raises
        self._address = self.origin  # that a staging folder is sent to
        self._outage: StoreUnavailable | None = None  # that hid the trial which the run resumes
        self._assumed: tuple[list[int] | None, int | None] = None, None  # its position, and its start_step
        self._began = time.time()
        self._uploader: Uploader | None = None

    def begin(self, worker: Worker) -> None:
        self.worker, self._began = worker, time.time()

    def look_back(self, read: Callable[[str], T]) -> T | None:
        """Between `begin` and `open`: reads the trial that is to be resumed. None in an outage."""
        try:
            if self._is_staged:
                from trialscope._upload.uploader import catch_up, last_and_next, reach

                reach(self._address, is_patient=True)
                with contextlib.suppress(OSError):  # opening tries again, and reports it
                    if self._bucket is not None and not self._bucket.can_resume:
                        return read(last_and_next(self._address, self.worker.name)[0])
                    catch_up(self._address, self.worker.name)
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
        key = store_key("position", self.folder, training_step)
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

    def open(self, resumes: bool, new_writer: NewWriter) -> _native.Writer:
        if is_on_s3(self.folder):
            return self._open_on_store(resumes, new_writer)
        if self._bucket is not None:
            return self._open_on_mount(self._bucket, resumes, new_writer)
        return new_writer(self.folder, resumes, 0)

    def finish_upload(self) -> None:
        """Once the writer has been dropped. Raises RecordingError if something is left to send."""
        uploader, self._uploader = self._uploader, None
        if uploader is not None:
            uploader.finish()

    def on_disk(self, path: str) -> str:
        """Where to write what is to be at `path`. Of a staged trial, that is its tensorboard/ folder."""
        board = os.path.join(self.origin, TENSORBOARD_FOLDER)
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

    @cached_property
    def _bucket(self) -> Bucket | None:
        """That the folder is mounted from. Finding out makes the folder."""
        return None if is_on_s3(self.folder) else bucket_at(self.origin, creates=True)

    @property
    def _is_staged(self) -> bool:
        return is_on_s3(self.folder) or self._bucket is not None

    def _note_outage(self, error: StoreUnavailable) -> None:
        if self._raises:
            raise error
        self._outage = error

    def _move(self, address: str) -> None:
        self.folder = self._address = address
        self.on_move(address)

    def _open_on_mount(self, bucket: Bucket, resumes: bool, new_writer: NewWriter) -> _native.Writer:
        from trialscope._upload.uploader import last_and_next, require_no_rival

        limits = []
        if resumes and not bucket.can_resume and self._outage is None:
            resumes, following = False, last_and_next(self._address, self.worker.name)[1]
            if following != self._address:
                self._move(following)
                limits.append("the mount lets no trial be changed, so this run goes on in a new one")
        require_no_rival(self._address, self.worker.name)
        writer = self._open_on_store(resumes, new_writer)
        if not bucket.can_overwrite:
            limits.append(
                "the mount lets no file be overwritten, so the trial gets there only when the run ends"
            )
        if limits and self.worker.rank == 0:
            warn(f"{self.folder}: {'; and '.join(limits)}. {REMEDY}")
        return writer

    def _open_on_store(self, resumes: bool, new_writer: NewWriter) -> _native.Writer:
        if resumes and self._outage is None:
            try:
                return self._open_staging_folder(True, new_writer)
            except StoreUnavailable as error:
                self._note_outage(error)
        return self._open_staging_folder(False, new_writer)

    def _open_staging_folder(self, resumes: bool, new_writer: NewWriter) -> _native.Writer:
        from trialscope._upload.joining import Guess
        from trialscope._upload.staging import Destination
        from trialscope._upload.uploader import Uploader

        uploader = Uploader(Destination(self._address, self.worker.name, self.worker.world_size))
        writer = None
        try:
            if self._outage is None:
                uploader.prepare(resumes)
            else:
                uploader.prepare_blind(Guess(self._began, *self._assumed), self._outage, self._move)
            if self._raises and isinstance(uploader.failure, StoreRefused):
                raise uploader.failure
            writer = new_writer(uploader.folder, resumes, uploader.copy_seconds)
            writer.flush()
            uploader.start(resumes)
        except BaseException as error:
            del writer  # which lets go of the folder
            uploader.discard()
            if isinstance(error, TrialExists):
                raise TrialExists(
                    f"{error} Choose a new name, or pass resume=True to carry on in it."
                ) from None
            if isinstance(error, _native.Error) and error.args[0] == "bad_argument":
                raise SMDebugValueError(error.args[1].replace(uploader.folder, self.folder)) from None
            raise
        self._uploader = uploader
        return writer
