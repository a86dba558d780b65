"""What was worked out for one step's tensors is used again only while it holds."""

import copy

import pytest
import torch
from torch import nn
from training import Net, assert_measured, loss_of, trace

from trialscope import create_trial, watch
from trialscope.pytorch._fingerprints import EXCHANGE, GroupReader, fingerprint
from trialscope.pytorch._tensors import readable

CHANGES = {
    "memory": lambda each: setattr(each, "data", each.clone()),
    "dtype": lambda each: setattr(each, "data", each.view(torch.int32)),
    "shape": lambda each: setattr(each, "data", each.view(2, 8)),
    "strides": lambda each: each.t_(),
    "type": lambda each: setattr(each, "__class__", type("Other", (torch.Tensor,), {})),
    "freed": lambda each: each.untyped_storage().resize_(0),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_fingerprint_shows_a_change_of_form_but_not_of_values(change):
    tensors = [torch.ones(3), None, torch.ones(20)[4:].view(4, 4).detach()]
    before = fingerprint(tensors)
    tensors[2] += 1
    assert fingerprint(tensors) == before
    CHANGES[change](tensors[2])
    assert (fingerprint(tensors) != before) == (EXCHANGE is not None)


def test_what_has_no_plain_memory_has_no_fingerprint():
    for odd in torch.eye(2).to_sparse(), torch.ones(2, device="meta"), 3, [torch.ones(2)]:
        assert fingerprint([torch.ones(2), odd]) is None


def test_a_group_is_read_again_once_one_is_freed():
    tensors, read = [torch.ones(20)[4:], torch.ones(2)], GroupReader(readable)
    assert all(read(tensors)[0] is tensors[0] for _ in range(2))
    tensors[0].untyped_storage().resize_(0)
    assert [read(tensors)[0] for _ in range(2)] == [None, None]
    tensors[0].untyped_storage().resize_(80)
    assert read(tensors)[0] is tensors[0]


def swap_moments(optimizer):
    """The same tensors, in the same order, under each other's keys."""
    for parameter, state in optimizer.state.items():
        step, first, second = state.values()
        optimizer.state[parameter] = {"step": step, "exp_avg_sq": first.abs_(), "exp_avg": second}


@pytest.mark.parametrize(
    "change",
    [
        lambda model, optimizer: optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict())),
        lambda model, optimizer: swap_moments(optimizer),
        lambda model, optimizer: optimizer.state.pop(model.fc1.weight),
        lambda model, optimizer: setattr(model.fc2.weight, "data", torch.randn(16, 3).t()),
        lambda model, optimizer: setattr(model.norm, "running_mean", torch.randn(16)),
    ],
)
def test_a_run_whose_tensors_are_replaced(folder, either_path, change):
    model = Net()
    model.drop = model.norm = nn.BatchNorm1d(16)
    optimizer = torch.optim.Adam(model.parameters())
    with watch(model, folder, optimizer=optimizer, on_error="raise"):
        for step in range(4):
            if step == 3:
                change(model, optimizer)
            weight = model.fc2.weight.detach().clone()
            optimizer.zero_grad()
            loss_of(model).backward()
            optimizer.step()
    rows = trace(create_trial(folder), 3)
    assert_measured(rows["Net_fc2.weight"], weight)
    assert_measured(rows["Net_drop.running_mean"], model.norm.running_mean)
    for name, parameter in model.named_parameters():
        assert_measured(rows[f"gradient/Net_{name}"], parameter.grad)
        for key in "exp_avg", "exp_avg_sq":
            assert_measured(rows[f"optimizer_state/{key}/Net_{name}"], optimizer.state[parameter][key])


class TensorLike:
    @classmethod
    def __torch_function__(cls, *_, **__):
        return NotImplemented


def test_a_buffer_that_is_no_tensor_is_passed_over(folder):
    model = Net()
    model.register_buffer("scale", torch.ones(2))
    model._buffers["other"] = TensorLike()  # as register_buffer allows, in later versions
    with watch(model, folder, on_error="raise"):
        loss_of(model).backward()
    assert create_trial(folder).tensor_names(collection="buffers") == ["Net_scale"]
