"""How often a scheduler is stepped, against updates and epochs."""

import weakref
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

from torch.optim import Optimizer, lr_scheduler

from trialscope._observations.log import Observation
from trialscope.pytorch._heap import instances_of
from trialscope.pytorch._listen import scheduling
from trialscope.pytorch._listen.backward import BackwardCall
from trialscope.pytorch._observe.common.samplers import batches_in_epoch
from trialscope.pytorch._observe.scene import Scene
from trialscope.pytorch._observe.witness import LoadedBatch, Update, Witness
from trialscope.pytorch._optimizers import unwrapped_optimizer
from trialscope.pytorch._versions import is_initial_step

_FIRST_STEPS = 10  # of a scheduler, which are all noted. The gaps then grow
_GROWTH = 1.5
_SPENT = 1e-4  # of the base rate
_WAITED_UPDATES, _WAITED_EPOCHS = 8, 2
_HORIZONS = ("step_size", "T_max", "total_steps", "total_iters", "total_size")


@dataclass(kw_only=True)
class SchedulerStepped(Observation):
    kind = "schedule"
    scheduler: int
    name: str  # of its class
    count: int  # its own, of its steps
    updates: float  # so far, for each of the model's optimizers
    rate: float  # of the first group, before this step
    base_rate: float
    horizon: float | None  # its step size, its length or its last milestone
    gamma: float | None
    updates_per_epoch: float | None


@dataclass(kw_only=True)
class SchedulerIdle(Observation):
    """At an update. The optimizer has a scheduler that has not been stepped, and its rate has not changed."""

    kind = "idle_schedule"
    optimizer: int
    updates: int
    epochs: int | None  # that are over, if the batches come from a DataLoader
    updates_per_epoch: float | None
    name: str | None  # of its class, if the rate is held at the low start of a warm-up or a cycle
    horizon: float | None  # likewise
    is_at_end: bool = False  # of a run that was long enough, and was not cut short
    is_over: bool = False  # the rate has changed after all, or the scheduler has been stepped


@dataclass
class _Wait:
    rate: float
    first_epoch: int
    updates: int = 0
    is_told: bool = False
    line: Observation = field(default_factory=Observation)  # of an update


def _rate_of(optimizer: Optimizer) -> float:
    return float(optimizer.param_groups[0].get("lr") or 0)


def _number(value: object) -> float | None:
    return value if isinstance(value, int | float) else None


def _horizon(scheduler: Any) -> float | None:
    known = vars(scheduler)
    if isinstance(scheduler, lr_scheduler.MultiStepLR):
        return _number(max(scheduler.milestones, default=None))
    return next((_number(known[name]) for name in _HORIZONS if name in known), None)


def _has_scheduler(optimizer: Optimizer) -> bool:
    """Each but ReduceLROnPlateau marks its optimizer so. SWALR is meant to wait."""
    return hasattr(optimizer.step, "_wrapped_by_lr_sched") and "swa_lr" not in optimizer.param_groups[0]


def _holding_back(optimizer: Optimizer) -> lr_scheduler.LRScheduler | None:
    """The search is slow, so it is made only if the rate is far below the full one."""
    group = optimizer.param_groups[0]
    if _rate_of(optimizer) > float(group.get("max_lr", group.get("initial_lr", 0))) / 2:
        return None
    kinds = lr_scheduler.OneCycleLR, lr_scheduler.LinearLR
    found = (each for each in instances_of(lr_scheduler.LRScheduler) if isinstance(each, kinds))
    return next((each for each in found if getattr(each, "optimizer", None) is optimizer), None)


class ScheduleWitness(Witness):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._counts: dict[int, tuple[int, float]] = {}  # by scheduler: steps heard, and the next to note
        self._settled: weakref.WeakSet[Optimizer] = weakref.WeakSet()
        self._waits: weakref.WeakKeyDictionary[Optimizer, _Wait] = weakref.WeakKeyDictionary()
        self._batch: tuple[int, int | None] | None = None  # the last one's position, and its loader's length
        self._trained: tuple[int, int | None] | None = None  # the same, at the last backward pass
        self._updated_position: int | None = None
        self._updates_per_epoch: float | None = None
        self._epochs = 0

    def connect(self, leaving: ExitStack) -> None:
        note = self.scene.hook(self._note_step)

        def on_step(scheduler: Any) -> None:
            if not is_initial_step(scheduler) and self._is_due(scheduler):
                note(scheduler)

        leaving.enter_context(scheduling.listeners.including(on_step))
        self.scene.at_end(self._note_last_waits)

    def _is_due(self, scheduler: Any) -> bool:
        steps, due = self._counts.get(id(scheduler), (0, 0))
        steps += 1
        is_due = steps <= _FIRST_STEPS or steps >= due
        self._counts[id(scheduler)] = steps, steps * _GROWTH if is_due else due
        return is_due

    def _note_step(self, scheduler: Any) -> None:
        optimizer, scene = unwrapped_optimizer(scheduler.optimizer), self.scene
        if optimizer not in scene.optimizers:
            return
        self._settle(optimizer)
        fact = SchedulerStepped(
            scheduler=scene.optimizer_numbers.of(scheduler),
            name=type(scheduler).__name__,
            count=int(scheduler.last_epoch),
            updates=scene.looks.updates / len(scene.optimizers),
            rate=_rate_of(optimizer),
            base_rate=float(scheduler.base_lrs[0]),
            horizon=_horizon(scheduler),
            gamma=_number(vars(scheduler).get("gamma")),
            updates_per_epoch=self._updates_per_epoch,
        )
        scene.note(scene.located(fact))
        # To judge takes time, so between looks it is asked for only at a schedule's start and past its end.
        is_past_end = fact.name != "StepLR" and fact.horizon is not None and fact.count > fact.horizon
        is_spent = fact.gamma is not None and fact.rate < fact.base_rate * _SPENT
        scene.log.is_due |= not scene.looks.is_on and (fact.count <= 2 or is_past_end or is_spent)

    # Epochs

    def on_look(self) -> None:
        self._updated_position = None

    def on_loaded_batch(self, batch: LoadedBatch) -> None:
        self._batch = batch.position, batches_in_epoch(batch.iterator)

    def before_backward(self, call: BackwardCall) -> None:
        if self._batch is not None:
            is_new_epoch = self._trained is not None and self._batch[0] < self._trained[0]
            self._epochs += is_new_epoch or (self._batch[1] == 1 and self._trained is not None)
            self._trained, self._batch = self._batch, None

    def _measure_epoch(self) -> None:
        if self._trained is not None:
            (position, length), earlier = self._trained, self._updated_position
            if length and earlier is not None and position > earlier:
                self._updates_per_epoch = length / (position - earlier)
            self._updated_position = position

    # A scheduler that is not stepped

    def after_update(self, update: Update) -> None:
        optimizer = update.optimizer
        if not update.is_of_model:
            return
        self._measure_epoch()
        if optimizer in self._settled or not _has_scheduler(optimizer):
            return
        if (wait := self._waits.get(optimizer)) is None:
            wait = self._waits[optimizer] = _Wait(_rate_of(optimizer), self._epochs)
        wait.updates += 1
        self.is_following = True
        has_waited = self._epochs - wait.first_epoch >= _WAITED_EPOCHS and wait.updates >= _WAITED_UPDATES
        is_due = wait.updates == _WAITED_UPDATES or (has_waited and not wait.is_told)
        is_on_host = getattr(optimizer.param_groups[0].get("lr"), "is_cpu", True)
        if (is_on_host or is_due or self.scene.looks.is_on) and _rate_of(optimizer) != wait.rate:
            return self._settle(optimizer)
        if is_due:
            wait.is_told = has_waited
            self.scene.located(wait.line)
            self.scene.note(self._idle(optimizer, wait))
            self.scene.log.is_due |= has_waited

    def _idle(self, optimizer: Optimizer, wait: _Wait, is_over: bool = False) -> SchedulerIdle:
        scheduler = _holding_back(optimizer) if wait.updates == _WAITED_UPDATES and not is_over else None
        return SchedulerIdle(
            source=wait.line.source,
            library=wait.line.library,
            optimizer=self.scene.optimizer_numbers.of(optimizer),
            updates=wait.updates,
            epochs=None if self._trained is None else self._epochs - wait.first_epoch,
            updates_per_epoch=self._updates_per_epoch,
            name=None if scheduler is None else type(scheduler).__name__,
            horizon=None if scheduler is None else _horizon(scheduler),
            is_over=is_over,
        )

    def _note_last_waits(self) -> None:
        if self._trained is not None:
            position, length = self._trained
            self._epochs += position + 1 == length
        for optimizer, wait in self._waits.items():
            # A scheduler that counts epochs has no turn in a run that ends within the first.
            had_turn = self._trained is None or self._epochs > wait.first_epoch
            if had_turn and wait.updates >= _WAITED_UPDATES:
                self.scene.note(replace(self._idle(optimizer, wait), is_at_end=True))

    def _settle(self, optimizer: Optimizer) -> None:
        self._settled.add(optimizer)
        if (wait := self._waits.pop(optimizer, None)) is not None and wait.updates >= _WAITED_UPDATES:
            self.scene.note(self._idle(optimizer, wait, is_over=True))
        self.is_following = bool(self._waits)
