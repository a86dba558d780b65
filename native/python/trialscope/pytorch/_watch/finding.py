"""Finds a model's optimizers, where `watch` was given none."""

from collections.abc import Callable
from contextlib import ExitStack

import torch
from torch import nn
from torch.optim import Optimizer

from trialscope.pytorch._listen import optimizers as listening
from trialscope.pytorch._names import parameter_ids, parameters_of
from trialscope.pytorch._optimizers import adopt, unwrapped_optimizer
from trialscope.pytorch._tensors import plain

_MOST_SAMPLED = 64  # elements of a weight
_MOST_DOUBTFUL_PASSES = 16


def _sample(parameter: torch.Tensor) -> torch.Tensor | None:
    tensor = plain(parameter)
    return None if tensor is None or tensor.is_sparse else tensor.reshape(-1)[:_MOST_SAMPLED]


def _calls_hooks(optimizer: Optimizer) -> bool:
    """One that has skipped Optimizer.__init__ does not, and so may well be stepping."""
    return hasattr(type(optimizer).step, "hooked")


def _begins_as(master: torch.Tensor, parameter: torch.Tensor) -> bool:
    copy, own = _sample(master), _sample(parameter)
    return copy is not None and own is not None and len(own) > 0 and copy[: len(own)].to(own).equal(own)


def _holds_masters(optimizer: Optimizer, model: nn.Module) -> bool:
    """Copies of all that the model trains, which are not the parameters of another such model."""
    held, trained = parameters_of(optimizer), [each for each in model.parameters() if each.requires_grad]
    if any(map(nn.parameter.is_lazy, (*held, *trained))):
        return False
    sizes, own_sizes = (sorted(each.numel() for each in tensors) for tensors in (held, trained))
    is_twin = sizes == own_sizes and all(isinstance(each, nn.Parameter) for each in held)
    if not held or is_twin or sum(sizes) != sum(own_sizes):
        return False
    largest = max(held, key=torch.Tensor.numel)
    return any(_begins_as(largest, each) for each in trained)


class OptimizerFinder:
    """It keeps `optimizers` up to date until one of them steps. Later ones are adopted as they step."""

    def __init__(
        self, model: nn.Module, optimizers: list[Optimizer], on_update_by_hand: Callable[[], None]
    ) -> None:
        self._model, self._optimizers, self._on_update_by_hand = model, optimizers, on_update_by_hand
        self._may_find = True
        self._has_stepped = False
        self._passes = 0
        self._before: tuple[torch.Tensor, torch.Tensor] | None = None  # a weight, and a sample of it

    def connect(self, leaving: ExitStack) -> None:
        leaving.enter_context(listening.listeners.including(self._note_new))
        listening.live_optimizers()  # now, while they have the settings that they were given

    def before_pass(self) -> None:
        """A loop may keep an optimizer only for `zero_grad`, and then its steps end as with none."""
        if self._has_stepped:
            return
        before, self._before = self._before, None
        now = None if before is None else _sample(before[0])
        if before is not None and now is not None and not now.isclose(before[1], 0, 0, True).all():
            self._on_update_by_hand()
            self._optimizers.clear()
        self._look()

    def after_backward(self) -> None:
        self._passes += 1
        is_doubtful = not self._has_stepped and self._passes <= _MOST_DOUBTFUL_PASSES
        if self._optimizers and is_doubtful and all(map(_calls_hooks, self._optimizers)):
            trained = [each for each in self._model.parameters() if each.grad is not None]
            if trained and (sample := _sample(trained[-1])) is not None:
                self._before = trained[-1], sample.clone()

    def note_step(self) -> None:
        """Of any optimizer that holds some of the model."""
        self._has_stepped, self._before = True, None

    def _note_new(self, _: Optimizer) -> None:
        self._may_find = True

    def _look(self) -> None:
        """They come in the order of their parameters, which is the same on every worker."""
        if not self._may_find:
            return
        self._may_find = False
        places = {id(each): place for place, each in enumerate(self._model.parameters())}
        live = dict.fromkeys(map(unwrapped_optimizer, listening.live_optimizers()))
        firsts = {
            each: min(map(places.__getitem__, held))
            for each in live
            if (held := parameter_ids(each) & places.keys())
        }
        for each in sorted(firsts, key=firsts.__getitem__):
            adopt(self._optimizers, each)
        masters = [] if self._optimizers else [each for each in live if _holds_masters(each, self._model)]
        if len(masters) == 1:
            self._optimizers.extend(masters)
