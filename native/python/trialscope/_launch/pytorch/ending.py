"""Under preflight: counts a script's passes and updates."""

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.hooks import RemovableHandle

from trialscope._launch.preflight import PreflightSession
from trialscope.pytorch._deepspeed.engines import engine_class
from trialscope.pytorch._listen import backward, engines
from trialscope.pytorch._unobserved import rerun


class Ending:
    """The runs are to hear of each event first, and none of their own experiments counts."""

    def __init__(self, session: PreflightSession) -> None:
        self._session = session
        self._handle: RemovableHandle | None = None
        self._of_engines = engines.EngineListener(
            lambda _: None, lambda *_: None, self._before_engine_update, self._after_engine_update
        )
        self._is_engine_updating = False
        backward.listeners.add(backward.BackwardListener(lambda _: None, self._after_backward))

    def _after_backward(self, _: backward.BackwardCall) -> None:
        if rerun.is_on or torch._C._are_functorch_transforms_active():
            return
        self._session.after_pass()

    def follow_runs(self) -> None:
        """Puts its hook behind theirs."""
        if self._handle is not None:
            self._handle.remove()
        self._handle = register_optimizer_step_post_hook(torch.compiler.disable(self._after_update))
        if engine_class() is not None:
            engines.listeners.remove(self._of_engines)
            engines.listeners.add(self._of_engines)

    def _before_engine_update(self, _: object) -> None:
        self._is_engine_updating = True

    def _after_engine_update(self, _: object, is_done: bool) -> None:
        was_updating, self._is_engine_updating = self._is_engine_updating, False
        if was_updating and is_done:
            self._after_update()

    def _after_update(self, *_: object) -> None:
        if not rerun.is_on and not self._is_engine_updating:
            self._session.after_whole_step()
