"""max_bytes and sync, through a hook and through watch."""

import pytest
import torch
from support import assert_sound
from training import Net, batch

import trialscope.pytorch as smd
from trialscope import create_trial, watch
from trialscope.exceptions import TrialscopeWarning


def test_a_hooks_reductions_and_statistics_outlast_its_values(folder):
    model = Net()
    config = smd.ReductionConfig(reductions=["max"], save_raw_tensor=True)
    options = {"save_config": smd.SaveConfig(save_interval=1), "reduction_config": config, "sync": True}
    with (
        pytest.warns(TrialscopeWarning, match="max_bytes"),
        smd.Hook(folder, save_all=True, max_bytes=100_000, **options) as hook,
    ):
        hook.register_module(model)
        for _ in range(12):
            model(batch()[0])
    trial = create_trial(folder)
    assert torch.equal(torch.from_numpy(trial.tensor("Net_fc1.weight").value(0)), model.fc1.weight)
    assert trial.tensor("Net_fc1.weight").reduction_value(11, "max") == model.fc1.weight.max().item()
    assert len(trial.series("Net_output_0")["mean"]) == 12
    assert 0 < len(list((folder / "events").iterdir())) < 12
    assert_sound(folder)


def test_watch_says_when_its_evidence_does_not_fit(folder, capsys):
    model, inputs = Net(), batch()[0].fill_(torch.nan)
    with pytest.warns(TrialscopeWarning, match="max_bytes"), watch(model, folder, max_bytes=1000):
        model(inputs).sum().backward()
    assert "The evidence did not fit max_bytes" in capsys.readouterr().err
    assert not (folder / "events").exists()
    assert create_trial(folder).series("Net_input_0")["nan"].tolist() == [inputs.numel()]
