"""Networks that are built, initialised or optimised wrongly. Some return the tensor that is to blame."""

import torch
from loop import STEPS, train
from models import Apply, Net, optimizer_for, without_norms
from torch import nn


def high_rate(folder, variant, faulty):
    """From the first step. Clipping keeps the run finite, since a NaN is another case."""
    model = Net(variant)
    optimizer = optimizer_for(variant, model.parameters(), 300 if faulty else 1)
    train(folder, variant, model, optimizer=optimizer, clip=1)


def high_peak_rate(folder, variant, faulty):
    """The run learns at first, until its schedule takes the rate too high."""
    peak = 300 if faulty else 2
    train(folder, variant, Net(variant), schedule=lambda step: peak ** min(2 * step / STEPS, 1), clip=1)


def sigmoid_stack(folder, variant, faulty):
    """The twin is as deep, with ReLUs."""
    deep = without_norms(variant)._replace(depth=variant.depth + 7)
    model = Net(deep, activation=nn.Sigmoid if faulty else nn.ReLU)
    train(folder, deep, model, optimizer=optimizer_for(deep, model.parameters(), 0.5))


def dead_relus(folder, variant, faulty):
    """One layer's biases start far below zero."""
    model = Net(without_norms(variant))
    nn.init.constant_(model.fc2.bias, -4 if faulty else -0.1)
    train(folder, variant, model)
    return {"tensor": "act2_output_0"}


def left_out_of_optimizer(folder, variant, faulty):
    """A layer is replaced after the optimizer was made."""
    model = Net(variant)
    early = optimizer_for(variant, model.parameters())
    model.fc2 = nn.Linear(variant.width, variant.width)
    train(folder, variant, model, optimizer=early if faulty else None)
    return {"tensor": "Net_fc2.weight"}


class TwoBranches(nn.Module):
    def __init__(self, variant, join):
        super().__init__()
        self.trunk = Net(variant)
        self.side = nn.Linear(64, 10)
        self.join = Apply(join)

    def forward(self, images):
        return self.join(self.trunk(images), self.side(images))


def detached_branch(folder, variant, faulty):
    join = (lambda trunk, side: trunk + side.detach()) if faulty else torch.add
    train(folder, variant, TwoBranches(variant, join))
    return {"tensor": "TwoBranches_side.weight"}


def initialised(variant, deviation):
    model = Net(without_norms(variant))
    for layer in model:
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=deviation(layer.in_features))
            nn.init.zeros_(layer.bias)
    return model


def large_weights(folder, variant, faulty):
    """torch.randn with no scale. The twin has Kaiming's."""
    model = initialised(variant, lambda inputs: 1 if faulty else (2 / inputs) ** 0.5)
    train(folder, variant, model, clip=1)


def small_weights(folder, variant, faulty):
    """The twin has LeCun's scale."""
    train(folder, variant, initialised(variant, lambda inputs: 0.005 if faulty else inputs**-0.5))
