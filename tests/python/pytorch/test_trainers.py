"""The callbacks, under the real trainers. tests/integration/pretrained.test.js has them on real models."""

import lightning
import pytest
import torch
import transformers
from torch import nn
from tracing import SQRT, blame, distances, finding, repeat_a_row
from training import Net, batch, count_hooks, sgd

import trialscope.lightning
import trialscope.transformers
from trialscope import create_trial, modes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:(lightning|torch).*")

LOG_ROUNDING = 1e-4 if transformers.__version__.startswith("4.") else 3e-6
CHECKPOINTING = next(
    name
    for name in ("activation_checkpointing", "gradient_checkpointing")
    if name in transformers.TrainingArguments.__dataclass_fields__
)


class Lit(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net, self.losses = Net(), []
        self.save_hyperparameters({"width": 16})

    def training_step(self, batch):
        loss = nn.functional.cross_entropy(self.net(batch[0]), batch[1])
        self.losses.append(loss.item())
        return loss

    def configure_optimizers(self):
        return sgd(self)


def fit(folder, epochs, batches, checkpoint=None, kind=Lit, **options):
    trainer = lightning.Trainer(
        max_epochs=epochs,
        logger=False,
        enable_checkpointing=False,
        callbacks=[trialscope.lightning.WatchCallback(folder, on_error="raise")],
        **options,
    )
    trainer.fit(kind(), torch.utils.data.DataLoader(batches, batch_size=None), ckpt_path=checkpoint)
    return trainer


def test_lightning_accumulates_and_resumes(folder, tmp_path):
    batches = [batch() for _ in range(4)]
    first = fit(folder, 1, batches, accumulate_grad_batches=2)
    assert count_hooks(first.lightning_module) == 0
    first.save_checkpoint(tmp_path / "first.ckpt")
    second = fit(folder, 2, batches, tmp_path / "first.ckpt", accumulate_grad_batches=2)
    losses = torch.tensor(first.lightning_module.losses + second.lightning_module.losses)
    series = create_trial(folder).series("loss", modes.TRAIN)
    assert series["step"].tolist() == [0, 1, 2, 3]
    assert series["value"].tolist() == pytest.approx(losses.view(4, 2).mean(1).tolist())
    settings = [create_trial(folder, attempt=each).hyperparameters() for each in (0, 1)]
    assert [each["trainer.max_epochs"] for each in settings] == [1, 2]
    assert settings[1].items() >= {"width": 16, "optimizer.lr": 0.1}.items()


def test_lightning_keeps_the_labels_of_a_bad_batch(folder, capsys):
    batches = [batch() for _ in range(3)]
    batches[1][0][0, 0] = torch.nan
    fit(folder, 1, batches)
    assert "first NaN at TRAIN step 1, in batch_0 (batch)" in capsys.readouterr().err
    assert create_trial(folder).tensor("batch_1").value(1).tolist() == batches[1][1].tolist()


def test_hugging_face_resumes_from_an_earlier_checkpoint(folder, tmp_path):
    def train(checkpoint):
        config = transformers.GPT2Config(vocab_size=20, n_positions=8, n_embd=8, n_layer=1, n_head=1)
        trainer = transformers.Trainer(
            transformers.GPT2LMHeadModel(config),
            transformers.TrainingArguments(
                tmp_path, max_steps=4, save_steps=2, logging_steps=1, report_to=[]
            ),
            train_dataset=[{"input_ids": row, "labels": row} for row in torch.randint(20, (32, 8))],
            callbacks=[trialscope.transformers.WatchCallback(folder, on_error="raise")],
        )
        trainer.train(checkpoint)
        return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]

    attempts = [train(None), train(str(tmp_path / "checkpoint-2"))]
    assert attempts[0] != attempts[1]
    for attempt, losses in enumerate(attempts):
        found = create_trial(folder, attempt=attempt).series("loss", modes.TRAIN)["value"]
        assert found.tolist() == pytest.approx(losses, abs=1e-3)
    expected = {"max_steps": 4, "learning_rate": 5e-5, "optimizer.lr": 5e-5, "lr_scheduler_type": "linear"}
    assert create_trial(folder).hyperparameters().items() >= expected.items()


def test_hugging_face_accumulates_a_loss_of_its_own(folder, tmp_path):
    class Penalizing(transformers.Trainer):
        def compute_loss(self, model, inputs, **options):
            return super().compute_loss(model, inputs, **options) + 0.25

    config = transformers.GPT2Config(vocab_size=20, n_positions=8, n_embd=8, n_layer=1, n_head=1)
    trainer = Penalizing(
        transformers.GPT2LMHeadModel(config),
        transformers.TrainingArguments(
            tmp_path, max_steps=2, logging_steps=1, gradient_accumulation_steps=3, report_to=[]
        ),
        train_dataset=[{"input_ids": row, "labels": row} for row in torch.randint(20, (32, 8))],
        callbacks=[trialscope.transformers.WatchCallback(folder, every=5, on_error="raise")],
    )
    trainer.train()
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    assert create_trial(folder).series("loss")["value"].tolist() == pytest.approx(losses, abs=LOG_ROUNDING)


def test_an_unknown_option_is_refused_before_training(folder):
    with pytest.raises(TypeError, match='"evry" is not an option'):
        trialscope.lightning.WatchCallback(folder, evry=2)


class Alternating(Lit):
    def __init__(self):
        super().__init__()
        self.automatic_optimization = False

    def training_step(self, batch):
        for optimizer in self.optimizers():
            self.manual_backward(super().training_step(batch))
            optimizer.step()

    def configure_optimizers(self):
        return [sgd(self.net.fc1), sgd(self.net.fc2)]


def test_lightning_resumes_with_several_optimizers(folder, tmp_path):
    batches = [batch() for _ in range(2)]
    fit(folder, 1, batches, kind=Alternating).save_checkpoint(tmp_path / "first.ckpt")
    fit(folder, 2, batches, tmp_path / "first.ckpt", kind=Alternating)
    assert create_trial(folder).steps(modes.TRAIN) == list(range(8))


def test_hugging_face_starts_over_and_smooths_labels(folder, tmp_path):
    config = transformers.GPT2Config(vocab_size=20, n_positions=8, n_embd=8, n_layer=1, n_head=1)
    trainer = transformers.Trainer(
        transformers.GPT2LMHeadModel(config),
        transformers.TrainingArguments(
            tmp_path, max_steps=2, logging_steps=1, label_smoothing_factor=0.1, report_to=[]
        ),
        train_dataset=[{"input_ids": row, "labels": row} for row in torch.randint(20, (16, 8))],
        callbacks=[trialscope.transformers.WatchCallback(folder, on_error="raise")],
    )
    trainer.train()
    trainer.train()  # as auto_find_batch_size does
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    assert create_trial(folder).series("loss")["value"].tolist() == pytest.approx(losses, abs=LOG_ROUNDING)


def test_lightning_names_the_line(folder):
    class Metric(Lit):
        def training_step(self, batch):
            loss = distances(self.net.eval()(batch[0])).mean()
            self.log("spread", loss)
            return loss

    batches = [batch() for _ in range(4)]
    repeat_a_row(*batches[2])
    fit(folder, 1, batches, kind=Metric, accumulate_grad_batches=2)
    assert (blame(folder), finding(folder)["step"]) == (SQRT, 1)
    model = Metric()
    with pytest.raises(FloatingPointError, match="sqrt"), trialscope.replay(model, folder) as step:
        distances(model.net(step.batch[0])).mean().backward()


def test_hugging_face_names_the_librarys_line(folder, tmp_path):
    config = transformers.BertConfig(
        vocab_size=20, hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8
    )
    rows = torch.randint(20, (4, 8))
    labels = rows.index_fill(0, torch.tensor(2), -100)
    trainer = transformers.Trainer(
        transformers.BertForMaskedLM(config),
        transformers.TrainingArguments(
            tmp_path,
            per_device_train_batch_size=1,
            num_train_epochs=1,
            report_to=[],
            **{CHECKPOINTING: True},
        ),
        train_dataset=[{"input_ids": row, "labels": label} for row, label in zip(rows, labels, strict=True)],
        callbacks=[trialscope.transformers.WatchCallback(folder, on_error="raise")],
    )
    trainer.train()
    assert blame(folder) == ("cross_entropy", "forward", "trainer.train()")
    assert finding(folder)["library"]["file"] == "transformers/models/bert/modeling_bert.py"
    model = transformers.BertForMaskedLM(config)
    with pytest.raises(FloatingPointError, match="cross_entropy"), trialscope.replay(model, folder) as step:
        model(*step.args, **step.kwargs)


@pytest.mark.parametrize(("bad_steps", "pass_", "step"), [([2], "forward", 2), (range(2, 6), "backward", 4)])
def test_lightning_in_float16_with_a_scaler(folder, bad_steps, pass_, step):
    class Scaled(Lit):
        def training_step(self, batch):
            lengths = distances(self.net.eval()(batch[0]))
            return lengths.log().mean() if pass_ == "forward" else lengths.mean()

    batches = [batch() for _ in range(6)]
    for at in bad_steps:
        repeat_a_row(*batches[at])
    # On a CPU, precision="16-mixed" alone would give bfloat16 and no scaler.
    precision = lightning.pytorch.plugins.MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu", 64))
    fit(folder, 1, batches, kind=Scaled, plugins=precision, accelerator="cpu")
    op = "log" if pass_ == "forward" else "sqrt"
    assert (*blame(folder)[:2], finding(folder)["step"]) == (op, pass_, step)
