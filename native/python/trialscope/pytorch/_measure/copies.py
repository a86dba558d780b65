"""Earlier values of tensors on accelerators, and how far those have moved since."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import eq, is_, not_
from typing import Any, NamedTuple, cast

import torch

from trialscope.pytorch._fingerprints import fingerprint
from trialscope.pytorch._measure import samples
from trialscope.pytorch._measure.device import DeviceMeasurer
from trialscope.pytorch._measure.groups import DEVICE, DTYPE, SHAPE, chosen, places_by_device
from trialscope.pytorch._measure.moves import TakeMoves
from trialscope.pytorch._measure.samples import COMPLEX, Findings, Scans, real

_TRAITS: tuple[Callable[[torch.Tensor], object], ...] = (
    DEVICE,
    DTYPE,
    SHAPE,
    torch.Tensor.stride,
)  # two tensors that share these have each element in one place


class _Group(NamedTuple):
    """Of those on one device that are not empty."""

    places: Sequence[int]
    copies: Sequence[torch.Tensor]
    strides: Sequence[int]


def _take_moves(places: Sequence[int], deliver: TakeMoves, found: Findings) -> None:
    deliver(zip(places, found.sizes, found.distances, map(not_, found.faults), strict=True))


class DeviceCopies:
    """Of tensors, or of an even sample of each. It keeps its memory from one `take` to the next."""

    _fingerprint: bytes | None  # of the last tensors that had the copies' forms

    def __init__(self, measurer: DeviceMeasurer) -> None:
        self._measurer = measurer
        self._forget()

    def take(self, tensors: Sequence[torch.Tensor], strides: Sequence[int]) -> None:
        """About one element in each tensor's stride is copied."""
        if list(strides) != self._asked or not self._have_same_forms(tensors):
            self._allocate(tensors, strides)
        for places, copies, own_strides in self._groups:
            self._measurer.copy(Scans(self._as_read(chosen(tensors, places)), copies, own_strides))

    def whole(self, place: int) -> torch.Tensor | None:
        """The copy of one whose stride was 1, in its shape, until the next `take`."""
        if self._asked[place] != 1:
            return None
        (_, dtype, shape, strides), copy = (each[place] for each in self._traits), self._copies[place]
        order = samples.memory_order(strides)
        ordered = (copy.view(dtype) if dtype in COMPLEX else copy).view([shape[axis] for axis in order])
        return ordered.permute([order.index(axis) for axis in range(len(order))])

    def compare(self, tensors: Sequence[torch.Tensor | None], deliver: TakeMoves, tests_all: bool) -> None:
        """It delivers for each device. Unless it `tests_all`, only the sampled elements are read."""
        given = cast(Sequence[torch.Tensor], tensors)
        groups = self._groups
        if type(None) in map(type, tensors) or not self._have_same_forms(given):
            groups = self._grouped([at for at, each in enumerate(tensors) if self._has_form(each, at)])
        for places, copies, strides in groups:
            scans = Scans(self._as_read(chosen(given, places)), copies, strides)
            self._measurer.compare(scans, tests_all, partial(_take_moves, places, deliver))

    def _have_same_forms(self, tensors: Sequence[torch.Tensor]) -> bool:
        if (now := fingerprint(tensors)) is not None and now == self._fingerprint:
            return True
        are_same = len(tensors) == len(self._asked) and all(
            all(map(eq, map(trait, tensors), known))
            for trait, known in zip(_TRAITS, self._traits, strict=True)
        )
        self._fingerprint = now if are_same else None
        return are_same

    def _has_form(self, tensor: torch.Tensor | None, at: int) -> bool:
        return tensor is not None and [each(tensor) for each in _TRAITS] == [
            each[at] for each in self._traits
        ]

    def _as_read(self, tensors: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
        return tensors if self._are_read_in_place else list(map(real, tensors))

    def _grouped(self, places: Sequence[int]) -> list[_Group]:
        places = [at for at in places if self._copies[at].numel()]
        parts = [chosen(places, each) for each in places_by_device(chosen(self._copies, places))]
        return [_Group(each, chosen(self._copies, each), chosen(self._strides, each)) for each in parts]

    def _forget(self) -> None:
        self._asked: list[int] = []
        self._fingerprint = None
        self._traits: list[list[Any]] = [[] for _ in _TRAITS]
        self._groups: list[_Group] = []
        self._copies: list[torch.Tensor] = []
        self._strides: list[int] = []
        self._are_read_in_place = True

    def _allocate(self, tensors: Sequence[torch.Tensor], strides: Sequence[int]) -> None:
        self._forget()  # which frees the old copies first
        read = list(map(real, tensors))
        self._are_read_in_place = all(map(is_, read, tensors))
        pairs = zip(read, strides, strict=True)
        self._strides = [max(min(stride, each.numel() // samples.RUN), 1) for each, stride in pairs]
        sizes = map(samples.sample_size, (each.numel() for each in read), self._strides)
        with torch.inference_mode(False):  # or they could not be written outside that mode
            self._copies = [each.detach().new_empty(size) for each, size in zip(read, sizes, strict=True)]
        self._groups = self._grouped(range(len(read)))
        self._traits = [list(map(trait, tensors)) for trait in _TRAITS]
        self._asked = list(strides)
