"""Tensors as the stretches of memory that the device reads, and the parts of them that are copied."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import torch

from trialscope._arrays import Reading

RUN = 16  # elements that are sampled together, since memory is not read in smaller pieces

Taker: TypeAlias = tuple[Reading, str, torch.Size]  # with the dtype and the shape that it is to report


class Finding(NamedTuple):
    size: float  # the L2 norm of a copy
    distance: float  # that of the change since
    is_finite: bool
    has_nan: bool


TakeFindings: TypeAlias = Callable[[Sequence[Finding]], None]


class Scan(NamedTuple):
    """Without a copy, a tensor is only tested for being finite."""

    tensor: torch.Tensor  # dense, real and not empty
    copy: torch.Tensor | None = None  # flat
    stride: int = 1


def memory_order(strides: Sequence[int]) -> list[int]:
    return sorted(range(len(strides)), key=strides.__getitem__, reverse=True)


def dense(tensor: torch.Tensor) -> torch.Tensor:
    """Its elements with no gaps, in any order. So a channels-last or transposed tensor needs no copy."""
    if tensor.is_contiguous() or tensor.is_contiguous(memory_format=torch.channels_last):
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
