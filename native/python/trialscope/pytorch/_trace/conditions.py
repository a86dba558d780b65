"""What a torch call depends on besides its arguments: the random state, the grad mode and autocast."""

import contextlib
import functools
import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from trialscope.pytorch._trace.generators import numpys_global, pythons_global, set_state, state_of

RANDOM_STATE_BYTES = 32 << 10  # of torch's, Python's and numpy's generators together
_has_mps = functools.cache(torch.backends.mps.is_available)


def accelerator_type() -> str | None:
    """None until one is in use, since asking for its state would start it."""
    if torch.cuda.is_initialized():
        return "cuda"
    return "xpu" if torch._C._has_xpu and torch.xpu.is_initialized() else "mps" if _has_mps() else None


# The sequence number that the next node of the autograd graph will have.
next_node = torch._C._autograd._get_sequence_nr


class RandomState(NamedTuple):
    cpu: torch.Tensor
    python: Any
    numpy: Any
    accelerator: tuple[str, torch.Tensor] | None  # its type, and the state of the current device
    own: tuple[tuple[object, Any], ...]  # each of the program's own generators, with its state

    @classmethod
    def capture(cls, generators: Sequence[object] = ()) -> "RandomState":
        kind = accelerator_type()
        return cls(
            torch.default_generator.get_state(),
            pythons_global.state(),
            numpys_global.state(),
            None if kind is None else (kind, getattr(torch, kind).get_rng_state()),
            tuple((each, state_of(each)) for each in generators) if generators else (),
        )

    def restore(self) -> None:
        torch.set_rng_state(self.cpu)
        random.setstate(self.python)
        np.random.set_state(self.numpy)
        if self.accelerator is not None:
            getattr(torch, self.accelerator[0]).set_rng_state(self.accelerator[1])
        for generator, state in self.own:
            set_state(generator, state)


class Modes(NamedTuple):
    has_gradients: bool
    is_inference: bool = False
    autocast: tuple[tuple[str, torch.dtype], ...] = ()  # by the type of device

    @classmethod
    def capture(cls) -> "Modes":
        if torch.is_grad_enabled() and not torch._C._is_any_autocast_enabled():
            return _USUAL_MODES
        kinds = [kind for kind in ("cpu", accelerator_type()) if kind and torch.is_autocast_enabled(kind)]
        autocast = tuple((kind, torch.get_autocast_dtype(kind)) for kind in kinds)
        return cls(torch.is_grad_enabled(), torch.is_inference_mode_enabled(), autocast)

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        """Autocast's cache is left alone, as it holds casts that belong to the run's own graph."""
        dtypes = dict(self.autocast)
        with contextlib.ExitStack() as stack:
            if self.is_inference != torch.is_inference_mode_enabled():
                stack.enter_context(torch.inference_mode(self.is_inference))
            stack.enter_context(torch.set_grad_enabled(self.has_gradients))
            for kind in filter(None, ("cpu", accelerator_type())):
                stack.enter_context(
                    torch.autocast(kind, dtypes.get(kind), kind in dtypes, cache_enabled=False)
                )
            yield


_USUAL_MODES = Modes(True)
