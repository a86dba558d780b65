"""Stands in for CUDA's primitives, so that the real nn.DataParallel replicates, and runs its threads."""

import contextlib
import importlib
import types

import pytest
import torch
from torch import nn
from torch.nn.parallel import _functions, comm


class Broadcast(torch.autograd.Function):
    """As PyTorch's, which refuses tensors on the CPU."""

    @staticmethod
    def forward(context, devices, *tensors):
        context.count = len(tensors)
        copies = [each for part in comm.broadcast_coalesced(tensors, devices) for each in part]
        wanted = context.needs_input_grad[1:] * len(devices)
        context.mark_non_differentiable(
            *(each for each, keeps in zip(copies, wanted, strict=True) if not keeps)
        )
        return tuple(copies)

    @staticmethod
    def backward(context, *gradients):
        return None, *(sum(gradients[at :: context.count]) for at in range(context.count))


class Gather(torch.autograd.Function):
    @staticmethod
    def forward(context, _device, dim, *parts):
        context.dim, context.shapes = dim, [each.shape for each in parts]
        return torch.cat(torch.atleast_1d(parts), dim)

    @staticmethod
    def backward(context, gradient):
        sizes = [shape[context.dim] if shape else 1 for shape in context.shapes]
        return None, None, *map(torch.reshape, gradient.split(sizes, context.dim), context.shapes)


def _scatter(devices, _sizes, dim, tensor):
    return tuple(each.clone() for each in tensor.chunk(len(devices), dim))


def _broadcast(tensors, devices):
    """The first device shares the original's memory."""
    return [
        [each.detach().clone() if at else each.detach() for each in tensors] for at in range(len(devices))
    ]


class _WithoutStreams:
    """The module `torch`, as `parallel_apply` sees it."""

    def __init__(self):
        def nothing(*_, **__):
            return contextlib.nullcontext()

        self.cuda = self.accelerator = types.SimpleNamespace(
            **dict.fromkeys(("current_stream", "stream", "device", "device_index"), nothing),
            is_available=lambda: True,
            current_accelerator=lambda: torch.device("cpu"),
        )

    def __getattr__(self, name):
        return getattr(torch, name)


@contextlib.contextmanager
def several_devices(count=4):
    data_parallel, parallel_apply, scatter_gather = (
        importlib.import_module(f"torch.nn.parallel.{name}")
        for name in ("data_parallel", "parallel_apply", "scatter_gather")
    )
    make = nn.DataParallel.__init__

    def on_the_cpu(wrapper, *args, **kwargs):
        make(wrapper, *args, **kwargs)
        wrapper.src_device_obj = torch.device("cpu")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(data_parallel, "_get_available_device_type", lambda: "cpu")
        patch.setattr(data_parallel, "_get_all_device_indices", lambda: list(range(count)))
        patch.setattr(nn.DataParallel, "__init__", on_the_cpu)
        patch.setattr(comm, "broadcast_coalesced", _broadcast)
        patch.setattr(_functions, "Broadcast", Broadcast)
        patch.setattr(scatter_gather, "Gather", Gather)
        patch.setattr(scatter_gather, "Scatter", types.SimpleNamespace(apply=_scatter))
        patch.setattr(parallel_apply, "torch", _WithoutStreams())
        yield
