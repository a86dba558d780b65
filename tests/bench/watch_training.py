"""Trains a real model, and records its statistics: watch_training.py LIBRARY MODEL FOLDER STEPS"""

import ctypes
import inspect
import sys
from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import nn

FLOAT32, TRAIN, STATISTICS_ONLY = 1, 1, 256


class Tensor(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("name", ctypes.c_char_p),
        ("dtype", ctypes.c_int),
        ("rank", ctypes.c_size_t),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("data", ctypes.c_void_p),
        ("collection", ctypes.c_char_p),
        ("role", ctypes.c_char_p),
        ("module", ctypes.c_char_p),
        ("flags", ctypes.c_uint64),
    )


class Writer:
    def __init__(self, library, folder):
        self.library, self.handle = ctypes.CDLL(library), ctypes.c_void_p()
        assert self.library.trs_writer_open(folder.encode(), None, ctypes.byref(self.handle), None) == 0

    def call(self, name, *arguments):
        assert getattr(self.library, f"trs_writer_{name}")(self.handle, *arguments, None) == 0

    def watch(self, name, role, tensor):
        tensor = tensor.detach().contiguous()
        shape = (ctypes.c_int64 * tensor.dim())(*tensor.shape)
        texts = (None, role.encode(), name.rpartition(".")[0].encode())
        described = (f"{role}/{name}".encode(), FLOAT32, tensor.dim(), shape, tensor.data_ptr(), *texts)
        self.call("write", ctypes.byref(Tensor(ctypes.sizeof(Tensor), *described, STATISTICS_ONLY)))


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


def main(library, model_name, folder, steps):
    torch.manual_seed(0)
    model, batches = {"MLP": mlp, "CNN": cnn, "transformer": lambda: (Transformer(), text_batches())}[
        model_name
    ]()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
    writer = Writer(library, folder)
    for name, module in model.named_modules():
        if not list(module.children()):
            module.register_forward_hook(
                lambda _, __, out, name=name: writer.watch(f"{name}.out", "activation", out)
            )
    for step in range(int(steps)):
        writer.call("begin_step", ctypes.c_int64(step), TRAIN, ctypes.c_int64(step))
        inputs, targets = next(batches)
        loss = nn.functional.cross_entropy(model(inputs), targets)
        optimizer.zero_grad()
        loss.backward()
        writer.watch("loss", "loss", loss)
        for name, parameter in model.named_parameters():
            writer.watch(name, "weight", parameter)
            writer.watch(name, "gradient", parameter.grad)
        optimizer.step()
        writer.call("end_step")
    writer.call("close")


main(*sys.argv[1:])
