"""Under preflight: copies of the files that a script writes over or deletes, which are then put back.

The script has its way until it ends, so it reads back what it has saved. Each copy is a folder that holds
`content`, and `path`, which is written last.
"""

import filecmp
import functools
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from trialscope._imports import after_import
from trialscope._messages import tell
from trialscope._recorder.folders import shown
from trialscope.exceptions import SMDebugValueError

_EVENTS = frozenset({"open", "os.truncate", "os.remove", "os.rename", "shutil.rmtree"})
_SYSTEM_FOLDERS, _CACHES = ("/dev/", "/proc/", "/sys/"), frozenset({"__pycache__", ".cache"})
# These write without Python's `open`: a module, its function, and the place of the path among the arguments.
_NATIVE_WRITERS = {
    "torch.serialization": ("_open_zipfile_writer", 0),
    "safetensors.torch": ("serialize_file", 1),
    "safetensors.numpy": ("serialize_file", 1),
}
_MOST_NAMED = 3


def _files_at(path: str) -> Iterator[str]:
    yield path
    for folder, _, names in () if os.path.islink(path) else os.walk(path):
        yield from (os.path.join(folder, name) for name in names)


class Keeper:
    """Within a process of the script."""

    def __init__(self, folder: str, began: float) -> None:
        self._folder, self._began = folder, began
        self._kept: set[str] = set()

    def connect(self) -> None:
        def hear(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _EVENTS:
                self._before(event, arguments)

        sys.addaudithook(hear)
        after_import("torch._dynamo", lambda compiler: compiler.eval_frame.skip_code(hear.__code__))
        for name in _NATIVE_WRITERS:
            after_import(name, self._wrap_writer)

    def _wrap_writer(self, module: ModuleType) -> None:
        name, place = _NATIVE_WRITERS[module.__name__]
        original = getattr(module, name)

        @functools.wraps(original)
        def write(*args: Any, **kwargs: Any) -> Any:
            self._before_writing(args[place])
            self._before_removing(args[place])  # a link, if it renames a new file into place
            return original(*args, **kwargs)

        setattr(module, name, write)

    def _before(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":  # not of a log that is appended to, nor of a dataset that is mapped with "r+"
            if arguments[2] & os.O_TRUNC:
                self._before_writing(arguments[0])
        elif event == "os.truncate":
            self._before_writing(arguments[0])
        elif event == "shutil.rmtree" and len(arguments) == 1:  # before Python 3.11, it takes no open folder
            self._before_removing(arguments[0])
        elif arguments[-1] in (-1, None):  # or else the path is from an open folder, as within rmtree
            for each in arguments[: 2 if event == "os.rename" else 1]:
                self._before_removing(each)

    def _before_writing(self, path: object) -> None:
        if isinstance(path, str | bytes | os.PathLike):
            self._keep(os.path.realpath(os.fsdecode(path)))

    def _before_removing(self, path: object) -> None:
        if isinstance(path, str | bytes | os.PathLike):
            for each in _files_at(os.path.abspath(os.fsdecode(path))):
                self._keep(each)

    def _is_original(self, path: str) -> bool:
        try:
            found = os.lstat(path)
        except OSError:
            return False
        is_file = stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)
        return is_file and found.st_size > 0 and found.st_ctime < self._began

    def _keep(self, path: str) -> None:
        """If it cannot, the script's call fails, and the file stays as it is."""
        is_wanted = not path.startswith(_SYSTEM_FOLDERS) and _CACHES.isdisjoint(Path(path).parts)
        if not is_wanted or path in self._kept or not self._is_original(path):
            return
        try:
            copy = Path(tempfile.mkdtemp(dir=self._folder))
            shutil.copy2(path, copy / "content", follow_symlinks=False)
            if self._is_original(path):  # or another worker, which has its own copy, got ahead
                (copy / "path").write_bytes(os.fsencode(path))
                self._kept.add(path)
        except OSError as error:
            if self._is_original(path):
                raise OSError(
                    f"trialscope preflight could not keep a copy of {path} ({error.strerror}), so the script "
                    "may not change it. Give the script another folder, or set TMPDIR to one with room."
                ) from None


def _put_back(content: Path, path: Path) -> bool:
    """Whether it had changed."""
    if content.is_symlink() or path.is_symlink():
        if content.is_symlink() and path.is_symlink() and content.readlink() == path.readlink():
            return False
        path.unlink(missing_ok=True)
    elif path.is_file() and filecmp.cmp(content, path, shallow=False):
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(content, path, follow_symlinks=False)
    with suppress(PermissionError):  # it is another user's
        shutil.copystat(content, path, follow_symlinks=False)
    return True


def put_back(folder: str) -> None:
    """Once the script has ended. The folder goes, unless it has the only copy of something."""
    changed, failures = [], []
    for note in Path(folder).glob("*/path"):
        content, path = note.with_name("content"), os.fsdecode(note.read_bytes())
        try:
            if path and _put_back(content, Path(path)):
                changed.append(shown(path))
        except OSError as error:
            failures.append(f"{path} could not be put back ({error.strerror}). Copy it from {content}.")
    if changed:
        rest = f" and {len(changed) - _MOST_NAMED} more" if len(changed) > _MOST_NAMED else ""
        tell(f"Put back what the script had changed: {', '.join(sorted(changed)[:_MOST_NAMED])}{rest}.")
    if failures:
        raise SMDebugValueError(" ".join(failures))
    shutil.rmtree(folder, ignore_errors=True)
