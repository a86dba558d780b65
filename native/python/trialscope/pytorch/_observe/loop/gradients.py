"""What becomes of the gradients that backward passes give: which update uses them, or what clears them."""

import heapq
import weakref
from collections import Counter
from collections.abc import Container, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch.optim import Optimizer

from trialscope._observations.log import Observation
from trialscope.pytorch._deepspeed.engines import engine_of
from trialscope.pytorch._listen import clearing, pipelines
from trialscope.pytorch._listen.backward import BackwardCall
from trialscope.pytorch._names import parameter_ids, parameters_of
from trialscope.pytorch._observe.common.weight_samples import WeightSample
from trialscope.pytorch._observe.loop.gradient_ledger import (
    BY_HAND,
    Account,
    GradientLedger,
    Pass,
    were_edited,
)
from trialscope.pytorch._observe.scene import Scene
from trialscope.pytorch._observe.witness import Call, Update, Witness
from trialscope.pytorch._versions import in_train_mode

_SAMPLED_WEIGHTS = 2
_WALKS_PER_LINE = 2  # of the graph, in a look
_TOLD_STREAKS = (2, 8, 250)  # of passes that no update has used


@dataclass(kw_only=True)
class GradientsUsed(Observation):
    """By an optimizer's step, or else by an update that was written by hand, which has no line."""

    kind = "use"
    optimizer: int | None
    tensors: int  # that had a gradient other than zero
    reused: int | None = None  # of those, that still held what its earlier update had used, and more
    example: str | None = None  # one of them, if the model has it
    backward: Observation | None = None  # the last pass
    left_over: Observation | None = None  # a pass that they held, which another optimizer had used before
    lost: int | None = None  # passes since the last update whose gradients had all been cleared
    lost_backward: Observation | None = None  # the last of those
    clearing: Observation | None = None
    # Of an update with no gradient
    passes: int | None = None  # since its last
    calls: int | None = None  # of the model with gradients, since the last pass
    reached_nothing: bool | None = None  # those passes, of the model or of any optimizer
    has_moved: bool | None = None  # the weights, all the same


@dataclass(kw_only=True)
class GradientsUnused(Observation):
    """Of the passes in a row at this line, in training mode."""

    kind = "disuse"
    optimizer: int  # that holds what they reached
    passes: int
    lost: int  # those whose gradients have been cleared
    is_at_end: bool  # of a run that was not cut short


def _reaches_other_leaves(roots: Iterable[Any], known: Container[int]) -> bool:
    nodes = [node for each in roots if (node := getattr(each, "grad_fn", None)) is not None]
    seen = set(nodes)
    while nodes:
        node = nodes.pop()
        if (
            not (edges := node.next_functions)
            and hasattr(node, "variable")
            and id(node.variable) not in known
        ):
            return True
        for following, _ in edges:
            if following is not None and following not in seen:
                seen.add(following)
                nodes.append(following)
    return False


def _is_unused(passes: list[Pass]) -> bool:
    return all(each.is_idle and each.reached for each in passes)


class GradientWitness(Witness):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._stepped: weakref.WeakSet[Optimizer] = weakref.WeakSet()
        self._are_taken_away = False  # an optimizer steps within backward passes, or DeepSpeed takes them
        self._is_in_schedule = False
        self.after_look()

    def connect(self, leaving: ExitStack) -> None:
        leaving.enter_context(clearing.listeners.including(self.scene.hook_in_looks(self._note_clearing)))
        of_schedules = pipelines.ScheduleListener(
            self.scene.hook_in_looks(self._before_schedule), self.scene.hook(self._after_schedule)
        )
        leaving.enter_context(pipelines.listeners.including(of_schedules))
        leaving.callback(self.after_look)
        self.scene.at_end(self._note_last_streaks)

    def after_look(self) -> None:
        self._ledger = GradientLedger()
        self._clearing: Observation | None = None  # since the last pass
        self._running: Pass | None = None
        self._latest: Pass | None = None
        self._recent: list[Pass] = []  # since the last update
        self._streaks: dict[object, list[Pass]] = {}  # by line
        self._walks: Counter[object] = Counter()
        self._with_other_leaves: set[object] = set()  # lines
        self._passes, self._calls = 0, 0
        self._passes_at_update: dict[int, int] = {}
        self._samples: list[WeightSample] = []  # from the last pass
        self._empty: tuple[GradientsUsed, list[WeightSample]] | None = None  # an update that is under way

    def _note_clearing(self) -> None:
        self._clearing = self.scene.located(Observation())

    def before_call(self, call: Call) -> None:
        self._calls += call.tracks_gradients

    # Backward passes

    def _before_schedule(self, running: pipelines.ScheduleStep) -> None:
        """It is one pass, since it may add to gradients between its calls of `backward`, or make none."""
        if running.has_backward:
            self.before_backward(BackwardCall((), ()))
            self._is_in_schedule = True

    def _after_schedule(self, _: pipelines.ScheduleStep) -> None:
        if self._is_in_schedule:
            self._is_in_schedule = False
            self.after_backward(BackwardCall((), ()))

    def before_backward(self, call: BackwardCall) -> None:
        self._are_taken_away |= any(map(engine_of, self.scene.optimizers))
        if self._are_taken_away or self._is_in_schedule:
            return
        self._ledger.open(each.parameter for each in self.scene.inventory().parameters)
        for optimizer in self._optimizers():
            self._ledger.open(parameters_of(optimizer))
        self._look_for_hand_update()
        self._ledger.catch_up(list(self._ledger.accounts.values()), self._clearing)
        line = self.scene.located(Observation())
        key = line.source, line.library
        self._walks[key] += 1
        if self._walks[key] <= _WALKS_PER_LINE and _reaches_other_leaves(call.roots, self._ledger.accounts):
            self._with_other_leaves.add(key)
        self._running = Pass(line, has_other_use=call.keeps_graph or key in self._with_other_leaves)
        streak = self._streaks.setdefault(key, [])
        if not in_train_mode(self.scene.model) or not _is_unused(streak):
            streak.clear()
        if len(streak) in _TOLD_STREAKS:
            self._note_disuse(streak, is_at_end=False)
        streak.append(self._running)

    def after_backward(self, call: BackwardCall) -> None:
        if self._is_in_schedule:
            return
        made, self._running = self._running, None
        if made is None or self._are_taken_away:
            return
        self._ledger.add(made)
        self._recent.append(made)
        self._latest, self._clearing, self._calls = made, None, 0
        self._passes += 1
        reached = (self._ledger.accounts[key] for key in made.reached)
        steepest = heapq.nlargest(
            _SAMPLED_WEIGHTS, reached, lambda each: each.size**2 / max(each.parameter.numel(), 1)
        )
        self._samples = [WeightSample(each.parameter) for each in steepest]

    def _optimizers(self) -> list[Optimizer]:
        return list(dict.fromkeys((*self.scene.optimizers, *self._stepped)))

    def _note_last_streaks(self) -> None:
        if self._stepped:
            return
        self._look_for_hand_update()
        self._ledger.catch_up(list(self._ledger.accounts.values()), self._clearing)
        for streak in self._streaks.values():
            if len(streak) > _TOLD_STREAKS[0] and _is_unused(streak):
                self._note_disuse(streak, is_at_end=True)

    def _note_disuse(self, streak: list[Pass], is_at_end: bool) -> None:
        last = streak[-1]
        held = {each: len(last.reached & parameter_ids(each)) for each in self._optimizers()}
        waiting = [each for each, count in held.items() if count and each not in self._stepped]
        if not waiting:
            return
        number = self.scene.optimizer_numbers.of(max(waiting, key=held.__getitem__))
        lost = sum(not each.left for each in streak)
        fact = GradientsUnused(optimizer=number, passes=len(streak), lost=lost, is_at_end=is_at_end)
        fact.source, fact.library = last.line.source, last.line.library
        self.scene.note(fact)
        if not is_at_end and len(streak) > _TOLD_STREAKS[0] and (lost or len(streak) == _TOLD_STREAKS[-1]):
            self.scene.watcher.judge_unfinished()

    # Updates

    def _look_for_hand_update(self) -> None:
        moved = [self._ledger.accounts[id(each.parameter)] for each in self._samples if each.has_moved()]
        if not moved:
            return
        self._samples = []
        if any(id(moved[0].parameter) in parameter_ids(each) for each in self._optimizers()):
            for account in moved:  # as sharpness-aware minimization does, between its two passes
                for each in account.passes:
                    each.users.add(BY_HAND)
            return
        self.scene.note(self._use(moved, BY_HAND))
        self.scene.looks.has_hand_update = not self._optimizers()

    def before_update(self, update: Update) -> None:
        self._stepped.add(update.optimizer)
        self._are_taken_away |= torch._C._current_graph_task_id() != -1 or bool(engine_of(update.optimizer))
        if not update.has_closure and not self._are_taken_away:
            self._look_for_hand_update()
            self._note_update(update.optimizer)

    def after_update(self, update: Update) -> None:
        if update.has_closure and not self._are_taken_away:
            self._note_update(update.optimizer, may_be_empty=False)
        if self._empty is not None:
            (fact, samples), self._empty = self._empty, None
            fact.has_moved = any(each.has_moved() for each in samples)
            self.scene.note(fact)
        own = parameter_ids(update.optimizer)
        self._samples = [each for each in self._samples if id(each.parameter) not in own]

    def after_skipped_update(self, optimizer: Optimizer) -> None:
        self._stepped.add(optimizer)
        if not self._are_taken_away:
            self._note_update(optimizer, may_be_empty=False)

    def _note_update(self, optimizer: Optimizer, may_be_empty: bool = True) -> None:
        number, accounts = (
            self.scene.optimizer_numbers.of(optimizer),
            self._ledger.open(parameters_of(optimizer)),
        )
        self._ledger.catch_up(accounts, self._clearing)
        own = {id(each.parameter) for each in accounts}
        lost = [each for each in self._recent if each.is_idle and not each.left and each.reached & own]
        fact = self.scene.located(self._use([each for each in accounts if each.size], number))
        if fact.tensors:
            if lost and not were_edited(accounts):
                fact.lost, fact.lost_backward, fact.clearing = len(lost), lost[-1].line, lost[-1].clearing
            fact.left_over = self._left_over(own, number)
            self.scene.note(fact)
        elif may_be_empty and accounts:
            self._describe_empty(fact, accounts, number)
            self._empty = fact, [WeightSample(each.parameter) for each in (accounts[0], accounts[-1])]
        self._recent, self._passes_at_update[number] = [], self._passes

    def _use(self, accounts: list[Account], user: int) -> GradientsUsed:
        fact = GradientsUsed(optimizer=None if user == BY_HAND else user, tensors=len(accounts))
        fact.backward = next((each.passes[-1].line for each in accounts if each.passes), None)
        if reused := {id(each.parameter) for each in accounts if user in each.stale_for}:
            named = self.scene.inventory().parameters
            fact.reused = len(reused)
            fact.example = next((each.label.name for each in named if id(each.parameter) in reused), None)
        for each in accounts:
            each.use(user)
        return fact

    def _left_over(self, own: set[int], number: int) -> Observation | None:
        """Only where its last pass was for it alone. A trunk may well gather the passes of several heads."""
        last = self._latest
        if last is None or not last.reached or not last.reached <= own:
            return None
        held = dict.fromkeys(each for key in last.reached for each in self._ledger.accounts[key].passes)
        earlier = (each.added_to for each in held if each.added_to in held and each.added_to is not None)
        return next((each.line for each in earlier if each.users - {number, BY_HAND}), None)

    def _describe_empty(self, fact: GradientsUsed, accounts: list[Account], number: int) -> None:
        fact.passes, fact.calls = self._passes - self._passes_at_update.get(number, 0), self._calls
        if (last := self._latest) is None or not fact.passes:
            return
        if last.is_finite and any(id(each.parameter) in last.reached for each in accounts):
            fact.lost, fact.lost_backward, fact.clearing = 1, last.line, last.clearing
        elif not last.reached and all(each.parameter.grad is None for each in accounts):
            fact.reached_nothing, fact.backward = True, last.line
