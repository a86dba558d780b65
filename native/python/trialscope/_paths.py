"""Folders as users give them."""

import os
import re
from typing import TypeAlias

from trialscope.exceptions import SMDebugTypeError, SMDebugValueError

PathLike: TypeAlias = str | os.PathLike[str]


def local_folder(path: PathLike | None, argument: str) -> str:
    if not isinstance(path, str | os.PathLike):
        raise SMDebugTypeError(f"{argument} must be a folder's path, and is {path!r}.")
    folder = os.path.expanduser(os.fsdecode(path))
    if not folder or "\0" in folder:
        raise SMDebugValueError(f"{argument} must be a folder's path, and is {folder!r}.")
    if re.match(r"[a-z][a-z0-9+]+://", folder, re.IGNORECASE):
        raise SMDebugValueError(
            f"{folder}: {argument} must be a local folder. Copy the trial, or mount its store."
        )
    return folder


def write_whole(path: str, text: str) -> None:
    """So that neither a reader nor a kill finds half of it."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    unfinished = f"{path}.{os.getpid()}.tmp"
    with open(unfinished, "w", encoding="utf-8") as file:
        file.write(text)
    os.replace(unfinished, path)
