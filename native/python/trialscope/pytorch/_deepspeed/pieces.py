"""Where each of DeepSpeed's optimizers keeps this worker's piece of a parameter.

The functions `safe_get_full_*` are collectives, and `safe_get_local_*` copy to the device and swap in from
NVMe. So these are views, found by the tables that those functions and the optimizers themselves go by.
"""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any, NamedTuple, cast

import torch
from torch.distributed import get_rank

from trialscope.pytorch._deepspeed.parameters import own_count


class Piece(NamedTuple):
    parameter: Any
    flat: torch.Tensor  # the master weights that it lies in, by which the optimizer keeps its state
    start: int
    size: int
    gradients: torch.Tensor | None  # that its gradient lies in, between the last reduction and the update
    gradient_start: int = 0

    def of(self, alike: object) -> torch.Tensor | None:
        """Its part of a tensor that is laid out as `flat` is."""
        is_alike = isinstance(alike, torch.Tensor) and alike.numel() == self.flat.numel()
        return self._part(cast(torch.Tensor, alike), self.start) if is_alike else None

    def gradient(self) -> torch.Tensor | None:
        """It is still scaled."""
        return None if self.gradients is None else self._part(self.gradients, self.gradient_start)

    def _part(self, tensor: torch.Tensor, start: int) -> torch.Tensor | None:
        """None of one that has been swapped out."""
        if tensor.is_sparse:
            return tensor
        part = tensor.detach().reshape(-1)[start : start + self.size]
        whole = torch.Size(getattr(self.parameter, "ds_shape", self.parameter.shape))
        return None if part.numel() < self.size else part.view(whole) if whole.numel() == self.size else part


def _by_start(tensors: list[Any]) -> dict[int, Any]:
    starts = accumulate((each.numel() for each in tensors), initial=0)
    return dict(zip(starts, tensors, strict=False))


def _of_zero_1_and_2(zero: Any) -> Iterator[Piece]:
    for group, flat in enumerate(zero.single_partition_of_fp32_groups):
        rank = get_rank(zero.real_dp_process_group[group])
        gradients = _by_start(zero.averaged_gradients.get(group) or [])
        for parameter in zero.params_in_partition[group]:
            key = zero.get_param_id(parameter)
            start = int(zero.grad_partition_insertion_offset[group][rank][key])
            left = parameter.numel() - zero.grad_start_offset[group][rank][key]
            place = (flat.grad, start) if zero.cpu_offload else (gradients.get(start), 0)
            yield Piece(parameter, flat, start, int(min(left, zero.partition_size[group] - start)), *place)


def _of_zero_3(zero: Any) -> Iterator[Piece]:
    for group, flat in enumerate(zero.fp32_partitioned_groups_flat):
        gradients = zero.averaged_gradients.get(group)
        for at, parameter in enumerate(zero.fp16_groups[group]):
            _, start, _ = zero.grad_position[zero.get_param_id(parameter)]
            place = (
                (flat.grad, start) if zero.offload_optimizer else (gradients[at] if gradients else None, 0)
            )
            yield Piece(parameter, flat, start, own_count(parameter), *place)


def _of_bf16(bf16: Any) -> Iterator[Piece]:
    for group, flat in enumerate(bf16.fp32_groups_flat_partition):
        for parameter in bf16.bf16_groups[group]:
            if parameter._hp_mapping is not None:
                address = parameter._hp_mapping.hp_fragment_address
                gradients = bf16.fp32_groups_gradient_flat_partition[group]
                yield Piece(parameter, flat, address.start, address.numel, gradients, address.start)


def _of_fused(fused: Any) -> Iterator[Piece]:
    for parameters, flat in zip(fused.fp16_groups, fused.fp32_groups_flat, strict=True):
        for start, each in _by_start(parameters).items():
            yield Piece(each, flat, start, each.numel(), each.grad)


def _of_unfused(unfused: Any) -> Iterator[Piece]:
    for parameters, masters in zip(unfused.fp16_groups, unfused.fp32_groups, strict=True):
        for each, master in zip(parameters, masters, strict=True):
            yield Piece(each, master, 0, each.numel(), each.grad)


class Layout(NamedTuple):
    module: str  # of the optimizer's class, within deepspeed.runtime
    groups: str  # the attribute that lists the model's parameters
    pieces: Callable[[Any], Iterator[Piece]]
    is_partitioned: bool


# By the name of the class. With none of these, an engine steps the basic optimizer on the model's parameters.
LAYOUTS = {
    "DeepSpeedZeroOptimizer": Layout("zero.stage_1_and_2", "bit16_groups", _of_zero_1_and_2, True),
    "DeepSpeedZeroOptimizer_Stage3": Layout("zero.stage3", "fp16_groups", _of_zero_3, True),
    "BF16_Optimizer": Layout("bf16_optimizer", "bf16_groups", _of_bf16, True),
    "FP16_Optimizer": Layout("fp16.fused_optimizer", "fp16_groups", _of_fused, False),
    "FP16_UnfusedOptimizer": Layout("fp16.unfused_optimizer", "fp16_groups", _of_unfused, False),
}
