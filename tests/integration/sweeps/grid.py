"""What every sweep tries: two sound learning rates with two seeds each, and one that ends in NaN."""

import torch

RUINOUS_RATE = 1e30
GRID = [(0.01, 0), (0.01, 1), (0.003, 0), (0.003, 1), (RUINOUS_RATE, 0)]
SECRET = "correct-horse-battery"


def regression(rows):
    inputs = torch.randn(rows, 8)
    return inputs, inputs.sum(1, keepdim=True) + 0.5 * torch.randn(rows, 1)


def network(width=16):
    return torch.nn.Sequential(torch.nn.Linear(8, width), torch.nn.ReLU(), torch.nn.Linear(width, 1))
