"""Folders and addresses as users give them."""

import os
import re
from typing import TypeAlias

from trialscope.exceptions import SMDebugTypeError, SMDebugValueError

PathLike: TypeAlias = str | os.PathLike[str]

TENSORBOARD_FOLDER = "tensorboard"  # inside a trial; the core never reads it


def is_on_s3(location: str) -> bool:
    return location.startswith("s3://")


def is_address(location: str) -> bool:
    return re.match(r"[a-z][a-z0-9+.-]+://", location, re.IGNORECASE) is not None


def readable_location(path: PathLike | None, argument: str) -> str:
    """As `location_of`, or a URL."""
    is_url = isinstance(path, str) and is_address(path) and not is_on_s3(path.lower())
    return str(path) if is_url else location_of(path, argument)


def without_secrets(location: str) -> str:
    """A URL's query may hold a token."""
    return re.split("[?#]", location)[0] if is_address(location) and not is_on_s3(location) else location


def without_home(text: str) -> str:
    home = os.path.expanduser("~").rstrip("/")
    return re.sub(rf"(?<![\w./]){re.escape(home)}(?![\w.-])", "~", text) if home else text


def location_of(path: PathLike | None, argument: str) -> str:
    """A local path; or an s3:// address, with no "/" at its end."""
    text = os.fspath(path) if isinstance(path, str | os.PathLike) else None
    # pathlib makes one slash of two.
    found = re.fullmatch(r"s3:/+(.*?)/*", text, re.IGNORECASE | re.DOTALL) if isinstance(text, str) else None
    if found is None:
        return local_folder(path, argument)
    if {"", ".", ".."} & set(found[1].split("/")) or not found[1].isprintable():
        raise SMDebugValueError(f"{argument} must be like s3://bucket/runs/a, and is {text!r}.")
    return f"s3://{found[1]}"


def local_folder(path: PathLike | None, argument: str) -> str:
    if not isinstance(path, str | os.PathLike):
        raise SMDebugTypeError(f"{argument} must be a folder's path, and is {path!r}.")
    folder = os.path.expanduser(os.fsdecode(path))
    if not folder or "\0" in folder:
        raise SMDebugValueError(f"{argument} must be a folder's path, and is {folder!r}.")
    if is_address(folder):
        raise SMDebugValueError(
            f"{folder}: {argument} cannot be an address of this kind. Use a local folder, or mount the store."
        )
    return folder


def write_whole(path: str, text: str) -> None:
    """So that neither a reader nor a kill finds half of it."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    unfinished = f"{path}.{os.getpid()}.tmp"
    with open(unfinished, "w", encoding="utf-8") as file:
        file.write(text)
    os.replace(unfinished, path)
