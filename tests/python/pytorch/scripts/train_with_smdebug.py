"""A seeded job written for smdebug: train_with_smdebug.py FOLDER SCENARIO..."""

import os
import sys
from pathlib import Path

import smdebug.pytorch as smd
import torch
from torch import nn

TRAIN, EVAL = smd.modes.TRAIN, smd.modes.EVAL


def mlp():
    return nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Dropout(0.2), nn.Linear(16, 3)), (8,)


class Cnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2))
        self.head = nn.Linear(36, 3)

    def forward(self, images):
        return self.head(self.features(images).flatten(1))


class Lstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(4, 6, num_layers=2, batch_first=True), nn.Linear(6, 3)

    def forward(self, sequences):
        return self.head(self.lstm(sequences)[0][:, -1])


def train(hook, model, shape, epochs=2, is_functional=False, after_epoch=lambda: None):
    criterion, optimizer = nn.CrossEntropyLoss(), torch.optim.SGD(model.parameters(), lr=0.1)
    hook.register_module(model)
    if not is_functional:
        hook.register_loss(criterion)
    for _ in range(epochs):
        for mode, steps in ((TRAIN, 4), (EVAL, 2)):
            hook.set_mode(mode)
            model.train(mode is TRAIN)
            for _ in range(steps):
                scores, labels = model(torch.randn(5, *shape)), torch.randint(3, (5,))
                loss = criterion(scores, labels)
                if is_functional:
                    hook.record_tensor_value("nll_loss", loss)
                    hook.save_scalar("accuracy", (scores.argmax(1) == labels).float().mean().item())
                if mode is TRAIN:
                    optimizer.zero_grad()
                    loss.backward()
                    optimizer.step()
        after_epoch()


def saving_all(folder, **options):
    return smd.Hook(folder, save_all=True, save_config=smd.SaveConfig(save_interval=1), **options)


def configs(folder):
    by_mode = {TRAIN: smd.SaveConfigMode(save_interval=3), EVAL: smd.SaveConfigMode(save_steps=[1, 2])}
    names = ["weights", "gradients", "biases", "relu"]
    hook = smd.Hook(folder, save_config=smd.SaveConfig(by_mode), include_collections=names)
    hook.get_collection("gradients").save_config = smd.SaveConfig(save_interval=2, start_step=2, end_step=7)
    hook.get_collection("losses").save_config = smd.SaveConfig(save_interval=1)
    hook.get_collection("relu").include(r"^1_(in|out)put")
    train(hook, *mlp())


def reductions(folder):
    config = smd.ReductionConfig(["min", "mean", "std"], ["max", "variance"], ["l2"], ["l1"])
    names = ["weights", "gradients", "biases"]
    hook = smd.Hook(
        folder,
        save_config=smd.SaveConfig(save_interval=2),
        reduction_config=config,
        include_collections=names,
    )
    hook.get_collection("biases").reduction_config = smd.ReductionConfig(["sum"], save_raw_tensor=True)
    train(hook, *mlp())


def workers(folder):
    rank = int(os.environ["RANK"])
    torch.distributed.init_process_group("gloo", f"file://{folder}.store", rank=rank, world_size=2)
    model, shape = mlp()
    torch.manual_seed(rank)
    train(saving_all(folder, include_workers="all"), nn.parallel.DistributedDataParallel(model), shape)
    torch.distributed.barrier()


def restart(folder):
    """Its first run is cut off some steps after a checkpoint."""
    checkpoint = Path(os.environ["CHECKPOINT"])
    is_first_run = not checkpoint.exists()
    epochs = iter([lambda: checkpoint.write_text("weights"), lambda: os._exit(0)] if is_first_run else [])
    hook = smd.Hook.create_from_json_file()
    train(hook, *mlp(), after_epoch=lambda: next(epochs, lambda: None)())


SCENARIOS = {
    "mlp": lambda folder: train(saving_all(folder), *mlp()),
    "cnn": lambda folder: train(saving_all(folder), Cnn(), (1, 8, 8)),
    "lstm": lambda folder: train(saving_all(folder), Lstm(), (7, 4)),
    "functional": lambda folder: train(saving_all(folder), *mlp(), is_functional=True),
    "configs": configs,
    "reductions": reductions,
    "workers": workers,
    "restart": restart,
}
for scenario in sys.argv[2:]:
    torch.manual_seed(0)
    SCENARIOS[scenario](f"{sys.argv[1]}/{scenario}")
