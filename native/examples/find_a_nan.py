"""Trains a small classifier whose loss turns NaN. docs/walkthrough.md finds the bug: find_a_nan.py FOLDER"""

import sys

import torch
from torch import nn

import trialscope


class Attention(nn.Module):
    """Averages a sequence of vectors, with a learnt weight for each."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = nn.Linear(width, 1)

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        scores: torch.Tensor = self.score(vectors)
        weights = scores.exp() / scores.exp().sum(dim=1, keepdim=True)
        return (weights * vectors).sum(dim=1)


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, 64))
        self.attention = Attention(64)
        self.head = nn.Linear(64, 4)

    def forward(self, sequences: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.head(self.attention(self.encoder(sequences)))
        return logits


def make_batch(size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """A sequence's class is written in the vector whose first number is the greatest."""
    sequences = torch.randn(size, 12, 8)
    chosen = sequences[torch.arange(size), sequences[:, :, 0].argmax(dim=1)]
    return sequences, chosen[:, 1:5].argmax(dim=1)


torch.manual_seed(0)
model = Net()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

with trialscope.watch(model, sys.argv[1], optimizer=optimizer) as run:
    for step in range(400):
        sequences, labels = make_batch(128)
        loss = nn.functional.cross_entropy(model(sequences), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        run.log(loss=loss)
        if step % 50 == 0:
            print(f"step {step}: loss {loss.item():.3f}")
