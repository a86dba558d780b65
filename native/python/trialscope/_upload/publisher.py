"""Copies a staging folder to S3, in an order that leaves the trial there readable after every request.

A round scans the folder in the reverse of the order in which the writer makes its files, so that it finds
whatever a file points to. It then sends them in the writer's order. A round that fails is simply run again.
"""

import contextlib
import os
import time
from collections.abc import Callable
from typing import IO, NamedTuple

from trialscope import _native
from trialscope._native import (
    ATTEMPTS_FOLDER,
    CLOSED_FOLDER,
    COLLECTIONS_FOLDER,
    DIGEST_WORKERS_FOLDER,
    END_MARKER,
    EVENTS_FOLDER,
    INDEX_FOLDER,
    JOURNAL,
    LARGE_STEP,
    LARGE_STEP_ROUNDS,
    ROSTER,
    TRACES_FOLDER,
)
from trialscope._paths import TENSORBOARD_FOLDER
from trialscope._source import Source
from trialscope._stores.base import in_parallel
from trialscope._stores.folder import until_fresh
from trialscope._stores.writable import WritableStore
from trialscope._upload.graft import Graft
from trialscope._upload.staging import StagingFolder, is_inherited
from trialscope.exceptions import MissingCollectionFiles, TrialExists

_OWNER = "trialscope-spool"
_WORKER_COUNT = "trialscope-workers"
# The latest file of an export for TensorBoard grows, and has to be sent whole.
_EXPORT_PAUSE_SECONDS = 60
_LOCK_CHECK_SECONDS = 1
_TAIL_SIZE = 64


class _Backlog(NamedTuple):
    """What a round has found to send."""

    markers: list[str]
    journal: bytes
    segments: list[str]
    unsent_segments: dict[str, IO[bytes]]  # held open, since a merge may delete them
    new_indexes: list[str]
    inherited_indexes: list[str]
    traces: list[str]
    set_aside: list[str]


def _is_same_file(a: os.stat_result, b: os.stat_result) -> bool:
    """The time too, since the number of a file that has gone is used again."""
    return os.path.samestat(a, b) and a.st_mtime_ns == b.st_mtime_ns


class Publisher:
    def __init__(
        self, staging: StagingFolder, store: WritableStore, on_progress: Callable[..., None] = lambda *_: None
    ) -> None:
        self.staging, self.store, self._on_progress = staging, store, on_progress
        self._worker = staging.destination.worker
        self._collections, self._digest, self._closed_marker = _native.worker_paths(self._worker)
        self._journal = self._digest + JOURNAL
        self._signature = {_OWNER: staging.folder.name, _WORKER_COUNT: str(staging.destination.worker_count)}
        self._sent_collections = self._sent_journal = self._opening_journal = b""
        self._sent_segments: set[str] = set()
        self._sent_exports: dict[str, int] = {}
        self._next_export = self._next_lock_check = 0.0
        self._set_aside_before: list[str] = []
        self._resumed_journal: bytes | None = None
        self._retired: set[str] = set()  # to delete, once no journal points to them
        self._is_known_to_roster = False
        self._journal_size = self._rounds_waited = 0
        self._graft: Graft | None = None

    # The worker's lock: its collections file on S3 names the one staging folder that may write there.

    def require_empty(self) -> None:
        """Other workers' files are expected only if there are other workers."""
        folders = [COLLECTIONS_FOLDER, EVENTS_FOLDER] if self.staging.destination.worker_count == 1 else []
        if (
            any(any(self.store.each_under(each)) for each in [self._digest, *folders])
            or self.store.has(self._collections)
            or self.store.has(END_MARKER)
        ):
            raise self._taken()

    def break_lock(self) -> None:
        """Stops a job that may still be uploading as this worker, and gives it time to notice."""
        found = self.store.metadata(self._collections) or {}
        is_alike = found.get(_WORKER_COUNT) == self._signature[_WORKER_COUNT]  # or this one will be refused
        if is_alike and not (self.store.has(END_MARKER) or self.store.has(self._closed_marker)):
            self.store.put(self._collections, self.store.read(self._collections), self._signature)
            time.sleep(2 * _LOCK_CHECK_SECONDS)

    def inherit(self) -> None:
        """Gives the staging folder as much of the trial as the writer needs in order to resume it."""

        def fetch(path: str) -> None:
            with contextlib.suppress(FileNotFoundError):
                self.staging.inherit(path, self.store.read(path))

        def own_files(folder: str) -> list[str]:
            paths = (folder + path for path in self.store.each_under(folder))
            return [path for path in paths if _native.step_of_file(path, self._worker) is not None]

        digest = [self._digest + name for name in self.store.each_under(self._digest)]
        collections = [COLLECTIONS_FOLDER + path for path in self.store.each_under(COLLECTIONS_FOLDER)]
        in_parallel(fetch, digest + collections, self.store.concurrency)
        digested, indexes, events = self._digested_files(), own_files(INDEX_FOLDER), own_files(EVENTS_FOLDER)
        self._set_aside_before = own_files(ATTEMPTS_FOLDER)
        for path in indexes + events + self._set_aside_before:
            self.staging.inherit(path)
        unindexed = set(events) - set(map(self._events_of, indexes))
        in_parallel(fetch, list({*indexes, *unindexed} - digested), self.store.concurrency)

    def note_opening(self) -> None:
        """A new trial's journal goes up empty first, or readers would count steps that it then hides."""
        if self.store.can_overwrite:
            self._opening_journal = self._read(self._journal)

    def take_over(self) -> None:
        """For a run that resumes. Any staging folder that wrote here before can no longer."""
        for path in self._set_aside_before:  # so that all under attempts/ is yet to be moved there
            (self.staging.trial / path).unlink()
        self._resumed_journal = self._read(self._journal)
        if not self.store.has(self._journal):
            self.note_opening()
        self._sent_collections = (self.staging.trial / self._collections).read_bytes()
        self.store.put(self._collections, self._sent_collections, self._signature)
        self.staging.note_lock()
        self.store.delete(self._closed_marker)
        self.store.delete(END_MARKER)

    def graft_onto(self, graft: Graft) -> None:
        """From here on the staging folder is sent as an attempt of the trial, and not as a new one."""
        self._graft, self._opening_journal = graft, b""

    @property
    def shows_earlier_attempt(self) -> bool:
        """Until the journal that a resumed run's first step has changed is up."""
        return self._resumed_journal is not None and self._sent_journal in (b"", self._resumed_journal)

    def _digested_files(self) -> set[str]:
        source = Source(str(self.staging.trial))
        try:
            source.ask("refresh")
        except MissingCollectionFiles:
            return set()
        steps = source.ask("timeline").columns()["step"]
        return {path for step in steps for path in _native.step_paths(int(step), self._worker)}

    def _lock(self, collections: bytes) -> None:
        found = self.store.metadata(self._collections)
        if found is None and not self.staging.has_held_lock:
            self.require_empty()
            with contextlib.suppress(
                FileExistsError
            ):  # another job was quicker, or an earlier try got through
                self.store.put(self._collections, collections, self._signature, is_new=True)
            found = self.store.metadata(self._collections)
        if (found or {}).get(_OWNER) != self._signature[_OWNER]:
            raise self._taken()
        self.staging.note_lock()
        self._next_lock_check = time.monotonic() + _LOCK_CHECK_SECONDS

    def _recheck_lock(self) -> None:
        """A round with a backlog is long enough for another job to take over."""
        if time.monotonic() >= self._next_lock_check:
            self._lock(self._sent_collections)

    def _taken(self) -> TrialExists:
        if self.staging.has_held_lock:
            return TrialExists(f"{self.store.name} has since been resumed by another job, or deleted.")
        return TrialExists(f"{self.store.name} already holds a trial, which will not be overwritten.")

    # A round

    def publish(self, is_last: bool) -> None:
        """Raises TrialExists if the address is not this staging folder's to write."""
        with contextlib.ExitStack() as held:
            found = self._scan(held)
            if found.set_aside:  # which a restart does after it has written the journal
                found = self._scan(held)
            collections = self._read(self._collections)
            if self._graft is not None:
                collections = self._graft.collections(collections)
            is_new = (found.journal, collections) != (self._sent_journal, self._sent_collections)
            if not collections or not (is_new or is_last or found.new_indexes):
                return
            if not is_last and self._awaits_sealing(found):
                return
            self._lock(collections)
            if self._opening_journal:
                self.store.put(self._journal, self._opening_journal)
                self._opening_journal = b""
            self._move_aside(found.set_aside)
            if collections != self._sent_collections:
                self.store.put(self._collections, collections, self._signature)
                self._sent_collections = collections
            self._send_steps(found)
            self._send_traces(found.traces)
            self._send_digest(found)
        if is_last or found.markers or time.monotonic() >= self._next_export:
            self._send_exports()
        if found.markers:
            self._mark_closed()

    def _awaits_sealing(self, found: _Backlog) -> bool:
        """The writer is soon to put the steps of a large journal that is still growing into a segment."""
        growth, self._journal_size = len(found.journal) - self._journal_size, len(found.journal)
        has_more = found.unsent_segments or found.new_indexes or found.set_aside or found.markers
        is_waiting = growth >= LARGE_STEP and bool(self._sent_journal) and not has_more
        self._rounds_waited = (self._rounds_waited + 1) % (LARGE_STEP_ROUNDS + 1) if is_waiting else 0
        return self._rounds_waited > 0

    def _scan(self, held: contextlib.ExitStack) -> _Backlog:
        markers = [path for path in (self._closed_marker, END_MARKER) if (self.staging.trial / path).exists()]
        journal, segments, unsent = self._scan_digest(held)
        if (graft := self._graft) is not None:
            grafted = {path: held.enter_context(graft.segment(path, file)) for path, file in unsent.items()}
            journal = graft.journal(journal, segments)
            unsent = {graft.paths[path]: file for path, file in grafted.items()}
            segments = [*graft.base_files, *graft.paths.values()]
        new, inherited = list[str](), list[str]()
        for path in self.staging.files(INDEX_FOLDER):
            with contextlib.suppress(FileNotFoundError):  # being set aside
                (inherited if is_inherited(self._stat(path)) else new).append(path)
        traces, set_aside = self.staging.files(TRACES_FOLDER), self.staging.files(ATTEMPTS_FOLDER)
        return _Backlog(markers, journal, segments, unsent, new, inherited, traces, set_aside)

    def _scan_digest(self, held: contextlib.ExitStack) -> tuple[bytes, list[str], dict[str, IO[bytes]]]:
        """Tries again if the writer seals meanwhile: that replaces the journal before it deletes."""
        while (self.staging.trial / self._journal).exists():
            with contextlib.suppress(FileNotFoundError), self._open(self._journal) as file:
                journal = file.read()
                segments = [path for path in self.staging.files(self._digest) if path != self._journal]
                unsent = {
                    path: held.enter_context(self._open(path))
                    for path in segments
                    if not self._is_sent(path) and not is_inherited(self._stat(path))
                }
                if os.path.samestat(os.fstat(file.fileno()), self._stat(self._journal)):
                    return journal, segments, unsent
        return b"", [], {}

    def _is_sent(self, segment: str) -> bool:
        return (segment if self._graft is None else self._graft.paths.get(segment)) in self._sent_segments

    def _move_aside(self, paths: list[str]) -> None:
        """Indexes go first, and at once: an old one must never point into a new event file."""
        for path in reversed(paths):
            self._recheck_lock()
            origin = path.removeprefix(ATTEMPTS_FOLDER).partition("/")[2]
            if not self.store.has(path):
                with contextlib.suppress(FileNotFoundError):
                    self.store.copy(origin, path)
            if origin.startswith(INDEX_FOLDER):
                self.store.delete(origin)
            else:
                self._retired.add(origin)
            (self.staging.trial / path).unlink()
            self._on_progress()

    def _send_steps(self, found: _Backlog) -> None:
        """One at a time, since readers take a step that a later one has passed for one that was not saved."""
        for index in found.new_indexes:
            events = self._events_of(index)
            sent = {path: self._send_step_file(path) for path in (events, index)}
            # The writer may have revised the step meanwhile, and then both are sent again.
            if all(each is None or _is_same_file(each, self._stat(path)) for path, each in sent.items()):
                for path in (path for path, each in sent.items() if each is not None):
                    (self.staging.trial / path).unlink()
            with contextlib.suppress(OSError):
                (self.staging.trial / events).parent.rmdir()
        for path in found.inherited_indexes if found.new_indexes else ():  # the writer is done with them
            (self.staging.trial / path).unlink(missing_ok=True)

    def _send_step_file(self, path: str) -> os.stat_result | None:
        if not (self.staging.trial / path).exists() or is_inherited(self._stat(path)):
            return None
        with self._open(path) as content:
            sent = os.fstat(content.fileno())
            self._upload(path, content)
        self._retired.discard(path)
        return sent

    def _send_traces(self, paths: list[str]) -> None:
        """A name stands for one content, so none is ever revised or set aside."""
        for path in paths:
            with self._open(path) as content:
                self._upload(path, content)
            (self.staging.trial / path).unlink()

    def _send_digest(self, found: _Backlog) -> None:
        for path, file in found.unsent_segments.items():
            if self._is_known_to_roster or not self._has_segment(path, file):
                self._upload(path, file)
            self._sent_segments.add(path)
        if found.journal != self._sent_journal:
            self._recheck_lock()
            self.store.put(self._journal, found.journal)
            if not self._is_known_to_roster:
                self._retired.update(self._digest + name for name in self.store.each_under(self._digest))
                self._join_roster()
            self._sent_journal = found.journal
        for path in sorted((self._sent_segments | self._retired) - {self._journal, *found.segments}):
            self._recheck_lock()
            self.store.delete(path)
            self._sent_segments.discard(path)
            self._retired.discard(path)
            self._on_progress()

    def _has_segment(self, path: str, file: IO[bytes]) -> bool:
        """A killed job has sent nearly all of its digest. A segment ends with the checksum of its head."""
        start = max(0, os.fstat(file.fileno()).st_size - _TAIL_SIZE)
        self._on_progress()
        with contextlib.suppress(FileNotFoundError):
            return self.store.read(path, start, _TAIL_SIZE + 1) == os.pread(file.fileno(), _TAIL_SIZE, start)
        return False

    def _join_roster(self) -> None:
        """Workers overwrite each other's. Each looks again after writing, so the last has them all."""
        written: set[str] = set()
        while not (workers := set(self.store.names(DIGEST_WORKERS_FOLDER))) <= written:
            if not self.store.can_overwrite and len(workers) < self.staging.destination.worker_count:
                break  # the last to come writes it
            self.store.put(ROSTER, _native.roster("\0".join(sorted(workers))))
            written = workers
        self._is_known_to_roster = True

    def _send_exports(self) -> None:
        for path in self.staging.files(TENSORBOARD_FOLDER):
            if self._sent_exports.get(path) != self._stat(path).st_size:
                content = self._read(path)
                self.store.put(path, content)
                self._sent_exports[path] = len(content)
                self._next_export = time.monotonic() + _EXPORT_PAUSE_SECONDS

    def _mark_closed(self) -> None:
        """Each worker leaves its own mark before counting, so at least one of them counts all."""
        self._recheck_lock()
        count = self.staging.destination.worker_count
        if count > 1:
            self.store.put(self._closed_marker, b"")
        if count == 1 or len(self.store.names(CLOSED_FOLDER)) >= count:
            self.store.put(END_MARKER, b"")

    def _upload(self, path: str, file: IO[bytes]) -> None:
        self._recheck_lock()
        self.store.upload(path, file, self._on_progress)
        self._on_progress()

    def _events_of(self, index: str) -> str:
        step = _native.step_of_file(index, self._worker)
        assert step is not None
        return _native.step_paths(step, self._worker)[0]

    def _open(self, path: str) -> IO[bytes]:
        return until_fresh(lambda: (self.staging.trial / path).open("rb"))

    def _stat(self, path: str) -> os.stat_result:
        return until_fresh((self.staging.trial / path).stat)

    def _read(self, path: str) -> bytes:
        with contextlib.suppress(FileNotFoundError), self._open(path) as file:
            return file.read()
        return b""
