"""`watch` for Lightning: `Trainer(callbacks=[WatchCallback("runs/a")])`."""

import importlib.util
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from trialscope._trainer_callback import WatchingCallback
from trialscope.modes import ModeKeys

# Lightning has two packages, and a Trainer takes only its own package's callbacks.
_USES_OLD_NAME = "lightning" not in sys.modules and (
    "pytorch_lightning" in sys.modules or importlib.util.find_spec("lightning") is None
)
if TYPE_CHECKING or not _USES_OLD_NAME:
    from lightning.pytorch import Callback
else:
    from pytorch_lightning import Callback

__all__ = ["WatchCallback"]

_TRAINERS_SETTINGS = ("max_epochs", "max_steps", "accumulate_grad_batches", "gradient_clip_val", "precision")


class WatchCallback(WatchingCallback, Callback):
    """Watches the LightningModule during `fit`, with its batches and the losses that its steps return."""

    _checkpointed_steps: int | None = None

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        steps = self._checkpointed_steps if trainer.global_step > 0 else 0
        own = {"trainer": {name: getattr(trainer, name, None) for name in _TRAINERS_SETTINGS}}
        hparams = (getattr(each, "hparams", None) for each in (trainer.datamodule, pl_module))
        self._start(
            pl_module, trainer.optimizers, trainer.global_step if steps is None else steps, own, *hparams
        )

    def state_dict(self) -> dict[str, Any]:
        """With several optimizers, Lightning's count of steps is not the trial's."""
        return {} if self.run is None else {"steps": self.run._position.next_in_mode[ModeKeys.TRAIN]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._checkpointed_steps = state_dict.get("steps")

    def on_train_batch_start(self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int) -> None:
        if self.run is not None:
            self.run.set_batch(batch)

    def on_train_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        # Lightning has divided it by this.
        self._log_loss(outputs, trainer.accumulate_grad_batches)

    def on_validation_batch_start(
        self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        self.on_train_batch_start(trainer, pl_module, batch, batch_idx)

    def on_validation_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        self._log_loss(outputs, 1)

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        self._checkpointed_steps = self.state_dict().get("steps")  # for another call of fit
        self._stop()

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self._stop()

    def _log_loss(self, outputs: Any, factor: int) -> None:
        loss: Any = outputs.get("loss") if isinstance(outputs, Mapping) else outputs
        if self.run is not None and getattr(loss, "ndim", None) == 0:
            self.run._log_loss(loss, factor)
