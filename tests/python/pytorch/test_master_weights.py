"""Optimizers that step on copies of the weights, which the loop then brings back."""

import pytest
import torch
from torch import nn
from torch.nn.utils import parameters_to_vector
from training import Net, loss_of

from trialscope import create_trial, modes, watch


class Flattened:
    """It steps the inner optimizer once for each group, as ZeRO does."""

    def __init__(self, model):
        self.groups = [[each for each in model.parameters() if each.dim() == dim] for dim in (2, 1)]
        self.flats = [nn.Parameter(parameters_to_vector(each).detach()) for each in self.groups]
        self.optimizer = torch.optim.Adam([{"params": [each]} for each in self.flats], lr=0.01)

    def step(self):
        settings = self.optimizer.param_groups
        for group, flat, setting in zip(self.groups, self.flats, settings, strict=True):
            flat.grad = parameters_to_vector(each.grad for each in group)
            self.optimizer.param_groups = [setting]
            self.optimizer.step()
        self.optimizer.param_groups = settings
        for group, flat in zip(self.groups, self.flats, strict=True):
            for each, part in zip(group, flat.split([each.numel() for each in group]), strict=True):
                each.data.copy_(part.view_as(each))
                each.grad = None


@pytest.mark.parametrize("is_given", [True, False])
def test_an_update_of_several_groups_is_one_step_with_its_true_ratio(folder, is_given):
    optimizer, losses, ratios = Flattened(model := Net()), [], []
    name, weight = next(model.named_parameters())
    with watch(model, folder, optimizer=optimizer if is_given else None, on_error="raise"):
        for _ in range(5):
            halves = [loss_of(model) / 2 for _ in range(2)]
            for each in halves:
                each.backward()
            before = weight.detach().clone()
            optimizer.step()
            losses.append(sum(halves).item())
            ratios.append(((weight - before).norm() / before.norm()).item())
    trial = create_trial(folder)
    assert trial.steps(modes.TRAIN) == list(range(5))
    assert trial.series("loss")["value"].tolist() == pytest.approx(losses)
    assert trial.series(f"update_ratio/Net_{name}")["value"].tolist() == pytest.approx(ratios, rel=1e-4)
    assert [each["rule"] for each in trial.check()["results"] if each["outcome"] == "fired"] == []


def test_weights_that_are_cast_before_they_are_read_again_have_no_ratio(folder):
    optimizer = Flattened(model := Net())
    with watch(model, folder, optimizer=optimizer, on_error="raise"):
        loss_of(model).backward()
        optimizer.step()
        model.half()
    assert create_trial(folder).tensor_names(regex="^update_ratio/") == []
