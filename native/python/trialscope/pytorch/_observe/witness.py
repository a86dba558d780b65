"""What a witness is told. It hears only within a look, unless it is following the program."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import nn
from torch.optim import Optimizer

from trialscope.pytorch._listen.backward import BackwardCall
from trialscope.pytorch._observe.scene import Scene
from trialscope.pytorch._trace.noting import TorchCall


class LoadedBatch(NamedTuple):
    """A trainer may load it a step before it is used."""

    value: object
    loader: int  # its number
    position: int  # in its epoch, from 0
    iterator: Any  # the loader's


@dataclass(slots=True)
class Call:
    """Of the model, of a member of a container of models, or of a network in it that the loop calls."""

    module: nn.Module
    name: str
    args: Any
    kwargs: Any
    is_training: bool  # the module's own mode
    tracks_gradients: bool


class Update(NamedTuple):
    optimizer: Optimizer
    is_of_model: bool  # or else of one that is not watched
    has_closure: bool


class Witness:
    """It must leave the run as it was: no random numbers, no graph, and no tensor kept beyond its step."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._is_following = False

    @property
    def is_following(self) -> bool:
        """It then hears of everything but torch calls, so it has to be cheap."""
        return self._is_following

    @is_following.setter
    def is_following(self, is_following: bool) -> None:
        if is_following != self._is_following:
            self._is_following = is_following
            self.scene.followers.clear()

    def connect(self, leaving: ExitStack) -> None:
        """Sets up any hooks of its own, through `scene.hook`. `leaving` is closed with the run."""

    def on_look(self) -> None:
        """One has begun, so whatever came since the last is unknown."""

    def after_look(self) -> None: ...
    def on_loaded_batch(self, batch: LoadedBatch) -> None: ...
    def on_given_batch(self, batch: object) -> None:
        """To `set_batch`."""

    def before_call(self, call: Call) -> None:
        """Of a long evaluation or rollout, only the first are told."""

    def after_call(self, call: Call, output: object) -> None: ...
    def on_torch_call(self, made: TorchCall, result: object) -> None:
        """In the model and around it, but only in the first passes of a look or of an evaluation."""

    def before_backward(self, call: BackwardCall) -> None: ...
    def after_backward(self, call: BackwardCall) -> None:
        """Only within a look."""

    def before_update(self, update: Update) -> None: ...
    def after_update(self, update: Update) -> None: ...
    def after_skipped_update(self, optimizer: Optimizer) -> None:
        """By a loss scaler, of one of the model's optimizers."""
