"""Takes our hooks off a model while the compiler exports it, for as long as anything listens.

Older versions of PyTorch compile each hook of the outermost module apart, and an export must be one graph.
"""

import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any

from torch import nn

from trialscope.pytorch._hook_tables import lifted_from
from trialscope.pytorch._listen.wrapping import Listeners, Target


def _around(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def export(f: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(f, nn.Module):
            return original(f, *args, **kwargs)
        made = lifted_from(f)(original)(f, *args, **kwargs)  # the result, or what is to be given the inputs
        return lifted_from(f)(made) if callable(made) else made

    return export


def _targets() -> Iterator[Target]:
    yield importlib.import_module("torch._dynamo"), "export", _around


listeners: Listeners[object] = Listeners(_targets)
