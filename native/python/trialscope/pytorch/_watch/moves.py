"""Shows from a few of the weights whether they have been updated."""

from collections.abc import Iterable

import torch

from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._tensors import is_sharded, plain

_MOST_SAMPLED = 64  # elements of a weight


def sample_of(parameters: Iterable[torch.Tensor]) -> list[torch.Tensor]:
    """Of the first, the middle and the last that train, since a model may leave some unused."""
    trained = [each for each in parameters if each.requires_grad]
    chosen = [trained[at] for at in sorted({0, len(trained) // 2, len(trained) - 1})] if trained else []
    return [
        tensor.view(-1)[:: tensor.numel() // _MOST_SAMPLED | 1].clone(memory_format=torch.contiguous_format)
        for each in chosen
        if not is_sharded(each) and (tensor := plain(each)) is not None
        if not tensor.is_sparse and tensor.is_contiguous()
    ]


def differ(earlier: list[torch.Tensor], later: list[torch.Tensor], measurer: Measurer) -> bool:
    """It waits for the device. A model that was cast or moved between the two has not been updated."""
    answers: list[bool] = []
    for old, new in zip(earlier, later, strict=False):
        if (old.shape, old.dtype, old.device) == (new.shape, new.dtype, new.device):
            changed = old.view(torch.uint8) != new.view(torch.uint8)
            measurer.fetch(changed.any(), lambda host: answers.append(bool(host)))
    measurer.settle()
    return any(answers)
