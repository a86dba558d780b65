"""Measures tensors on an accelerator. Nothing here waits for it, but for a receipt's `wait`."""

import importlib
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cache, partial
from types import ModuleType

import torch
from torch.cuda import Stream

from trialscope import _native
from trialscope._arrays import Reading, measure_number
from trialscope._device_figures import ROW_WIDTH
from trialscope._messages import warn
from trialscope.pytorch._measure import figures, streams
from trialscope.pytorch._measure.moves import Move, TakeMoves
from trialscope.pytorch._tensors import dtype_name, to_native

_ROWS_PER_SLAB = 128
_MOST_FETCHED_BYTES = 256 << 20  # of pinned memory, beyond which fetching settles early
_Queue = tuple[torch.device, Stream | None]


def _on(device: torch.device) -> AbstractContextManager[object]:
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()


@cache
def _triton_kernel() -> ModuleType | None:
    try:
        return importlib.import_module("trialscope.pytorch._measure.triton_kernel")
    except ImportError:
        return None


def _in_memory_order(tensor: torch.Tensor) -> torch.Tensor:
    """Statistics do not depend on order, so a channels-last or transposed tensor needs no copy."""
    if tensor.is_contiguous():
        return tensor
    return tensor.permute(sorted(range(tensor.dim()), key=tensor.stride, reverse=True)).contiguous()


@dataclass
class _Slab:
    rows: torch.Tensor
    takers: list[tuple[Reading, str, torch.Size]] = field(default_factory=list)

    def deliver(self, host: torch.Tensor) -> None:
        for (reading, dtype, shape), row in zip(self.takers, host.numpy(), strict=True):
            reading.measurement = _native.from_device(dtype, shape, row)


@dataclass(eq=False)
class Receipt:
    """For figures that are on their way to the host. They are delivered after those of earlier receipts."""

    events: list[streams.Event]
    deliveries: list[Callable[[], None]]


class DeviceCopies:
    """Of tensors, or of an even sample of each. It keeps its memory from one `take` to the next."""

    def __init__(self, measurer: "DeviceMeasurer") -> None:
        self._measurer = measurer
        self._copies: list[torch.Tensor] = []
        self._forms: list[object] = []
        self._strides: Sequence[int] = ()

    def take(self, tensors: Sequence[torch.Tensor], strides: Sequence[int]) -> None:
        """About one element in each tensor's stride is copied."""
        self._strides, self._forms = strides, [(each.device, each.dtype, each.shape) for each in tensors]
        self._copies = [self._sample(at, each).clone() for at, each in enumerate(tensors)]

    def whole(self, place: int) -> torch.Tensor | None:
        """The copy of one whose stride was 1, in its shape, until the next `take`."""
        return self._copies[place] if self._strides[place] == 1 else None

    def compare(self, tensors: Sequence[torch.Tensor | None], deliver: TakeMoves, tests_all: bool) -> None:
        """Unless it `tests_all`, only the sampled elements are read, and tested for being finite."""
        moves: dict[int, Move] = {}

        def take(place: int, host: torch.Tensor) -> None:
            size, distance, is_finite = host.tolist()
            moves[place] = Move(size, distance, bool(is_finite))

        for at, tensor in enumerate(tensors):
            if tensor is not None and (tensor.device, tensor.dtype, tensor.shape) == self._forms[at]:
                wide = torch.promote_types(tensor.dtype if tensor.itemsize > 1 else torch.half, torch.float32)
                old, new = self._copies[at].to(wide), self._sample(at, tensor).to(wide)
                is_finite = (tensor.to(wide) if tests_all else new).isfinite().all()
                found = torch.stack([old.norm(), (new - old).norm(), is_finite])
                self._measurer.fetch(found, partial(take, at))
        self._measurer.then(lambda: deliver(moves))

    def _sample(self, place: int, tensor: torch.Tensor) -> torch.Tensor:
        return tensor if self._strides[place] == 1 else tensor.reshape(-1)[:: self._strides[place]]


class DeviceMeasurer:
    def __init__(self) -> None:
        self._uses_triton = True
        self._slabs: dict[_Queue, list[_Slab]] = {}
        self._queues: set[_Queue] = set()  # that owe figures which have not been sent
        self._deliveries: list[Callable[[], None]] = []
        self._sent: deque[Receipt] = deque()
        self._fetched_bytes = 0
        self.is_settled = True

    def measure_all(
        self, tensors: Sequence[torch.Tensor], readings: Sequence[Reading], divisor: torch.Tensor | None
    ) -> None:
        for tensor, reading in zip(tensors, readings, strict=True):
            if divisor is None:
                self._measure(tensor, reading)
            else:
                wide = tensor.float() if tensor.dtype is torch.float16 else tensor
                unscaled = wide / divisor.to(tensor.device, non_blocking=True)
                self._measure(unscaled.coalesce() if unscaled.is_sparse else unscaled, reading)

    def measure_units(self, tensor: torch.Tensor, axis: int, reading: Reading | None, dead: Reading) -> None:
        """`dead` takes the share of the units along `axis` that are nowhere above 0."""
        if reading is not None:
            self._measure(tensor, reading)
        others = [each for each in range(tensor.dim()) if each != axis]
        share = (tensor.amax(others) <= 0).mean(dtype=torch.float32)
        self.fetch(share, lambda host: setattr(dead, "measurement", measure_number(host.item())))

    def test_all(self, tensors: Sequence[torch.Tensor], deliver: Callable[[dict[int, bool]], None]) -> None:
        """Delivers the places of those that are not finite, with whether each holds NaN."""
        found: dict[int, bool] = {}

        def take(place: int, host: torch.Tensor) -> None:
            is_finite, has_nan = host.tolist()
            if not is_finite:
                found[place] = has_nan

        for at, tensor in enumerate(tensors):
            values = tensor.values() if tensor.is_sparse else tensor
            values = values.float() if values.itemsize == 1 else values
            self.fetch(torch.stack([values.isfinite().all(), values.isnan().any()]), partial(take, at))
        self.then(lambda: deliver(found))

    def fetch(self, tensor: torch.Tensor, deliver: Callable[[torch.Tensor], None]) -> None:
        self._owe(tensor.device)
        self._deliveries.append(partial(deliver, tensor.to("cpu", non_blocking=True, copy=True)))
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
        copies: list[Callable[[], None]] = []
        for (_, stream), slabs in self._slabs.items():
            with nullcontext() if stream is None else torch.cuda.stream(stream):
                for slab in slabs:
                    host = slab.rows[: len(slab.takers)].to("cpu", non_blocking=True, copy=True)
                    copies.append(partial(slab.deliver, host))
        receipt = Receipt([streams.mark(stream) for _, stream in self._queues], copies + self._deliveries)
        self._slabs, self._queues, self._deliveries, self._fetched_bytes = {}, set(), [], 0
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
                event.synchronize()
            self._deliver_first()

    def owes_only(self, device: torch.device) -> bool:
        """Whether all that has not been sent is on this device's current stream."""
        return self._queues <= {(device, streams.current(device))}

    def _deliver_first(self) -> None:
        receipt = self._sent.popleft()
        self.is_settled = not (self._sent or self._queues or self._deliveries)
        for deliver in receipt.deliveries:
            deliver()

    def _owe(self, device: torch.device) -> _Queue:
        self._queues.add(queue := (device, streams.current(device)))
        self.is_settled = False
        return queue

    def _measure(self, tensor: torch.Tensor, reading: Reading) -> None:
        if tensor.is_sparse or tensor.numel() <= ROW_WIDTH:  # it is smaller than its figures
            shape = tensor.shape
            self.fetch(
                tensor.values() if tensor.is_sparse else tensor,
                lambda host: setattr(reading, "measurement", _native.measure(to_native(host), shape)),
            )
        else:
            self._reduce(tensor, reading)

    def _reduce(self, tensor: torch.Tensor, reading: Reading) -> None:
        device = tensor.device
        queue = self._owe(device)
        slabs = self._slabs.setdefault(queue, [])
        if not slabs or len(slabs[-1].takers) == _ROWS_PER_SLAB:
            with torch.inference_mode(False):  # or it could not be written outside that mode
                shape = _ROWS_PER_SLAB, ROW_WIDTH
                slabs.append(_Slab(torch.zeros(shape, dtype=torch.int32, device=device)))
        rows, row = slabs[-1].rows, len(slabs[-1].takers)
        ordered = _in_memory_order(tensor)
        if not self._launch(ordered, rows, row):
            figures.fill_row(ordered, rows[row])
        slabs[-1].takers.append((reading, dtype_name(tensor), tensor.shape))

    def _launch(self, tensor: torch.Tensor, rows: torch.Tensor, row: int) -> bool:
        kernel = _triton_kernel() if self._uses_triton else None
        if kernel is None or tensor.dtype not in kernel.DTYPES:
            return False
        try:
            with _on(tensor.device):
                kernel.fill_row(tensor, rows, row)
        except Exception as error:  # such as no C compiler, or a GPU that is too old for it
            self._uses_triton = False
            warn(f"Triton failed ({error!r:.200}), so tensors are measured by slower torch operations.")
        return self._uses_triton
