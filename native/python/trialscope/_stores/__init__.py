"""Where a trial's bytes lie: in a folder, in an archive or on S3."""

import os
from pathlib import Path

from trialscope._paths import is_on_s3
from trialscope._stores.archive import open_archive
from trialscope._stores.base import Store
from trialscope._stores.folder import FolderStore

__all__ = ["FolderStore", "Store", "open_store"]


def open_store(location: str) -> Store:
    """A path may lead into an archive, as `runs.zip/a` does."""
    if is_on_s3(location):
        from trialscope._stores.s3 import S3Store

        return S3Store(location)
    path = Path(location).absolute()
    file = next((each for each in (path, *path.parents) if os.path.isfile(each)), None)
    archive = None if file is None else open_archive(file, path.relative_to(file).parts)
    return archive or FolderStore(path)
