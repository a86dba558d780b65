"""What differs between the versions of PyTorch, from the oldest that is supported. Any can import this."""

import contextlib
import importlib
import re
import sys
import traceback
from collections.abc import Iterator
from types import CodeType, ModuleType
from typing import Any
from unittest import mock

import torch

from trialscope._messages import warn
from trialscope._values import is_disabled
from trialscope.exceptions import RecordingError

_OLDEST = (2, 4)


def _release() -> tuple[int, ...]:
    """A vendor's "2.4.0a0+f70bd71" counts as 2.4."""
    return tuple(map(int, re.findall(r"\d+", torch.__version__)[:2]))


RELEASE = _release()
HAS_FLOAT8_DLPACK = RELEASE >= (2, 12)
IS_DLPACK_A_VIEW = RELEASE < (2, 12)  # which autograd would record


def refusal() -> str | None:
    if _release() >= _OLDEST:
        return None
    oldest = ".".join(map(str, _OLDEST))
    return f"Recording needs PyTorch {oldest} or later, and this is {torch.__version__}. Upgrade PyTorch."


def check_version(on_error: str) -> bool:
    """Whether PyTorch is supported. If it is not, this warns or raises."""
    if (message := refusal()) is None:
        return True
    if not is_disabled():
        if on_error == "raise":
            raise RecordingError(message)
        warn(f"{message} Nothing is recorded, and training goes on.")
    return False


# The compiler


# Whether ops that have an effect can be differentiated, checkpointed and cached.
HAS_GRAPH_TAPS = RELEASE >= (2, 11)


def _is_exporting() -> bool:
    tracing = getattr(sys.modules.get("torch._dynamo.symbolic_convert"), "tls", None)
    translator = getattr(tracing, "current_tx", None)
    return vars(torch.compiler)["_is_compiling_flag"] or getattr(translator, "export", False)


# As assume_constant_result marks it, which would import the compiler: it is to be run there, and not traced.
_is_exporting._dynamo_marked_constant = True  # type: ignore[attr-defined]
# PyTorch's own came in 2.7, and until 2.12 was true in all compiled code.
is_exporting = torch.compiler.is_exporting if RELEASE >= (2, 12) else _is_exporting


def forget_compiled_code() -> None:
    """A graph that was made without a module's hooks goes on being used once it has some."""
    if torch._dynamo.convert_frame.input_codes.seen:
        torch._dynamo.reset_code_caches()


def in_train_mode(module: torch.nn.Module) -> bool:
    """In 2.4 the wrapper that torch.compile makes stays in train mode, whatever its model does."""
    inner = None if RELEASE >= (2, 5) else getattr(module, "_orig_mod", None)
    return module.training if inner is None else inner.training


def compiler_switch() -> tuple[ModuleType, str]:
    """The function with which compiled code turns the compiler on and off: its module and its name."""
    name = "_maybe_set_eval_frame" if RELEASE >= (2, 5) else "set_eval_frame"
    return importlib.import_module("torch._dynamo.eval_frame"), name


def runs_compiled_code(code: CodeType) -> bool:
    """Of a caller of that function. Until 2.8 it had the same name as the one that disables the compiler."""
    return code.co_name == "compile_wrapper" or (code.co_name == "_fn" and "cleanups" in code.co_varnames)


@contextlib.contextmanager
def forced_eager() -> Iterator[None]:
    if RELEASE >= (2, 6):
        with torch.compiler.set_stance("force_eager"):
            yield
    else:
        owner, name = compiler_switch()
        switch = getattr(owner, name)
        with mock.patch.object(owner, name, lambda _: switch(None)):
            yield


# The rest


def set_version(tensor: torch.Tensor, version: int) -> None:
    arguments: Any = ((tensor,), (version,)) if RELEASE >= (2, 7) else (tensor, version)
    torch._C._autograd._unsafe_set_version_counter(*arguments)


def allow_late_hooks(results: list[torch.Tensor], made: range) -> None:
    """On the nodes with these sequence numbers. An older engine runs a hook that is added while its node is
    running only if the node had one before."""
    waiting: list[Any] = [each.grad_fn for each in results] if RELEASE < (2, 11) else []
    unseen = set(made)
    while waiting:
        if (node := waiting.pop()) is not None and (number := node._sequence_nr()) in unseen:
            unseen.remove(number)
            node.register_hook(lambda *_: None)
            waiting += [each for each, _ in node.next_functions]


def is_initial_step(scheduler: Any) -> bool:
    """Within a scheduler's step: whether it is the one that its constructor takes."""
    if RELEASE >= (2, 8):
        return bool(getattr(scheduler, "_is_initial", False))
    return any(frame.f_code.co_name == "_initial_step" for frame, _ in traceback.walk_stack(sys._getframe()))
