"""From any of PyTorch's kinds of tensor to plain memory."""

import os
import sys
from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import Parameter

from trialscope._recorder.workers import Worker
from trialscope.pytorch._deepspeed.parameters import is_placeholder, is_split, own_partition
from trialscope.pytorch._dtensors import is_partial, local
from trialscope.pytorch._versions import HAS_FLOAT8_DLPACK, IS_DLPACK_A_VIEW

HELD_DTYPES = frozenset(
    getattr(torch, name, None)
    for name in (
        *(
            "float32",
            "float64",
            "float16",
            "bfloat16",
            "float8_e4m3fn",
            "float8_e5m2",
            "complex64",
            "complex128",
        ),
        *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "bool"),
    )
)
_REAL_DTYPES = HELD_DTYPES - {torch.complex64, torch.complex128}
_ORDINARY_TYPES = (torch.Tensor, torch.nn.Parameter)
_ORDINARY_DISPATCH = torch.Tensor.__torch_dispatch__


def dtype_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def has_own_dispatch(kind: type[torch.Tensor]) -> bool:
    return kind.__torch_dispatch__ is not _ORDINARY_DISPATCH


def version_of(tensor: torch.Tensor) -> int | None:
    return None if tensor.is_inference() else tensor._version


def is_ordinary(tensor: torch.Tensor) -> bool:
    """Whether it is dense, and has memory of its own."""
    is_special = has_own_dispatch(type(tensor)) or tensor.is_nested
    return not is_special and tensor.layout is torch.strided and torch._C._has_storage(tensor)


def is_flattened(parameter: torch.Tensor) -> bool:
    """By FSDP 1."""
    return hasattr(parameter, "_fsdp_flattened") or hasattr(parameter, "_is_flat_param")


def is_sharded(parameter: torch.Tensor) -> bool:
    if is_split(parameter) or is_flattened(parameter):
        return True
    return any(not placement.is_replicate() for placement in getattr(parameter, "placements", ()))


def readable(tensor: torch.Tensor) -> torch.Tensor | None:
    """As `plain`, for a tensor that is only to be read at once. Most are then given as they are."""
    try:
        if (
            (type(tensor) is Tensor or (type(tensor) is Parameter and not is_placeholder(tensor)))
            and tensor.untyped_storage().nbytes()
            and tensor.dtype in _REAL_DTYPES
            and not (tensor.is_meta or tensor.is_nested or tensor.is_neg())
        ):
            return tensor
    except RuntimeError:  # it has no storage, as when it is sparse
        pass
    return plain(tensor)


def plain(tensor: torch.Tensor) -> torch.Tensor | None:
    """This worker's shard, detached; strided, or else coalesced COO. None if it has no values to read."""
    if type(tensor) is not torch.Tensor and is_placeholder(tensor):
        return own_partition(tensor)
    if type(tensor) not in _ORDINARY_TYPES:
        if is_partial(tensor):
            return None
        tensor = local(tensor)
        if torch.nn.parameter.is_lazy(tensor):
            return None
        if has_own_dispatch(type(tensor)) and not tensor.is_nested:
            return None if (master := _master_of(tensor)) is None else plain(master)
    if tensor.is_meta or torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return None
    tensor = tensor.detach()
    if tensor.is_nested:
        tensor = tensor.values()
    if tensor.dtype not in HELD_DTYPES:
        tensor = _of_held_dtype(tensor)
    if tensor.layout is not torch.strided:
        return tensor.to_dense() if tensor.is_mkldnn else tensor.to_sparse_coo().coalesce()
    if tensor.is_conj() or tensor.is_neg():
        return tensor.resolve_conj().resolve_neg()
    # FSDP frees the memory behind a parameter that keeps its shape.
    return tensor if tensor.untyped_storage().nbytes() > 0 or tensor.numel() == 0 else None


def _master_of(tensor: torch.Tensor) -> torch.Tensor | None:
    """To train in float8 or int8, torchao wraps an ordinary weight, and casts it for each product."""
    if not type(tensor).__module__.startswith("torchao.") or vars(type(tensor)).get("dequantize"):
        return None
    inner = vars(tensor).get("_tensor", vars(tensor).get("_data"))
    is_same = isinstance(inner, torch.Tensor) and (inner.shape, inner.dtype) == (tensor.shape, tensor.dtype)
    return inner if is_same else None


def _of_held_dtype(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.is_quantized:
        return tensor.dequantize()
    return tensor.to(torch.complex64 if tensor.is_complex() else torch.float32)


def to_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    """A copy, since memory that numpy has once shared can never be resized."""
    return tensor.detach().to("cpu", copy=True).numpy(force=True)


def _to_native_of_old(tensor: torch.Tensor) -> object:
    if IS_DLPACK_A_VIEW:
        tensor = tensor.detach()
    if not HAS_FLOAT8_DLPACK and tensor.is_floating_point() and tensor.itemsize == 1:
        return dtype_name(tensor), tuple(tensor.shape), to_numpy(tensor.view(torch.uint8).contiguous())
    return torch._C._to_dlpack(tensor)


# Of a readable, strided tensor on the CPU.
to_native: Callable[[torch.Tensor], object] = (
    torch._C._to_dlpack if HAS_FLOAT8_DLPACK and not IS_DLPACK_A_VIEW else _to_native_of_old
)


def this_worker() -> Worker:
    distributed = sys.modules.get("torch.distributed")
    if distributed is not None and distributed.is_available() and distributed.is_initialized():
        return Worker(distributed.get_rank(), distributed.get_world_size())
    rank, world_size = os.environ.get("RANK", ""), os.environ.get("WORLD_SIZE", "")
    if rank.isdecimal() and world_size.isdecimal() and int(rank) < int(world_size):  # torchrun sets these
        return Worker(int(rank), int(world_size))
    return Worker()
