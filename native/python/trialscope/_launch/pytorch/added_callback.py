"""What the callbacks that the command adds to trainers share."""

from collections.abc import Iterable
from typing import Any

from trialscope._launch.session import Session
from trialscope._trainer_callback import WatchingCallback
from trialscope._watcher import supervision


class Added(WatchingCallback):
    """It holds no session, since a trainer may be pickled for its workers."""

    _is_wanted = True

    def _prepare(self, model: Any, callbacks: Iterable[object]) -> None:
        """It stands aside if the script watches this model itself."""
        if isinstance(session := supervision.current, Session):
            has_rival = any(isinstance(each, WatchingCallback) and each is not self for each in callbacks)
            self._is_wanted = not has_rival and not session.is_watched_by_script(model)
            self._options = session.settings.options
            session.claim(model)

    def _start(self, model: Any, optimizers: Any, steps_taken: int, *configs: object) -> None:
        if self._is_wanted and isinstance(session := supervision.current, Session):
            session.guard(super()._start)(model, optimizers, steps_taken, *configs)
