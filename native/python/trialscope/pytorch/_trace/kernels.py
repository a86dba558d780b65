"""What a call at the level of PyTorch's dispatcher reads and writes."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import torch

from trialscope.pytorch._tensors import has_own_dispatch, is_ordinary
from trialscope.pytorch._trace.structure import tensors_in

_OVERWRITING = frozenset({"copy_", "fill_", "zero_", "normal_", "uniform_", "bernoulli_", "exponential_"})
_RUNNING_STATISTICS = ("running_mean", "running_var")

KernelRunner = Callable[[Any, Any, Any], Any]  # of a kernel, its args and its kwargs


def run_plainly(kernel: Any, args: Any, kwargs: Any) -> Any:
    return kernel(*args, **kwargs)


def has_subclass(types: tuple[type[torch.Tensor], ...]) -> bool:
    """A mode should then decline the call, and will see the plain ones that the subclass makes."""
    return any(map(has_own_dispatch, types))


def storage_key(tensor: torch.Tensor) -> int | None:
    return tensor.untyped_storage()._cdata if is_ordinary(tensor) else None


def named_arguments(kernel: Any, args: Any, kwargs: Any) -> Iterator[tuple[Any, Any]]:
    """Each with its entry in the schema. Those that were left at their defaults have that value."""
    for at, argument in enumerate(kernel._schema.arguments):
        yield argument, args[at] if at < len(args) else kwargs.get(argument.name, argument.default_value)


def _is_written(argument: Any) -> bool:
    return argument.alias_info is not None and argument.alias_info.is_write


@cache
def _may_write(kernel: Any) -> bool:
    return any(_is_written(each) or each.name in _RUNNING_STATISTICS for each in kernel._schema.arguments)


@cache
def _gives_alias(kernel: Any) -> bool:
    return any(each.alias_info is not None for each in kernel._schema.returns)


def written_by(kernel: Any, args: Any, kwargs: Any) -> list[torch.Tensor]:
    """The schemas of batch normalisation do not own up to its running statistics."""
    named = list(named_arguments(kernel, args, kwargs)) if _may_write(kernel) else []
    is_learning = any(argument.name == "training" and value for argument, value in named)
    return [
        tensor
        for argument, value in named
        if _is_written(argument) or (is_learning and argument.name in _RUNNING_STATISTICS)
        for tensor in tensors_in(value)
    ]


def read_by(kernel: Any, args: Any, kwargs: Any) -> list[torch.Tensor]:
    """Not those of which it takes only the shape."""
    name = kernel._opname
    ignores_first = name in _OVERWRITING or name.endswith("_like") or name.startswith("new_")
    named = list(named_arguments(kernel, args, kwargs))[ignores_first:]
    return [tensor for argument, value in named if not argument.is_out for tensor in tensors_in(value)]


def fresh_results(kernel: Any, result: object) -> list[torch.Tensor]:
    """Those that are neither views nor its own arguments."""
    return [] if _gives_alias(kernel) else tensors_in(result)
