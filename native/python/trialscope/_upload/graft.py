"""Shows the files of a run that was resumed blind as the latest attempt of its trial. See joining.py."""

import mmap
import shutil
import tempfile
from typing import IO

from trialscope import _native
from trialscope._upload.staging import StagingFolder


class Graft:
    def __init__(self, base: StagingFolder) -> None:
        """`base` has the trial's digest, in which the new attempt has begun and has no step."""
        self._folder, self._worker = base.folder, base.destination.worker
        collections, digest, _ = _native.worker_paths(self._worker)
        self._collections = (base.trial / collections).read_bytes()
        self._journal = (base.trial / digest / _native.JOURNAL).read_bytes()
        self.base_files = base.files(digest)
        self.paths: dict[str, str] = {}  # what each of the run's segments is called in the trial

    def collections(self, own: bytes) -> bytes:
        return _native.graft_collections(self._journal, self._collections, own)

    def segment(self, path: str, file: IO[bytes]) -> IO[bytes]:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            self.paths[path], offset, head = _native.graft_segment(self._journal, self._worker, path, content)
        grafted = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        shutil.copyfileobj(file, grafted)
        grafted.truncate(grafted.seek(offset))
        grafted.write(head)
        grafted.seek(0)
        return grafted

    def journal(self, own: bytes, segments: list[str]) -> bytes:
        """After `segment` has had each of these."""
        self.paths = {path: self.paths[path] for path in segments}
        return _native.graft_journal(self._journal, own, "\0".join(self.paths.values()))
