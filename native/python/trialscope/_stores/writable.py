"""What a store must do for a staging folder to be published to it."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import IO

from trialscope._stores.base import Store


class WritableStore(Store):
    """Files are written whole, and never renamed or appended to.

    Each method raises StoreUnavailable for a fault that may pass, and StoreRefused for one that will not.
    """

    @property
    def can_overwrite(self) -> bool:
        """If not, a file can be put again only with the same content."""
        return True

    @property
    def least_pause(self) -> float:
        """The seconds for which a file must be left alone, if it is to be stored at all."""
        return 0

    @abstractmethod
    def each_under(self, folder: str) -> Iterator[str]:
        """The paths from `folder` to the files under it, at any depth. A missing folder has none."""

    @abstractmethod
    def metadata(self, path: str) -> dict[str, str] | None:
        """What the file was put with, or None if there is no such file."""

    def has(self, path: str) -> bool:
        return self.metadata(path) is not None

    @abstractmethod
    def put(
        self, path: str, content: bytes, metadata: dict[str, str] | None = None, is_new: bool = False
    ) -> None:
        """With `is_new`, it raises FileExistsError in place of overwriting."""

    @abstractmethod
    def upload(self, path: str, file: IO[bytes], on_progress: Callable[[int], None]) -> None:
        """As `put`, for a file that may be too large for memory."""

    @abstractmethod
    def copy(self, origin: str, path: str) -> None:
        """Raises FileNotFoundError if `origin` is missing."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """A missing file is no fault."""
