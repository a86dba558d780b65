"""Samples the attention logits and the routing of a training call, by seeing its torch calls."""

from collections import Counter
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import torch

from trialscope._observations.samples import SampleTimes
from trialscope.pytorch._listen.backward import BackwardCall
from trialscope.pytorch._listen.interception import interceptors
from trialscope.pytorch._observe.close_look import CloseLook
from trialscope.pytorch._observe.scene import Scene
from trialscope.pytorch._observe.stability.attention import LARGEST_LOGIT, AttentionLogits
from trialscope.pytorch._observe.stability.routing import CHOOSERS, Mixtures, Routed
from trialscope.pytorch._observe.witness import Call, Witness
from trialscope.pytorch._trace.noting import TorchCall
from trialscope.pytorch._trace.stacks import Stack, stack_from

_MOST_SITES = 128  # of each kind, in one call
_SMALL_LOGIT, _THINNING = 10, 3  # while all are small, fewer samples will do


class _Choice(NamedTuple):
    stack: Stack
    chosen: torch.Tensor
    experts: int
    each: int


class InnerCallWitness(Witness):
    """It follows only a model whose first call shows attention or routing."""

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._times, self._mixtures = SampleTimes(), Mixtures(scene.model)
        self._close_look, self._take = CloseLook(self._sift), scene.hook(self._read)
        self._listening = ExitStack()
        self._call: str | None = None  # the module that is being sampled
        self._logits: list[tuple[Stack, torch.Tensor]] = []
        self._choices: list[_Choice] = []
        self._thinning, self._is_listening = 1, True

    def connect(self, leaving: ExitStack) -> None:
        self._listening.enter_context(interceptors.including(self._close_look.interceptor))
        leaving.enter_context(self._listening)
        leaving.callback(self._close_look.interceptor.remove)

    def before_call(self, call: Call) -> None:
        self._drop()
        is_trained = self._is_listening and call.is_training and call.tracks_gradients
        if is_trained and self._times.take(call.name, self.scene.looks.updates, self._thinning):
            self._call = call.name
            self._close_look.begin(is_first=False)
            self._close_look.before_model_call(0)

    def after_call(self, call: Call, output: object) -> None:
        if call.name != self._call:
            return
        self._close_look.end()
        if self._logits or self._choices:
            self.is_following = True
            self._thinning = 1 if self._choices else _THINNING
        self._note_logits(call.name)
        self._note_choices(call.name)
        self._drop()

    def before_backward(self, call: BackwardCall) -> None:
        self._drop()

    def after_look(self) -> None:
        if not self.is_following and self.scene.looks.updates > 0:
            self._drop()
            self._is_listening = False
            self._listening.close()

    def _drop(self) -> None:
        """Also of a call that has raised."""
        if self._call is not None:
            self._close_look.end()
            self._call, self._logits, self._choices = None, [], []

    def _sift(self, made: TorchCall, result: object) -> None:
        if made.function in LARGEST_LOGIT or made.function in CHOOSERS:
            self._take(made, result)

    def _read(self, made: TorchCall, result: object) -> None:
        if made.function in CHOOSERS:
            if len(self._choices) < _MOST_SITES and (found := self._mixtures.choices_in(made, result)):
                self._choices.append(_Choice(stack_from(made.caller), *found))
        elif len(self._logits) < _MOST_SITES:
            with torch._C._DisableAutocast():
                largest = LARGEST_LOGIT[made.function](*made.args, **made.kwargs)
            if largest is not None:
                self._logits.append((stack_from(made.caller), largest))

    def _note_logits(self, module: str) -> None:
        def complete(sample: AttentionLogits, largest: torch.Tensor) -> None:
            sample.largest = largest.item()
            if sample.largest > _SMALL_LOGIT:
                self._thinning = 1

        for at, (stack, largest) in enumerate(self._logits):
            sample = AttentionLogits(site=self._times.site_of((module, "logits", at)), largest=0, place=at)
            self.scene.note_when_read(self.scene.located(sample, stack), [largest], partial(complete, sample))

    def _note_choices(self, module: str) -> None:
        def complete(sample: Routed, experts: int, chosen: torch.Tensor) -> None:
            sample.counts = chosen.bincount(minlength=experts).tolist()

        totals, met = Counter(each.experts for each in self._choices), Counter[int]()
        for at, (stack, chosen, experts, each) in enumerate(self._choices):
            holders = self._mixtures.by_size[experts]
            sample = Routed(
                site=self._times.site_of((module, "routing", at)),
                counts=[],
                each=each,
                module=holders[met[experts]] if len(holders) == totals[experts] else None,
            )
            met[experts] += 1
            self.scene.note_when_read(
                self.scene.located(sample, stack), [chosen], partial(complete, sample, experts)
            )
