"""What smdebug's hook needs done to PyTorch's tensors."""

from collections.abc import Callable
from functools import partial

import torch

from trialscope import _arrays, _native
from trialscope._arrays import Array, Reading
from trialscope._recorder.workers import Worker
from trialscope.core.collection import CollectionKeys
from trialscope.core.hook import Framework
from trialscope.exceptions import SMDebugTypeError
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._tensors import plain, this_worker, to_native
from trialscope.pytorch._versions import check_version
from trialscope.pytorch.collection import CollectionManager

# By torch's operations, as smdebug's are: on the device, and with the sample's deviation.
_REDUCERS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "min": torch.min,
    "max": torch.max,
    "sum": torch.sum,
    "prod": torch.prod,
    "mean": torch.mean,
    "std": lambda tensor: tensor.std() if tensor.numel() > 1 else tensor.new_full((), torch.nan),
    "variance": lambda tensor: tensor.var() if tensor.numel() > 1 else tensor.new_full((), torch.nan),
    "l1": lambda tensor: torch.linalg.vector_norm(tensor, 1),
    "l2": lambda tensor: torch.linalg.vector_norm(tensor, 2),
}
_REDUCED_AS_THEY_ARE = (torch.float32, torch.float64)


def _dense(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to_dense() if tensor.is_sparse else tensor


def _deliver_once(waiting: list[Callable[[object], None]], host: torch.Tensor) -> None:
    """It is called again if Ctrl-C has cut it short, but a step cannot take a name twice."""
    if waiting:
        waiting.pop()(to_native(host))


class Torch(Framework):
    always_saved = (CollectionKeys.LOSSES,)

    def __init__(self) -> None:
        self._measurer = Measurer()

    def check_version(self, on_error: str) -> bool:
        return check_version(on_error)

    def new_collections(self) -> CollectionManager:
        return CollectionManager()

    def worker(self) -> Worker:
        return this_worker()

    def copy(self, value: object) -> torch.Tensor | Array:
        if not isinstance(value, torch.Tensor):
            array = _arrays.as_array(value).copy()
            _arrays.to_native(array)
            return array
        tensor = plain(value)
        if tensor is None:
            raise SMDebugTypeError(f"This {type(value).__name__} has no memory to read.")
        return tensor.clone()

    def reduce(self, value: torch.Tensor, reduction: str) -> torch.Tensor:
        tensor = _dense(value).abs() if value.is_complex() else _dense(value)
        if tensor.dtype not in _REDUCED_AS_THEY_ARE:  # a half's sum overflows, and an integer has no mean
            is_exact_in_float32 = tensor.is_floating_point() or tensor.is_mps
            tensor = tensor.to(torch.float32 if is_exact_in_float32 else torch.float64)
        with torch.autocast(tensor.device.type, enabled=False):
            return _REDUCERS[reduction.removeprefix("abs_")](
                tensor.abs() if reduction.startswith("abs_") else tensor
            )

    def export(self, value: torch.Tensor | Array, deliver: Callable[[object], None]) -> None:
        if isinstance(value, torch.Tensor):
            self._measurer.fetch(_dense(value), partial(_deliver_once, [deliver]))
        else:
            deliver(_arrays.to_native(value))

    def measure(self, value: torch.Tensor | Array, reading: Reading) -> None:
        if isinstance(value, torch.Tensor):
            self._measurer.measure(value, reading)
        else:
            reading.measurement = _native.measure(_arrays.to_native(value))

    def settle(self) -> None:
        self._measurer.settle()
