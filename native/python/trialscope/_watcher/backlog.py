"""Judges and writes what an accelerator has measured once its figures are there, without waiting for them.

A pass is presumed sound, and the loop goes on. Its task is run at the first event that finds the figures
delivered, or else when the next pass has been queued behind it, so that the device has work while the host
waits. The step is then shown as it was. The model is too, but only once something has turned out wrong.
"""

from collections import deque
from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

from trialscope._watcher.entries import LoggedValues
from trialscope._watcher.meter import Meter
from trialscope._watcher.moments import Moment
from trialscope._watcher.states import UNFINISHED_STAGES
from trialscope._watcher.step import Step

_MOST_TASKS = 16  # in a loop that has no passes to read them at
# What the loop may replace in a step before its task is run.
_REPLACED = ("current", "trained", "gradients", "trainer_loss", "has_ended", "stage")
_get_replaced = attrgetter(*_REPLACED)


class _Task(NamedTuple):
    step: Step
    work: Callable[[], None]
    receipt: object
    moments: tuple[Moment | None, ...]
    past: dict[str, Any]  # of the step's fields


def _past_of(step: Step) -> dict[str, Any]:
    past = dict(zip(_REPLACED, _get_replaced(step), strict=True))
    logged: dict[str, LoggedValues] = {name: each.copy() for name, each in step.logged.items()}
    return past | {"logged": logged, "stepped": set(step.stepped)}


class Backlog:
    def __init__(self, meter: Meter, on_news: Callable[[Step], None]) -> None:
        """`on_news` is given an unfinished step that has turned out to have gone wrong."""
        self._meter, self._on_news = meter, on_news
        self.tasks: deque[_Task] = deque()
        self._running: _Task | None = None
        self._has_recalled = False
        self.has_device = False  # which has been seen to owe figures

    @property
    def is_running(self) -> bool:
        return self._running is not None

    def add(self, step: Step, work: Callable[[], None], *moments: Moment | None) -> None:
        """`work` may read all that has been measured so far."""
        self.has_device = True
        self.tasks.append(_Task(step, work, self._meter.send(), moments, _past_of(step)))
        if len(self.tasks) > _MOST_TASKS:
            self._run_while(lambda _: len(self.tasks) > _MOST_TASKS // 2)

    def then(self, step: Step, work: Callable[[], None]) -> None:
        """After the tasks that there are. `work` reads no figures."""
        if self.tasks:
            self.tasks.append(_Task(step, work, self.tasks[-1].receipt, (), {}))
        else:
            work()

    def run_arrived(self) -> None:
        if self.tasks:
            self._run_while(lambda task: self._meter.has_arrived(task.receipt))

    def run_all(self) -> None:
        """It waits only for what was measured before the last was added."""
        if self.tasks:
            self._run_while(lambda _: True)

    def run_others(self, step: Step | None) -> None:
        """Until those that need the model as it was are all this step's."""
        if self.tasks:
            self._run_while(lambda _: any(each.step is not step and any(each.moments) for each in self.tasks))

    def settle(self) -> None:
        """Waits for all that has been measured, and judges it. A task has its own figures already."""
        if not self._meter.is_settled() and (self._running is None or self._has_recalled):
            self.has_device = True
            self._meter.settle()
        if self.tasks:
            self.run_all()

    def recall(self) -> None:
        """Before the model is read or run: makes it as it was, until the task that is running ends."""
        if self._running is not None and not self._has_recalled:
            self._has_recalled = True
            for moment in filter(None, self._running.moments):
                moment.lend()

    def _run_while(self, is_due: Callable[[_Task], bool]) -> None:
        """A run that has gone wrong no longer presumes anything."""
        if self._running is not None:
            return
        failed: dict[Step, None] = {}
        while self.tasks and (failed or is_due(self.tasks[0])):
            self._meter.wait(self.tasks[0].receipt)
            self._run(task := self.tasks.popleft())
            if task.step.has_news:
                failed[task.step] = None
        for step in failed:
            if step.stage in UNFINISHED_STAGES:
                self._on_news(step)

    def _run(self, task: _Task) -> None:
        step = task.step
        present = {name: now for name, then in task.past.items() if (now := getattr(step, name)) is not then}
        try:
            self._running = task
            for name in present:
                setattr(step, name, task.past[name])
            task.work()
            self._pass_on(task)
            self._return_to(present, task)
        except BaseException:  # Ctrl-C may have come within that last call too
            self._return_to(present, task)
            raise

    def _return_to(self, present: dict[str, Any], task: _Task) -> None:
        for moment in filter(None, reversed(task.moments)) if self._has_recalled else ():
            moment.take_back()
        for name, now in present.items():
            setattr(task.step, name, now)
        self._running, self._has_recalled = None, False

    def _pass_on(self, done: _Task) -> None:
        """What a task has replaced in its step stays so for the later ones."""
        for name, then in done.past.items():
            if (now := getattr(done.step, name)) is not then:
                for task in self.tasks:
                    if task.step is done.step and name in task.past and task.past[name] is then:
                        task.past[name] = now
