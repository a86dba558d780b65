"""Runs the user's code once more, in the middle of their run, and leaves no trace of it."""

import contextlib
import io
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import nn
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils import checkpoint
from torch.utils._device import DeviceContext
from torch.utils._python_dispatch import _disable_current_modes

from trialscope.pytorch._tensors import version_of
from trialscope.pytorch._trace import replicas
from trialscope.pytorch._trace.conditions import RandomState
from trialscope.pytorch._trace.function_modes import pop_modes, push_modes
from trialscope.pytorch._trace.kernels import KernelRunner, fresh_results, storage_key, written_by
from trialscope.pytorch._trace.python_state import python_state_kept
from trialscope.pytorch._unobserved import rerunning
from trialscope.pytorch._versions import forced_eager, set_version

_GLOBAL_HOOKS = (nn.modules.module._global_forward_pre_hooks, nn.modules.module._global_forward_hooks)
_COLLECTIVES = ("c10d", "symm_mem", "deepspeed")
_COLLECTIVE = "it calls on other workers, and a rerun runs no collective"


class Refused(Exception):
    """A rerun must not do that. It has the reason as a clause."""


class _WriteGuard:
    """Keeps what a kernel is about to overwrite, unless the rerun made it."""

    def __init__(self) -> None:
        self._own: dict[int | None, StorageWeakRef] = {}  # which keeps each key from being used again
        self._saved: dict[object, tuple[torch.Tensor, torch.Tensor]] = {}
        self._versions: dict[int, tuple[torch.Tensor, int]] = {}
        self._generators: dict[int, tuple[torch.Generator, torch.Tensor]] = {}

    def run(self, kernel: Any, args: Any, kwargs: Any) -> Any:
        if any(each in kernel.namespace for each in _COLLECTIVES):
            raise Refused(_COLLECTIVE)
        for each in (*args, *kwargs.values()):
            if isinstance(each, torch.Generator):  # a new object at each call, for the same generator
                self._generators.setdefault(each._cdata, (each, each.get_state()))  # type: ignore[attr-defined]
        for tensor in written_by(kernel, args, kwargs):
            if storage_key(tensor) not in self._own:
                self._save(kernel, tensor)
        result = kernel(*args, **kwargs)
        for tensor in fresh_results(kernel, result):
            if (key := storage_key(tensor)) is not None and kernel._opname != "_unsafe_view":
                self._own[key] = StorageWeakRef(tensor.untyped_storage())
        return result

    def _save(self, kernel: Any, tensor: torch.Tensor) -> None:
        if kernel._opname in ("resize_", "set_") and tensor.numel():
            raise Refused(f"it calls {kernel._opname} on a tensor that the run goes on to use")
        if (version := version_of(tensor)) is not None:
            self._versions.setdefault(id(tensor), (tensor, version))
        key = storage_key(tensor)
        place = id(tensor) if key is None else (key, tensor.storage_offset(), tensor.shape, tensor.stride())
        if place not in self._saved and torch.Tag.inplace_view not in kernel.tags:
            self._saved[place] = tensor.detach() if key is not None else tensor, tensor.clone()

    def undo(self) -> None:
        """Versions too, or the run's own backward pass would take its saved tensors to have changed."""
        for generator, state in self._generators.values():
            generator.set_state(state)
        for tensor, before in reversed(self._saved.values()):
            if tensor.shape == before.shape:  # or it was empty, and has been filled as an `out`
                with torch.inference_mode(tensor.is_inference()), torch.no_grad():
                    tensor.copy_(before)
        for tensor, version in reversed(self._versions.values()):
            set_version(tensor, version)


@contextlib.contextmanager
def _replaced(owner: object, name: str, in_rerun: Callable[..., Any]) -> Iterator[None]:
    """For this thread alone. `in_rerun` is given the original first."""
    original, own, thread = getattr(owner, name), vars(owner).get(name), threading.get_ident()

    def either(*args: Any, **kwargs: Any) -> Any:
        is_ours = threading.get_ident() == thread
        return in_rerun(original, *args, **kwargs) if is_ours else original(*args, **kwargs)

    setattr(owner, name, either)
    try:
        yield
    finally:
        delattr(owner, name) if own is None else setattr(owner, name, own)


def _without_accumulating(run_backward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("accumulate_grad"):
        raise Refused("it calls backward within the pass, which would change the run's gradients")
    return run_backward(*args, **kwargs)


def _checkpoint(_: object, function: Callable[..., Any], keeps_random_state: bool, *args: Any) -> Any:
    """The reentrant kind only works by accumulating gradients."""
    return checkpoint.checkpoint(function, *args, use_reentrant=False, preserve_rng_state=keeps_random_state)


def _restore_parameter(parameter: nn.Parameter, data: Any, gradient: Any, requires_grad: bool) -> None:
    if storage_key(parameter) != storage_key(data):
        parameter.data = data
    if parameter.grad is not gradient:
        parameter.grad = gradient
    if parameter.requires_grad != requires_grad:
        parameter.requires_grad = requires_grad


def _keep_parameters(stack: contextlib.ExitStack, model: nn.Module) -> None:
    """From assignments, which no kernel makes."""
    for each in model.parameters():
        if type(each) is nn.Parameter:
            stack.callback(_restore_parameter, each, each.detach(), each.grad, each.requires_grad)


def _leave_users_modes(stack: contextlib.ExitStack) -> None:
    modes = pop_modes()
    stack.callback(push_modes, modes)
    stack.callback(pop_modes)
    push_modes([each for each in modes if isinstance(each, DeviceContext)])
    stack.enter_context(_disable_current_modes())
    # A checkpoint that the loop is within would take the rerun's saved tensors for its own.
    stack.enter_context(torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda saved: saved))
    stack.enter_context(torch.autograd.set_detect_anomaly(False))
    stack.enter_context(forced_eager())


def _keep_quiet(stack: contextlib.ExitStack, model: nn.Module) -> None:
    stack.enter_context(warnings.catch_warnings())
    warnings.simplefilter("ignore")
    stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
    for name in ("log", "log_dict") if hasattr(model, "training_step") else ():  # Lightning's
        if hasattr(model, name):
            stack.enter_context(_replaced(model, name, lambda *_, **__: None))


def _refusing(reason: str) -> Callable[..., Any]:
    def refuse(*_: object, **__: object) -> None:
        raise Refused(reason)

    return refuse


def _keep_in_sight(stack: contextlib.ExitStack) -> None:
    """No kernel may run where the guard cannot see it."""
    stack.enter_context(_replaced(replicas.DATA_PARALLEL, "replicate", replicas.repeat))
    stack.enter_context(_replaced(replicas.DATA_PARALLEL, "parallel_apply", replicas.apply_in_turn))
    stack.enter_context(
        _replaced(replicas.REPLICATE, "_replicatable_module", _refusing("it makes replicas by hand"))
    )
    stack.enter_context(_replaced(torch.cuda.CUDAGraph, "replay", _refusing("it replays a CUDA graph")))


@contextlib.contextmanager
def sandbox(model: nn.Module, used: Iterable[object] = ()) -> Iterator[KernelRunner]:
    """Every kernel is to be run through what this gives, and gradients are to be taken with `grad`.

    `used` is what the calls to come will use.
    """
    with contextlib.ExitStack() as stack:
        stack.enter_context(rerunning())
        _leave_users_modes(stack)
        stack.callback(RandomState.capture().restore)
        stack.enter_context(python_state_kept([model, *_GLOBAL_HOOKS, *used]))
        _keep_parameters(stack, model)
        _keep_quiet(stack, model)
        _keep_in_sight(stack)
        stack.enter_context(_replaced(torch.autograd, "_engine_run_backward", _without_accumulating))
        stack.enter_context(_replaced(checkpoint.CheckpointFunction, "apply", _checkpoint))
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        stack.callback((guard := _WriteGuard()).undo)
        stack.enter_context(torch._C._EnableTorchFunction())
        yield guard.run
