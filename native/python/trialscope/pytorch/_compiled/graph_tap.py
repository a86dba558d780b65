"""A hook that the compiler turns into an op, and that is an ordinary tap everywhere else."""

from collections.abc import Callable
from typing import Any, Protocol
from weakref import WeakValueDictionary

import torch
from torch import nn
from torch._C._dynamo.eval_frame import _FrameAction, _FrameExecStrategy, set_code_exec_strategy
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch._functorch import config as functorch_config

from trialscope._native import VERSION
from trialscope.pytorch._compiled import lending, ops
from trialscope.pytorch._compiled.layouts import take_apart

_CHECKPOINT = torch.ops.higher_order.tag_activation_checkpoint


class Owner(Protocol):
    def stop_sparing(self) -> None: ...


# By a key, since older compilers pass only constants to what they do not trace.
_owners: WeakValueDictionary[str, Owner] = WeakValueDictionary()


def _note_traced_model(key: str) -> None:
    if (owner := _owners.get(key)) is not None:
        owner.stop_sparing()


def _is_split_wrongly(output: Any) -> bool:
    """For DDP the compiler splits the graph, and takes an effect's token for an output, unless the backend
    removes the tokens as inductor does."""
    backend = getattr(getattr(output.compiler_fn, "__self__", None), "backend_compile_fn", None)
    is_inductor = getattr(backend, "_compiler_name", None) == "inductor"
    return backend is not None and not (is_inductor or functorch_config.unlift_effect_tokens)


def _next_place() -> int:
    """Numbers the ops of the graph that is being traced. It is -1 where none can go: in an export, a function
    transform, a custom autograd function, or control flow such as torch.cond."""
    output: Any = InstructionTranslator.current_tx().output
    if output.export or torch.compiler.is_exporting() or torch._C._are_functorch_transforms_active():
        return -1
    if _is_split_wrongly(output) or any(each.source_target is not _CHECKPOINT for each in output.tracers[1:]):
        return -1
    output.trialscope_places = getattr(output, "trialscope_places", 0) + 1
    return int(output.trialscope_places)


def _spelled(layout: object) -> str:
    return repr(layout)


for _untraced in (_note_traced_model, _next_place, _spelled):  # the compiler runs these as it comes to them
    torch.compiler.assume_constant_result(_untraced)


class GraphTap:
    def __init__(
        self,
        tap: Callable[..., None],
        owner: Owner,
        module: nn.Module,
        is_inner: bool,
        hear_unseen: Callable[[], None],
    ) -> None:
        """The compiler guards on what `__call__` reads, so none of that may differ between like modules."""
        self._tap, self._module, self._is_inner, self.hear_unseen = tap, module, is_inner, hear_unseen
        self._owner_key, self._number = str(id(owner)), lending.enrol(self)
        _owners[self._owner_key] = owner

    def hear(self, *passed: object) -> None:
        self._tap(self._module, *passed)

    def __call__(self, module: nn.Module, args: Any, kwargs: Any, *output: object) -> None:
        is_traced = torch.compiler.is_dynamo_compiling() and not getattr(module, "_is_replica", False)
        if not is_traced or (place := _next_place()) < 0:
            return self._tap(module, args, kwargs, *output)
        tensors: list[torch.Tensor] = []
        layout: tuple[object, ...]
        if output:  # of the arguments, only the first tensor and which keywords were given still matter
            has_first = len(args) > 0 and isinstance(args[0], torch.Tensor)
            keywords = {} if self._is_inner else {key: "" for key, each in kwargs.items() if each is not None}
            layout = take_apart(args[:1] if has_first else (), tensors), keywords
            inputs, layout = len(tensors), (*layout, take_apart(output[0], tensors))
        else:
            _note_traced_model(self._owner_key)
            inputs, layout = 0, (take_apart(args, tensors), take_apart(kwargs, tensors))
        tracks_gradients, is_of_linear = torch.is_grad_enabled(), type(module) is nn.Linear
        ops.tap(
            self._number,
            tensors,
            inputs,
            _spelled(layout),
            place,
            tracks_gradients,
            len(output) > 0,
            is_of_linear,
            VERSION,
        )
        return None


# Beside a graph it runs eagerly. Compiled alone, it would see no gradient, and be compiled for every shape.
set_code_exec_strategy(GraphTap.__call__.__code__, _FrameExecStrategy(_FrameAction.SKIP, _FrameAction.SKIP))
