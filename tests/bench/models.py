"""The models that are timed, each with an endless supply of batches."""

import inspect
from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import nn


def digit_batches(side, channels, size):
    digits = load_digits()
    images = torch.tensor(digits.images, dtype=torch.float32).unsqueeze(1) / 8 - 1
    images = nn.functional.interpolate(images, side, mode="bilinear").repeat(1, channels, 1, 1)
    while True:
        chosen = torch.randint(len(images), (size,))
        yield images[chosen], torch.tensor(digits.target)[chosen]


def text_batches():
    text = torch.tensor(list(Path(inspect.__file__).read_bytes()))
    while True:
        windows = torch.stack([text[start : start + 129] for start in torch.randint(len(text) - 129, (8,))])
        yield windows[:, :-1], windows[:, 1:].flatten()


def mlp():
    layers = [nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 10)]
    return nn.Sequential(nn.Flatten(), *layers), digit_batches(28, 1, 64)


def cnn():
    layers = []
    for before, width in ((3, 32), (32, 64), (64, 128)):
        for inputs in (before, width):
            layers += [nn.Conv2d(inputs, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()]
        layers.append(nn.MaxPool2d(2))
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(128 * 16, 10)), digit_batches(32, 3, 32)


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(1000, 256), nn.Embedding(128, 256)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True), 4)
        self.head = nn.Linear(256, 1000)

    def forward(self, tokens):
        mask = nn.Transformer.generate_square_subsequent_mask(128)
        embedded = self.tokens(tokens) + self.places(torch.arange(128))
        return self.head(self.encoder(embedded, mask, is_causal=True)).flatten(0, 1)


MODELS = {"MLP": mlp, "CNN": cnn, "transformer": lambda: (Transformer(), text_batches())}


class Training:
    def __init__(self, name):
        torch.manual_seed(0)
        self.model, self.batches = MODELS[name]()
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 1e-3)
        self.criterion = nn.CrossEntropyLoss()
        self.after_step = lambda loss: None

    def step(self, inputs, targets):
        loss = self.criterion(self.model(inputs), targets)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.after_step(loss)
