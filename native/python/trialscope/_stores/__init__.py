"""Where a trial's bytes lie: in a folder, in an archive, on a web server or on S3."""

import contextlib
import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

from trialscope._paths import is_address, is_on_s3
from trialscope._stores.archive import has_archive_name, open_archive, starts_as_archive
from trialscope._stores.base import Store
from trialscope._stores.folder import FolderStore

__all__ = ["FolderStore", "Store", "open_store"]


def _holds_archive(file: Path) -> bool:
    with contextlib.suppress(OSError), file.open("rb") as opened:
        return starts_as_archive(opened.read(512))
    return False


def open_store(location: str) -> Store:
    """A path may lead into an archive, as `runs.zip/a` does."""
    if is_on_s3(location):
        from trialscope._stores.s3 import open_address

        return open_address(location)
    if location.startswith("file://"):
        location = unquote(urlsplit(location).path)
    elif is_address(location):
        from trialscope._stores.http import open_url

        return open_url(location)
    path = Path(location).absolute()
    file = next((each for each in (path, *path.parents) if os.path.isfile(each)), None)
    if file is not None and (has_archive_name(file.name) or _holds_archive(file)):
        return open_archive(str(file), lambda: file.open("rb"), path.relative_to(file).parts)
    return FolderStore(path)
