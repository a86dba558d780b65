"""A run that resumes while its trial cannot be read.

It is staged as a new trial, from the position that it most likely has. Once the trial can be read, that guess
is checked. If it was right, the run joins the trial as its next attempt. If not, its steps have the wrong
numbers for that trial, and it goes to one of its own.
"""

import itertools
import json
import os
import shutil
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from trialscope import _native
from trialscope._messages import warn
from trialscope._paths import write_whole
from trialscope._position import RecordedStep, position_after, recorded_steps
from trialscope._source import Source
from trialscope._stores.folder import until_fresh
from trialscope._upload.destinations import open_destination
from trialscope._upload.graft import Graft
from trialscope._upload.publisher import Publisher
from trialscope._upload.staging import StagingFolder

# In the staging folder
_GUESS = "guess.json"
_BASE = "base"  # where the trial is resumed in the usual way, with no step
_HAS_TAKEN_OVER = "has-taken-over"
_HAS_JOINED = "has-joined"


class Guess(NamedTuple):
    began: float  # what was recorded since is not what the run resumes
    position: list[int] | None = None  # None if it does not follow from the trial
    training_step: int | None = None


def keep_guess(staging: StagingFolder, guess: Guess) -> None:
    write_whole(str(staging.folder / _GUESS), json.dumps(guess._asdict()))


def guess_of(staging: StagingFolder) -> Guess | None:
    file = staging.folder / _GUESS
    try:
        return Guess(**json.loads(until_fresh(file.read_bytes)))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError):  # after a power cut; no trial has this position, so the run keeps apart
        return Guess(file.stat().st_mtime, position=[])


def _steps_in(staging: StagingFolder) -> list[RecordedStep]:
    return recorded_steps(Source(str(staging.trial)), staging.destination.worker)


def staged_steps(folders: list[StagingFolder]) -> list[RecordedStep]:
    """What these know of their trial. They come oldest first."""
    by_worker: dict[str, list[RecordedStep]] = {}
    for staging in folders:
        for later in filter(None, map(_steps_in, [staging.beside(_BASE), staging])):
            earlier = by_worker.get(staging.destination.worker, [])
            by_worker[staging.destination.worker] = [
                *(each for each in earlier if each.step < later[0].step),
                *later,
            ]
    by_step = {each.step: each for steps in by_worker.values() for each in steps}
    return [by_step[step] for step in sorted(by_step)]


class Joining:
    def __init__(self, publisher: Publisher, guess: Guess, on_progress: Callable[..., None]) -> None:
        self._publisher, self._guess, self._staging = publisher, guess, publisher.staging
        self._base = self._staging.beside(_BASE)
        self._new_base_publisher = partial(Publisher, self._base, publisher.store, on_progress)
        self._base_publisher = self._new_base_publisher()

    def settle(self, catch_up: Callable[[], None] = lambda: None) -> bool:
        """Readies the publisher, unless the run has no step yet. After a failure, call it again."""
        folder = self._staging.folder
        if not (folder / _HAS_TAKEN_OVER).exists():
            if not (steps := _steps_in(self._staging)):
                return False
            catch_up()
            if cause := self._fault_in_guess() or self._take_over(steps[0]):
                self._divert(cause)
                return True
            (folder / _HAS_TAKEN_OVER).touch()
        if not (folder / _HAS_JOINED).exists():
            self._base_publisher.publish(is_last=True)
            (folder / _HAS_JOINED).touch()
        self._publisher.graft_onto(Graft(self._base))
        return True

    def _fault_in_guess(self) -> str | None:
        began, position, training_step = self._guess
        source = Source(self._publisher.store)
        if any(each.time >= began for each in recorded_steps(source, self._staging.destination.worker)):
            return "another job has recorded there since"
        earlier = [each for each in recorded_steps(source) if not each.time >= began]
        true = position_after(earlier, training_step)
        if position in (None, true.numbers()):
            return None
        return f"its steps do not follow on from that trial's, whose next global step is {true.next_step}"

    def _take_over(self, first: RecordedStep) -> str | None:
        """Gives the reason if the trial cannot be resumed."""
        _, worker, worker_count = self._staging.destination[:3]
        shutil.rmtree(self._base.trial, ignore_errors=True)
        publisher = self._base_publisher = self._new_base_publisher()
        publisher.break_lock()
        publisher.inherit()
        try:
            writer = _native.Writer(os.fsencode(self._base.trial), worker, worker_count, True)
        except _native.Error as error:
            if error.args[0] != "bad_argument":
                raise
            return "that trial has other workers"
        try:
            writer.flush()
            writer.begin_step(first.step, first.mode.value, first.in_mode)  # which begins the attempt
            writer.flush()
        finally:
            del writer
        publisher.take_over()
        return None

    def _divert(self, cause: str) -> None:
        given = self._staging.destination.address
        address = self._address_beside()
        self._staging.redirect(address)
        (self._staging.folder / _GUESS).unlink()
        self._publisher.store = open_destination(address)
        warn(
            f"{given} could not be read when this run began, and the run cannot join it: {cause}. "
            f"It is recorded as a new trial, {address}."
        )

    def _address_beside(self) -> str:
        """Workers must come to the same name without a word between them, so theirs has only the hour."""
        address, worker, worker_count = self._staging.destination[:3]
        precision = "%Y%m%d-%H%M%S" if worker_count == 1 else "%Y%m%d-%H"
        separator = "-" if "/" in address.removeprefix("s3://") else "/"  # a bucket has nothing beside it
        stem = f"{address}{separator}resumed-{time.strftime(precision, time.gmtime(self._guess.began))}"
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        return next(name for name in names if not open_destination(name).has(_native.worker_paths(worker)[0]))
