"""A zip or a tar file. What is inflated goes to one nameless scratch file, never to a member's path."""

import contextlib
import errno
import os
import shutil
import tarfile
import tempfile
import threading
import weakref
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import IO

from trialscope._native import DIGEST_FOLDER, EVENTS_FOLDER
from trialscope._stores import limits
from trialscope._stores.base import CHUNK_SIZE, Part, Store, chunks_of, missing, size_within
from trialscope._typing import Self
from trialscope.exceptions import IndexReaderException

# RuntimeError is for a password, or a method of compression that Python lacks. ValueError and OverflowError
# are for names and offsets that make no sense.
_FAULTS = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    OverflowError,
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
)
_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz")

_MOST_HEADER_BYTES = 8 << 20
_EXTENSIONS = (
    tarfile.GNUTYPE_LONGNAME,
    tarfile.GNUTYPE_LONGLINK,
    tarfile.XHDTYPE,
    tarfile.XGLTYPE,
    tarfile.SOLARIS_XHDTYPE,
)
# Entries so many and so small cost more to decode than the whole tar does to count.
_CROWD, _CROWD_BYTES = 5000, 5000 * (16 << 10)


class _TarEntry(tarfile.TarInfo):
    """tarfile reads a long name or an extended header into memory, whatever size it claims."""

    def _proc_member(self, archive: tarfile.TarFile) -> Self:
        if self.size < 0 or (self.type in _EXTENSIONS and self.size > _MOST_HEADER_BYTES):
            raise tarfile.ReadError("a header is damaged")
        return super()._proc_member(archive)  # type: ignore[misc, no-any-return]  # its source calls this the hook for subclasses


def _open_tar(file: IO[bytes]) -> tarfile.TarFile | None:
    try:
        return tarfile.open(fileobj=file, tarinfo=_TarEntry)
    except tarfile.ReadError:
        return None


def _count_entries(file: IO[bytes]) -> int:
    """By the headers' sizes alone, until the limit is passed or something is unusual."""
    count = at = total_size = 0
    with contextlib.ExitStack() as afterwards:
        afterwards.callback(file.seek, file.tell())
        file.seek(0)
        archive = afterwards.enter_context(tarfile.open(fileobj=file))
        archive.fileobj.seek(0)
        while chunk := archive.fileobj.read(CHUNK_SIZE):
            while at < len(chunk):
                field = chunk[at + 124 : at + 136]
                digits, is_binary = field.strip(b"\0 "), field.startswith(b"\x80")
                if not (is_binary or digits.isdigit()) or count > limits.ENTRIES.most:
                    return count
                count += chunk[at + 156 : at + 157] not in _EXTENSIONS
                size = int.from_bytes(field[1:], "big") if is_binary else int(digits, 8)
                at += tarfile.BLOCKSIZE * (1 - -size // tarfile.BLOCKSIZE)
                if (total_size := total_size + size) > limits.UNPACKED.most:
                    return count
            at -= len(chunk)
    return count


def _open_zip(name: str, file: IO[bytes]) -> zipfile.ZipFile:
    """ZipFile takes in the whole directory, so what its last record says of that is looked at first."""
    end = zipfile._EndRecData(file)  # type: ignore[attr-defined]
    stated_count, directory_size = end[4:6] if end else (0, 0)
    limits.ENTRIES.check(name, stated_count)
    limits.DIRECTORY.check(name, min(directory_size, file.seek(0, os.SEEK_END)))
    archive = zipfile.ZipFile(file)
    # A damaged length swallows the entries after it. Some writers let the count stick or wrap at 16 bits.
    if stated_count != 0xFFFF and (len(archive.infolist()) - stated_count) % 0x10000:
        archive.close()
        raise zipfile.BadZipFile("its directory is damaged")
    return archive


class ArchiveStore(Store):
    def __init__(self, name: str, file: IO[bytes], folder: Sequence[str]) -> None:
        """Takes `file`, and closes it in the end."""
        self.name = "/".join([name, *folder])
        self._archive_name = name
        self._folders: defaultdict[str, set[str]] = defaultdict(set)
        self._sizes: dict[str, int] = {}
        self._offsets: dict[str, int] = {}  # in the scratch file
        self._zipped: dict[str, zipfile.ZipInfo] = {}
        self._lock = threading.Lock()
        open_files = contextlib.ExitStack()
        weakref.finalize(self, open_files.close)
        open_files.enter_context(file)
        self._scratch = open_files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        if tar := _open_tar(file):
            with tar:
                self._unpack_tar(tar, file)
        else:
            self._zip = open_files.enter_context(_open_zip(name, file))
            for member in self._zip.infolist():
                if not member.filename.endswith("/") and (
                    path := self._add(member.filename, member.file_size)
                ):
                    self._zipped[path] = member
        chosen = "".join(f"{each}/" for each in folder)
        self._root = self._unwrap(chosen if chosen in self._folders else self._unwrap("") + chosen)

    def ascend(self) -> None:
        """To the archive's own top."""
        self._root = ""
        self._folders.setdefault("", set())  # it may be empty

    def descend(self, folder: str) -> None:
        self._root += f"{folder}/"

    def names(self, folder: str) -> list[str]:
        if self._root + folder not in self._folders:
            raise missing()
        return sorted(self._folders[self._root + folder])

    def size(self, path: str) -> int:
        if self._root + path not in self._sizes:
            raise missing()
        return self._sizes[self._root + path]

    def part(self, path: str, offset: int = 0, size: int | None = None) -> Part:
        file_size, path = self.size(path), self._root + path

        def chunks() -> Iterator[bytes]:
            yield from chunks_of(
                self._scratch, self._place(path) + offset, size_within(file_size, offset, size)
            )

        # A fault should come before the first chunk, but one this large may be refused for its size alone.
        if file_size <= limits.MOST_WHOLE_FILE_BYTES:
            self._place(path)
        return Part(file_size, chunks())

    def _place(self, path: str) -> int:
        """In the scratch file, to which a zip's member goes when it is first read."""
        with self._lock:
            if path not in self._offsets:
                limits.UNPACKED.check(f"{self._archive_name}: {path}", self._sizes[path])
                try:
                    self._inflate(path, self._zip.open(self._zipped[path]))
                except _FAULTS as error:
                    raise OSError(errno.EIO, str(error)) from None
            return self._offsets[path]

    def _add(self, member: str, size: int) -> str | None:
        limits.PATH.check(self._archive_name, len(member))
        names = [name for name in member.replace("\\", "/").split("/") if name not in ("", ".")]
        if not names or ".." in names or names[0] == "__MACOSX" or names[-1].startswith(("._", ".DS_Store")):
            return None
        path = ""
        for name in [f"{each}/" for each in names[:-1]] + names[-1:]:
            self._folders[path].add(name)
            path += name
        self._sizes[path] = size
        return path

    def _inflate(self, path: str, content: IO[bytes]) -> None:
        start = self._scratch.seek(0, os.SEEK_END)
        with content:
            shutil.copyfileobj(content, self._scratch, CHUNK_SIZE)
        self._scratch.flush()
        if self._scratch.tell() - start != self._sizes[path]:  # or the next member would be read as its end
            raise EOFError("it is not of the size that the archive gives")
        self._offsets[path] = start

    def _unpack_tar(self, archive: tarfile.TarFile, file: IO[bytes]) -> None:
        """All at once, since a compressed one can only be read from its start."""
        paths: dict[str, str] = {}  # by a member's name
        total_size = 0
        for count, member in enumerate(archive, 1):
            is_crowded = count == _CROWD and total_size < _CROWD_BYTES
            limits.ENTRIES.check(self._archive_name, _count_entries(file) if is_crowded else count)
            limits.UNPACKED.check(self._archive_name, total_size := total_size + member.size)
            if member.isfile() and (path := self._add(member.name, member.size)):
                content = archive.extractfile(member)
                assert content is not None
                self._inflate(path, content)
                paths[member.name] = path
            target = paths.get(member.linkname) if member.islnk() else None
            if target and (path := self._add(member.name, self._sizes[target])):
                self._offsets[path] = self._offsets[target]
        # tarfile takes a bad header for the end, and stops short of gzip's checksum.
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it is cut short or damaged")
        while archive.fileobj.read(CHUNK_SIZE):
            pass

    def _unwrap(self, root: str) -> str:
        """Goes down through folders that hold one folder and nothing else, short of a bare trial's own."""
        while len(names := list(self._folders.get(root, ()))) == 1 and names[0].endswith("/"):
            if names[0] in (EVENTS_FOLDER, DIGEST_FOLDER):
                break
            root += names[0]
        return root


def has_archive_name(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def starts_as_archive(start: bytes) -> bool:
    return start.startswith((b"PK", b"\x1f\x8b")) or start.startswith(b"ustar", 257)


def _fault_in(start: bytes) -> str:
    """In the words of wasm/src/archives/, so that both commands say the same."""
    if not starts_as_archive(start):
        what = (
            "a web page, not an archive"
            if start.lstrip().startswith(b"<")
            else "no zip, tar or tar.gz archive"
        )
        return f"this is {what}. Check where it came from, and fetch it again."
    cause = (
        "this zip file is cut short or damaged"
        if start.startswith(b"PK")
        else "it is cut short or damaged, or is no tar archive"
    )
    return f"{cause}. Download or make the archive again."


def open_archive(name: str, open_file: Callable[[], IO[bytes]], folder: Sequence[str] = ()) -> Store:
    start = None
    try:
        start = (file := open_file()).read(tarfile.BLOCKSIZE)
        file.seek(0)
        return ArchiveStore(name, file, folder)
    except _FAULTS as error:
        # A damaged offset makes a seek invalid.
        if start is not None and getattr(error, "errno", None) in (None, errno.EINVAL):
            raise IndexReaderException(f"{name}: {_fault_in(start)}") from None
        raise IndexReaderException(
            f"{name}: it cannot be read ({error}). Check the file, and that there is disk space to unpack it."
        ) from None
