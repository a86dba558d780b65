"""A folder on a mounted bucket, as a store. It gets only whole files, each written from start to end."""

import contextlib
import errno
import io
import json
import os
import uuid
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import IO

from trialscope._native import DIGEST_WORKERS_FOLDER, EVENTS_FOLDER, UNFINISHED_SUFFIX
from trialscope._stores.base import CHUNK_SIZE, inside
from trialscope._stores.folder import FolderStore, files_under, until_fresh
from trialscope._stores.writable import WritableStore
from trialscope._upload.buckets import REMEDY, Bucket, bucket_at, mount_of
from trialscope.exceptions import StoreRefused, StoreUnavailable


def _metadata_path(path: str) -> str:
    """A mount keeps none, so it lies in a file of its own."""
    return f"locks/{os.path.basename(path)}.owner"


def _write(file: Path, mode: str, content: IO[bytes], on_progress: Callable[[int], None]) -> None:
    content.seek(0)
    with file.open(mode) as written:
        while chunk := content.read(CHUNK_SIZE):
            written.write(chunk)
            on_progress(len(chunk))
        written.flush()
        try:
            os.fsync(written.fileno())  # closing may only begin the upload, and never tell of its failure
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
                raise


def _holds(file: Path, content: IO[bytes]) -> bool:
    content.seek(0)
    with file.open("rb") as held:
        while (chunk := content.read(CHUNK_SIZE)) == held.read(CHUNK_SIZE):
            if not chunk:
                return True
    return False


class MountedStore(FolderStore, WritableStore):
    @property
    def can_overwrite(self) -> bool:
        return self._bucket.can_overwrite

    @property
    def least_pause(self) -> float:
        """rclone's cache uploads a file only once it has not changed for five seconds."""
        return 10 if mount_of(self.name).driver == "rclone" else 0

    def each_under(self, folder: str) -> Iterator[str]:
        with self._faults(folder):
            return iter(files_under(self._path(folder)))

    def has(self, path: str) -> bool:
        with self._faults(path), contextlib.suppress(FileNotFoundError):
            return until_fresh(self._path(path).stat) is not None
        return False

    def read(self, path: str, offset: int = 0, size: int | None = None) -> bytes:
        with self._faults(path, FileNotFoundError):
            return super().read(path, offset, size)

    def metadata(self, path: str) -> dict[str, str] | None:
        try:
            return dict(json.loads(self.read(_metadata_path(path))))
        except (FileNotFoundError, ValueError):  # a kill may have cut it short
            return {} if self.has(path) else None

    def put(
        self, path: str, content: bytes, metadata: dict[str, str] | None = None, is_new: bool = False
    ) -> None:
        if metadata is not None and metadata != (known := self.metadata(path)):
            is_cut_short = known is None and self.has(_metadata_path(path))
            self.put(_metadata_path(path), json.dumps(metadata).encode(), is_new=is_new and not is_cut_short)
        with self._faults(path, FileExistsError if is_new else ()):
            until_fresh(lambda: self._place(path, io.BytesIO(content), lambda _: None, is_new))

    def upload(self, path: str, file: IO[bytes], on_progress: Callable[[int], None]) -> None:
        with self._faults(path):
            until_fresh(lambda: self._place(path, file, on_progress))

    def copy(self, origin: str, path: str) -> None:
        with (
            self._faults(origin, FileNotFoundError),
            until_fresh(lambda: self._path(origin).open("rb")) as file,
        ):
            self.upload(path, file, lambda _: None)

    def delete(self, path: str) -> None:
        if path.startswith(DIGEST_WORKERS_FOLDER) and not self._bucket.can_delete:
            return  # readers take only the segments that the journal names
        if self.has(path):
            with self._faults(path):
                until_fresh(lambda: self._path(path).unlink(missing_ok=True))
        if path.startswith(EVENTS_FOLDER):
            with contextlib.suppress(OSError):
                self._path(path).parent.rmdir()

    @cached_property
    def _bucket(self) -> Bucket:
        if (bucket := bucket_at(self.name)) is None:
            raise self._unmounted()
        return bucket

    def _unmounted(self) -> StoreRefused:
        return StoreRefused(f"{self.name}: its bucket is not mounted on this machine. Mount it.")

    def _path(self, path: str) -> Path:
        return Path(self.name, inside(path))

    def _place(
        self, path: str, content: IO[bytes], on_progress: Callable[[int], None], is_new: bool = False
    ) -> None:
        """A bucket shows other machines a file only once it is whole. A rename does that for this one too."""
        file, bucket = self._path(path), self._bucket
        file.parent.mkdir(parents=True, exist_ok=True)
        if is_new or not file.exists():
            _write(file, "xb", content, on_progress)
        elif bucket.can_rename:
            draft = file.with_name(f".{uuid.uuid4().hex}{UNFINISHED_SUFFIX}")
            try:
                _write(draft, "xb", content, on_progress)
                draft.replace(file)
            except OSError:
                with contextlib.suppress(OSError):
                    draft.unlink()
                raise
        elif bucket.can_overwrite:
            _write(file, "wb", content, on_progress)
        elif not _holds(file, content):
            if not bucket.can_delete:
                raise StoreRefused(f"{file}: the mount does not let it be replaced. {REMEDY}")
            file.unlink()
            _write(file, "xb", content, on_progress)

    @contextlib.contextmanager
    def _faults(self, path: str, expected: type[OSError] | tuple[()] = ()) -> Iterator[None]:
        """Once the bucket is unmounted, its path leads to this machine's disk."""
        if mount_of(self.name) != self._bucket.mount:
            raise self._unmounted()
        try:
            yield
        except expected:
            raise
        except OSError as error:
            kind = StoreRefused if error.errno in (errno.EACCES, errno.EROFS) else StoreUnavailable
            raise kind(
                f"{self.name}/{path}: the mounted bucket has failed ({error.strerror}). "
                "Check the mount, and what it and its credentials allow."
            ) from None
