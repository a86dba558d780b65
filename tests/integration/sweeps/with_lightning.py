import argparse
import dataclasses
import enum
import importlib.util
import pathlib

import lightning
import numpy as np
import torch
from grid import GRID, SECRET, network, regression
from lightning.pytorch.loggers import TensorBoardLogger
from torch.nn.functional import mse_loss
from torch.utils.data import DataLoader, TensorDataset


class Schedule(enum.Enum):
    CONSTANT = "constant"


@dataclasses.dataclass
class Head:
    width: int = 16
    bias: bool = True


class Model(lightning.LightningModule):
    def __init__(self, lr, seed, **others):
        super().__init__()
        self.save_hyperparameters()
        self.network = network()

    def training_step(self, batch, _):
        loss = mse_loss(self.network(batch[0]), batch[1])
        self.log("train_loss", loss)
        return loss

    def validation_step(self, batch, _):
        self.log("val_loss", mse_loss(self.network(batch[0]), batch[1]))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.hparams.lr)


def other_settings():
    """With OmegaConf, Lightning writes plain YAML if it can. Python's objects get PyYAML's tags."""
    sizes = [8, 16]
    plain = {"weight_decay": 1e-5, "shuffle": True, "clip": None, "sizes": sizes, "same_sizes": sizes}
    plain |= {"api_key": SECRET, "note": "café: yes", "country": "no", "eps": "1e-8"}
    if importlib.util.find_spec("omegaconf"):
        from omegaconf import OmegaConf

        return plain | {"data": OmegaConf.create({"batch": 32, "eval_batch": "${batch}"})}
    return plain | {
        "data": argparse.Namespace(batch=32, eval_batch=32),
        "betas": (0.9, 0.999),
        "root": pathlib.Path("/data/digits"),
        "head": Head(),
        "schedule": Schedule.CONSTANT,
        "optimizer": torch.optim.SGD,
        "activation": torch.nn.ReLU(),
        "dropout": np.float64(0.25),
        "layers": np.int64(2),
        "stages": [{"depth": 1}, {"depth": 2}],
    }


def write(folder):
    for lr, seed in GRID:
        torch.manual_seed(seed)
        loaders = [DataLoader(TensorDataset(*regression(rows)), 32) for rows in (512, 64)]
        lightning.Trainer(
            accelerator="cpu",
            max_epochs=4,
            logger=TensorBoardLogger(folder, name=""),
            log_every_n_steps=2,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
        ).fit(Model(lr, seed, **other_settings()), *loaders)
