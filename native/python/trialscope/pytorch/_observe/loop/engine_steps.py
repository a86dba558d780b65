"""Whether a DeepSpeed engine is ever stepped. It sees to the rest of what becomes of gradients by itself."""

from contextlib import ExitStack
from dataclasses import replace

from trialscope.pytorch._deepspeed.engines import engine_of
from trialscope.pytorch._listen.backward import BackwardCall
from trialscope.pytorch._observe.loop.gradients import GradientsUnused
from trialscope.pytorch._observe.scene import Scene
from trialscope.pytorch._observe.witness import Update, Witness

_LEAST_PASSES, _TOLD_PASSES = 8, 250


class EngineStepWitness(Witness):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._passes = 0
        self._overdue: GradientsUnused | None = None  # once two updates have failed to come
        self._has_stepped = self._is_told = False

    def connect(self, leaving: ExitStack) -> None:
        self.scene.at_end(self._note_at_end)

    def before_backward(self, call: BackwardCall) -> None:
        engines = () if self._has_stepped else filter(None, map(engine_of, self.scene.optimizers))
        if (engine := next(iter(engines), None)) is None:
            return
        self.is_following, self._passes = True, self._passes + 1
        if self._passes <= max(2 * engine.divisor(is_averaged=True), _LEAST_PASSES):
            return
        number = self.scene.optimizer_numbers.of(engine.optimizer)
        fact = GradientsUnused(optimizer=number, passes=self._passes, lost=0, is_at_end=False)
        self._overdue = self.scene.located(fact)
        if self._passes >= _TOLD_PASSES and not self._is_told:
            self._is_told = True
            self.scene.note(fact)
            self.scene.watcher.judge_unfinished()

    def before_update(self, update: Update) -> None:
        if update.is_of_model:
            self._has_stepped, self.is_following, self._overdue = True, False, None

    def _note_at_end(self) -> None:
        if self._overdue is not None:
            self.scene.note(replace(self._overdue, is_at_end=True))
