"""Checks the trial while it grows, and prints each rule's first finding in the training log."""

import contextlib
import time
from functools import cached_property

from trialscope import _checks
from trialscope._recorder.recording import Recording
from trialscope._source import Source
from trialscope._watcher import supervision
from trialscope._watcher.stopping import Stopper
from trialscope.exceptions import SMDebugError
from trialscope.modes import ModeKeys

# Rules on statistics are judged every so many TRAIN steps, if that keeps to this share of the run's time.
_STEPS_PER_CHECK, _SHARE_OF_TIME = 32, 1 / 1000
_LONGEST_LAST_CHECK = 5.0  # seconds


class Announcer:
    def __init__(self, recording: Recording, stopper: Stopper | None) -> None:
        self._recording, self._stopper = recording, stopper
        self.has_news = False  # observations have been stored since the last check
        self._told: set[str] = set()
        self._steps = 0  # since the last check
        self._duration = 0.0  # of the last check
        self._next_check = 0.0

    @cached_property
    def _source(self) -> Source:
        """It asks no server."""
        return Source(self._recording.place.local_folder)

    @property
    def is_due(self) -> bool:
        """After the step that is being written, with which the samples that wait are then stored."""
        return self._steps >= _STEPS_PER_CHECK and time.monotonic() >= self._next_check

    def after_step(self, mode: ModeKeys) -> None:
        if self.has_news or self.is_due:
            self.announce()
        self._steps += mode is ModeKeys.TRAIN

    def announce_last(self) -> None:
        if self.has_news or self._duration < _LONGEST_LAST_CHECK:
            self.announce(is_running=False)

    def announce(self, is_running: bool = True) -> None:
        """The first worker speaks for all."""
        self._steps, self.has_news = 0, False
        if self._recording.worker.rank != 0:
            return
        self._recording.writer.flush()
        start, found = time.monotonic(), []
        with contextlib.suppress(SMDebugError):  # a trial that cannot be read yet can still be written
            self._source.ask("refresh")
            report = _checks.run(self._source, announcing=True, running=is_running)
            found = self._source.ask("announcements", report=report).json["announcements"]
        for each in found:
            if each["rule"] not in self._told:
                self._told.add(each["rule"])
                supervision.current.announce(self._recording.folder, each["rule"], each["text"])
                if self._stopper is not None:
                    self._stopper.check_soon()
        self._duration = time.monotonic() - start
        self._next_check = start + self._duration / _SHARE_OF_TIME
