"""The forward calls that lead up to a backward pass, and which of them are part of the record.

A loop may call its model many times for one update, or for none: rollouts, a target, a batch that it skips.
So each call is measured apart, and those that counted are numbered as one only when that is known.
"""

import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from trialscope._arrays import Reading, non_finite_flags
from trialscope._watcher.entries import Entry
from trialscope._watcher.held import HeldTensor, HeldTensors

MOST_CALLS = 256  # of one module in one pass. A later call is kept only if it went wrong
_MOST_HOLDING = 3  # of a pass's earlier calls
DEAD_UNITS = "dead_units/"
_TRACKS_GRADIENTS, _IS_REACHED = attrgetter("tracks_gradients"), attrgetter("is_reached")


class Source(Enum):
    """What a ModelCall stands for, when that is not a call of the model that was measured."""

    BATCH = auto()  # what `set_batch` was given
    UNSEEN_CALL = auto()  # one in compiled code or under a function transform
    PARTS = auto()  # the loop's own calls of the model's modules


@dataclass(eq=False, slots=True)
class BackwardMarker:
    """What a call's outputs tell when a backward pass reaches them. The user's graph keeps it alive."""

    loss: Entry | None = None
    is_reached: bool = False
    hook: weakref.ref[Callable[..., None]] | None = None  # on the outputs, if they have gradients

    @property
    def is_open(self) -> bool:
        """Whether a backward pass could still come."""
        return self.hook is not None and self.hook() is not None


class UntrackedOutputs(NamedTuple):
    """Of a module that a training call ran without gradients, and that a checkpoint may run again."""

    graph_position: int
    entries: dict[int, Entry]  # by their places among its outputs


@dataclass(eq=False, slots=True)
class ModelCall:
    source: object  # a Source, or else the adapter's token for the model that was called
    tracks_gradients: bool
    held: HeldTensors = field(init=False)  # once it is in a pass
    counts: dict[str, int] = field(default_factory=dict)  # of its tensors, by the stem of their names
    module_calls: dict[object, int] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    surplus: list[Entry] = field(default_factory=list)  # those of the entries that are beyond MOST_CALLS
    model_outputs: list[Entry] = field(default_factory=list)
    output_gradients: dict[Entry, Reading | None] = field(default_factory=dict)  # by output, as they came
    untracked: dict[object, list[UntrackedOutputs]] = field(default_factory=dict)  # by module
    loss: Entry | None = None  # that the model returned
    marker: BackwardMarker | None = None

    @property
    def is_reached(self) -> bool:
        return self.marker is not None and self.marker.is_reached

    @property
    def may_be_reached(self) -> bool:
        return self.is_reached if self.marker is not None else self.tracks_gradients

    def drop_surplus(self) -> None:
        """Keeps of the surplus only what its module is the first to show. It must have been delivered."""
        if not self.surplus:
            return
        surplus, self.surplus = set(self.surplus), []
        seen: dict[str, int] = {}
        for entry in self.entries:
            if not entry.measurement.is_finite:
                flags, known = non_finite_flags(entry.measurement), seen.get(entry.label.module, 0)
                seen[entry.label.module] = known | flags
                if flags & ~known:
                    surplus.discard(entry)
        self.entries = [entry for entry in self.entries if entry not in surplus]
        self.model_outputs = [entry for entry in self.model_outputs if entry not in surplus]
        self.held.calls = [call for call in self.held.calls if not surplus.issuperset(call.outputs)]

    def number_on(self, offsets: Counter[str]) -> None:
        """Gives its tensors the numbers that follow those of earlier calls."""
        names: dict[str, tuple[str, int]] = {}
        for stem in self.counts.keys() & offsets.keys():
            for number in range(self.counts[stem]):
                later = number + offsets[stem]
                names[f"{stem}_{number}"] = f"{stem}_{later}", later
            names[stem] = names[f"{stem}_0"]
        names |= {DEAD_UNITS + old: (DEAD_UNITS + new, number) for old, (new, number) in names.items()}
        self.entries = [
            entry
            for entry in self.entries
            if entry.label.name not in names
            or names[entry.label.name][1] < MOST_CALLS
            or not entry.measurement.is_finite
        ]
        for output in list(self.output_gradients):
            if names.get(output.label.name, ("", 0))[1] >= MOST_CALLS:
                del self.output_gradients[output]
        for named in set(self._named()):
            name, of = (names.get(each, (each,))[0] for each in (named.label.name, named.label.of))
            named.label = named.label._replace(name=name, of=of)

    def _named(self) -> Iterator[Entry | HeldTensor]:
        yield from self.entries
        yield from self.output_gradients
        yield from self.held.batch
        yield from self.held.last_outputs
        for call in self.held.calls:
            yield from call.tensors


@dataclass(eq=False, slots=True)
class ForwardPass:
    calls: list[ModelCall] = field(default_factory=list)
    has_backward: bool = False
    loss: Entry | None = None  # that `backward` was last called on; or that the loop tested, and then gave up
    record: list[ModelCall] | None = None  # the calls that counted, once it is closed
    _unexamined: list[ModelCall] = field(default_factory=list)
    _passed_over: Counter[str] | None = None  # the tensors of calls beyond MOST_CALLS

    @property
    def is_spent(self) -> bool:
        return self.has_backward or self.record is not None

    @property
    def has_given_batch(self) -> bool:
        return bool(self.calls) and self.calls[0].source is Source.BATCH

    @property
    def tracks_gradients(self) -> bool:
        return any(map(_TRACKS_GRADIENTS, self.calls))

    @property
    def is_reached(self) -> bool:
        return self.has_backward or any(map(_IS_REACHED, self.calls))

    @property
    def was_given_up(self) -> bool:
        return self.loss is not None and not self.is_reached

    def displaced_by(self, new: ModelCall) -> ModelCall | None:
        """The call that has to make room, so that a loop that never trains holds only so much."""
        if not new.tracks_gradients:
            for each in reversed(self.calls):
                if each.source is new.source and not each.tracks_gradients:
                    return each
        return self.calls[-1] if len(self.calls) > MOST_CALLS else None

    def add(self, new: ModelCall, budget: int) -> None:
        new.held = HeldTensors(max(budget - self._make_room(new, budget), 0) if self.calls else budget)
        self.calls.append(new)

    def _make_room(self, new: ModelCall, budget: int) -> int:
        """Gives what earlier calls keep of the budget: half of it at most, the latest first."""
        if (displaced := self.displaced_by(new)) is not None:
            self.calls.remove(displaced)
            if displaced.tracks_gradients:
                self._passed_over = (self._passed_over or Counter()) + Counter(displaced.counts)
        pinned = sum(held.size for held in self.calls[0].held.batch) if self.has_given_batch else 0
        for age, each in enumerate(reversed(self.calls[-_MOST_HOLDING - 1 :])):
            if each.source is not Source.BATCH and each.held.budget > 0:
                size = each.held.pinned_size
                if age == _MOST_HOLDING or pinned + size > budget // 2:
                    each.held.release()
                else:
                    pinned += size
        return pinned

    def drop_sound_repeats(self) -> None:
        """Of a pipeline's micro-batches, each stage's last stands for the rest. They must be delivered."""
        last = {each.source: each for each in self.calls}
        for each in self.calls[:] if self.record is None else ():
            if each is not last[each.source] and all(
                entry.measurement.is_finite for entry in each.model_outputs
            ):
                self.calls.remove(each)
                each.held.release()

    def note_return(self, call: ModelCall) -> None:
        self._unexamined.append(call)

    def take_unexamined(self) -> list[ModelCall]:
        """The calls of the model that have returned since this was last asked."""
        returned, self._unexamined = self._unexamined, []
        return returned

    def split_after(self, last: ModelCall) -> "ForwardPass":
        """Gives up the later calls, as a pass of their own."""
        end = self.calls.index(last) + 1
        later, self.calls = ForwardPass(self.calls[end:], self.has_backward, self.loss), self.calls[:end]
        self.loss = None
        return later

    def counted(self, besides: ModelCall | None = None) -> list[ModelCall]:
        """Those that were trained on, and those of other modules, such as a teacher's or a generator's."""
        if self.record is not None or len(self.calls) < 2:
            return self.calls if self.record is None else self.record
        trained = [each for each in self.calls if each.may_be_reached]
        trained = trained or [each for each in self.calls if each.tracks_gradients]
        stems = {stem for each in trained for stem in each.counts}
        wanted = {*trained, besides}
        return [each for each in self.calls if each in wanted or stems.isdisjoint(each.counts)]

    def close(self, besides: ModelCall | None = None) -> list[ModelCall]:
        """Settles which calls counted, and their tensors' names. These must have been delivered."""
        if self.record is None:
            self.record = counted = list(self.counted(besides))
            for each in counted:
                each.drop_surplus()
            if len(counted) > 1:
                self._number_as_one(counted)
        return self.record

    def _number_as_one(self, calls: list[ModelCall]) -> None:
        offsets: Counter[str] = Counter()
        for at, (earlier, call) in enumerate(pairwise(calls), 1):
            offsets.update(earlier.counts)
            if at == MOST_CALLS:
                offsets.update(self._passed_over)
            call.number_on(offsets)

    def release(self) -> None:
        for each in self.calls:
            each.held.release()
