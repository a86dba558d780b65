"""`watch` for Hugging Face's Trainer: `Trainer(..., callbacks=[WatchCallback("runs/a")])`."""

from typing import Any

from transformers import TrainerCallback

from trialscope._trainer_callback import WatchingCallback

__all__ = ["WatchCallback"]


class WatchCallback(WatchingCallback, TrainerCallback):
    """Watches the model during `train`, with the Trainer's loss and the metrics of each evaluation."""

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        model = kwargs["model"]
        origin = {"model": name} if (name := getattr(model, "name_or_path", None)) else None
        self._start(model, kwargs["optimizer"], state.global_step, origin, args)

    def on_evaluate(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self.run is not None:
            self.run.log(kwargs.get("metrics"))

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._stop()
