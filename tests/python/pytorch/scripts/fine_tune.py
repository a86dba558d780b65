"""Watches pretrained models as they are fine-tuned, and prints their losses: fine_tune.py FOLDER"""

import inspect
import json
import sys

import lightning
import timm
import torch
import transformers
from sklearn.datasets import load_digits
from torch import nn

import trialscope.lightning
import trialscope.transformers

STEPS = 6


def distilgpt2(folder):
    name = "distilbert/distilgpt2"
    tokens = transformers.AutoTokenizer.from_pretrained(name)(inspect.getsource(json.decoder))["input_ids"]
    texts = [{"input_ids": row, "labels": row} for row in torch.tensor(tokens[:2048]).view(-1, 32)]
    arguments = transformers.TrainingArguments(
        f"{folder}.output",
        max_steps=STEPS,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=2,
        logging_steps=1,
        eval_strategy="steps",
        eval_steps=STEPS // 2,
        save_strategy="no",
        disable_tqdm=True,
        report_to=[],
    )
    trainer = transformers.Trainer(
        transformers.AutoModelForCausalLM.from_pretrained(name),
        arguments,
        train_dataset=texts[4:],
        eval_dataset=texts[:4],
        callbacks=[trialscope.transformers.WatchCallback(folder, on_error="raise")],
    )
    trainer.train()
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


class DigitReader(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.resnet = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=10)
        self.losses = []

    def validation_step(self, batch):
        return nn.functional.cross_entropy(self.resnet(batch[0]), batch[1])

    def training_step(self, batch):
        loss = self.validation_step(batch)
        self.losses.append(loss.item())
        return loss

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), 1e-3)


def resnet18(folder):
    digits = load_digits()
    images = nn.functional.interpolate(torch.tensor(digits.images).float()[:, None] / 8 - 1, 64)
    batches = list(
        zip(images.expand(-1, 3, -1, -1).split(16), torch.tensor(digits.target).split(16), strict=True)
    )
    trainer = lightning.Trainer(
        max_epochs=2,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        callbacks=[trialscope.lightning.WatchCallback(folder, on_error="raise")],
    )
    loaders = [
        torch.utils.data.DataLoader(part, batch_size=None) for part in (batches[: STEPS // 2], batches[-1:])
    ]
    trainer.fit(model := DigitReader(), *loaders)
    return model.losses


losses = {}
for fine_tune in distilgpt2, resnet18:
    torch.manual_seed(0)
    losses[fine_tune.__name__] = fine_tune(f"{sys.argv[1]}/{fine_tune.__name__}")
print(json.dumps(losses))
