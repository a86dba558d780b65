"""Small models and loops for the PyTorch tests."""

import pytest
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc1, self.relu, self.drop, self.fc2 = (
            nn.Linear(8, 16),
            nn.ReLU(inplace=True),
            nn.Dropout(0.2),
            nn.Linear(16, 3),
        )

    def forward(self, x):
        return self.fc2(self.drop(self.relu(self.fc1(x))))


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def batch(size=4):
    return torch.randn(size, 8), torch.randint(3, (size,))


def loss_of(model):
    x, y = batch()
    return nn.functional.cross_entropy(model(x), y)


def sgd(model):
    return torch.optim.SGD(model.parameters(), lr=0.1)


def train(model, optimizer, steps, run=None):
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = loss_of(model)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        if run is not None:
            run.log(loss=loss)
    return losses


def trace(trial, step, **options):
    return {row["name"]: row for row in trial.trace(step, **options)}


def assert_measured(row, tensor):
    values = tensor.detach().double().to_dense()
    expected = {
        "count": values.numel(),
        "zeros": (values == 0).sum(),
        "min": values.min(),
        "max": values.max(),
        "l2": values.norm(),
    }
    assert {name: row[name] for name in expected} == pytest.approx(
        {name: float(each) for name, each in expected.items()}
    )


def count_hooks(model):
    on_modules = sum(len(each._forward_hooks) + len(each._forward_pre_hooks) for each in model.modules())
    on_tensors = sum(
        len(each._backward_hooks or ()) + len(each._post_accumulate_grad_hooks or ())
        for each in model.parameters()
    )
    return on_modules + on_tensors
