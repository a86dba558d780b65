"""One training loop in its usual forms, which can go wrong at a chosen batch."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import nn
from training import Apply

import trialscope


def ruins(loss):
    """Finite, with a NaN derivative."""
    return (loss * 0).sqrt()


@dataclass
class Loop:
    passes: int = 1  # for each update
    clips: bool = False
    scaler: str | None = None  # "fused" for an optimizer that skips an update by itself
    logs: str | None = None  # "tensor", "ahead" of the backward pass, "number", or the "last" step's loss
    keeps_gradients: bool = False  # they are zeroed in place
    reuses_batch: bool = False
    fault: str | None = None
    bad_batches: range = range(0)
    on_work: Callable[[], None] = lambda: None

    def start(self, folder, **options):
        torch.manual_seed(0)
        layers = nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(0.1), nn.Linear(8, 3)
        self.model = nn.Sequential(Apply(torch.log), *layers)
        self.optimizer = torch.optim.Adam(self.model.parameters(), fused=self.scaler == "fused" or None)
        self._schedule = torch.optim.lr_scheduler.ExponentialLR(self.optimizer, 0.9)
        self._scaler = torch.amp.GradScaler("cpu", init_scale=64, enabled=self.scaler is not None)
        self._buffer, self._batches, self._last = torch.empty(6, 4), 0, None
        self.run = trialscope.watch(self.model, folder, optimizer=self.optimizer, on_error="raise", **options)
        return self.run

    def train(self, steps):
        for _ in range(steps):
            self.optimizer.zero_grad(set_to_none=not self.keeps_gradients)
            for _ in range(self.passes):
                loss = self._loss()
                if self.logs == "last" and self._last is not None:
                    self.run.log(loss=self._last)
                if self.logs == "ahead":
                    self.run.log(loss=loss)
                self.on_work()
                self._scaler.scale(loss).backward()
            self._update()
            self._last = loss
            if self.logs in ("tensor", "number"):
                self.run.log(loss=loss if self.logs == "tensor" else loss.item())

    def evaluate(self, batches):
        self.model.eval()
        with torch.no_grad():
            for _ in range(batches):
                self.run.log(validation_loss=self._loss())
        self.model.train()

    def _loss(self):
        fault = self.fault if self._batches in self.bad_batches else None
        self._batches += 1
        inputs, weights = torch.rand(6, 4) + 0.1, torch.rand(6, 3)
        inputs[1, 2] *= {"batch": torch.nan, "forward": -1}.get(fault, 1)
        weights[1, 2] *= -1 if fault == "loss" else 1
        if fault == "buffer":
            self.model[2].running_var[0] *= torch.inf
        if fault == "weight":
            self.optimizer.param_groups[0]["eps"] = 0
            self.optimizer.state.clear()
            weights[:, 0] = 0
        output = self.model(self._buffer.copy_(inputs) if self.reuses_batch else inputs)
        self.on_work()
        loss = (output.square() * weights.sqrt()).mean()
        return ruins(loss) if fault == "backward" else loss * 1e25 if fault == "state" else loss

    def _update(self):
        if self.clips:
            self._scaler.unscale_(self.optimizer)
            if self.fault == "state":  # the norm would overflow
                nn.utils.clip_grad_value_(self.model.parameters(), 1e22)
            else:
                nn.utils.clip_grad_norm_(self.model.parameters(), 0.01)
        self._scaler.step(self.optimizer)
        self.on_work()
        self._scaler.update()
        self._schedule.step()
