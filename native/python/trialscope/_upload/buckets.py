"""Whether a folder lies on a mounted bucket, and what that can do."""

import contextlib
import errno
import os
import re
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

REMEDY = "Mount it with --allow-overwrite and --allow-delete, or record to its s3:// address."

# As the mount table names them: by type, or else by source.
_DRIVERS = re.compile(r"mountpoint-s3|gcsfuse|s3fs|goofys|geesefs|blobfuse|rclone|ossfs|cosfs|obsfs")
_REFUSALS = (errno.ENOSYS, errno.ENOTSUP, errno.EPERM, errno.EXDEV, errno.EINVAL)


class Mount(NamedTuple):
    point: str = ""
    kind: str = ""
    source: str = ""

    @property
    def is_fuse(self) -> bool:
        return self.kind.partition(".")[0] == "fuse"

    @property
    def driver(self) -> str:
        return self.kind.partition(".")[2] or self.source

    @property
    def is_bucket(self) -> bool:
        return self.is_fuse and _DRIVERS.match(self.driver) is not None


class Bucket(NamedTuple):
    mount: Mount
    can_rename: bool
    can_overwrite: bool
    can_delete: bool

    @property
    def can_resume(self) -> bool:
        return self.can_overwrite and self.can_delete


_found: dict[str, Bucket] = {}  # since a probe may leave a file that cannot be deleted


def mount_of(folder: str) -> Mount:
    """`folder` is a real path. Of two mounts at one point, the later hides the earlier."""
    found = Mount()
    with contextlib.suppress(OSError):  # there is no such table on macOS
        for line in os.fsdecode(Path("/proc/self/mountinfo").read_bytes()).split("\n")[:-1]:
            place, _, system = line.partition(" - ")
            point = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), place.split(" ")[4])
            if len(point) >= len(found.point) and f"{folder}/".startswith(f"{point.rstrip('/')}/"):
                found = Mount(point, *system.split(" ")[:2])
    return found


def _write(file: Path, flags: int) -> None:
    descriptor = os.open(file, os.O_WRONLY | flags, 0o666)
    try:
        os.write(descriptor, b"\n")
    finally:
        os.close(descriptor)


def _probe(folder: Path, mount: Mount) -> Bucket | None:
    def can(work: Callable[[], object]) -> bool:
        try:
            work()
        except OSError as error:
            # A Windows disk denies access for a moment, while a virus scanner has the new file.
            return not (error.errno in _REFUSALS or (error.errno == errno.EACCES and mount.is_fuse))
        return True

    file = folder / f".trialscope-{uuid.uuid4().hex}.tmp"
    other = file.with_suffix(".2.tmp")
    try:
        _write(file, os.O_CREAT | os.O_EXCL)
        can_overwrite = can(lambda: _write(file, os.O_TRUNC))
        # rclone's cache may upload a file just after closing, and loses one that has been renamed by then.
        can_rename = mount.driver != "rclone" and can(lambda: file.replace(other))
        file, other = (other, file) if can_rename else (file, other)
        is_bucket = (
            mount.is_bucket
            or not (can_overwrite and can_rename and can(lambda: _write(file, os.O_APPEND)))
            # One that passes for a disk, by uploading a file again at each change, still has no hard links.
            or (mount.is_fuse and not can(lambda: os.link(file, other)))
        )
    finally:
        can_delete = all(can(each.unlink) for each in (file, other) if os.path.lexists(each))
    return Bucket(mount, can_rename, can_overwrite, can_delete) if is_bucket else None


def bucket_at(folder: str, creates: bool = False) -> Bucket | None:
    """`folder` is a real path. Unless this `creates` it, it tries the nearest folder that exists."""
    mount = mount_of(folder)
    if folder in _found and _found[folder].mount == mount:
        return _found[folder]
    path = Path(folder)
    try:
        if creates:
            path.mkdir(parents=True, exist_ok=True)
        bucket = _probe(next(each for each in (path, *path.parents) if each.exists()), mount)
    except OSError:  # which writing will meet again, and report
        return Bucket(mount, False, True, True) if mount.is_bucket else None
    if bucket is not None:
        _found[folder] = bucket
    return bucket
