"""Measures the gradient at each module's output, as a backward pass comes to it.

The hook is on the node that made the output. So the tensor is left as it was, and the gradient is that of the
value that the module gave, whatever is later done to it in place.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import nn

from trialscope._arrays import Reading
from trialscope._recorder.labels import output_gradient_label
from trialscope._recorder.recording import Recording
from trialscope._watcher.entries import Entry
from trialscope._watcher.passes import ModelCall, UntrackedOutputs
from trialscope.pytorch._compiled.loans import GradientHook, hooks_of_lent
from trialscope.pytorch._dtensors import is_partial
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._names import name_tensors
from trialscope.pytorch._origins import origin_of
from trialscope.pytorch._sharding.whole import note_partial
from trialscope.pytorch._taps import Site
from trialscope.pytorch._tensors import readable
from trialscope.pytorch._trace.conditions import next_node
from trialscope.pytorch._unobserved import outside_graphs
from trialscope.pytorch._watch.losses import Scale

Gradients = dict[Entry, Reading | None]


class OutputGradientMeter:
    def __init__(self, measurer: Measurer, recording: Recording, is_in_backward: Callable[[], bool]) -> None:
        """`is_in_backward` tells `backward` from `autograd.grad`, whose gradient may be of no loss."""
        self._measurer, self._is_in_backward = measurer, is_in_backward
        self._recording = recording
        self._on_gradients = outside_graphs(recording, self._measure)
        self._last: tuple[int, int, Gradients, list[Entry]] | None = None  # a hook's node, output and takers
        self._last_lent: tuple[GradientHook, list[Entry]] | None = None  # likewise, in a compiled graph
        self._factor: torch.Tensor | None = None
        self._scale: Scale | None = None

    def unscale_by(self, scale: Scale | None) -> None:
        """Before each backward pass."""
        self._scale, self._factor = scale, None

    def expect_replay(self, call: ModelCall, site: Site, entries: dict[int, Entry]) -> None:
        """Of a module that ran without gradients. Its outputs are given by their places."""
        call.output_gradients |= dict.fromkeys(entries.values())
        call.untracked.setdefault(site, []).append(UntrackedOutputs(next_node(), entries))

    def on_replay(self, calls: list[ModelCall], site: Site, output: object) -> None:
        """A reentrant checkpoint makes its part of the graph only when the backward pass has come to it."""
        node = torch._C._current_autograd_node()
        for call in calls if node is not None and torch.is_grad_enabled() else ():
            waiting = call.untracked.get(site, [])
            for at, (graph_position, entries) in enumerate(waiting):
                if graph_position > node._sequence_nr():
                    del waiting[at]
                    for place, (_, value) in enumerate(name_tensors("", output, {})):
                        if place in entries:
                            self.expect(call.output_gradients, entries[place], value, site.module)
                    return

    def expect(self, gradients: Gradients, entry: Entry, value: torch.Tensor, module: nn.Module) -> None:
        """A container's output is usually its last child's, and shares its hook."""
        gradients.setdefault(entry, None)
        if (hooks := hooks_of_lent(value)) is not None:
            return self._hook_loan(gradients, entry, hooks)
        if (node := value.grad_fn) is None:
            return
        number, place, last = node._sequence_nr(), value.output_nr, self._last
        if last is not None and last[0] == number and last[1] == place and last[2] is gradients:
            last[3].append(entry)
            return
        origin, takers = origin_of(value, type(module) is nn.Linear), [entry]
        shape = None if origin is value else value.shape
        if (made_by := origin.grad_fn) is not None:
            made_by.register_prehook(partial(self._on_gradients, gradients, takers, origin.output_nr, shape))
            self._last = number, place, gradients, takers

    def _hook_loan(self, gradients: Gradients, entry: Entry, hooks: list[GradientHook]) -> None:
        if hooks and self._last_lent is not None and hooks[-1] is self._last_lent[0]:
            self._last_lent[1].append(entry)
        else:
            hooks.append(partial(self._on_gradients, gradients, takers := [entry], 0, None))
            self._last_lent = hooks[-1], takers

    def _measure(
        self,
        gradients: Gradients,
        takers: list[Entry],
        place: int,
        shape: torch.Size | None,
        given: tuple[torch.Tensor | None, ...],
    ) -> None:
        value = given[place] if self._is_in_backward() else None
        if value is None:
            return
        if (gradient := readable(value)) is None:
            if is_partial(value):
                note_partial(self._recording, output_gradient_label(takers[0].label))
            return
        if shape is not None and gradient.numel() == shape.numel() and not gradient.is_sparse:
            gradient = gradient.detach().reshape(shape)
        factor = (
            None
            if self._scale is None or gradient.is_sparse
            else self._factor_on(gradient.device, self._scale)
        )
        self._measurer.measure(gradient, reading := Reading(), factor)
        for entry in reversed(takers):
            if entry in gradients:
                del gradients[entry]  # so that they come in the order of the backward pass
                gradients[entry] = reading

    def _factor_on(self, device: torch.device, scale: Scale) -> torch.Tensor:
        if self._factor is None or self._factor.device != device:
            self._factor = scale(torch.ones((), dtype=torch.float32, device=device))
        return self._factor
