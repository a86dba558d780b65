"""Starts to watch each model of a script, just before its first call that may have to do with training.

It listens to modules' calls only from when a parameter or an optimizer is made until it has found a model or
an update has passed, and never within compiled code.
"""

import gc
import weakref
from dataclasses import dataclass
from types import FrameType
from typing import Any

import torch
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.optim import Optimizer
from torch.optim.optimizer import _global_optimizer_pre_hooks, register_optimizer_step_pre_hook
from torch.utils.data import get_worker_info
from torch.utils.hooks import RemovableHandle

from trialscope._launch.preflight import PreflightSession
from trialscope._launch.pytorch.calls import ModuleCalls
from trialscope._launch.pytorch.ending import Ending
from trialscope._launch.pytorch.models import as_one, choose_models, ids_in, is_called_from_loop
from trialscope._launch.session import Session
from trialscope._messages import tell
from trialscope.pytorch._configured import remember_settings_in_making
from trialscope.pytorch._listen import optimizers, pipelines
from trialscope.pytorch._listen.engines import find_engines
from trialscope.pytorch._listen.interception import Interceptor, Listener, interceptors
from trialscope.pytorch._names import parameter_ids, parameters_of
from trialscope.pytorch._unobserved import rerun, unobserved
from trialscope.pytorch._versions import is_exporting
from trialscope.pytorch._watch.run import Run

# Each takes some tenths of a second. Federated learning and meta-learning may make a model at every step.
_MOST_SEARCHES = 16


@dataclass
class _Found:
    """Models that are recorded together. Once their run is closed, nothing here keeps them alive."""

    models: list[weakref.ref[nn.Module]]
    run: Run
    is_lasting: bool = False  # it has come back after another, so the two are trained side by side

    def alive(self) -> list[nn.Module]:
        return [model for each in self.models if (model := each()) is not None]

    def ids(self) -> set[int]:
        return set().union(*map(ids_in, self.alive()))


def _is_real_call() -> bool:
    is_traced = torch._C._is_tracing() or torch.compiler.is_compiling() or is_exporting()
    is_aside = rerun.is_on or get_worker_info() is not None or torch._C._current_graph_task_id() != -1
    return not (is_traced or is_aside or torch._C._are_functorch_transforms_active())


class Scout(Listener):
    def __init__(self, session: Session, calls: ModuleCalls) -> None:
        self._session, self._calls = session, calls
        self._found: list[_Found] = []
        self._is_armed = self._is_in_compiled = False
        self._searches_left = _MOST_SEARCHES
        # These are forgotten whenever it is armed.
        self._held: dict[int, int] | None = None
        self._taken: set[int] | None = None
        self._passed_over: set[int] = set()  # modules
        self._has_searched = False
        # The optimizers that have stepped since a run was last opened
        self._met: weakref.WeakSet[Optimizer] = weakref.WeakSet()
        self._hook: RemovableHandle | None = None  # on the latest of those, for one step
        self._before_first_closure = torch.compiler.disable(session.guard(self._explain_ahead))
        self._after_first_update = torch.compiler.disable(session.guard(self._explain))
        if isinstance(session, PreflightSession):
            session.after_opening = Ending(session).follow_runs
        self._on_call = session.guard(self._consider)
        session.on_claim = session.guard(self._give_up)
        remember_settings_in_making()
        optimizers.listeners.add(lambda _: self._arm())
        pipelines.listeners.add(
            pipelines.ScheduleListener(session.guard(self._before_schedule), lambda _: None)
        )
        interceptors.add(Interceptor(self))
        register_module_parameter_registration_hook(self._note_parameter)
        register_optimizer_step_pre_hook(torch.compiler.disable(session.guard(self._before_update)))
        self._arm()

    # When it listens

    def _arm(self) -> None:
        self._held, self._taken, self._has_searched = None, None, False
        self._passed_over.clear()
        pipelines.listeners.renew()
        self._set_armed(self._searches_left > 0)

    def _set_armed(self, is_armed: bool) -> None:
        self._is_armed = is_armed
        self._calls.listen(self._on_call if is_armed and not self._is_in_compiled else None)

    def _note_parameter(self, module: nn.Module, name: str, _: object) -> None:
        """Where a script has optimizers, a new model comes with one of those."""
        if not torch.compiler.is_compiling() and not self._met and name not in module._parameters:
            self._arm()

    def _before_update(self, optimizer: Optimizer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """No run can be opened or closed now, while PyTorch goes through the hooks of all optimizers."""
        if rerun.is_on:
            return
        if self._hook is not None:
            self._hook.remove()
        if optimizer not in self._met:
            self._met.add(optimizer)
            if any(map(callable, (*args[1:], *kwargs.values()))):
                self._hook = optimizer.register_step_pre_hook(self._before_first_closure)
            else:
                self._hook = optimizer.register_step_post_hook(self._after_first_update)
        elif self._is_armed and self._session.recorded:
            self._set_armed(False)

    def _explain(self, optimizer: Optimizer, *_: object) -> None:
        """For a model whose calls cannot be seen, and one whose run was closed."""
        held, self._held, self._taken = parameter_ids(optimizer), None, None
        if held.isdisjoint(self._taken_ids()):
            self._start(None)
        for found in self._found:
            if not found.run._recording.is_on and not found.is_lasting and not held.isdisjoint(found.ids()):
                found.is_lasting = True
                found.run = self._session.watch(as_one(found.alive()), resumed=found.run.out_dir)

    def _explain_ahead(self, optimizer: Optimizer, *passed: Any) -> None:
        """The model's first call is within this step, so the new run is told that it has begun."""
        earlier = set(_global_optimizer_pre_hooks)
        self._explain(optimizer)
        for key, hook in list(_global_optimizer_pre_hooks.items()):
            if key not in earlier:
                hook(optimizer, *passed)

    # What it finds

    def _held_ids(self) -> dict[int, int]:
        """The place of each parameter that an optimizer holds."""
        if self._held is None:
            find_engines()  # whose optimizers hold only master weights
            tensors = (each for one in optimizers.live_optimizers() for each in parameters_of(one))
            held = dict.fromkeys(id(each) for each in tensors if isinstance(each, nn.Parameter))
            self._held = {key: place for place, key in enumerate(held)}
        return self._held

    def _taken_ids(self) -> set[int]:
        if self._taken is None:
            claimed = (ids_in(each) for each in self._session.claimed.values() if isinstance(each, nn.Module))
            self._taken = set().union(*claimed, *(each.ids() for each in self._found))
        return self._taken

    def _consider(self, module: nn.Module) -> None:
        if id(module) in self._passed_over or not _is_real_call():
            return
        parameters = list(module.parameters())
        if not parameters or not self._taken_ids().isdisjoint(map(id, parameters)):
            self._passed_over.update(map(id, module.modules()))
            return
        is_held = not self._held_ids().keys().isdisjoint(map(id, parameters))
        # If other models have an optimizer and this has none, it is their target.
        if is_held or (self._may_learn(module) and not self._start(None)):
            self._start(module)

    def _before_schedule(self, running: pipelines.ScheduleStep) -> None:
        """A run has to see the whole of a pipeline's step."""
        if self._is_armed:
            self._consider(running.stages[0].submod)

    def _may_learn(self, module: nn.Module) -> bool:
        """With no optimizer. Beside a model that has one, it is a teacher or a layer in a plain list."""
        trainable = [each for each in module.parameters() if each.requires_grad and each.is_leaf]
        if not trainable or not torch.is_grad_enabled() or not self._taken_ids().isdisjoint(self._held_ids()):
            return False
        return any(each.grad is not None for each in trainable) or (module.training and is_called_from_loop())

    @unobserved
    def _start(self, called: nn.Module | None) -> bool:
        """Whether it has found any models."""
        if called is None and self._held_ids().keys() <= self._taken_ids():
            return False
        self._searches_left -= 1
        if self._searches_left < 0:
            self._set_armed(False)
            return False
        if self._found or self._session.recorded:
            gc.collect()  # so that an earlier model is not taken for a new one
            self._held = self._taken = None
        models = choose_models(self._held_ids(), called, self._taken_ids())
        self._has_searched = True
        if not models:
            return False
        self._set_armed(False)
        for each in self._found:
            if not each.is_lasting:
                each.run.close()
        self._met.clear()
        self._found = [each for each in self._found if each.alive()]
        run = self._session.watch(as_one(models))
        self._found.append(_Found(list(map(weakref.ref, models)), run))
        self._taken = None
        if self._searches_left == 0 and run._recording.worker.rank == 0:
            tell("The script has made many models, and any more will not be recorded.")
        return True

    def _give_up(self, model: Any) -> None:
        """Of a model that the script or its trainer will watch."""
        claimed, self._taken = ids_in(model) if isinstance(model, nn.Module) else set(), None
        for each in [each for each in self._found if not claimed.isdisjoint(each.ids())]:
            self._found.remove(each)
            each.run.close()

    # The interceptor's listener

    def before_compiled(self, function: Any, args: Any, kwargs: Any, caller: FrameType) -> None:
        """A hook that comes after the compiler has seen a model is ignored."""
        self._is_in_compiled = True
        self._set_armed(self._is_armed)
        if self._is_armed and not self._has_searched:
            self._session.guard(self._start_ahead_of_compiler)(caller)

    def _start_ahead_of_compiler(self, frame: FrameType) -> None:
        earlier = interceptors.all
        if self._start(None):
            for each in interceptors.all:
                if each not in earlier:
                    each.note_compiler(True, frame)

    def after_compiled(self, result: object) -> None:
        self._is_in_compiled = False
        self._set_armed(self._is_armed)
