"""Tensors as the stretches of memory that the device reads, and the parts of them that are copied."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import torch

RUN = 16  # elements that are sampled together, since memory is not read in smaller pieces
HOLDS_INFINITY, HOLDS_NAN = 1, 2
COMPLEX = torch.complex64, torch.complex128


class Form(NamedTuple):
    """What a tensor's measurement is to report."""

    dtype: str
    shape: torch.Size
    size: int
    is_plain: bool  # neither empty nor complex


@lru_cache(maxsize=4096)
def form_of(dtype: torch.dtype, shape: torch.Size, is_divided: bool = False) -> Form:
    name = str(torch.float32 if is_divided and dtype not in (torch.float64, *COMPLEX) else dtype)
    return Form(name.removeprefix("torch."), shape, shape.numel(), 0 not in shape and dtype not in COMPLEX)


class Scans(NamedTuple):
    """Without copies, the tensors are only tested for being finite."""

    tensors: Sequence[torch.Tensor]  # on one device; dense, real and not empty
    copies: Sequence[torch.Tensor] = ()  # flat
    strides: Sequence[int] = ()


class Findings(NamedTuple):
    sizes: Sequence[float]  # the L2 norm of each copy
    distances: Sequence[float]  # that of the change since
    faults: Sequence[int]  # 0, HOLDS_INFINITY or HOLDS_NAN


TakeFindings: TypeAlias = Callable[[Findings], None]


def memory_order(strides: Sequence[int]) -> list[int]:
    return sorted(range(len(strides)), key=strides.__getitem__, reverse=True)


def is_dense(tensor: torch.Tensor) -> bool:
    return tensor.is_contiguous() or tensor.is_contiguous(memory_format=torch.channels_last)


def dense(tensor: torch.Tensor) -> torch.Tensor:
    """Its elements with no gaps, in any order. So a channels-last or transposed tensor needs no copy."""
    if is_dense(tensor):
        return tensor
    return tensor.detach().permute(memory_order(tensor.stride())).contiguous()


def flat(tensor: torch.Tensor) -> torch.Tensor:
    """Of a dense one."""
    return tensor.detach().as_strided((tensor.numel(),), (1,))


def sample_size(count: int, stride: int) -> int:
    return count if stride == 1 else count // (RUN * stride) * RUN


def sample(tensor: torch.Tensor, stride: int) -> torch.Tensor:
    """A view of a dense one, with a run from each stride of runs."""
    if stride == 1:
        return flat(tensor)
    return tensor.detach().as_strided((tensor.numel() // (RUN * stride), RUN), (RUN * stride, 1))


def real(tensor: torch.Tensor) -> torch.Tensor:
    """Dense, and with a complex number as two."""
    if tensor.is_sparse:
        tensor = tensor.detach().values()
    return dense(torch.view_as_real(tensor.detach()) if tensor.dtype in COMPLEX else tensor)
