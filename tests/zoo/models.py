"""A variant's network and optimizer."""

from collections import OrderedDict
from functools import partial

from torch import nn, optim

NORMS = {"layer": nn.LayerNorm, "batch": nn.BatchNorm1d}

OPTIMIZERS = {
    "momentum": (partial(optim.SGD, momentum=0.9), 0.02),
    "nesterov": (partial(optim.SGD, momentum=0.9, nesterov=True, weight_decay=1e-4), 0.02),
    "adam": (optim.Adam, 2e-3),
    "adamw": (optim.AdamW, 2e-3),
    "nadam": (optim.NAdam, 2e-3),
    "rmsprop": (partial(optim.RMSprop, alpha=0.9), 1e-3),
}


class Net(nn.Sequential):
    """Its layers are fc1, act1, fc2, act2 and so on, then the head."""

    def __init__(self, variant, outputs=10, activation=nn.ReLU):
        layers, size = OrderedDict(), 64
        if variant.stem == "conv":
            layers.update(image=nn.Unflatten(1, (1, 8, 8)), conv=nn.Conv2d(1, 8, 3, stride=2))
            layers.update(act0=activation(), flat=nn.Flatten())
            size = 72
        for number in range(1, variant.depth + 1):
            layers[f"fc{number}"] = nn.Linear(size, variant.width)
            if activation is nn.ReLU:
                nn.init.kaiming_normal_(layers[f"fc{number}"].weight)
            if variant.norm:
                layers[f"norm{number}"] = NORMS[variant.norm](variant.width)
            layers[f"act{number}"] = activation()
            size = variant.width
        super().__init__(OrderedDict(layers, head=nn.Linear(size, outputs)))


class Apply(nn.Module):
    """A function as a module, so that its output is recorded."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def without_norms(variant):
    """For a fault that a normalisation would cure."""
    return variant._replace(norm=None)


def optimizer_for(variant, parameters, rate_factor=1):
    kind, rate = OPTIMIZERS[variant.optimizer]
    return kind(parameters, lr=rate * rate_factor)
