"""Measures and fetches tensors: at once on the CPU, and from an accelerator some time later."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import attrgetter

import torch

from trialscope import _native
from trialscope._arrays import Reading, measure_number
from trialscope.pytorch._measure.copies import DeviceCopies
from trialscope.pytorch._measure.device import DeviceMeasurer, Receipt
from trialscope.pytorch._measure.groups import DTYPE, chosen, places_by_device
from trialscope.pytorch._measure.moves import Move, TakeMoves
from trialscope.pytorch._measure.samples import HOLDS_NAN
from trialscope.pytorch._measure.streams import QUEUED_TYPES
from trialscope.pytorch._tensors import to_native

_DIVIDED_BY_CORE = frozenset({torch.float32, torch.float16, torch.bfloat16})
_IS_SPARSE = attrgetter("is_sparse")


def is_asynchronous(tensor: torch.Tensor) -> bool:
    """A lazy device, such as XLA's, is not. Its tensors are copied to the CPU one by one."""
    return not tensor.is_cpu and (tensor.is_cuda or tensor.device.type in QUEUED_TYPES)


def _on_host(tensor: torch.Tensor) -> object:
    return to_native(tensor if tensor.is_cpu else tensor.cpu())


def _places_on_devices(tensors: Sequence[torch.Tensor]) -> Sequence[int]:
    parts = [places for places in places_by_device(tensors) if is_asynchronous(tensors[places[0]])]
    return parts[0] if len(parts) == 1 else sorted(at for places in parts for at in places)


def _note_faults(found: dict[int, bool], places: Sequence[int], theirs: dict[int, bool]) -> None:
    found.update({places[at]: has_nan for at, has_nan in theirs.items()})


def _pass_on_moves(deliver: TakeMoves, places: Sequence[int], moves: Iterable[Move]) -> None:
    deliver((places[at], size, distance, is_finite) for at, size, distance, is_finite in moves)


def unscaled(tensor: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    """In float32 at least, since the scale is there to keep a half from underflowing."""
    wide = tensor.detach().to(torch.promote_types(tensor.dtype, torch.float32))
    quotient = wide / scale.to(tensor.device, non_blocking=not tensor.is_cpu)
    return quotient.coalesce() if quotient.is_sparse else quotient


class Measurer:
    """It takes tensors as _tensors.readable gives them."""

    def __init__(self) -> None:
        self.device = DeviceMeasurer()
        self._relaunch = self.device.relauncher.measure

    def measure(self, tensor: torch.Tensor, reading: Reading, scale: torch.Tensor | None = None) -> None:
        """With a loss scale, the figures are those of the tensor divided by it."""
        if self._relaunch(tensor, reading, scale):
            return
        if is_asynchronous(tensor):
            self.device.measure(tensor, reading, scale)
        elif scale is not None:
            self.measure_all((tensor,), (reading,), scale)
        elif tensor.is_sparse:
            reading.measurement = _native.measure(_on_host(tensor.values()), tensor.shape)
        else:
            (reading.measurement,) = _native.measure_all([_on_host(tensor)], torch.get_num_threads())

    def measure_all(
        self, tensors: Sequence[torch.Tensor], readings: Sequence[Reading], scale: torch.Tensor | None = None
    ) -> None:
        """In one call of the core, and one launch on each device."""
        for places in places_by_device(tensors):
            measure = (
                self.device.measure_all if is_asynchronous(tensors[places[0]]) else self._measure_on_host
            )
            measure(chosen(tensors, places), chosen(readings, places), scale)

    def _measure_on_host(
        self, tensors: Sequence[torch.Tensor], readings: Sequence[Reading], scale: torch.Tensor | None
    ) -> None:
        divisor = 1.0 if scale is None else scale.item()
        is_for_core = scale is None or (divisor != 0 and _DIVIDED_BY_CORE.issuperset(map(DTYPE, tensors)))
        if is_for_core and not any(map(_IS_SPARSE, tensors)) and (len(tensors) == 1 or tensors[0].is_cpu):
            found = _native.measure_all(list(map(_on_host, tensors)), torch.get_num_threads(), divisor)
            for reading, measurement in zip(readings, found, strict=True):
                reading.measurement = measurement
        else:  # so that there is one copy at a time
            for tensor, reading in zip(tensors, readings, strict=True):
                self.measure(tensor if scale is None else unscaled(tensor, scale), reading)

    def measure_units(self, tensor: torch.Tensor, axis: int, reading: Reading | None, dead: Reading) -> None:
        """`dead` takes the share of the units along `axis` that are nowhere above 0."""
        if is_asynchronous(tensor):
            self.device.measure_units(tensor, axis, reading, dead)
            return
        capsule = _on_host(tensor)
        if reading is not None:
            (reading.measurement,) = _native.measure_all([capsule], torch.get_num_threads())
        dead.measurement = measure_number(_native.dead_share(capsule, axis))

    def test_all(self, tensors: Sequence[torch.Tensor], found: dict[int, bool]) -> None:
        """`found` takes the places of those that are not finite, with whether each holds NaN."""
        for places in places_by_device(tensors):
            if is_asynchronous(tensors[places[0]]):
                self.device.test_all(chosen(tensors, places), partial(_note_faults, found, places))
                continue
            for at, tensor in zip(places, chosen(tensors, places), strict=True):
                if fault := _native.finiteness(_on_host(tensor.values() if tensor.is_sparse else tensor)):
                    found[at] = fault == HOLDS_NAN

    def measure_number(self, number: torch.Tensor, reading: Reading) -> None:
        self.fetch(number, lambda host: setattr(reading, "measurement", measure_number(host.item())))

    def repeat(self, source: Reading, reading: Reading) -> None:
        if source.is_delivered:
            reading.measurement = source.measurement
        else:
            self.device.repeat(source, reading)

    def fetch(self, tensor: torch.Tensor, deliver: Callable[[torch.Tensor], None]) -> None:
        """Delivers the tensor as it is now, on the CPU."""
        if is_asynchronous(tensor):
            self.device.fetch(tensor, deliver)
        else:
            deliver(tensor if tensor.is_cpu else tensor.cpu())

    @property
    def is_settled(self) -> bool:
        return self.device.is_settled

    def send(self) -> Receipt:
        return self.device.send()

    def settle(self) -> None:
        """Waits until every figure has been delivered."""
        if not self.device.is_settled:
            self.device.wait(self.device.send())

    def settle_if_done(self, device: torch.device) -> None:
        """The loop has just waited for this device's stream, which is therefore idle."""
        if self.device.owes_only(device):
            self.settle()


class Copies:
    """Of dense tensors, or of about one element in each one's stride, wherever they lie."""

    def __init__(self, measurer: Measurer) -> None:
        self._of_host, self._of_devices = _native.Copies(), DeviceCopies(measurer.device)
        self._on_host: Sequence[int] = ()
        self._on_devices: Sequence[int] = ()

    def take(self, tensors: Sequence[torch.Tensor], strides: Sequence[int]) -> None:
        had_devices, self._on_devices = bool(self._on_devices), _places_on_devices(tensors)
        self._on_host = places = sorted({*range(len(tensors))}.difference(self._on_devices))
        capsules = list(map(_on_host, chosen(tensors, places)))
        self._of_host.take(capsules, list(chosen(strides, places)), torch.get_num_threads())
        if self._on_devices or had_devices:
            self._of_devices.take(chosen(tensors, self._on_devices), chosen(strides, self._on_devices))

    def compare(self, tensors: Sequence[torch.Tensor | None], deliver: TakeMoves, tests_all: bool) -> None:
        """It delivers for the host, and later for each device.

        Unless it `tests_all`, only the sampled elements are read, and tested for being finite.
        """
        if places := self._on_devices:
            take = partial(_pass_on_moves, deliver, places) if self._on_host else deliver
            self._of_devices.compare(chosen(tensors, places), take, tests_all)
        if places := self._on_host:
            capsules = [
                None if each is None or is_asynchronous(each) else _on_host(each)
                for each in chosen(tensors, places)
            ]
            found = self._of_host.compare(capsules, tests_all, torch.get_num_threads())
            deliver([(at, *move) for at, move in zip(places, found, strict=True) if move is not None])
