"""Tells of each batch that a DataLoader gives."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils.data.dataloader import _BaseDataLoaderIter

from trialscope._tracebacks import drop_frames
from trialscope.pytorch._listen.wrapping import Listeners, Target

# It is given the loader's iterator and the batch, and must not raise.
BatchListener = Callable[[Any, object], None]


def _around_loading(original: Callable[[Any], Any]) -> Callable[[Any], Any]:
    @functools.wraps(original)
    def next_batch(batches: Any) -> Any:
        try:
            batch = original(batches)
        except Exception as error:  # whose traceback is not to have this frame
            drop_frames(error)
            raise
        for listener in () if torch.compiler.is_compiling() else listeners.all:
            listener(batches, batch)
        return batch

    return next_batch


def _targets() -> Iterator[Target]:
    yield _BaseDataLoaderIter, "__next__", _around_loading


listeners: Listeners[BatchListener] = Listeners(_targets)
