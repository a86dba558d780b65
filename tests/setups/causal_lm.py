"""A tiny language model under Hugging Face's Trainer, and the comparison of a trial with its log."""

import numpy as np
import pytest
import torch
import transformers

from trialscope import create_trial, modes

VOCABULARY, LENGTH = 48, 12


def tiny_model(**config):
    """The same in every process. It takes `num_items_in_batch`, and has no dropout."""
    torch.manual_seed(0)
    sizes = {"vocab_size": VOCABULARY, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 2, "max_position_embeddings": 64, "use_cache": False}
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes | config))


def examples(count=64, seed=0):
    """Each has its own number of labels, so ranks and batches have unequal shares of a step's tokens."""
    generator = torch.Generator().manual_seed(seed)
    rows = torch.randint(VOCABULARY, (count, LENGTH), generator=generator)
    lengths = torch.randint(3, LENGTH + 1, (count, 1), generator=generator)
    labels = rows.masked_fill(torch.arange(LENGTH) >= lengths, -100)
    return [{"input_ids": row, "labels": label} for row, label in zip(rows, labels, strict=True)]


def settings(output_dir, **changes):
    """The keywords of `TrainingArguments`, or of a subclass."""
    quiet = {"report_to": [], "save_strategy": "no", "disable_tqdm": True}
    sizes = {"max_steps": 4, "per_device_train_batch_size": 2, "per_device_eval_batch_size": 2}
    training = {"use_cpu": True, "learning_rate": 1e-3, "logging_steps": 1}
    return {"output_dir": str(output_dir)} | quiet | sizes | training | changes


def make_trainer(output_dir, callbacks=(), model=None, kind=transformers.Trainer, **changes):
    """Under `on_ranks`, the Trainer makes the process group."""
    arguments = transformers.TrainingArguments(**settings(output_dir, **changes))
    return kind(
        tiny_model() if model is None else model,
        arguments,
        train_dataset=examples(),
        eval_dataset=examples(8, seed=1),
        callbacks=list(callbacks),
    )


def logged(history, key):
    """From a Trainer's `state.log_history`."""
    return [float(entry[key]) for entry in history if key in entry]


def recorded(folder, name, mode=modes.TRAIN):
    """A row for each worker."""
    trial = create_trial(folder)
    return np.array([trial.series(name, mode, worker=each)["value"] for each in trial.workers()])


def assert_equals_log(folder, history, tolerance=1e-4):
    """Of a Trainer that has logged every step: the steps, and each worker's loss and gradient norm."""
    steps = [entry["step"] - 1 for entry in history if "loss" in entry]
    assert steps and create_trial(folder).steps(modes.TRAIN) == steps
    for name, key in ("loss", "loss"), ("optimizer/gradient_norm", "grad_norm"):
        for values in recorded(folder, name):
            assert values.tolist() == pytest.approx(logged(history, key), rel=tolerance), name
