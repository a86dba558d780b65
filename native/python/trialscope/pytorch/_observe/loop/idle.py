"""The parameters that are not frozen, and yet have no part in the first update."""

from dataclasses import dataclass

import torch
from torch import nn

from trialscope._observations.log import Observation
from trialscope.pytorch._deepspeed.engines import engine_of
from trialscope.pytorch._listen.optimizers import live_optimizers
from trialscope.pytorch._names import parameter_ids
from trialscope.pytorch._observe.common.idle_parts import IdlePart, idle_parts
from trialscope.pytorch._observe.loop.suspects import suspects_in
from trialscope.pytorch._observe.scene import Scene
from trialscope.pytorch._observe.witness import Update, Witness
from trialscope.pytorch._trace.noting import TorchCall

_MOST_PARTS = 256


@dataclass(kw_only=True)
class Idle(Observation):
    """A part of the model that has no gradient, or no optimizer."""

    kind = "idle"
    tensors: list[str]  # as they are recorded
    is_held: bool  # by an optimizer
    is_copy: bool  # a teacher or the like, by its name or its eval mode
    is_of_library: bool  # other than PyTorch's containers
    has_trained_twin: bool
    ran_with_gradients: bool
    ran_without_gradients: bool


class IdleWitness(Witness):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._used: dict[bool, set[int]] = {True: set(), False: set()}  # by whether gradients were on
        self._is_done = False

    def on_torch_call(self, made: TorchCall, result: object) -> None:
        if not self._is_done and isinstance(result, torch.Tensor | tuple):
            used = self._used[torch.is_grad_enabled()]
            for each in made.args:  # a recurrent layer passes a list
                used.update(map(id, filter(_is_parameter, each if type(each) is list else (each,))))

    def after_update(self, update: Update) -> None:
        if self._is_done or not update.is_of_model:
            return
        self._is_done = True
        named = [each for each in self.scene.inventory().parameters if each.parameter.requires_grad]
        held = set().union(*map(parameter_ids, self.scene.optimizers))
        if any(id(each.parameter) not in held for each in named):  # its optimizer may not have stepped yet
            held.update(*map(parameter_ids, live_optimizers()))
        step = self.scene.watcher.calls.updating
        reached = step.arrivals if step is not None and engine_of(update.optimizer) else {}  # it clears them
        names = {
            id(each.parameter): each.label.name
            for each in named
            if (each.parameter.grad is None and id(each.parameter) not in reached)
            or id(each.parameter) not in held
        }
        if names:
            copies = {key for key, each in suspects_in(self.scene.model).items() if each.is_excused}
            for part in idle_parts(self.scene.model, set(names))[:_MOST_PARTS]:
                self._note(part, names, held, copies)

    def _note(self, part: IdlePart, names: dict[int, str], held: set[int], copies: set[int]) -> None:
        own = [id(each) for each in part.parameters]
        self.scene.note(
            Idle(
                tensors=[names[each] for each in own],
                is_held=not held.isdisjoint(own),
                is_copy=copies.issuperset(own),
                is_of_library=not (part.is_users or type(part.owner).__module__.startswith("torch.")),
                has_trained_twin=part.has_trained_twin,
                ran_with_gradients=not self._used[True].isdisjoint(own),
                ran_without_gradients=not self._used[False].isdisjoint(own),
            )
        )


def _is_parameter(value: object) -> bool:
    return isinstance(value, nn.Parameter)
