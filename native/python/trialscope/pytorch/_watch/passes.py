"""The forward calls that lead up to a backward pass, and which of them are part of the record.

A loop may call its model many times for one update, or for none: rollouts, a target, a batch that it skips.
So each call is measured apart, and those that counted are numbered as one only when that is known.
"""

import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from trialscope._arrays import non_finite_flags
from trialscope.pytorch._names import Numbering
from trialscope.pytorch._taps import Site
from trialscope.pytorch._watch.entries import Entry
from trialscope.pytorch._watch.holding import Held, Holdings

MOST_CALLS = 256  # of one module in one pass. A later call is kept only if it went wrong
_MOST_HOLDING = 3  # of a pass's earlier calls
DEAD_UNITS = "dead_units/"


class Unseen(Enum):
    """What a Forward stands for, when that is not a call of the model that was measured."""

    BATCH = auto()  # what `set_batch` was given
    CALL = auto()  # one in compiled code or under torch.func
    PARTS = auto()  # the loop's own calls of the model's modules


@dataclass(eq=False, slots=True)
class Trail:
    """What a call's outputs tell when a backward pass reaches them. The user's graph keeps it alive."""

    loss: Entry | None = None
    is_reached: bool = False
    hook: weakref.ref[Callable[..., None]] | None = None  # on the outputs, if they have gradients

    @property
    def is_open(self) -> bool:
        """Whether a backward pass could still come."""
        return self.hook is not None and self.hook() is not None


@dataclass(eq=False)
class Forward:
    source: Site | Unseen
    tracks_gradients: bool
    holdings: Holdings = field(default_factory=Holdings)
    numbering: Numbering = field(default_factory=Numbering)
    call_counts: dict[Site, int] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    surplus: list[Entry] = field(default_factory=list)  # those of the entries that are yet to be sifted
    model_outputs: list[Entry] = field(default_factory=list)
    loss: Entry | None = None  # that the model returned
    trail: Trail | None = None

    @property
    def is_reached(self) -> bool:
        return self.trail is not None and self.trail.is_reached

    @property
    def may_be_reached(self) -> bool:
        return self.is_reached if self.trail is not None else self.tracks_gradients

    def sift(self) -> None:
        """Keeps of the surplus only what its module is the first to show. It must have been delivered."""
        if not self.surplus:
            return
        surplus, self.surplus = set(self.surplus), []
        seen: dict[str, int] = {}
        for entry in self.entries:
            if not entry.measurement.is_finite:
                flags, known = non_finite_flags(entry.measurement), seen.get(entry.module, 0)
                seen[entry.module] = known | flags
                if flags & ~known:
                    surplus.discard(entry)
        self.entries = [entry for entry in self.entries if entry not in surplus]
        self.model_outputs = [entry for entry in self.model_outputs if entry not in surplus]
        self.holdings.calls = [call for call in self.holdings.calls if not surplus.issuperset(call.outputs)]

    def number_on(self, offsets: Counter[str]) -> None:
        """Gives its tensors the numbers that follow those of earlier calls."""
        names: dict[str, tuple[str, int]] = {}
        for stem in self.numbering.counts.keys() & offsets.keys():
            for number in range(self.numbering.counts[stem]):
                later = number + offsets[stem]
                names[f"{stem}_{number}"] = f"{stem}_{later}", later
            names[stem] = names[f"{stem}_0"]
        names |= {DEAD_UNITS + old: (DEAD_UNITS + new, number) for old, (new, number) in names.items()}
        self.entries = [
            entry
            for entry in self.entries
            if entry.name not in names or names[entry.name][1] < MOST_CALLS or not entry.measurement.is_finite
        ]
        for named in set(self._named()):
            if named.name in names:
                named.name = names[named.name][0]

    def _named(self) -> Iterator[Entry | Held]:
        yield from self.entries
        yield from self.holdings.batch
        yield from self.holdings.last_outputs
        for call in self.holdings.calls:
            yield from call.held


@dataclass(eq=False)
class Pass:
    forwards: list[Forward] = field(default_factory=list)
    has_backward: bool = False
    record: list[Forward] | None = None  # the calls that counted, once it is closed
    _unexamined: list[Forward] = field(default_factory=list)
    _passed_over: Counter[str] = field(default_factory=Counter)  # the tensors of calls beyond MOST_CALLS

    @property
    def is_spent(self) -> bool:
        return self.has_backward or self.record is not None

    @property
    def has_given_batch(self) -> bool:
        return bool(self.forwards) and self.forwards[0].source is Unseen.BATCH

    @property
    def tracks_gradients(self) -> bool:
        return any(each.tracks_gradients for each in self.forwards)

    @property
    def is_reached(self) -> bool:
        return self.has_backward or any(each.is_reached for each in self.forwards)

    def displaced_by(self, new: Forward) -> Forward | None:
        """The call that has to make room, so that a loop that never trains holds only so much."""
        if not new.tracks_gradients:
            for each in reversed(self.forwards):
                if each.source is new.source and not each.tracks_gradients:
                    return each
        return self.forwards[-1] if len(self.forwards) > MOST_CALLS else None

    def add(self, new: Forward, budget: int) -> None:
        """Earlier calls keep half of the budget at most, the latest first."""
        if (displaced := self.displaced_by(new)) is not None:
            self.forwards.remove(displaced)
            if displaced.tracks_gradients:
                self._passed_over.update(displaced.numbering.counts)
        pinned = sum(held.size for held in self.forwards[0].holdings.batch) if self.has_given_batch else 0
        for age, each in enumerate(reversed(self.forwards[-_MOST_HOLDING - 1 :])):
            if each.source is not Unseen.BATCH and each.holdings.budget > 0:
                size = each.holdings.pinned_size
                if age == _MOST_HOLDING or pinned + size > budget // 2:
                    each.holdings.release()
                else:
                    pinned += size
        new.holdings = Holdings(max(budget - pinned, 0), new.tracks_gradients)
        self.forwards.append(new)

    def note_return(self, forward: Forward) -> None:
        self._unexamined.append(forward)

    def take_unexamined(self) -> list[Forward]:
        """The calls of the model that have returned since this was last asked."""
        returned, self._unexamined = self._unexamined, []
        return returned

    def split_after(self, last: Forward) -> "Pass":
        """Gives up the later calls, as a pass of their own."""
        end = self.forwards.index(last) + 1
        later, self.forwards = Pass(self.forwards[end:], self.has_backward), self.forwards[:end]
        return later

    def counted(self, besides: Forward | None = None) -> list[Forward]:
        """Those that were trained on, and those of other modules, such as a teacher's or a generator's."""
        if self.record is not None or len(self.forwards) < 2:
            return self.forwards if self.record is None else self.record
        trained = [each for each in self.forwards if each.may_be_reached]
        trained = trained or [each for each in self.forwards if each.tracks_gradients]
        stems = {stem for each in trained for stem in each.numbering.counts}
        wanted = {*trained, besides}
        return [each for each in self.forwards if each in wanted or stems.isdisjoint(each.numbering.counts)]

    def close(self, besides: Forward | None = None) -> list[Forward]:
        """Settles which calls counted, and their tensors' names. These must have been delivered."""
        if self.record is None:
            self.record = counted = list(self.counted(besides))
            offsets: Counter[str] = Counter()
            for at, each in enumerate(counted):
                each.sift()
                if at == MOST_CALLS:
                    offsets += self._passed_over
                if at > 0:
                    offsets.update(counted[at - 1].numbering.counts)
                    each.number_on(offsets)
        return self.record

    def release(self) -> None:
        for each in self.forwards:
            each.holdings.release()
