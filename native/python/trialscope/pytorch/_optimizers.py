"""Which optimizers train a model."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch.optim import Optimizer

from trialscope.exceptions import SMDebugTypeError
from trialscope.pytorch._deepspeed.engines import engine_of, layout_of
from trialscope.pytorch._names import parameter_ids


def unwrapped_optimizer(optimizer: Any) -> Any:
    """Accelerate's, Lightning's and DeepSpeed's wrappers step an inner optimizer."""
    while (inner := getattr(optimizer, "optimizer", None)) is not None and inner is not optimizer:
        if not (isinstance(inner, Optimizer) or layout_of(inner)) or engine_of(optimizer) is not None:
            break
        optimizer = inner
    return optimizer


def list_optimizers(given: Any) -> list[Optimizer]:
    listed = [] if given is None else list(given) if hasattr(given, "__iter__") else [given]
    optimizers = [unwrapped_optimizer(each) for each in listed]
    for each in optimizers:
        if not isinstance(each, Optimizer):
            raise SMDebugTypeError(
                f"optimizer must be a torch.optim.Optimizer, and is {type(each).__name__}."
            )
    return list(dict.fromkeys(optimizers))


def trains(optimizer: Optimizer, model: torch.nn.Module) -> bool:
    return not parameter_ids(optimizer).isdisjoint(map(id, model.parameters()))


def adopt(optimizers: list[Optimizer], new: Optimizer) -> None:
    """It joins the list, in place of any whose parameters it has taken over."""
    owned = parameter_ids(new)
    optimizers[:] = [*(each for each in optimizers if owned.isdisjoint(parameter_ids(each))), new]


def joined(optimizers: Sequence[Optimizer]) -> Optimizer:
    """One that has the groups and the state of them all. It cannot step."""
    whole = object.__new__(Optimizer)
    whole.param_groups = [group for each in optimizers for group in each.param_groups]
    whole.state = defaultdict(dict, (item for each in optimizers for item in each.state.items()))
    return whole
