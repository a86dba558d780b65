"""A folder within a store that is already open."""

from pathlib import Path

from trialscope._stores.base import Part, Store
from trialscope._stores.folder import FolderStore


class _Subfolder(Store):
    def __init__(self, whole: Store, folder: str) -> None:
        self.name, self.concurrency = f"{whole.name}/{folder}", whole.concurrency
        self._whole, self._prefix = whole, f"{folder}/"

    @property
    def merged_gap(self) -> float:
        return self._whole.merged_gap

    def names(self, folder: str) -> list[str]:
        return self._whole.names(self._prefix + folder)

    def size(self, path: str) -> int:
        return self._whole.size(self._prefix + path)

    def part(self, path: str, offset: int = 0, size: int | None = None) -> Part:
        return self._whole.part(self._prefix + path, offset, size)


def subfolder(store: Store, folder: str) -> Store:
    if not folder:
        return store
    return (
        FolderStore(Path(store.name, folder)) if isinstance(store, FolderStore) else _Subfolder(store, folder)
    )
