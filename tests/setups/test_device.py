"""Hugging Face's Trainer, when it finds several devices and wraps the model in nn.DataParallel."""

import pytest
import transformers
from causal_lm import assert_equals_log, make_trainer
from devices import several_devices

from trialscope import create_trial, modes
from trialscope.exceptions import TrialscopeWarning
from trialscope.transformers import WatchCallback


@pytest.mark.parametrize("accumulation", [1, 2])
def test_the_trainers_own_data_parallel(tmp_path, folder, monkeypatch, accumulation):
    monkeypatch.setattr(transformers.TrainingArguments, "n_gpu", 2)
    options = {"eval_strategy": "steps", "eval_steps": 2, "gradient_accumulation_steps": accumulation}
    with several_devices(2), pytest.warns(TrialscopeWarning, match="nn.DataParallel") as caught:
        trainer = make_trainer(tmp_path, [WatchCallback(folder, on_error="raise")], **options)
        trainer.train()
    assert_equals_log(folder, trainer.state.log_history)
    trial = create_trial(folder)
    assert trial.steps(modes.EVAL) == list(range(2 * len(trainer.get_eval_dataloader())))
    assert [each.category for each in caught].count(TrialscopeWarning) == 1
    assert [each["rule"] for each in trial.check()["results"] if each["findings"]] == []
