"""The manual's samples that need PyTorch."""

import shutil

import lightning
import pytest
import torch
from manual import run, samples

import trialscope
from trialscope import create_trial


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.fc1 = torch.nn.Linear(4, 3)

    def forward(self, inputs):
        return self.fc1(inputs)


@pytest.fixture
def training(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = Net()
    return {
        "trialscope": trialscope,
        "model": model,
        "optimizer": torch.optim.SGD(model.parameters(), lr=0.1),
        "criterion": torch.nn.CrossEntropyLoss(),
        "batches": [(torch.randn(8, 4), torch.randint(3, [8])) for _ in range(5)],
    }


def test_the_readme(training):
    (sample,) = samples("README.md")

    def train_step(inputs, labels):
        loss = training["criterion"](training["model"](inputs), labels)
        loss.backward()
        training["optimizer"].step()
        return loss

    run(sample, train_step=train_step, **training)
    assert create_trial("runs/a").tensor("loss").steps() == [0, 1, 2, 3, 4]


def test_watching(training):
    plain, stopping, with_trainer = samples("docs/guides/pytorch.md")
    run(plain, **training)
    assert create_trial("runs/a").tensor("gradient/Net_fc1.weight").steps() == [0, 1, 2, 3, 4]

    shutil.rmtree("runs")
    watching = eval(stopping, training)
    with pytest.raises(trialscope.exceptions.RunStopped), watching:
        for _ in range(1000):
            training["model"](torch.full([8, 4], torch.nan)).sum().backward()
            training["optimizer"].step()

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = Net()

        def training_step(self, batch):
            return training["criterion"](self.net(batch[0]), batch[1])

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    shutil.rmtree("runs")
    run(with_trainer, Trainer=lightning.Trainer)["trainer"].fit(Module(), iter(training["batches"] * 3))
    assert create_trial("runs/a").tensor("Module_net.fc1.weight").steps() == [0, 10]


def test_a_config(training):
    run(*samples("docs/guides/settings.md"), **training)
    assert create_trial("runs/a").hyperparameters()["data.name"] == "digits"


def test_replaying(training):
    training["batches"][2][1].fill_(-100)
    run(samples("docs/guides/pytorch.md")[0], **training)
    (replaying,) = samples("docs/guides/nan.md")
    with pytest.raises(trialscope.exceptions.NonFiniteValue, match="cross_entropy"):
        run(replaying, **training | {"model": Net()})


def test_reading_and_checking(training):
    run(samples("docs/guides/pytorch.md")[0], **training)
    reading, listing = samples("docs/reference/python.md")
    assert run(listing)["runs"]["run"].tolist() == ["a"]
    read = run(reading)
    assert (len(read["norms"]), len(read["table"])) == (5, 10)
    (checking,) = samples("docs/guides/checking.md")
    assert run(checking, trial=read["trial"])["result"]["rule"] == "VanishingGradient"


def test_the_hook(training):
    moving, hooking = samples("docs/guides/smdebug.md")
    with run(moving + hooking, **training)["hook"]:
        inputs, labels = training["batches"][0]
        training["criterion"](training["model"](inputs), labels).backward()
    assert create_trial("runs/b").tensor("gradient/Net_fc1.weight").value(0).shape == (3, 4)
