"""Tells the user's code from a library's, and names a line of either without giving away where it lies."""

import linecache
import os
import re
import sys
import sysconfig
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import FrameType, ModuleType
from typing import NamedTuple

from trialscope._paths import without_home

_NEIGHBOURS, _MOST_COLUMNS, _MOST_FILES = 3, 200, 1000
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_PROJECT_MARKS = (".git", "pyproject.toml", "setup.py")
_INSTALL_FOLDERS = ("site-packages", "dist-packages")
_FRAMEWORKS = ("torch", "tensorflow", "keras", "jax")
# These are libraries even where they run from a checkout.
_KNOWN_LIBRARIES = (*_FRAMEWORKS, "trialscope", "transformers", "lightning", "flax")
_TYPED_CODE = ("<stdin>", "<string>", "<ipython-input", "<python-input")
_CELL_FOLDER = re.compile(r"ipykernel_\d+")
# By path: a module's name, its loader, which a reload replaces, and its lines.
_remembered: dict[str, tuple[str, object, list[str]]] = {}


@dataclass(frozen=True)
class SourceLine:
    file: str  # relative to the project, or to the folder that a library is installed in
    line: int
    function: str
    text: str | None  # with no indentation
    snippet: tuple[str, ...] = ()  # the line and its neighbours, indented relative to each other
    snippet_start: int = 0


class Frame(NamedTuple):
    path: str
    line: int
    function: str


@cache
def _in_library(path: str) -> Path | None:
    """Its path from the folder that the library is installed in. None for the user's own code."""
    if path.startswith("<"):
        return None if path.startswith(_TYPED_CODE) else Path(path)
    file = Path(os.path.abspath(path))
    for folder in file.parents:
        if folder.name in _INSTALL_FOLDERS or folder == Path(_STANDARD_LIBRARY):
            return file.relative_to(folder)
    for name in _KNOWN_LIBRARIES:
        start = getattr(sys.modules.get(name), "__file__", None)
        if start is not None and file.is_relative_to(package := Path(os.path.abspath(start)).parent):
            return file.relative_to(package.parent)
    return None


def is_users(path: str) -> bool:
    return _in_library(path) is None


def users_frames() -> Iterator[FrameType]:
    """Of the present call, innermost first."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if is_users(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def _loader_of(name: str) -> object:
    return getattr(sys.modules.get(name), "__loader__", None)


def remember_sources() -> None:
    """The user may edit a file while their job runs, and its lines are then no longer those that run."""
    for name, module in list(sys.modules.items()):
        path = vars(module).get("__file__") if type(module) is ModuleType else None
        if not isinstance(path, str) or not path.endswith(".py") or len(_remembered) == _MOST_FILES:
            continue
        is_installed = path.startswith(_STANDARD_LIBRARY) or any(each in path for each in _INSTALL_FOLDERS)
        if not is_installed and is_users(path) and _remembered_lines(path) is None:
            linecache.checkcache(path)
            _remembered[path] = name, _loader_of(name), linecache.getlines(path)


def _remembered_lines(path: str) -> list[str] | None:
    name, loader, lines = _remembered.get(path, ("", None, None))
    return lines if loader is not None and _loader_of(name) is loader else None


def _lines_of(path: str) -> list[str]:
    """As they were when they were loaded, as far as is known."""
    if (lines := _remembered_lines(path)) is not None:
        return lines
    linecache.checkcache(path)
    return linecache.getlines(path)


def _text_of(line: str) -> str:
    return without_home(line.strip())[:_MOST_COLUMNS]


def has_line(path: str, text: str | None) -> bool:
    return any(_text_of(line) == text for line in _lines_of(path))


def _in_project(path: str) -> Path:
    """From the root of its repository, or else the working folder or the script's. Never above a home."""
    file, home = Path(os.path.abspath(path)), Path(os.path.expanduser("~"))
    if _CELL_FOLDER.fullmatch(file.parent.name):  # a notebook's cell, in a file that is named by its hash
        return Path("<cell>")
    marked = (each for each in file.parents if any(os.path.exists(each / mark) for mark in _PROJECT_MARKS))
    script = getattr(sys.modules.get("__main__"), "__file__", None) or path
    for root in (*marked, Path.cwd(), Path(os.path.abspath(script)).parent):
        if file.is_relative_to(root) and root not in home.parents and root != root.parent:
            return file.relative_to(root)
    return Path(file.name)


def _source_line(with_snippet: bool, frame: Frame) -> SourceLine:
    path, line, function = frame
    library = _in_library(path)
    file = path if path.startswith("<") else (library or _in_project(path)).as_posix()
    lines = _lines_of(path)
    if not 0 < line <= len(lines):
        return SourceLine(file, line, function, None)
    start, text = max(1, line - _NEIGHBOURS), _text_of(lines[line - 1])
    if library is not None or not with_snippet:
        return SourceLine(file, line, function, text)
    around = without_home("".join(lines[start - 1 : line + _NEIGHBOURS]))
    snippet = textwrap.dedent(around).removesuffix("\n").split("\n")
    return SourceLine(file, line, function, text, tuple(each[:_MOST_COLUMNS] for each in snippet), start)


def _package_of(frame: Frame) -> str:
    return (_in_library(frame.path) or Path("?")).parts[0]


class Locator:
    """Reads each line once."""

    def __init__(self, with_snippets: bool = True) -> None:
        self._line_of = cache(partial(_source_line, with_snippets))

    def locate(self, stack: Iterable[Frame]) -> tuple[SourceLine | None, SourceLine | None]:
        """Of a stack, innermost first: the user's innermost line, and the library's that it led to.

        A line of a model library says more than the framework's line that it calls.
        """
        users, inner = None, []
        for frame in stack:
            if is_users(frame.path):
                users = self._line_of(frame)
                break
            if _package_of(frame) != "trialscope" and not frame.path.startswith("<"):
                inner.append(frame)
        telling = [each for each in inner if _package_of(each) not in _FRAMEWORKS] or inner
        return users, self._line_of(telling[0]) if telling else None
