"""Ray Tune's own trainable and loggers, in a loop of ours: a cluster would probe the network."""

import dataclasses
import pathlib
from unittest import mock

import torch
from grid import GRID, SECRET, network, regression
from ray import tune
from ray.tune.logger import CSVLoggerCallback, JsonLoggerCallback, TBXLoggerCallback
from torch.nn.functional import mse_loss


class Regression(tune.Trainable):
    def setup(self, config):
        torch.manual_seed(config["seed"])
        self.model = network(config["model"]["width"])
        self.optimizer = torch.optim.SGD(self.model.parameters(), config["optimizer"]["lr"])

    def step(self):
        inputs, targets = regression(256)
        loss = mse_loss(self.model(inputs), targets)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return {"loss": loss.item()}


@dataclasses.dataclass(eq=False)
class Trial:
    """What the loggers ask of one."""

    local_path: pathlib.Path
    config: dict
    evaluated_params: dict
    checkpoint = None

    def init_local_path(self):
        self.local_path.mkdir(parents=True, exist_ok=True)


def write(folder):
    loggers = [CSVLoggerCallback(), JsonLoggerCallback(), TBXLoggerCallback()]
    for number, (lr, seed) in enumerate(GRID):
        config = {"optimizer": {"lr": lr}, "seed": seed, "model": {"width": 16, "sizes": [8, 16]}}
        config |= {"clip": float("inf"), "shuffle": True, "wandb": {"api_key": SECRET}}
        name = f"Regression_5d3f1_{number:05}_{number}_lr={lr:.4f},seed={seed}_2025-01-01_00-00-00"
        trial = Trial(folder / name, config, {"optimizer/lr": lr, "seed": seed})
        trial.init_local_path()
        with (
            mock.patch("ray.util.get_node_ip_address", return_value="127.0.0.1"),
            mock.patch.object(Regression, "is_actor", return_value=False),
            mock.patch.object(Regression, "_setup_logdir"),
        ):
            trainable = Regression(config)
        for logger in loggers:
            logger.on_trial_start(0, [trial], trial)
        for iteration in range(80):
            result = trainable.train()
            for logger in loggers:
                logger.on_trial_result(iteration, [trial], trial, result)
        for logger in loggers:
            logger.on_trial_complete(0, [trial], trial)
