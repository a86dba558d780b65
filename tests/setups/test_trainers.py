"""DDP and the trainers on two real processes, against their own figures."""

import contextlib
import random

import accelerate
import lightning
import numpy as np
import pytest
import torch
import transformers
from causal_lm import (
    VOCABULARY,
    assert_equals_log,
    logged,
    make_trainer,
    recorded,
    settings,
    tiny_model,
)
from ranks import on_ranks
from torch import distributed, nn
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.nn.functional import cross_entropy
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, TensorDataset

import trialscope.lightning
import trialscope.transformers
from trialscope import create_trial, modes, watch

NORM = "optimizer/gradient_norm"


def fired(folder):
    return [each for each in create_trial(folder).check()["results"] if each["outcome"] == "fired"]


def assert_own_figures(folder, figures):
    """Each rank's losses and gradient norms, as its loop had them."""
    trial = create_trial(folder)
    for worker, (losses, norms) in zip(trial.workers(), figures, strict=True):
        assert trial.series("loss", modes.TRAIN, worker)["value"].tolist() == pytest.approx(losses)
        assert trial.series(NORM, modes.TRAIN, worker)["value"].tolist() == pytest.approx(norms, rel=1e-5)
    assert fired(folder) == []


def bits(model):
    return [each.detach().numpy().tobytes() for each in model.parameters()]


class Branching(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.branch, self.last = nn.Linear(6, 8), nn.Linear(8, 8), nn.Linear(8, 3)

    def forward(self, inputs, takes_branch=True):
        hidden = self.first(inputs).relu()
        return self.last(hidden + self.branch(hidden) if takes_branch else hidden)


def batches(count, seed=1):
    torch.manual_seed(seed)
    return DataLoader(TensorDataset(torch.randn(4 * count, 6), torch.randint(3, (4 * count,))), batch_size=4)


# DDP

DDP_JOBS = {
    "no_sync": {"parts": 2, "gradient_as_bucket_view": True},
    "unused": {"find_unused_parameters": True},
    "static": {"static_graph": True},
    "zero": {"parts": 2, "is_sharded": True},
    "join": {"is_uneven": True},
}


def train_replica(folder, parts=1, is_sharded=False, is_uneven=False, **options):
    rank, model = distributed.get_rank(), DistributedDataParallel(Branching(), **options)
    if is_sharded:
        optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.Adam)
    else:
        optimizer = torch.optim.Adam(model.parameters())
    losses, norms = [], []
    with watch(model, folder, on_error="raise"), model.join(enable=is_uneven):
        for at, (inputs, labels) in enumerate(batches(4 + 3 * rank * is_uneven, seed=rank)):
            is_last = (at + 1) % parts == 0
            takes_branch = not model.find_unused_parameters or (rank, at % 2) == (1, 1)
            with contextlib.nullcontext() if is_last else model.no_sync():
                losses.append(cross_entropy(model(inputs, takes_branch), labels))
                (losses[-1] / parts).backward()
            if is_last:
                norms.append(nn.utils.clip_grad_norm_(model.parameters(), 0.1).item())
                optimizer.step()
                optimizer.zero_grad()
    return torch.stack(losses).view(-1, parts).mean(1).tolist(), norms


def train_replicas(root):
    distributed.init_process_group("gloo")
    return {name: train_replica(root / name, **options) for name, options in DDP_JOBS.items()}


def test_ddp(tmp_path):
    ranks = on_ranks(train_replicas, tmp_path)
    for name in DDP_JOBS:
        assert_own_figures(tmp_path / name, [each[name] for each in ranks])


# Accelerate and Lightning


def accelerated(folder):
    accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=3, mixed_precision="bf16")
    model = Branching()
    model, optimizer, loader = accelerator.prepare(model, torch.optim.Adam(model.parameters()), batches(8))
    group, losses, norms = [], [], []
    with watch(model, folder, on_error="raise"):
        for inputs, labels in loader:
            with accelerator.accumulate(model):
                accelerator.backward(loss := cross_entropy(model(inputs), labels))
                group.append(loss.item())
                if accelerator.sync_gradients:
                    norms.append(accelerator.clip_grad_norm_(model.parameters(), 0.1).item())
                    losses.append(np.mean(group))
                    group.clear()
                optimizer.step()
                optimizer.zero_grad()
    return losses, norms


def test_accelerate_with_a_short_last_group(tmp_path):
    figures = on_ranks(accelerated, tmp_path)
    assert len(figures[0][0]) == 2
    assert_own_figures(tmp_path, figures)


class Lit(lightning.LightningModule):
    def __init__(self, is_automatic=True, bad_batch=None):
        super().__init__()
        self.net, self.automatic_optimization, self.bad_batch = Branching(), is_automatic, bad_batch
        self.group, self.losses, self.norms = [], [], []

    def forward(self, inputs):
        return self.net(inputs)

    def training_step(self, batch, at):
        loss = cross_entropy(self(batch[0]), batch[1])
        if (self.global_rank, at) == self.bad_batch:
            loss = (loss - 100).sqrt()
        self.group.append(loss.item())
        if not self.automatic_optimization:
            self.manual_backward(loss / 2)
            if at % 2:
                self.optimizers().step()
                self.optimizers().zero_grad()
        return loss

    def validation_step(self, batch):
        self(batch[0])

    def on_before_optimizer_step(self, optimizer):
        self.norms.append(lightning.pytorch.utilities.grad_norm(self, 2)["grad_2.0_norm_total"].item())
        self.losses.append(np.mean(self.group))
        self.group.clear()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


def fit(model, folder, has_callback=True, **options):
    quiet = dict.fromkeys(
        ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
    )
    callbacks = [trialscope.lightning.WatchCallback(folder, on_error="raise")] if has_callback else []
    job = {"accelerator": "cpu", "devices": 2, "strategy": "ddp", "max_epochs": 1, "num_sanity_val_steps": 0}
    trainer = lightning.Trainer(callbacks=callbacks, **quiet, **job, **options)
    with contextlib.nullcontext() if has_callback else watch(model, folder, on_error="raise"):
        trainer.fit(model, batches(8), batches(4, seed=2))
    return model.losses, model.norms


def fit_each(root):
    fit(Lit(bad_batch=(1, 2)), root / "nan")
    return {
        "callback": fit(Lit(), root / "callback", accumulate_grad_batches=3, gradient_clip_val=0.1),
        "plain": fit(Lit(), root / "plain", has_callback=False, accumulate_grad_batches=3),
        "manual": fit(Lit(is_automatic=False), root / "manual"),
    }


def test_lightning(tmp_path):
    ranks = on_ranks(fit_each, tmp_path)
    for name in ranks[0]:
        assert_own_figures(tmp_path / name, [each[name] for each in ranks])
        assert create_trial(tmp_path / name).steps(modes.EVAL) == [0, 1]
    found = fired(tmp_path / "nan")[0]["findings"][0]
    assert (found["worker"], found["step"], found["op"]) == ("worker_1", 2, "sqrt")
    assert found["source"]["text"] == "loss = (loss - 100).sqrt()"


# Hugging Face's Trainer

EVALUATES = {"eval_strategy": "steps", "eval_steps": 2}


class Spoiling(transformers.Trainer):
    def compute_loss(self, model, inputs, **options):
        loss = super().compute_loss(model, inputs, **options)
        return (loss - 100).sqrt() if (self.args.process_index, self.state.global_step) == (1, 1) else loss


def ignoring_the_count(outputs, labels, num_items_in_batch):
    return cross_entropy(outputs.logits[:, :-1].flatten(0, 1), labels[:, 1:].flatten())


def weighted_and_masked(outputs, labels):
    """A sum that is divided and multiplied, but not by the workers' tokens and their number."""
    losses = cross_entropy(outputs.logits[:, :-1].mT, labels[:, 1:], reduction="none")
    return 0.5 * losses.sum() / labels[:, 1:].ne(-100).sum()


class Weighting(transformers.Trainer):
    def compute_loss(self, model, inputs, **_):
        return weighted_and_masked(model(inputs["input_ids"]), inputs["labels"])


def trl_options(keys):
    import datasets
    import peft
    import tokenizers

    words = [f"w{at}" for at in range(VOCABULARY)]
    split = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: at for at, word in enumerate(words)}, "w3")
    )
    split.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    draw = random.Random(0)
    rows = [
        {key: " ".join(["", *draw.choices(words[4:], k=draw.randint(3, 9)), ""]) for key in keys}
        for _ in range(24)
    ]
    return {
        "processing_class": transformers.PreTrainedTokenizerFast(
            tokenizer_object=split, pad_token="w0", eos_token="w2"
        ),
        "train_dataset": datasets.Dataset.from_list(rows[:16]),
        "eval_dataset": datasets.Dataset.from_list(rows[16:]),
        "peft_config": peft.LoraConfig(task_type="CAUSAL_LM", r=2),
    }


def run_trainers(root):
    import trl

    histories, short = {}, {"max_steps": 2, "gradient_accumulation_steps": 2}

    def train(name, trainer, has_callback=True):
        if has_callback:
            trainer.add_callback(trialscope.transformers.WatchCallback(root / name, on_error="raise"))
        with (
            contextlib.nullcontext() if has_callback else watch(trainer.model, root / name, on_error="raise")
        ):
            trainer.train()
        histories[name] = trainer.state.log_history
        return bits(trainer.model)

    def made(**changes):
        return make_trainer(root, model=tiny_model(num_hidden_layers=1), **short, **changes)

    (unwatched := made(**EVALUATES)).train()
    assert train("each", made(**EVALUATES), has_callback=False) == bits(unwatched.model)
    train("seldom", made(logging_steps=2))
    (ignoring := made(logging_steps=2)).compute_loss_func = ignoring_the_count
    train("ignoring", ignoring)
    train("weighted", made(kind=Weighting, logging_steps=2))
    train("nan", made(kind=Spoiling))

    model, options = tiny_model(num_hidden_layers=1), settings(root, bf16=False, **short)
    config = trl.SFTConfig(**options | {"logging_steps": 2})
    train("sft", trl.SFTTrainer(model, config, **trl_options(["text"])))
    model, config = tiny_model(num_hidden_layers=1), trl.DPOConfig(**options | EVALUATES)
    train("dpo", trl.DPOTrainer(model, None, config, **trl_options(["prompt", "chosen", "rejected"])))
    return histories


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """By name: the trial's folder, and the Trainer's log."""
    import trl

    assert trl.SFTTrainer and trl.DPOTrainer  # imported once, and not by each rank
    root = tmp_path_factory.mktemp("trainer")
    return {name: (root / name, history) for name, history in on_ranks(run_trainers, root)[0].items()}


@pytest.mark.parametrize("name", ["each", "dpo"])
def test_every_worker_has_the_loss_of_a_trainer_that_logs_each_step(jobs, name):
    folder, history = jobs[name]
    assert_equals_log(folder, history)
    first, second = recorded(folder, "worker_loss")
    assert first.tolist() != second.tolist()
    for losses in recorded(folder, "loss", modes.EVAL):
        assert [losses.mean()] == pytest.approx(logged(history, "eval_loss"))
    assert fired(folder) == []


@pytest.mark.parametrize("name", ["seldom", "sft"])
def test_between_logs_a_workers_loss_is_the_mean_over_its_own_tokens(jobs, name):
    folder, history = jobs[name]
    losses, shares, [expected] = (
        recorded(folder, "loss"),
        recorded(folder, "token_share"),
        logged(history, "loss"),
    )
    assert abs(shares - 0.5).max() > 0.05
    assert losses == pytest.approx(expected, rel=0.02)
    assert (losses * shares).sum(0).mean() == pytest.approx(expected)
    assert recorded(folder, "trainer_loss").tolist() == [[pytest.approx(expected)]] * 2
    assert fired(folder) == []


@pytest.mark.parametrize("name", ["ignoring", "weighted"])
def test_a_loss_that_ignores_the_count_of_tokens_is_left_as_it_is(jobs, name):
    folder, history = jobs[name]
    assert [recorded(folder, "loss").mean()] == pytest.approx(logged(history, "loss"))
    assert "token_share" not in create_trial(folder).tensor_names()


def test_a_nan_that_the_trainer_leaves_out_of_its_log_is_recorded(jobs):
    folder, history = jobs["nan"]
    first, spoiled = logged(history, "loss")
    assert spoiled == pytest.approx(first / 2, rel=0.05)
    own = [
        create_trial(folder).series("loss", worker=each)["value"].tolist()
        for each in ("worker_0", "worker_1")
    ]
    assert own == [[first], pytest.approx([first, np.nan], nan_ok=True)]
    found = fired(folder)[0]["findings"][0]
    assert (found["worker"], found["step"], found["op"]) == ("worker_1", 1, "sqrt")
