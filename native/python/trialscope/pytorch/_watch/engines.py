"""Makes one step of each update of the engines that train a watched model.

A parameter's `.grad` is not what an engine applies: it may be gone, or not yet averaged. So gradients are
measured just before the update. ZeRO then steps the basic optimizer once for each group, or not at all.
"""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.optim import Optimizer

from trialscope._recorder.recording import Recording, add_to_collection
from trialscope._watcher.step import Step
from trialscope._watcher.watcher import Watcher
from trialscope.pytorch._deepspeed.engines import Engine, engine_class, engine_of, register
from trialscope.pytorch._deepspeed.parameters import is_placeholder, is_readable
from trialscope.pytorch._listen import engines as listening
from trialscope.pytorch._listen.backward import BackwardCall
from trialscope.pytorch._optimizers import trains, unwrapped_optimizer
from trialscope.pytorch._watch.meter import TorchMeter

Guard = Callable[[Callable[..., None]], Callable[..., None]]


class Loop(NamedTuple):
    """What the run's hooks do for any optimizer."""

    adopt: Callable[[Optimizer], None]
    begin_update: Callable[[Optimizer], None]
    end_update: Callable[[Optimizer], None]
    skip_update: Callable[[Optimizer], None]
    lasting: Guard
    stopping: Guard


@dataclass
class _Update:
    optimizer: Optimizer
    has_masters: bool
    earlier_norm: object
    is_ours: bool
    has_stepped: bool = False  # the basic optimizer


class EngineFollower:
    def __init__(
        self, model: nn.Module, watcher: Watcher, meter: TorchMeter, recording: Recording, loop: Loop
    ) -> None:
        self._model, self._watcher, self._meter, self._recording = model, watcher, meter, recording
        self._loop = loop
        self._is_listening = False
        self._optimizers: list[Optimizer] = []  # of the engines that train the model
        self._held: set[int] = set()  # the parameters of those
        self._shown: dict[int, torch.Tensor] = {}  # their gradients, while they are being measured
        self._given: tuple[Engine, object, bool] | None = None  # for the backward pass that is coming
        self._update: _Update | None = None

    def connect(self, leaving: ExitStack) -> None:
        """Before each pass too, since the program may import DeepSpeed at any time."""
        if self._is_listening or engine_class() is None:
            return
        self._is_listening, lasting = True, self._loop.lasting
        listener = listening.EngineListener(
            lasting(self._note_engine),
            lasting(self._note_loss),
            self._loop.stopping(self._begin),
            lasting(self._end),
        )
        leaving.enter_context(listening.listeners.including(listener))
        leaving.callback(setattr, self, "_update", None)  # `stop_on` closes the run as an update begins
        for each in listening.find_engines():
            self._consider(each)

    def _note_engine(self, made: Any) -> None:
        if (engine := register(made)) is not None:
            self._consider(engine)

    def _consider(self, engine: Engine) -> None:
        if engine.optimizer in self._optimizers or not trains(engine.optimizer, self._model):
            return
        own = set(map(id, engine.parameters()))
        self._optimizers = [each for each in self._optimizers if self._is_apart(each, own)]
        self._optimizers.append(engine.optimizer)
        self._held |= own
        self._loop.adopt(engine.optimizer)
        self._meter.defer_gradients(self._gradient_of)
        if self._recording.is_on:
            self._describe(engine)

    def _is_apart(self, optimizer: Optimizer, taken: set[int]) -> bool:
        return (engine := engine_of(optimizer)) is not None and taken.isdisjoint(map(id, engine.parameters()))

    def _gradient_of(self, parameter: torch.Tensor) -> torch.Tensor | None:
        return self._shown.get(id(parameter)) if id(parameter) in self._held else parameter.grad

    def _describe(self, engine: Engine) -> None:
        """Which tensors are shards, and which are left out."""
        named, note = self._meter.inventory().parameters, self._recording.note_omission
        if engine.has_shards:
            masters = engine.trained_weights()
            names = [each.gradient_label.name for each in named]
            names += [each.update_label.name for each in named if id(each.parameter) in masters]
            add_to_collection(self._recording.writer, "shards", names)
        if engine.obstacle is not None:
            note(
                "deepspeed_optimizer",
                f"Gradients, update ratios and optimizer state are not recorded, since {engine.obstacle}.",
            )
        if any(is_placeholder(each.parameter) and not is_readable(each.parameter) for each in named):
            note("deepspeed_weights", "Weights that ZeRO-3 has quantized or put on NVMe are not recorded.")
        if any(map(engine.has_rewritten_gradient, engine.parameters())):
            note(
                "deepspeed_muon",
                "The gradients of Muon's parameters are not recorded, since ZeRO overwrites them.",
            )

    # The backward pass

    def _note_loss(self, given: Any, loss: object, is_averaged: bool) -> None:
        if (engine := register(given)) is not None:
            self._consider(engine)
            self._given = engine, loss, is_averaged

    def before_backward(self, call: BackwardCall) -> None:
        """The root has been divided and scaled by now, and may have overflowed where the loss had not."""
        given, self._given = self._given, None
        engine = given[0] if given else engine_of(self._optimizers[0]) if self._optimizers else None
        if engine is None or len(call.roots) != 1:
            return
        scale = self._take_scale(engine) if engine.optimizer in self._optimizers else None
        if given is not None or (engine.takes_plain_backward and scale is None):
            loss, is_averaged = given[1:] if given else (call.roots[0], True)
            if isinstance(loss, torch.Tensor) and loss.numel() == 1:
                share = loss.detach().float() / engine.divisor(is_averaged)
                self._meter.losses.note_scaling(share, call.roots[0])

    def _take_scale(self, engine: Engine) -> float | None:
        """Each engine has its own, and another's backward pass may come before this one's update."""
        if (scale := engine.loss_scale()) is not None:
            self._watcher.on_loss_scaling()
            self._meter.scale = partial(torch.mul, other=scale)
        return scale

    def show_failed_gradients_to(self, look: Callable[[], None]) -> None:
        """At the end of a pass, so that it gets the blame, and not a later batch or another worker's.

        These are whatever the engine has not yet taken. The reduced ones replace them in the step.
        """
        if self._held and not self._watcher.calls.is_loss_scaled:
            parameters = (each.parameter for each in self._meter.inventory().parameters)
            self._shown = {id(each): each.grad for each in parameters if each.grad is not None}
            are_finite = self._meter.test_gradients(self._held)
            self._meter.settle()
            if are_finite():
                self._shown = {}
        try:
            look()
        finally:
            self._shown = {}

    # The update

    def before_step(self, optimizer: Optimizer) -> bool:
        """Of any torch optimizer. Gives whether it is part of an engine's update."""
        if self._is_listening:
            self._begin(optimizer)
        if (update := self._update) is None:
            return False
        if update.is_ours and not update.has_stepped and self._recording.is_on:
            self._watcher.updates.on_certain_update()
        update.has_stepped = True
        return True

    def after_step(self, optimizer: Optimizer) -> bool:
        if (update := self._update) is not None and not update.has_masters:
            self._end(optimizer, True)
        return update is not None

    def _begin(self, given: Any) -> None:
        optimizer = unwrapped_optimizer(given)
        if self._update is not None or (engine := engine_of(optimizer)) is None:
            return
        self._update = _Update(
            optimizer, engine.has_masters, engine.kept_norm(), optimizer in self._optimizers
        )
        if self._update.is_ours and self._recording.is_on:
            self._measure_gradients(engine)
        self._loop.begin_update(optimizer)

    def _measure_gradients(self, engine: Engine) -> None:
        """ZeRO gives zeros to a parameter that no backward pass has reached."""
        step = self._watcher.updates.for_reduced_gradients(engine.optimizer)
        self._take_scale(engine)
        step.has_gradient_shards |= not engine.has_whole_gradients or self._lacks_gradients(engine)
        reached = step.arrivals or self._held
        self._shown = {key: each for key, each in engine.gradients().items() if key in reached}
        try:
            self._watcher.updates.on_reduced_gradients(step)
        finally:
            self._shown = {}

    def _lacks_gradients(self, engine: Engine) -> bool:
        return engine.obstacle is not None or any(map(engine.has_rewritten_gradient, engine.parameters()))

    def _end(self, _: object, is_done: bool) -> None:
        update, self._update = self._update, None
        if update is None or (engine := engine_of(update.optimizer)) is None:
            return
        is_skipped = engine.has_overflowed() or (engine.grad_scaler is not None and not update.has_stepped)
        step = self._watcher.calls.updating
        if update.is_ours and is_done and step is not None and step.is_measured and self._recording.is_on:
            self._take_norm(step, engine.gradient_norm(update.earlier_norm), is_skipped)
        (self._loop.end_update if is_done and not is_skipped else self._loop.skip_update)(engine.optimizer)

    def _take_norm(self, step: Step, norm: float | None, is_skipped: bool) -> None:
        """`norm` is the engine's. Another worker's partition may be the only one that is not finite."""
        if not step.has_finite_gradients():
            norm = math.nan if any(each.measurement.nan for each in step.gradient_entries()) else math.inf
        elif is_skipped:
            norm = math.inf
        elif not step.has_gradient_shards:
            return
        elif norm is None:
            return self._recording.note_omission(
                "gradient_norm",
                "The gradient norm is not recorded: no worker has all the gradients, and DeepSpeed computes "
                "no unscaled norm in this configuration. Each parameter's gradient is still recorded.",
            )
        if step.stepped and step.gradient_norm is not None:  # another engine shares the step
            norm = math.hypot(norm, step.gradient_norm.measurement.number or 0)
        step.set_gradient_norm(norm)
