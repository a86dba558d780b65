"""Parameters of which DeepSpeed leaves each worker a different part."""

from typing import Any

import torch


def is_placeholder(parameter: torch.Tensor) -> bool:
    """Under ZeRO-3 a parameter is empty, except while it has been gathered."""
    return "ds_tensor" in parameter.__dict__


def is_split(parameter: torch.Tensor) -> bool:
    """By ZeRO-3, by automatic tensor parallelism, or as a mixture's experts, which share their names."""
    marks = parameter.__dict__
    return is_placeholder(parameter) or "ds_is_replaced_module" in marks or marks.get("allreduce") is False


def own_count(parameter: Any) -> int:
    """The elements in this worker's partition of a ZeRO-3 parameter, without the padding."""
    size = parameter.ds_tensor.ds_numel
    before = size * torch.distributed.get_rank(parameter.ds_process_group)
    return int(max(min(parameter.ds_numel - before, size), 0))


def is_readable(parameter: Any) -> bool:
    """A partition may have been swapped out to NVMe, or quantized."""
    partition = parameter.ds_tensor
    return bool(partition.numel() >= partition.ds_numel and not hasattr(partition, "ds_quant_scale"))


def own_partition(parameter: Any) -> torch.Tensor | None:
    if parameter.ds_tensor is None or not is_readable(parameter) or not (count := own_count(parameter)):
        return None
    partition: torch.Tensor = parameter.ds_tensor.detach().view(-1)[:count]
    return partition.view(parameter.ds_shape) if count == parameter.ds_numel else partition
