"""Measures tensors on an accelerator. Nothing here waits for it, but for a receipt's `wait`.

A tensor is read by work that is queued at once, on the current stream, so its memory may then be reused.
"""

import importlib
import itertools
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from types import ModuleType
from typing import Protocol, TypeVar

import torch

from trialscope import _native
from trialscope._arrays import Reading, measure_number
from trialscope._messages import warn
from trialscope.pytorch._fingerprints import EXCHANGE, Recent, fingerprint
from trialscope.pytorch._measure import samples, streams
from trialscope.pytorch._measure.groups import chosen
from trialscope.pytorch._measure.operations import Operations
from trialscope.pytorch._measure.samples import HOLDS_NAN, Findings, Form, Scans, TakeFindings, dense, form_of
from trialscope.pytorch._tensors import to_native

T = TypeVar("T")
_MOST_FETCHED_BYTES = 256 << 20  # of pinned memory, beyond which fetching settles early


@cache
def _triton_kernel() -> ModuleType | None:
    try:
        return importlib.import_module("trialscope.pytorch._measure.kernels.first_use")
    except ModuleNotFoundError:
        return None


class _Engine(Protocol):
    """The kernels' Launcher, or Operations. Each reading has its form."""

    def measure(
        self, tensor: torch.Tensor, reading: Reading, divisor: torch.Tensor | None
    ) -> tuple[object, ...] | None: ...
    def measure_all(
        self, tensors: Sequence[torch.Tensor], readings: Sequence[Reading], divisor: torch.Tensor | None
    ) -> None: ...
    def measure_units(
        self, tensor: torch.Tensor, axis: int, reading: Reading | None, take_dead: Callable[[float], None]
    ) -> None: ...
    def copy(self, scans: Scans) -> None: ...
    def compare(self, scans: Scans, tests_all: bool, take: TakeFindings) -> None: ...


class _Launcher(_Engine, Protocol):
    def send(self) -> list[Callable[[], None]]: ...


@dataclass(eq=False)
class Receipt:
    """For figures that are on their way to the host. They are delivered after those of earlier receipts."""

    events: list[streams.Event]
    deliveries: list[Callable[[], None]]


class DeviceMeasurer:
    """The tensors of one call are on one device."""

    def __init__(self) -> None:
        self._uses_triton = True
        self._operations = Operations(self.fetch)
        self._queues: dict[tuple[torch.device, object], streams.Queue] = {}
        self._launchers: dict[streams.Queue, _Launcher] = {}
        self.relauncher = _native.Relauncher(torch.Tensor, EXCHANGE)
        self._plain_groups: Recent[list[Form]] = Recent()
        self._repeats: list[Reading] = []  # each after the one whose measurement it is to share
        self._owing: set[streams.Queue] = set()  # figures that have not been sent
        self._deliveries: list[Callable[[], None]] = []
        self._sent: deque[Receipt] = deque()
        self._fetched_bytes = 0
        self.is_settled = True

    def measure(self, tensor: torch.Tensor, reading: Reading, divisor: torch.Tensor | None) -> None:
        if (read := self._prepared(tensor, reading, divisor)) is not None:
            queue = self._owe(read.device)
            number = None if divisor is None else _number_on(queue.device, divisor)
            launch = self._run(queue, lambda engine: engine.measure(read, reading, number))
            if launch is not None and read is tensor:
                self.relauncher.remember(tensor, divisor, launch)

    def measure_all(
        self, tensors: Sequence[torch.Tensor], readings: Sequence[Reading], divisor: torch.Tensor | None
    ) -> None:
        if (forms := self._forms_if_plain(tensors, divisor is not None)) is not None:
            for reading, form in zip(readings, forms, strict=True):
                reading.form = form
        else:
            pairs = [
                (self._prepared(*each, divisor), each[1]) for each in zip(tensors, readings, strict=True)
            ]
            tensors = [read for read, _ in pairs if read is not None]
            readings = [reading for read, reading in pairs if read is not None]
        if tensors:
            queue = self._owe(tensors[0].device)
            number = None if divisor is None else _number_on(queue.device, divisor)
            self._run(queue, lambda engine: engine.measure_all(tensors, readings, number))

    def measure_units(self, tensor: torch.Tensor, axis: int, reading: Reading | None, dead: Reading) -> None:
        """`dead` takes the share of the units along `axis` that are nowhere above 0."""
        if reading is not None:
            reading.form = form_of(tensor.dtype, tensor.shape)
        axis, ordered = axis % tensor.dim(), dense(tensor)
        if ordered is not tensor:
            axis = samples.memory_order(tensor.stride()).index(axis)
        take = partial(_take_number, dead)
        self._run(self._owe(tensor.device), lambda engine: engine.measure_units(ordered, axis, reading, take))

    def test_all(self, tensors: Sequence[torch.Tensor], deliver: Callable[[dict[int, bool]], None]) -> None:
        """Delivers the places of those that are not finite, with whether each holds NaN."""
        places: Sequence[int] = range(len(tensors))
        if self._forms_if_plain(tensors, False) is None:
            read = list(map(samples.real, tensors))
            tensors = chosen(read, places := [at for at in places if read[at].numel()])
        if tensors:
            self.compare(Scans(tensors), True, partial(_take_faults, places, deliver))

    def copy(self, scans: Scans) -> None:
        self._run(self._queue_of(scans.tensors[0].device), lambda engine: engine.copy(scans))

    def compare(self, scans: Scans, tests_all: bool, take: TakeFindings) -> None:
        self._run(self._owe(scans.tensors[0].device), lambda engine: engine.compare(scans, tests_all, take))

    def fetch(self, tensor: torch.Tensor, deliver: Callable[[torch.Tensor], None]) -> None:
        self._owe(tensor.device)
        self._deliveries.append(partial(deliver, streams.to_host(tensor.detach())))
        self._fetched_bytes += tensor.nbytes
        if self._fetched_bytes > _MOST_FETCHED_BYTES:
            self.wait(self.send())

    def repeat(self, source: Reading, reading: Reading) -> None:
        """Of one whose figures are owed."""
        self._repeats += source, reading
        self.is_settled = False

    def send(self) -> Receipt:
        """Starts all that has been measured on its way to the host."""
        sent = [self._launchers[queue].send() for queue in self._owing if queue in self._launchers]
        events = [streams.mark(queue.stream) for queue in self._owing]
        receipt = Receipt(
            events, [*itertools.chain(*sent), *self._deliveries, partial(_repeat, self._repeats)]
        )
        self._owing, self._deliveries, self._repeats, self._fetched_bytes = set(), [], [], 0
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
        """What Ctrl-C has cut short is delivered again, since the run needs its figures in order to close."""
        receipt, done = self._sent[0], 0
        try:
            self._sent.popleft()
            self.is_settled = not (self._sent or self._owing or self._repeats)
            for deliver in receipt.deliveries:
                deliver()
                done += 1
        except (KeyboardInterrupt, SystemExit):
            del receipt.deliveries[:done]
            if receipt not in self._sent:
                self._sent.appendleft(receipt)
            self.is_settled = False
            raise

    def _queue_of(self, device: torch.device) -> streams.Queue:
        if (queue := self._queues.get(key := (device, streams.handle(device)))) is None:
            queue = self._queues[key] = streams.Queue(device, streams.current(device), key[1])
        return queue

    def _owe(self, device: torch.device) -> streams.Queue:
        self._owing.add(queue := self._queue_of(device))
        self.is_settled = False
        return queue

    def _forms_if_plain(self, tensors: Sequence[torch.Tensor], is_divided: bool) -> list[Form] | None:
        """If an engine takes all of them as they are."""
        key = fingerprint(tensors), is_divided
        if (forms := self._plain_groups.get(key)) is None:
            forms = [form_of(each.dtype, each.shape, is_divided) for each in tensors]
            if not all(each.is_plain for each in forms) or any(
                each.is_sparse or not samples.is_dense(each) for each in tensors
            ):
                return None
            if key[0] is not None:
                self._plain_groups.put(key, forms)
        return forms

    def _prepared(
        self, tensor: torch.Tensor, reading: Reading, divisor: torch.Tensor | None
    ) -> torch.Tensor | None:
        """As an engine takes it. None if the host is to measure it."""
        reading.form = form = form_of(tensor.dtype, tensor.shape, divisor is not None)
        if form.is_plain and not tensor.is_sparse:
            return dense(tensor)
        if form.size > 1 and not tensor.is_sparse:
            return dense(tensor.detach().to(torch.complex64 if tensor.is_mps else torch.complex128).abs())
        self._measure_on_host(tensor.detach(), reading, divisor)
        return None

    def _run(self, queue: streams.Queue, work: Callable[[_Engine], T]) -> T:
        try:
            if self._uses_triton and (launcher := self._launchers.get(queue) or self._new_launcher(queue)):
                return work(launcher)
        except Exception as error:  # such as no C compiler, a GPU that is too old, or a wrong figure
            self._uses_triton = False
            self.relauncher.forget()
            warn(f"Triton failed ({error!r:.200}), so tensors are measured by slower torch operations.")
        return work(self._operations)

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


def _take_faults(places: Sequence[int], deliver: Callable[[dict[int, bool]], None], found: Findings) -> None:
    deliver({at: fault == HOLDS_NAN for at, fault in zip(places, found.faults, strict=True) if fault})


def _repeat(pairs: list[Reading]) -> None:
    for source, reading in zip(pairs[::2], pairs[1::2], strict=True):
        reading.measurement = source.measurement
