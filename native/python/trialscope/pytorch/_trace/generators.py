"""The random generators that a program makes for itself: PyTorch's, Python's and numpy's."""

import ctypes
import random
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

_KINDS = (torch.Generator, random.Random, np.random.RandomState, np.random.Generator)


def is_generator(value: object) -> bool:
    return issubclass(type(value), _KINDS) and not isinstance(value, random.SystemRandom)


def state_of(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()


def set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, random.Random):
        generator.setstate(state)
    else:
        generator.set_state(state)


def _memory_of(held: object) -> memoryview:
    """Of what its C type adds to a plain object. It must be kept alive for as long as this is."""
    kind = next(each for each in type(held).__mro__ if each is not random.Random)
    size = kind.__basicsize__ - object.__basicsize__
    return memoryview((ctypes.c_char * size).from_address(id(held) + object.__basicsize__))


class StateCache:
    """Python and numpy give a Mersenne Twister's state number by number, and most steps draw nothing.

    The state lies within the generator's objects, so it is the same for as long as their bytes are.
    """

    def __init__(self, generator: Any, holders: Callable[[Any], list[object]]) -> None:
        """`holders` gives those objects, or none if the state lies elsewhere."""
        self._generator, self._holders = generator, holders
        self._latest: tuple[list[object], list[memoryview], object, Any] = [], [], None, None

    def state(self) -> Any:
        """It is shared, and so must not be changed."""
        holders, views, known, state = self._latest
        spare = getattr(self._generator, "gauss_next", None)  # a normal number, which Python keeps apart
        if (b"".join(views), spare) == known:
            return state
        if (present := self._holders(self._generator)) != holders:
            holders, views = present, list(map(_memory_of, present))
        before, state = b"".join(views), state_of(self._generator)
        is_steady = bool(views) and b"".join(views) == before  # another thread may be drawing
        self._latest = holders, views, (before, spare) if is_steady else None, state
        return state


def _numpys_holders(generator: Any) -> list[object]:
    return [generator, bits] if type(bits := generator._bit_generator) is np.random.MT19937 else []


pythons_global = StateCache(vars(random)["_inst"], lambda generator: [generator])
numpys_global = StateCache(vars(np.random.mtrand)["_rand"], _numpys_holders)
