"""Writes logs with PyTorch, Lightning and the Hugging Face Trainer: write_with_torch.py FOLDER"""

import sys
from pathlib import Path

import lightning
import numpy as np
import torch
import transformers
from lightning.pytorch.loggers import TensorBoardLogger
from summary_writer_sweeps import write_all, write_results_in_place
from torch.utils.tensorboard import SummaryWriter

# The Trainer's loss is multiplied at these optimizer steps, which it logs from 1.
SPIKE_STEPS = (150, 151, 152)


def regression(count):
    inputs = torch.randn(count, 8)
    return inputs, inputs.sum(1, keepdim=True) + 0.3 * torch.randn(count, 1)


def write_pytorch(folder):
    model = torch.nn.Linear(8, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02)
    with SummaryWriter(folder) as writer:
        writer.add_graph(model, torch.zeros(1, 8))
        for step in range(100):
            inputs, targets = regression(32)
            loss = torch.nn.functional.mse_loss(model(inputs), targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            writer.add_scalar("Loss/train", loss, step)
            writer.add_scalar("lr", 0.02, step, new_style=True)
            writer.add_scalar("precise", 1 + step * 1e-12, step, new_style=True, double_precision=True)
            if step % 20 == 0:
                writer.add_scalar("Loss/test", loss * 1.1, step)
                writer.add_scalars("norms", {"weight": model.weight.norm(), "bias": model.bias.norm()}, step)
                writer.add_histogram("fc.weight", model.weight, step)
                writer.add_histogram("inputs", inputs, step, bins="auto")
                writer.add_image("sample", torch.rand(3, 24, 32), step)
                writer.add_text("notes", f"**Step** {step}: naïve <b>text</b>", step)
        writer.add_audio("beep", torch.zeros(100), 0)
        writer.add_pr_curve("precision", np.array([0, 1]), np.array([0.2, 0.9]), 0)
        writer.add_hparams(
            {"lr": 0.02, "optimizer": "sgd", "nesterov": False}, {"best": 0.1}, run_name="hparams"
        )


def write_resumed(folder):
    for suffix, first, end, purge_step in [(".0", 0, 30, None), (".1", 20, 25, 20), (".2", 22, 40, None)]:
        with SummaryWriter(folder, purge_step=purge_step, filename_suffix=suffix) as writer:
            for step in range(first, end):
                writer.add_scalar("loss", first + step / 100, step)


def write_odd_steps(folder):
    """Steps that repeat, go back and lie below 0; and then two later scripts that only evaluate."""
    with SummaryWriter(folder, filename_suffix=".0") as writer:
        for at in range(60):
            steps = {"loss": at, "no_step": None, "by_epoch": at // 20, "in_epoch": at % 20, "early": at - 30}
            for tag, step in steps.items():
                writer.add_scalar(tag, 1 / (1 + at), step)
            if at % 20 == 0:
                writer.add_scalar("accuracy", at / 60, at)
                writer.add_histogram("weights", torch.randn(50))
                writer.add_image("sample", torch.rand(3, 4, 4))
                writer.add_text("notes", f"at {at}")
        writer.add_scalar("by_epoch", 0.01)
    with SummaryWriter(folder, filename_suffix=".1") as writer:
        writer.add_scalar("loss", 0.01)
    with SummaryWriter(folder, filename_suffix=".2") as writer:
        for step in (20, 40):
            writer.add_scalar("accuracy", 0.5, step)


def write_ranks(folder):
    writers = [SummaryWriter(folder, purge_step=0, filename_suffix=f".{rank}") for rank in range(2)]
    for step in range(10):
        for rank, writer in enumerate(writers):
            writer.add_scalar("loss", rank, step)
    for writer in writers:
        writer.close()


class Regressor(lightning.LightningModule):
    def __init__(self, lr, width):
        super().__init__()
        self.save_hyperparameters()
        self.net = torch.nn.Sequential(torch.nn.Linear(8, width), torch.nn.Tanh(), torch.nn.Linear(width, 1))

    def loss(self, name, batch, **options):
        loss = torch.nn.functional.mse_loss(self.net(batch[0]), batch[1])
        self.log(name, loss, **options)
        return loss

    def training_step(self, batch):
        return self.loss("train_loss", batch, on_epoch=True)

    def validation_step(self, batch):
        self.loss("val_loss", batch)

    def test_step(self, batch):
        self.loss("test_loss", batch)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=self.hparams.lr)


def write_lightning(folder):
    def batches(count):
        return torch.utils.data.DataLoader(torch.utils.data.TensorDataset(*regression(count)), batch_size=32)

    for lr, width in [(0.03, 16), (0.003, 32), (0.01, 8)]:
        trainer = lightning.Trainer(
            max_epochs=5,
            accelerator="cpu",
            logger=TensorBoardLogger(folder, name=""),
            log_every_n_steps=1,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        model = Regressor(lr, width)
        trainer.fit(model, batches(320), batches(64))
        trainer.test(model, batches(64), verbose=False)


class Scorer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.line = torch.nn.Linear(8, 1)
        self.steps = 0

    def forward(self, inputs, labels):
        self.steps += self.training
        loss = torch.nn.functional.mse_loss(self.line(inputs), labels)
        return {"loss": loss * (200 if self.training and self.steps in SPIKE_STEPS else 1)}


def write_hugging_face(folder):
    def examples(count):
        return [
            {"inputs": inputs, "labels": labels} for inputs, labels in zip(*regression(count), strict=True)
        ]

    arguments = transformers.TrainingArguments(
        folder,
        max_steps=200,
        learning_rate=0.05,
        per_device_train_batch_size=32,
        per_device_eval_batch_size=64,
        logging_steps=1,
        eval_strategy="steps",
        eval_steps=25,
        save_strategy="no",
        report_to="tensorboard",
        use_cpu=True,
        disable_tqdm=True,
    )
    trainer = transformers.Trainer(
        Scorer(), arguments, train_dataset=examples(640), eval_dataset=examples(64)
    )
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()


for write in (
    write_pytorch,
    write_resumed,
    write_odd_steps,
    write_ranks,
    write_lightning,
    write_hugging_face,
):
    torch.manual_seed(0)
    write(str(Path(sys.argv[1], write.__name__.removeprefix("write_"))))
write_all(SummaryWriter, Path(sys.argv[1]))
write_results_in_place(SummaryWriter, Path(sys.argv[1], "results_in_place"))
