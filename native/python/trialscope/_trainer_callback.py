"""What the trainers' callbacks share."""

import inspect
from typing import Any

import torch

from trialscope import watch
from trialscope._paths import PathLike
from trialscope._settings.config import Layers
from trialscope.exceptions import SMDebugTypeError
from trialscope.pytorch import Run


class WatchingCallback:
    def __init__(self, out_dir: PathLike | None = None, **options: Any) -> None:
        """Takes `watch`'s keywords, but for `optimizer` and `start_step`, which the trainer knows.

        Training that goes on from a checkpoint resumes the trial at that step, and training that starts over
        begins a new attempt.
        """
        allowed = set(inspect.signature(watch).parameters) - {"model", "out_dir", "optimizer", "start_step"}
        for unknown in options.keys() - allowed:
            raise SMDebugTypeError(f'"{unknown}" is not an option. They are: {", ".join(sorted(allowed))}.')
        self.out_dir = out_dir
        self.run: Run | None = None
        self._options = options

    def _start(self, model: torch.nn.Module, optimizers: Any, steps_taken: int, *configs: object) -> None:
        """`configs` are the trainer's own, over which the user's prevails."""
        self._stop()
        options: dict[str, Any] = {"resume": steps_taken > 0 or self.run is not None} | self._options
        options["config"] = Layers((*configs, options.get("config")))
        self.run = watch(model, self.out_dir, optimizer=optimizers, start_step=steps_taken, **options)
        self.out_dir = self.out_dir or self.run.out_dir

    def _stop(self) -> None:
        if self.run is not None:
            self.run.close()
