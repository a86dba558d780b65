"""What `watch` records of an optimizer and a seed."""

import sys

import pydantic
import pytest
import torch
from support import run
from training import Net, loss_of, train

from trialscope import create_trial, watch

WARMED_BY_HAND = """
import torch
torch.manual_seed(5)
model = torch.nn.Linear(2, 1)
optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
for step in range(3):
    optimizer.param_groups[0]["lr"] = 1e-5 * (step + 1)
    model(torch.ones(2)).backward()
    optimizer.step()
"""


@pytest.fixture(autouse=True)
def _plain_command(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py"])


def test_a_rate_is_as_configured_and_not_a_warm_ups(folder):
    class Settings(pydantic.BaseModel):
        dtype: object = torch.bfloat16
        scale: object = torch.tensor(0.1)
        login: pydantic.SecretStr = pydantic.SecretStr("hidden")

    model = Net()
    groups = [{"params": model.fc1.parameters()}, {"params": model.fc2.parameters(), "lr": 0.5}]
    optimizer = torch.optim.AdamW(groups, lr=0.01, betas=(0.8, 0.9), weight_decay=0.1)
    torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: step / 10)
    with watch(model, folder, optimizer=optimizer, config=Settings()):
        train(model, optimizer, 2)
    trial = create_trial(folder)
    expected = {"class": "AdamW", "lr": 0.01, "betas": "[0.8,0.9]", "weight_decay": 0.1, "group1.lr": 0.5}
    expected = {f"optimizer.{name}": value for name, value in expected.items()}
    given = {"dtype": "torch.bfloat16", "scale": 0.1, "login": "**********", "seed": 0}
    assert trial.hyperparameters().items() >= (expected | given).items()
    assert trial.environment()["torch"] == torch.__version__


def test_optimizers_that_come_late_and_no_seed(folder):
    torch.seed()
    model = Net()
    with watch(model, folder, config={"optimizer": {"lr": 0.025}}):
        first = torch.optim.SGD(model.fc1.parameters(), lr=0.1)
        second = torch.optim.Adam(model.fc2.parameters())
        torch.optim.lr_scheduler.OneCycleLR(second, 0.3, 10)
        for step in range(3):
            first.param_groups[0]["lr"] = step / 100
            loss_of(model).backward()
            first.step()
            second.step()
        for _ in range(3):
            train(model, torch.optim.RMSprop(model.parameters(), lr=0.002), 2)
    found = create_trial(folder).hyperparameters()
    assert {name: value for name, value in found.items() if "lr" in name or "class" in name} == {
        **{"optimizer.class": "SGD", "optimizer.lr": 0.025, "optimizer.lr.actual": 0.1},
        **{"optimizer2.class": "Adam", "optimizer2.lr": 0.3},
        **{"optimizer3.class": "RMSprop", "optimizer3.lr": 0.002},
    }
    assert "seed" not in found


def test_an_unchanged_script(tmp_path):
    """In a new process, where the first optimizer is what starts the scout."""
    (tmp_path / "train.py").write_text(WARMED_BY_HAND)
    run(sys.executable, "-m", "trialscope", "watch", "--out", "a", "train.py", "--depth", "2", cwd=tmp_path)
    trial = create_trial(tmp_path / "a")
    assert trial.hyperparameters().items() >= {"depth": 2, "optimizer.lr": 1e-3, "seed": 5}.items()
    assert trial.environment()["command"] == "train.py --depth 2"
