"""Measures and fetches tensors: at once on the CPU, and from a GPU only when it is asked to settle."""

import importlib
from collections.abc import Callable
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
from trialscope.pytorch import _figures
from trialscope.pytorch._tensors import dtype_name, to_native

_ROWS_PER_SLAB = 128
_MOST_FETCHED_BYTES = 256 << 20  # of pinned memory, beyond which fetching settles early
_Queue = tuple[torch.device, Stream | None]


def is_asynchronous(tensor: torch.Tensor) -> bool:
    """Other accelerators lack float64 or Triton, so their tensors are copied to the CPU one by one."""
    return tensor.is_cuda


def _on(device: torch.device) -> AbstractContextManager[object]:
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()


def _stream_of(device: torch.device) -> Stream | None:
    return torch.cuda.current_stream(device) if device.type == "cuda" else None


def _wait_for(stream: Stream | None) -> None:
    """Not for the whole device. A receive on NCCL's stream may end only after this worker has gone on."""
    if stream is not None:
        stream.synchronize()


@cache
def _triton_kernel() -> ModuleType | None:
    try:
        return importlib.import_module("trialscope.pytorch._triton")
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


class Measurer:
    """It takes plain tensors, as _tensors.plain gives them."""

    def __init__(self) -> None:
        self._uses_triton = True
        self._slabs: dict[_Queue, list[_Slab]] = {}
        self._queues: set[_Queue] = set()  # that owe figures
        self._deliveries: list[Callable[[], None]] = []
        self._fetched_bytes = 0

    def measure(self, tensor: torch.Tensor, reading: Reading) -> None:
        if not is_asynchronous(tensor):
            if tensor.is_sparse:
                reading.measurement = _native.measure(to_native(tensor.values().cpu()), tensor.shape)
            else:
                reading.measurement = _native.measure(to_native(tensor if tensor.is_cpu else tensor.cpu()))
        elif tensor.is_sparse or tensor.numel() <= ROW_WIDTH:  # it is smaller than its figures
            shape = tensor.shape
            self.fetch(
                tensor.values() if tensor.is_sparse else tensor,
                lambda host: setattr(reading, "measurement", _native.measure(to_native(host), shape)),
            )
        else:
            self._reduce(tensor, reading)

    def measure_number(self, number: torch.Tensor, reading: Reading) -> None:
        self.fetch(number, lambda host: setattr(reading, "measurement", measure_number(host.item())))

    def repeat(self, source: Reading, reading: Reading) -> None:
        def copy() -> None:
            reading.measurement = source.measurement

        if hasattr(source, "measurement"):
            copy()
        else:
            self._deliveries.append(copy)

    def fetch(self, tensor: torch.Tensor, deliver: Callable[[torch.Tensor], None]) -> None:
        """Delivers the tensor as it is now, on the CPU."""
        if not is_asynchronous(tensor):
            deliver(tensor if tensor.is_cpu else tensor.cpu())
            return
        self._queues.add((tensor.device, _stream_of(tensor.device)))
        self._deliveries.append(partial(deliver, tensor.to("cpu", non_blocking=True, copy=True)))
        self._fetched_bytes += tensor.nbytes
        if self._fetched_bytes > _MOST_FETCHED_BYTES:
            self.settle()

    @property
    def is_settled(self) -> bool:
        return not self._queues

    def settle(self) -> None:
        """Waits once for each stream that owes figures, and delivers them."""
        if self._queues:
            for _, stream in self._queues:
                _wait_for(stream)
            self._deliver()

    def settle_if_done(self, device: torch.device) -> None:
        """The loop has just waited for this device's stream. If no other owes figures, they are all there."""
        if self._queues == {(device, _stream_of(device))}:
            self._deliver()

    def _deliver(self) -> None:
        slabs, deliveries = [slab for each in self._slabs.values() for slab in each], self._deliveries
        self._slabs, self._queues, self._deliveries, self._fetched_bytes = {}, set(), [], 0
        for slab in slabs:
            rows = slab.rows[: len(slab.takers)].cpu().numpy()
            for (reading, dtype, shape), row in zip(slab.takers, rows, strict=True):
                reading.measurement = _native.from_device(dtype, shape, row)
        for deliver in deliveries:
            deliver()

    def _reduce(self, tensor: torch.Tensor, reading: Reading) -> None:
        device = tensor.device
        self._queues.add(queue := (device, _stream_of(device)))
        slabs = self._slabs.setdefault(queue, [])
        if not slabs or len(slabs[-1].takers) == _ROWS_PER_SLAB:
            with torch.inference_mode(False):  # or it could not be written outside that mode
                shape = _ROWS_PER_SLAB, ROW_WIDTH
                slabs.append(_Slab(torch.zeros(shape, dtype=torch.int32, device=device)))
        rows, row = slabs[-1].rows, len(slabs[-1].takers)
        ordered = _in_memory_order(tensor)
        if not self._launch(ordered, rows, row):
            _figures.fill_row(ordered, rows[row])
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
