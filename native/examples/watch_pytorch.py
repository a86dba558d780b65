"""Watches a classifier that trains well until a probability rounds to zero: watch_pytorch.py FOLDER"""

import math
import sys

import torch
from torch import nn

import trialscope


class Log(nn.Module):
    def forward(self, probabilities: torch.Tensor) -> torch.Tensor:
        return probabilities.log()


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 3)
        )
        self.softmax, self.log = nn.Softmax(dim=1), Log()  # the fault: nn.LogSoftmax would be safe

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        scores: torch.Tensor = self.log(self.softmax(self.layers(points)))
        return scores


def spirals(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    labels, radius = torch.randint(3, (count,)), torch.rand(count)
    angle = labels * 2 * math.pi / 3 + 4 * radius + 0.1 * torch.randn(count)
    return torch.stack([radius * angle.cos(), radius * angle.sin()], dim=1), labels


def train(folder: str) -> None:
    torch.manual_seed(0)
    model = Classifier()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    with trialscope.watch(model, folder, optimizer=optimizer) as run:
        for step in range(2000):
            points, labels = spirals(128)
            loss = nn.functional.nll_loss(model(points), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            run.log(loss=loss)
            if loss.isnan():
                break
            if step % 20 == 19:
                model.eval()
                with torch.no_grad():
                    points, labels = spirals(512)
                    scores = model(points)
                run.log(
                    loss=nn.functional.nll_loss(scores, labels),
                    accuracy=(scores.argmax(1) == labels).float().mean(),
                )
                model.train()


if __name__ == "__main__":
    train(sys.argv[1])
