"""Measures tensors on an accelerator. Nothing here waits for it, but for a receipt's `wait`.

A tensor is read by work that is queued at once, on the current stream, so its memory may then be reused.
"""

import importlib
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from types import ModuleType
from typing import Protocol

import torch

from trialscope import _native
from trialscope._arrays import Reading, measure_number
from trialscope._messages import warn
from trialscope.pytorch._measure import samples, streams
from trialscope.pytorch._measure.moves import Move, TakeMoves
from trialscope.pytorch._measure.operations import Operations
from trialscope.pytorch._measure.samples import Finding, Scan, TakeFindings, Taker, dense
from trialscope.pytorch._tensors import HELD_DTYPES, to_native

_MOST_FETCHED_BYTES = 256 << 20  # of pinned memory, beyond which fetching settles early
_NAMES = {dtype: str(dtype).removeprefix("torch.") for dtype in HELD_DTYPES}
_NAMES_ONCE_DIVIDED = {
    dtype: name if name.startswith(("complex", "float64")) else "float32" for dtype, name in _NAMES.items()
}
_COMPLEX = torch.complex64, torch.complex128


@cache
def _triton_kernel() -> ModuleType | None:
    try:
        return importlib.import_module("trialscope.pytorch._measure.kernels.first_use")
    except ModuleNotFoundError:
        return None


class _Engine(Protocol):
    """The kernels' Launcher, or Operations."""

    def measure(
        self, tensors: Sequence[torch.Tensor], takers: Sequence[Taker], divisor: torch.Tensor | None
    ) -> None: ...
    def measure_units(
        self, tensor: torch.Tensor, axis: int, takers: Sequence[Taker], take_dead: Callable[[float], None]
    ) -> None: ...
    def copy(self, scans: Sequence[Scan]) -> None: ...
    def compare(self, scans: Sequence[Scan], tests_all: bool, take: TakeFindings) -> None: ...


class _Launcher(_Engine, Protocol):
    def send(self) -> list[Callable[[], None]]: ...


@dataclass(eq=False)
class Receipt:
    """For figures that are on their way to the host. They are delivered after those of earlier receipts."""

    events: list[streams.Event]
    deliveries: list[Callable[[], None]]


def _real(tensor: torch.Tensor) -> torch.Tensor:
    """Dense, and with a complex number as two."""
    if tensor.is_sparse:
        tensor = tensor.detach().values()
    return dense(torch.view_as_real(tensor.detach()) if tensor.dtype in _COMPLEX else tensor)


def _by_device(scans: Iterable[tuple[int, Scan]]) -> dict[torch.device, dict[int, Scan]]:
    found: dict[torch.device, dict[int, Scan]] = {}
    for at, scan in scans:
        if scan.tensor.numel():
            found.setdefault(scan.tensor.device, {})[at] = scan
    return found


def _form(tensor: torch.Tensor) -> tuple[torch.device, torch.dtype, torch.Size, tuple[int, ...]]:
    return tensor.device, tensor.dtype, tensor.shape, tensor.stride()


class DeviceCopies:
    """Of tensors, or of an even sample of each. It keeps its memory from one `take` to the next."""

    def __init__(self, measurer: "DeviceMeasurer") -> None:
        self._measurer = measurer
        self._forms: list[tuple[torch.device, torch.dtype, torch.Size, tuple[int, ...]]] = []
        self._asked: list[int] = []
        self._strides: list[int] = []
        self._copies: list[torch.Tensor] = []

    def take(self, tensors: Sequence[torch.Tensor], strides: Sequence[int]) -> None:
        """About one element in each tensor's stride is copied."""
        forms, real = [_form(each) for each in tensors], [_real(each) for each in tensors]
        if forms != self._forms or list(strides) != self._asked:
            self._forms, self._copies = [], []
            self._allocate(real, strides)
            self._forms, self._asked = forms, list(strides)
        for device, scans in _by_device(enumerate(map(Scan, real, self._copies, self._strides))).items():
            self._measurer.copy(device, list(scans.values()))

    def whole(self, place: int) -> torch.Tensor | None:
        """The copy of one whose stride was 1, in its shape, until the next `take`."""
        if self._asked[place] != 1:
            return None
        (_, dtype, shape, strides), copy = self._forms[place], self._copies[place]
        order = samples.memory_order(strides)
        ordered = (copy.view(dtype) if dtype in _COMPLEX else copy).view([shape[axis] for axis in order])
        return ordered.permute([order.index(axis) for axis in range(len(order))])

    def compare(self, tensors: Sequence[torch.Tensor | None], deliver: TakeMoves, tests_all: bool) -> None:
        """Unless it `tests_all`, only the sampled elements are read, and tested for being finite."""
        scans = [
            (at, Scan(_real(tensor), self._copies[at], self._strides[at]))
            for at, tensor in enumerate(tensors)
            if tensor is not None and _form(tensor) == self._forms[at]
        ]
        self._measurer.scan(
            scans, tests_all, lambda found: deliver({at: Move(*each[:3]) for at, each in found.items()})
        )

    def _allocate(self, tensors: list[torch.Tensor], strides: Sequence[int]) -> None:
        pairs = zip(tensors, strides, strict=True)
        self._strides = [max(min(stride, each.numel() // samples.RUN), 1) for each, stride in pairs]
        sizes = map(samples.sample_size, (each.numel() for each in tensors), self._strides)
        with torch.inference_mode(False):  # or they could not be written outside that mode
            self._copies = [each.detach().new_empty(size) for each, size in zip(tensors, sizes, strict=True)]


class DeviceMeasurer:
    def __init__(self) -> None:
        self._uses_triton = True
        self._operations = Operations(self.fetch)
        self._queues: dict[tuple[torch.device, object], streams.Queue] = {}
        self._launchers: dict[streams.Queue, _Launcher] = {}
        self._owing: set[streams.Queue] = set()  # figures that have not been sent
        self._deliveries: list[Callable[[], None]] = []
        self._sent: deque[Receipt] = deque()
        self._fetched_bytes = 0
        self.is_settled = True

    def measure_all(
        self, tensors: Sequence[torch.Tensor], readings: Sequence[Reading], divisor: torch.Tensor | None
    ) -> None:
        names = _NAMES if divisor is None else _NAMES_ONCE_DIVIDED
        groups: dict[torch.device, tuple[list[torch.Tensor], list[Taker]]] = {}
        for tensor, reading in zip(tensors, readings, strict=True):
            dtype, shape = tensor.dtype, tensor.shape
            if tensor.is_sparse or 0 in shape or (dtype in _COMPLEX and shape.numel() == 1):
                self._measure_on_host(tensor.detach(), reading, divisor)
                continue
            if dtype in _COMPLEX:
                tensor = tensor.detach().to(torch.complex64 if tensor.is_mps else torch.complex128).abs()
            if (group := groups.get(device := tensor.device)) is None:
                group = groups[device] = [], []
            group[0].append(dense(tensor))
            group[1].append((reading, names[dtype], shape))
        for device, group in groups.items():
            self._measure(device, *group, None if divisor is None else _number_on(device, divisor))

    def measure_units(self, tensor: torch.Tensor, axis: int, reading: Reading | None, dead: Reading) -> None:
        """`dead` takes the share of the units along `axis` that are nowhere above 0."""
        takers = () if reading is None else ((reading, _NAMES[tensor.dtype], tensor.shape),)
        axis, ordered = axis % tensor.dim(), dense(tensor)
        if ordered is not tensor:
            axis = samples.memory_order(tensor.stride()).index(axis)
        take = partial(_take_number, dead)
        self._run(self._owe(tensor.device), lambda engine: engine.measure_units(ordered, axis, takers, take))

    def test_all(self, tensors: Sequence[torch.Tensor], deliver: Callable[[dict[int, bool]], None]) -> None:
        """Delivers the places of those that are not finite, with whether each holds NaN."""
        self.scan(
            [(at, Scan(_real(each))) for at, each in enumerate(tensors)],
            True,
            lambda found: deliver({at: each.has_nan for at, each in found.items() if not each.is_finite}),
        )

    def scan(
        self,
        scans: Sequence[tuple[int, Scan]],
        tests_all: bool,
        deliver: Callable[[dict[int, Finding]], None],
    ) -> None:
        found = dict.fromkeys((at for at, _ in scans), Finding(0, 0, True, False))
        for device, own in _by_device(scans).items():
            self._compare(device, own, tests_all, found)
        self.then(lambda: deliver(found))

    def copy(self, device: torch.device, scans: Sequence[Scan]) -> None:
        self._run(self._queue_of(device), lambda engine: engine.copy(scans))

    def fetch(self, tensor: torch.Tensor, deliver: Callable[[torch.Tensor], None]) -> None:
        self._owe(tensor.device)
        self._deliveries.append(partial(deliver, streams.to_host(tensor.detach())))
        self._fetched_bytes += tensor.nbytes
        if self._fetched_bytes > _MOST_FETCHED_BYTES:
            self.wait(self.send())

    def then(self, work: Callable[[], None]) -> None:
        """Once all that has been asked for so far is delivered."""
        if self.is_settled:
            work()
        else:
            self._deliveries.append(work)

    def send(self) -> Receipt:
        """Starts all that has been measured on its way to the host."""
        sent = [self._launchers[queue].send() for queue in self._owing if queue in self._launchers]
        events = [streams.mark(queue.stream) for queue in self._owing]
        receipt = Receipt(events, [*itertools.chain(*sent), *self._deliveries])
        self._owing, self._deliveries, self._fetched_bytes = set(), [], 0
        self._sent.append(receipt)
        return receipt

    def has_arrived(self, receipt: Receipt) -> bool:
        """If so, its figures are delivered."""
        while receipt in self._sent and all(each.query() for each in self._sent[0].events):
            self._deliver_first()
        return receipt not in self._sent

    def wait(self, receipt: Receipt) -> None:
        """Never for the whole device. A receive on NCCL's stream may end only after this worker goes on."""
        while not self.has_arrived(receipt):
            for event in self._sent[0].events:
                _native.uncounted(event.synchronize)
            self._deliver_first()

    def owes_only(self, device: torch.device) -> bool:
        """Whether all that has not been sent is on this device's current stream."""
        return self._owing <= {self._queue_of(device)}

    def _deliver_first(self) -> None:
        receipt = self._sent.popleft()
        self.is_settled = not (self._sent or self._owing or self._deliveries)
        for deliver in receipt.deliveries:
            deliver()

    def _queue_of(self, device: torch.device) -> streams.Queue:
        if (queue := self._queues.get(key := (device, streams.handle(device)))) is None:
            queue = self._queues[key] = streams.Queue(device, streams.current(device), key[1])
        return queue

    def _owe(self, device: torch.device) -> streams.Queue:
        self._owing.add(queue := self._queue_of(device))
        self.is_settled = False
        return queue

    def _measure(
        self,
        device: torch.device,
        tensors: list[torch.Tensor],
        takers: list[Taker],
        divisor: torch.Tensor | None,
    ) -> None:
        self._run(self._owe(device), lambda engine: engine.measure(tensors, takers, divisor))

    def _compare(
        self, device: torch.device, scans: dict[int, Scan], tests_all: bool, found: dict[int, Finding]
    ) -> None:
        places, listed = list(scans), list(scans.values())

        def take(findings: Sequence[Finding]) -> None:
            found.update(zip(places, findings, strict=True))

        self._run(self._owe(device), lambda engine: engine.compare(listed, tests_all, take))

    def _run(self, queue: streams.Queue, work: Callable[[_Engine], None]) -> None:
        try:
            if self._uses_triton and (launcher := self._launchers.get(queue) or self._new_launcher(queue)):
                work(launcher)
                return
        except Exception as error:  # such as no C compiler, a GPU that is too old, or a wrong figure
            self._uses_triton = False
            warn(f"Triton failed ({error!r:.200}), so tensors are measured by slower torch operations.")
        work(self._operations)

    def _new_launcher(self, queue: streams.Queue) -> _Launcher | None:
        """On the CPU, the kernels run in Triton's interpreter."""
        if queue.device.type not in ("cuda", "cpu") or (kernels := _triton_kernel()) is None:
            return None
        self._launchers[queue] = kernels.launcher_for(queue)
        return self._launchers[queue]

    def _measure_on_host(self, tensor: torch.Tensor, reading: Reading, divisor: torch.Tensor | None) -> None:
        shape, values = tensor.shape, tensor.values() if tensor.is_sparse else tensor
        if divisor is not None:
            values = (values if values.itemsize > 4 else values.float()) / _number_on(values.device, divisor)
        self.fetch(
            values, lambda host: setattr(reading, "measurement", _native.measure(to_native(host), shape))
        )


def _number_on(device: torch.device, number: torch.Tensor) -> torch.Tensor:
    if number.dtype is torch.float32 and number.device == device and not number.requires_grad:
        return number
    return number.detach().to(device, torch.float32, non_blocking=True)


def _take_number(reading: Reading, number: float) -> None:
    reading.measurement = measure_number(number)
