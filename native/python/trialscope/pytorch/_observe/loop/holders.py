"""Which of the model's parameters get gradients, and yet are held by no optimizer that steps."""

import weakref
from contextlib import ExitStack
from dataclasses import dataclass

from torch import nn
from torch.optim import Optimizer

from trialscope._observations.log import Observation
from trialscope.pytorch._listen.backward import BackwardCall
from trialscope.pytorch._listen.optimizers import live_optimizers
from trialscope.pytorch._names import parameter_ids, parameters_of
from trialscope.pytorch._observe.common.weight_samples import WeightSample, gradient_mark
from trialscope.pytorch._observe.loop.suspects import Outsiders, Suspect, suspects_in
from trialscope.pytorch._observe.scene import Scene
from trialscope.pytorch._observe.witness import Call, Update, Witness
from trialscope.pytorch._trace.noting import TorchCall
from trialscope.pytorch._trace.stacks import stack_from
from trialscope.pytorch._trace.structure import tensors_in

_UPDATES = 3  # in which a parameter may yet be moved by hand


@dataclass(kw_only=True)
class Unheld(Observation):
    """Parameters that got gradients and kept their values through some updates. The line uses the first."""

    kind = "unheld"
    tensors: int
    example: str  # the first one's path in the model
    container: str | None  # the attribute that holds it, if that is a plain list or dict
    attribute: str | None  # see `Suspect`
    is_outside: bool  # its layer is no part of the model
    is_gone: bool  # that layer has since been deleted
    held: int  # parameters of the model that the optimizers have
    orphans: int  # theirs that the model lacks, and which got no gradient


@dataclass(kw_only=True)
class Waiting(Observation):
    """An optimizer whose parameters get gradients has not stepped, though others have; or now it has."""

    kind = "waiting"
    optimizer: int
    has_stepped: bool
    example: str | None = None


class HolderWitness(Witness):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._stepped: weakref.WeakSet[Optimizer] = weakref.WeakSet()
        self._waiting: weakref.WeakSet[Optimizer] = weakref.WeakSet()
        self._told: set[str] = set()
        self.after_look()

    def connect(self, leaving: ExitStack) -> None:
        leaving.callback(self.after_look)

    def after_look(self) -> None:
        self._suspects: dict[int, Suspect] | None = None  # by id, once the look has come to a pass
        self._outsiders: Outsiders | None = None  # in its first forward pass
        self._is_in_model = False
        self._takes_plain_data = False  # the look's first call had inputs, and wanted no gradient of them
        self._updates = 0

    def before_call(self, call: Call) -> None:
        self._is_in_model = True
        if call.tracks_gradients and self._suspects is None and self.scene.looks.is_on:
            self._outsiders = Outsiders(self._find_suspects())
            inputs = tensors_in((call.args, call.kwargs))
            self._takes_plain_data = bool(inputs) and not any(each.requires_grad for each in inputs)

    def after_call(self, call: Call, output: object) -> None:
        self._is_in_model = False

    def _find_suspects(self) -> set[int]:
        """Gives the ids of all the parameters that it has met."""
        optimizers = self.scene.optimizers
        sure = optimizers if len(optimizers) == 1 else []  # of several, one may never step
        held = set().union(*map(parameter_ids, (*sure, *self._stepped)))
        found, inventory = suspects_in(self.scene.model), self.scene.inventory()
        if inventory.shards:  # FSDP's gathered parameters only stand in for those that an optimizer holds
            resting = {id(each.parameter) for each in inventory.parameters}
            held |= {
                key for key, each in found.items() if not (key in resting or each.container or each.attribute)
            }
        self._suspects = {
            key: each
            for key, each in found.items()
            if each.parameter.requires_grad and not each.is_excused and key not in held
        } | (self._suspects or {})
        return held.union(found)

    def on_torch_call(self, made: TorchCall, result: object) -> None:
        if self._outsiders is None or self._suspects is None:
            return
        for each in made.args:
            if (suspect := self._suspects.get(id(each))) is None:
                if isinstance(each, nn.Parameter):
                    self._outsiders.on_use(each, made, self._is_in_model)
            elif suspect.use is None and (self._is_in_model or suspect.attribute is None):
                suspect.use = stack_from(made.caller)

    def before_backward(self, call: BackwardCall) -> None:
        outsiders, self._outsiders = self._outsiders, None
        if self._suspects is None and self.scene.looks.is_on:
            self._find_suspects()
        elif outsiders is not None and outsiders.found and not self.scene.inventory().shards:
            known = self._find_suspects()  # the forward pass may have given the model a layer
            for key, each in outsiders.found.items():
                if key not in known or key in self._present():
                    self._present().setdefault(key, each).use = each.use
        for each in self._present().values():
            each.before_pass = gradient_mark(each.parameter)

    def _present(self) -> dict[int, Suspect]:
        return {} if self._suspects is None else self._suspects

    def after_backward(self, call: BackwardCall) -> None:
        for each in self._present().values():
            # A model may keep its inputs, as one does that solves a differential equation at fixed points.
            if each.attribute == "tensor" and not (each.use and self._takes_plain_data):
                continue
            if each.sample is None and gradient_mark(each.parameter) not in (None, each.before_pass):
                each.sample = WeightSample(each.parameter)

    def after_skipped_update(self, optimizer: Optimizer) -> None:
        self._note_step(optimizer)

    def after_update(self, update: Update) -> None:
        self._note_step(update.optimizer)
        if self._suspects is not None:
            self._updates += 1
            if self._suspects and self._updates % _UPDATES == 0:
                self._note_suspects(self._suspects)

    def _note_step(self, optimizer: Optimizer) -> None:
        self._stepped.add(optimizer)
        if optimizer in self._waiting:
            self._waiting.remove(optimizer)
            self.is_following = bool(self._waiting)
            self.scene.note(Waiting(optimizer=self.scene.optimizer_numbers.of(optimizer), has_stepped=True))
        for key in parameter_ids(optimizer) if self._suspects else ():
            self._present().pop(key, None)

    def _note_suspects(self, suspects: dict[int, Suspect]) -> None:
        still = {
            key: each
            for key, each in suspects.items()
            if each.sample is not None and each.path not in self._told and not each.sample.has_moved()
        }
        if not still:
            return
        self._told.update(each.path for each in still.values())
        for optimizer in dict.fromkeys((*self.scene.optimizers, *live_optimizers())):
            own = [still.pop(key) for key in map(id, parameters_of(optimizer)) if key in still]
            if own and optimizer not in self._stepped and optimizer in self.scene.optimizers:
                self._note_waiting(optimizer, own[0])
        if still:
            self._note_unheld(list(still.values()))

    def _note_waiting(self, optimizer: Optimizer, first: Suspect) -> None:
        if not self.scene.options.is_preflight:  # which ends before its turn may come
            self._waiting.add(optimizer)
            self.is_following = True
            number = self.scene.optimizer_numbers.of(optimizer)
            self.scene.note(
                self.scene.located(Waiting(optimizer=number, has_stepped=False, example=first.path))
            )

    def _note_unheld(self, unheld: list[Suspect]) -> None:
        own = set(map(id, self.scene.model.parameters()))
        held = [each for optimizer in self._stepped for each in parameters_of(optimizer)]
        held_own = sum(id(each) in own for each in held)
        outside = [each for each in held if id(each) not in own and each.requires_grad]
        shapes = {each.parameter.shape for each in unheld}
        if not held_own and any(each.grad is not None and each.shape in shapes for each in outside):
            return  # master weights, whose small changes may round away
        first = next((each for each in unheld if each.container or each.attribute), unheld[0])
        fact = Unheld(
            tensors=len(unheld),
            example=first.path,
            container=first.container,
            attribute=first.attribute,
            is_outside=first.layer is not None,
            is_gone=first.layer is not None and first.layer() is None,
            held=held_own,
            orphans=sum(each.grad is None for each in outside),
        )
        self.scene.note(self.scene.located(fact, first.use))
        self.scene.log.is_due = True
        if not fact.held:  # so no step will end
            self.scene.watcher.judge_unfinished()
