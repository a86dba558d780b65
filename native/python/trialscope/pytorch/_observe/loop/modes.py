"""The modes of dropout and norm layers, in the calls that are trained on and in those that are not."""

import weakref
from contextlib import ExitStack
from dataclasses import dataclass, field

import torch
from torch import nn

from trialscope._observations.log import Observation
from trialscope.pytorch._listen.backward import BackwardCall
from trialscope.pytorch._names import entry_points, model_name, parameter_ids, plain_path
from trialscope.pytorch._observe.loop.mode_layers import Dropping, Layer, dropping, mode_layers
from trialscope.pytorch._observe.loop.output_uses import OutputUses, Use
from trialscope.pytorch._observe.scene import Scene
from trialscope.pytorch._observe.witness import Call, LoadedBatch, Update, Witness
from trialscope.pytorch._taps import parameter_hook
from trialscope.pytorch._tensors import is_ordinary
from trialscope.pytorch._trace.noting import TorchCall
from trialscope.pytorch._trace.op_names import own_name
from trialscope.pytorch._trace.structure import tensors_in
from trialscope.pytorch._versions import in_train_mode

_MOST_VALUES = 4096  # of a fingerprint
_MOST_UNDECIDED = 16  # calls with gradients, of which it is not yet known whether they are trained on


@dataclass(kw_only=True)
class Trained(Observation):
    """A model with such layers was updated. Its line is that of a call, if any layer is counted here."""

    kind = "trained"
    module: str
    is_training: bool  # its own mode, in any call with gradients since its last update
    # Those in trainable parts that were in eval mode in all these calls, as were the modules around them
    dropouts: int | None = None
    norms: int | None = None
    example: str | None = None
    has_statistics: bool | None = None  # those norms have seen a batch in training mode


@dataclass(kw_only=True)
class Inferred(Observation):
    """A call that no backward pass reached, in training mode and with such layers on."""

    kind = "inference"
    module: str
    dropouts: int
    norms: int  # whose running statistics move
    is_repeat: bool  # it had the input of the call before
    has_trained_input: bool  # of the last step, and not of the one before too
    is_of_other_loader: bool  # than those that were trained on
    is_averaging: bool  # its norms have no momentum, as when their statistics are taken anew


@dataclass(kw_only=True)
class OutputUsed(Observation):
    """Of the last inference, or of one just before it."""

    kind = "output_use"
    use: Use


@dataclass(kw_only=True)
class DroppedOut(Observation):
    """By a function, in a call in eval mode. It is the first to do so in that call."""

    kind = "dropout"
    module: str
    op: str
    probability: float
    is_of_stray_layer: bool  # a dropout layer that is not among the model's modules
    is_repeat: bool  # the call had the input of the one before


@dataclass(eq=False)
class _Inference:
    """One with gradients is noted only once it is known that no backward pass will reach it."""

    scene: Scene
    fact: Inferred
    is_noted: bool = False
    is_reached: bool = False
    hook: "weakref.ref[object] | None" = None  # which dies with the graph
    uses: dict[Use, OutputUsed] = field(default_factory=dict)

    @property
    def is_dropped(self) -> bool:
        return not self.is_reached and self.hook is not None and self.hook() is None

    def note(self) -> None:
        self.is_noted = True
        for each in (self.fact, *self.uses.values()):
            self.scene.note(each)

    def on_use(self, use: Use) -> None:
        if use not in self.uses:
            self.uses[use] = (
                self.scene.located(OutputUsed(use=use)) if use == "scored" else OutputUsed(use=use)
            )
            if self.is_noted:
                self.scene.note(self.uses[use])


@dataclass
class _Training:
    """Of one model, since its last update."""

    module: nn.Module
    line: Observation | None
    idle: list[Layer]
    is_training: bool


def _fingerprint(call: Call) -> object:
    """It is only compared, and never stored."""
    for each in tensors_in((call.args, call.kwargs)):
        if is_ordinary(each) and not each.is_meta and not each.is_quantized and each.ndim:
            flat = each.detach().reshape(-1)
            some = flat[:: len(flat) // _MOST_VALUES | 1].cpu()  # not every device has doubles
            return each.shape, 0 if each.is_complex() else some.double().sum().item()
    return object()


class ModeWitness(Witness):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._known_to_drop: set[int] = set()
        self._updated: set[str] = set()
        self._trained_loaders: set[int] = set()
        self._has_heard_call = False
        self._uses = OutputUses()
        self.after_look()

    def connect(self, leaving: ExitStack) -> None:
        leaving.callback(self.after_look)

    def after_look(self) -> None:
        self._layers: dict[int, list[Layer]] = {}  # by the model's id
        self._training: dict[str, _Training] = {}
        self._undecided: list[_Inference] = []
        self._call: Call | None = None  # that is under way
        self._has_dropped_out = False  # in that call
        self._loader: int | None = None  # of the last batch
        self._is_batch_new = False
        self._input: object = None  # of the last call
        self._trained_inputs: tuple[object, object] = None, None
        self._uses.clear()

    def _layers_of(self, model: nn.Module) -> list[Layer]:
        if id(model) not in self._layers:
            self._layers[id(model)] = mode_layers(model, self._known_to_drop)
        return self._layers[id(model)]

    def on_loaded_batch(self, batch: LoadedBatch) -> None:
        self._loader, self._is_batch_new = batch.loader, True

    # Calls

    def before_call(self, call: Call) -> None:
        self._call, self._has_dropped_out, self._has_heard_call = call, False, True
        dropped = [each for each in self._undecided if each.is_dropped]
        if len(dropped) > 1 and not any(each.is_reached for each in self._undecided):
            for each in dropped:
                each.note()
                self._undecided.remove(each)

    def on_torch_call(self, made: TorchCall, result: object) -> None:
        self._uses.on_torch_call(made, result)
        if self._call is not None and (found := dropping(made)) is not None:
            self._note_dropping(self._call, made, found)

    def _note_dropping(self, call: Call, made: TorchCall, found: Dropping) -> None:
        caller = found.caller or call.module
        is_known = any(each.module is caller for each in self._layers_of(call.module))
        is_stray = not is_known and not any(each is caller for each in call.module.modules())
        if not is_known and not is_stray and found.is_on == caller.training:
            self._known_to_drop.add(id(caller))
            self._layers.clear()
        ignores_mode = found.is_on and not call.is_training and (is_stray or not caller.training)
        if ignores_mode and not self._has_dropped_out:
            self._has_dropped_out = True
            fact = DroppedOut(
                module=call.name,
                op=own_name(made.function),
                probability=found.probability,
                is_of_stray_layer=is_stray,
                is_repeat=self._is_repeat(call),
            )
            self.scene.note(self.scene.located(fact, made.caller))

    def _is_repeat(self, call: Call) -> bool:
        earlier, self._input = self._input, _fingerprint(call)
        return earlier == self._input

    def after_call(self, call: Call, output: object) -> None:
        self._call, is_batch_new, self._is_batch_new = None, self._is_batch_new, False
        layers = self._layers_of(call.module)
        if layers and call.tracks_gradients:
            self._count_training_call(call.name, call.module, layers)
        active = [each for each in layers if each.module.training] if call.is_training else []
        if not active:
            return
        norms = [each.module for each in active if each.is_norm]
        is_repeat, (before_last, last) = self._is_repeat(call), self._trained_inputs
        fact = Inferred(
            module=call.name,
            dropouts=len(active) - len(norms),
            norms=len(norms),
            is_repeat=is_repeat and not (self._input == last == before_last),
            has_trained_input=self._input == last != before_last,
            is_of_other_loader=is_batch_new and self._loader not in self._trained_loaders,
            is_averaging=bool(norms) and all(each.momentum is None for each in norms),
        )
        if call.name in self._updated:  # or it may be a teacher
            self._follow(_Inference(self.scene, self.scene.located(fact)), call, tensors_in(output))

    def _count_training_call(self, name: str, model: nn.Module, layers: list[Layer]) -> None:
        training = self._training.setdefault(name, _Training(model, None, layers, False))
        training.is_training |= in_train_mode(model)
        training.idle = [
            each for each in training.idle if not each.module.training and not each.owner.training
        ]
        training.line = self.scene.located(Observation()) if training.idle else None

    def _follow(self, inference: _Inference, call: Call, outputs: list[torch.Tensor]) -> None:
        if not call.tracks_gradients:
            inference.note()
        elif len(self._undecided) < _MOST_UNDECIDED:
            outputs = [each for each in outputs if each.grad_fn is not None]
            reach = parameter_hook(lambda _: setattr(inference, "is_reached", True))
            for each in outputs:
                each.register_hook(reach)
            inference.hook = weakref.ref(reach)
            self._undecided += [inference] if outputs else []
        else:
            return
        self._uses.follow(outputs, inference.on_use)

    # Training

    def before_backward(self, call: BackwardCall) -> None:
        self._call = None
        self._uses.clear()
        self._trained_inputs = self._trained_inputs[1], self._input
        if self._loader is not None:
            self._trained_loaders.add(self._loader)
        if not self._has_heard_call:  # the loop calls other methods than forward, or the model's parts
            for model in entry_points(self.scene.model):
                if layers := self._layers_of(model):
                    self._count_training_call(model_name(model), model, layers)

    def after_update(self, update: Update) -> None:
        if any(each.is_reached for each in self._undecided):
            for each in self._undecided:
                if each.is_dropped:
                    each.note()
        self._undecided = []
        own = parameter_ids(update.optimizer) if self._training else set()
        for name, training in list(self._training.items()):
            if not own.isdisjoint(map(id, training.module.parameters())):
                del self._training[name]
                self._updated.add(name)
                self._note_training(name, training, own)

    def _note_training(self, name: str, training: _Training, own: set[int]) -> None:
        fact = Trained(module=name, is_training=training.is_training)
        idle = [each for each in training.idle if each.is_trained_by(own)]
        if idle and training.line is not None:
            norms = [each.module for each in idle if each.is_norm]
            fact.source, fact.library = training.line.source, training.line.library
            fact.dropouts, fact.norms = len(idle) - len(norms), len(norms)
            fact.example = plain_path(min(idle, key=lambda each: each.is_norm).name)
            fact.has_statistics = not norms or bool(norms[0].get_buffer("running_var").ne(1).any())
        self.scene.note(fact)
