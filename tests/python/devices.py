"""Stands in for CUDA's primitives, so that nn.DataParallel and CUDA graphs can be tested on the CPU."""

import contextlib
import importlib
import types

import pytest
import torch
from torch import nn
from torch.nn.parallel import _functions, comm
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_map_only

from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._trace.kernels import fresh_results, written_by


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
            Stream=torch.cuda.Stream,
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


class Graph:
    """As a CUDA graph: its capture changes nothing, and its replay runs only kernels, on the same memory."""

    def __init__(self, *_, **__):
        self._kernels, self._overwritten = [], []

    def capture_begin(self):
        def refuse(*_):
            pytest.fail("A tensor was measured during a capture.")

        self._leaving = contextlib.ExitStack()
        patch = self._leaving.enter_context(pytest.MonkeyPatch.context())
        for name in ("measure", "fetch", "settle"):
            patch.setattr(Measurer, name, refuse)
        self._leaving.enter_context(torch.random.fork_rng([]))
        self._leaving.enter_context(_Capturing(self._kernels, self._overwritten))

    def capture_end(self):
        self._leaving.close()
        for tensor, before in reversed(self._overwritten):
            tensor.copy_(before)

    def replay(self):
        with torch._C.DisableTorchFunction(), _disable_current_modes(), torch.autocast("cpu", enabled=False):
            for kernel, args, kwargs, results in self._kernels:
                for result, new in zip(results, fresh_results(kernel, kernel(*args, **kwargs)), strict=True):
                    result.copy_(new)


class _Capturing(TorchDispatchMode):
    def __init__(self, kernels, overwritten):
        super().__init__()
        self._kernels, self._overwritten = kernels, overwritten

    def __torch_dispatch__(self, kernel, _types, args=(), kwargs=None):
        assert kernel is not torch.ops.aten._local_scalar_dense.default, "A capture cannot wait."
        kwargs = kwargs or {}
        self._overwritten += [(_memory_of(each), each.clone()) for each in written_by(kernel, args, kwargs)]
        result = kernel(*args, **kwargs)
        if "_foreach" in kernel.name():  # on CUDA these count the versions themselves
            for each in written_by(kernel, args, kwargs):
                torch.autograd.graph.increment_version(each)
        if kernel.namespace == "aten" and not kernel.is_view:
            made = args, kwargs, fresh_results(kernel, result)
            self._kernels.append((kernel, *tree_map_only(torch.Tensor, _memory_of, made)))
        return result


def _memory_of(tensor):
    """With a version of its own, since a replay counts none."""
    place = tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride()
    return torch.empty(0, dtype=tensor.dtype).set_(*place)


@contextlib.contextmanager
def simulated_graphs():
    @contextlib.contextmanager
    def capturing(graph, **_):
        graph.capture_begin()
        try:
            yield
        finally:
            graph.capture_end()

    def nothing(*_):
        return contextlib.nullcontext()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cuda, "CUDAGraph", Graph)
        patch.setattr(torch.cuda, "graph", capturing)
        patch.setattr(torch.cuda.graphs, "graph_pool_handle", nothing)
        for name in ("synchronize", "Stream", "stream"):
            patch.setattr(torch.cuda, name, nothing)
        yield
