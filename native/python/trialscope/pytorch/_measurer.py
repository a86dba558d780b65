"""Measures and fetches tensors: at once on the CPU, and from an accelerator some time later."""

from collections.abc import Callable, Sequence

import torch

from trialscope import _native
from trialscope._arrays import Reading, measure_number
from trialscope.pytorch._measure.device import DeviceCopies, DeviceMeasurer, Receipt
from trialscope.pytorch._measure.moves import Move, TakeMoves
from trialscope.pytorch._measure.streams import QUEUED_TYPES
from trialscope.pytorch._tensors import to_native

_HOLDS_NAN = 2
_DIVIDED_BY_CORE = (torch.float32, torch.float16, torch.bfloat16)


def is_asynchronous(tensor: torch.Tensor) -> bool:
    """A lazy device, such as XLA's, is not. Its tensors are copied to the CPU one by one."""
    return not tensor.is_cpu and (tensor.is_cuda or tensor.device.type in QUEUED_TYPES)


def _on_host(tensor: torch.Tensor) -> object:
    return to_native(tensor if tensor.is_cpu else tensor.cpu())


def _places_on_devices(tensors: Sequence[torch.Tensor]) -> list[int]:
    return [at for at, each in enumerate(tensors) if is_asynchronous(each)]


def unscaled(tensor: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    """In float32 at least, since the scale is there to keep a half from underflowing."""
    wide = tensor.detach().to(torch.promote_types(tensor.dtype, torch.float32))
    quotient = wide / scale.to(tensor.device, non_blocking=not tensor.is_cpu)
    return quotient.coalesce() if quotient.is_sparse else quotient


class Measurer:
    """It takes tensors as _tensors.readable gives them."""

    def __init__(self) -> None:
        self.device = DeviceMeasurer()

    def measure(self, tensor: torch.Tensor, reading: Reading, scale: torch.Tensor | None = None) -> None:
        """With a loss scale, the figures are those of the tensor divided by it."""
        if is_asynchronous(tensor):
            self.device.measure_all((tensor,), (reading,), scale)
        elif scale is not None:
            divisor = scale.item()
            if divisor and tensor.dtype in _DIVIDED_BY_CORE and not tensor.is_sparse:
                threads = torch.get_num_threads()
                (reading.measurement,) = _native.measure_all([_on_host(tensor)], threads, divisor)
            else:
                self.measure(unscaled(tensor, scale), reading)
        elif tensor.is_sparse:
            reading.measurement = _native.measure(_on_host(tensor.values()), tensor.shape)
        else:
            (reading.measurement,) = _native.measure_all([_on_host(tensor)], torch.get_num_threads())

    def measure_all(
        self, tensors: Sequence[torch.Tensor], readings: Sequence[Reading], scale: torch.Tensor | None = None
    ) -> None:
        """In one call of the core, and one launch on each device."""
        on_devices: list[int] = []
        capsules, takers = [], []
        for at, tensor in enumerate(tensors):
            if is_asynchronous(tensor):
                on_devices.append(at)
            elif scale is None and tensor.is_cpu and not tensor.is_sparse:
                capsules.append(to_native(tensor))
                takers.append(readings[at])
            else:
                self.measure(tensor, readings[at], scale)
        if on_devices:
            chosen = [tensors[at] for at in on_devices], [readings[at] for at in on_devices]
            self.device.measure_all(*chosen, scale)
        for at, measurement in enumerate(_native.measure_all(capsules, torch.get_num_threads())):
            takers[at].measurement = measurement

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
        on_devices = _places_on_devices(tensors)
        if on_devices:
            self.device.test_all(
                [tensors[at] for at in on_devices],
                lambda theirs: found.update({on_devices[at]: each for at, each in theirs.items()}),
            )
        for at, tensor in enumerate(tensors) if len(on_devices) < len(tensors) else ():
            if not is_asynchronous(tensor) and (
                kind := _native.finiteness(_on_host(tensor.values() if tensor.is_sparse else tensor))
            ):
                found[at] = kind == _HOLDS_NAN

    def measure_number(self, number: torch.Tensor, reading: Reading) -> None:
        self.fetch(number, lambda host: setattr(reading, "measurement", measure_number(host.item())))

    def repeat(self, source: Reading, reading: Reading) -> None:
        if hasattr(source, "measurement"):
            reading.measurement = source.measurement
        else:
            self.device.then(lambda: setattr(reading, "measurement", source.measurement))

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
        self._on_host: list[int] = []
        self._on_devices: list[int] = []

    def take(self, tensors: Sequence[torch.Tensor], strides: Sequence[int]) -> None:
        had_devices, self._on_devices = bool(self._on_devices), _places_on_devices(tensors)
        self._on_host = sorted({*range(len(tensors))}.difference(self._on_devices))
        capsules = [_on_host(tensors[at]) for at in self._on_host]
        self._of_host.take(capsules, [strides[at] for at in self._on_host], torch.get_num_threads())
        if places := self._on_devices:
            self._of_devices.take([tensors[at] for at in places], [strides[at] for at in places])
        elif had_devices:
            self._of_devices.take([], [])

    def compare(self, tensors: Sequence[torch.Tensor | None], deliver: TakeMoves, tests_all: bool) -> None:
        """It may deliver twice: for the host, and later for the devices.

        Unless it `tests_all`, only the sampled elements are read, and tested for being finite.
        """
        if places := self._on_devices:
            self._of_devices.compare(
                [tensors[at] for at in places],
                lambda moves: deliver({places[at]: each for at, each in moves.items()}),
                tests_all,
            )
        if self._on_host:
            capsules = [
                None if (each := tensors[at]) is None or is_asynchronous(each) else _on_host(each)
                for at in self._on_host
            ]
            found = self._of_host.compare(capsules, tests_all, torch.get_num_threads())
            moves = zip(self._on_host, found, strict=True)
            deliver({at: Move._make(move) for at, move in moves if move is not None})
