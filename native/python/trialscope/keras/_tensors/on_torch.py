"""PyTorch's tensors."""

from typing import Any

import torch

from trialscope import _native
from trialscope._arrays import Array, Reading
from trialscope.pytorch import _measurer

_measuring = _measurer.Measurer()
_SHARED_TYPES = (torch.float32, torch.float64, torch.float16, torch.int32, torch.int64)


def _is_plain(value: Any) -> bool:
    return type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout is torch.strided


def read(variable: Any) -> Any:
    return variable.value.detach()


def share(value: Any) -> Array | None:
    is_shared = _is_plain(value) and value.is_cpu and value.dtype in _SHARED_TYPES
    return value.numpy(force=True) if is_shared else None


def copy(tensors: list[Any], to_host: bool) -> list[Any]:
    return [each.to(device="cpu" if to_host else None, copy=True) for each in tensors]


def is_on_accelerator(value: Any) -> bool:
    return _is_plain(value) and _measurer.is_asynchronous(value)


def thread_count() -> int:
    return torch.get_num_threads()


def measure(tensors: list[Any]) -> list[_native.Measurement]:
    readings = [Reading() for _ in tensors]
    _measuring.measure_all([torch.atleast_1d(each.detach()) for each in tensors], readings)
    _measuring.settle()
    return [each.measurement for each in readings]
