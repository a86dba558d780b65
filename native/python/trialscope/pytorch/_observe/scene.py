"""What every witness works with."""

import sys
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any, ParamSpec, TypeVar

import torch
from torch import nn
from torch.optim import Optimizer

from trialscope._observations.log import Observation
from trialscope._observations.looks import Looks
from trialscope._recorder.recording import Recording
from trialscope._trace.sources import Locator
from trialscope._watcher.options import Options
from trialscope._watcher.watcher import Watcher
from trialscope.pytorch._names import Inventory
from trialscope.pytorch._trace.stacks import Stack, stack_from
from trialscope.pytorch._unobserved import outside_graphs

P = ParamSpec("P")
Noted = TypeVar("Noted", bound=Observation)
Fetch = Callable[[torch.Tensor, Callable[[torch.Tensor], None]], None]


class Numbering:
    """Numbers objects as they are met, and keeps none alive."""

    def __init__(self) -> None:
        self._numbers: dict[int, int] = {}
        self._count = 0

    def of(self, met: object) -> int:
        if (key := id(met)) not in self._numbers:
            self._numbers[key], self._count = self._count, self._count + 1
            with suppress(TypeError):  # a list takes no weak reference
                weakref.finalize(met, self._numbers.pop, key, None).atexit = False
        return self._numbers[key]


class Scene:
    def __init__(
        self,
        model: nn.Module,
        optimizers: list[Optimizer],
        watcher: Watcher,
        inventory: Callable[[], Inventory],
        recording: Recording,
        options: Options,
        fetch: Fetch,
        on_change: Callable[[], None],
    ) -> None:
        """`on_change` is called when a look has begun or ended, and when observing has failed."""
        self.model, self.optimizers, self.watcher, self.inventory = model, optimizers, watcher, inventory
        self.recording, self.options, self._on_change = recording, options, on_change
        self.log, self._fetch = watcher.observations, fetch
        self.looks = Looks(self.log, on_change)
        self.locator = Locator(with_snippets=False)
        self.optimizer_numbers, self.loader_numbers = Numbering(), Numbering()
        self.is_on = options.trace
        self.followers: dict[str, list[Any]] = {}  # the witnesses that hear of each event between looks

    def located(self, observation: Noted, place: FrameType | Stack | None = None) -> Noted:
        """Gives it the line that made the present call, or that of `place`."""
        stack = place if isinstance(place, tuple) else stack_from(place or sys._getframe(1))
        observation.source, library = self.locator.locate(stack)
        # PyTorch's own line would only be that which called a hook.
        observation.library = None if library is None or library.file.startswith("torch/") else library
        return observation

    def note(self, observation: Observation) -> None:
        if not self.log.is_full:
            self.log.note(observation)

    def note_when_read(
        self, observation: Observation, tensors: Sequence[torch.Tensor], complete: Callable[..., None]
    ) -> None:
        """Once `complete` has been given them on the CPU. A device is not waited for."""
        arrived: dict[int, torch.Tensor] = {}

        def take(place: int, tensor: torch.Tensor) -> None:
            arrived[place] = tensor
            if len(arrived) == len(tensors):
                complete(*(arrived[at] for at in range(len(arrived))))
                self.note(observation)

        self.log.promise(observation)
        for place, tensor in enumerate(tensors):
            self._fetch(tensor, partial(self.guard(take), place))

    def at_end(self, work: Callable[[], None]) -> None:
        """It is called when the run ends, unless an exception or preflight has cut that short."""

        def if_complete() -> None:
            if not (self.options.is_preflight or sys.exc_info()[1] or getattr(sys, "last_value", None)):
                work()

        self.log.last_words.append(self.guard(if_complete))

    def hook(self, work: Callable[P, None]) -> Callable[P, None]:
        """For what PyTorch calls: it never raises, and neither modes nor the compiler see it."""
        return outside_graphs(self.recording, self.guard(work))

    def hook_in_looks(self, work: Callable[P, None]) -> Callable[P, None]:
        """The same, but it costs next to nothing between looks, when `work` is not called."""
        hook = self.hook(work)

        def if_looking(*arguments: P.args, **keywords: P.kwargs) -> None:
            if self.looks.is_on:
                hook(*arguments, **keywords)

        torch._dynamo.eval_frame.skip_code(if_looking.__code__)
        return if_looking

    def guard(self, work: Callable[P, None]) -> Callable[P, None]:
        """After an error nothing more is observed, since a record with a gap could look like a fault."""

        def guarded(*arguments: P.args, **keywords: P.kwargs) -> None:
            try:
                if self.is_on and self.recording.is_on:
                    work(*arguments, **keywords)
            except Exception as error:
                self.is_on = False
                self.log.take()
                self._on_change()
                if self.recording.raises or not self.recording.is_on:
                    raise
                self.recording.warn_once(
                    f"Observing the loop failed ({type(error).__name__}: {error}), so bugs that raise no "
                    "error may go unseen. Statistics are still recorded."
                )

        return guarded
