"""What a watched step costs, in counts. The benchmarks have the times."""

import random
import sys
from collections import Counter

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from training import sgd

from trialscope import create_trial, watch
from trialscope.pytorch._fingerprints import EXCHANGE
from trialscope.pytorch._names import Inventory
from trialscope.pytorch._trace.conditions import RandomState
from trialscope.pytorch._trace.model_state import ModelLayout, ModelState

MOST_CALLS_PER_STEP, MOST_PER_LAYER = (800, 150) if EXCHANGE is None else (730, 100)
MOST_PER_TAPED_CALL = 24


def calls_in_a_step(folder, layers=1, taped_calls=0):
    """Of our Python functions. A layer is a Linear and its ReLU."""

    def count(frame, event, _):
        counts[-1] += event == "call" and "/trialscope/" in frame.f_code.co_filename

    model = nn.Sequential(*(each for _ in range(layers) for each in (nn.Linear(8, 8), nn.ReLU())))
    optimizer, counts = torch.optim.AdamW(model.parameters()), []
    with watch(model, folder, optimizer=optimizer, on_error="raise") as run:
        for step in range(20):
            counts.append(0)
            sys.setprofile(count if step >= 15 else None)  # after the first look
            try:
                loss = model(torch.randn(4, 8)).sum()
                for _ in range(taped_calls):
                    loss = loss + 1
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                run.log(loss=loss)
            finally:
                sys.setprofile(None)
    return sorted(counts[15:])[2]


def test_python_calls_are_few(tmp_path):
    least = calls_in_a_step(tmp_path / "least")
    per_layer = (calls_in_a_step(tmp_path / "deep", layers=9) - least) / 8
    per_taped_call = (calls_in_a_step(tmp_path / "taped", taped_calls=10) - least) / 10
    assert 0 < least <= MOST_CALLS_PER_STEP
    assert 0 < per_layer <= MOST_PER_LAYER
    assert 0 < per_taped_call <= MOST_PER_TAPED_CALL


def test_the_run_counts_its_own_time(folder):
    model = nn.Linear(8, 3)
    optimizer = sgd(model)
    with watch(model, folder, optimizer=optimizer):
        for _ in range(3):
            model(torch.randn(4, 8)).sum().backward()
            optimizer.step()
    cost = create_trial(folder).recording_cost()
    assert 0 < cost["seconds"] < cost["run_seconds"]


class Kernels(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, kernel, _types, args=(), kwargs=None):
        self.counts[kernel.name()] += not kernel.is_view
        return kernel(*args, **kwargs or {})


def test_buffers_are_copied_by_one_kernel_for_each_dtype():
    model = nn.Sequential(*(nn.BatchNorm1d(4) for _ in range(20)))
    model.register_buffer("turned", torch.arange(6.0).view(2, 3).t())
    model.register_buffer("halves", torch.ones(2, dtype=torch.float16))
    model[0].register_buffer("halves", torch.ones(0, 3, dtype=torch.float16))
    model.register_buffer("lone", torch.tensor([True]))
    model(torch.randn(5, 4))
    layout = ModelLayout(model, Inventory(model))
    before = {name: each.clone() for name, each in model.named_buffers()}
    with torch.autocast("cpu"), Kernels() as kernels:
        state = ModelState(layout, is_training=True)
    assert +kernels.counts == {"aten::cat": 3, "aten::clone": 2}
    for each in model.buffers():
        each.zero_()
    with state.lent():
        torch.testing.assert_close(dict(model.named_buffers()), before, rtol=0, atol=0, check_stride=True)
    assert not any(each.any() for each in model.buffers())


@pytest.mark.parametrize("draw", [random.random, lambda: random.gauss(0, 1), np.random.rand, np.random.randn])
def test_a_random_state_is_read_again_after_any_draw(draw):
    """Every other normal number comes from a store, and leaves the twister as it was."""
    for _ in range(4):
        state = RandomState.capture()
        again = RandomState.capture()
        assert again.python is state.python and again.numpy is state.numpy
        drawn = draw()
        state.restore()
        assert draw() == drawn


def test_numpys_generator_may_be_replaced():
    original = np.random.get_bit_generator()
    try:
        for kind in np.random.MT19937, np.random.PCG64, np.random.MT19937:
            np.random.set_bit_generator(kind(1))
            for _ in range(2):
                state, drawn = RandomState.capture(), np.random.rand()
                state.restore()
                assert np.random.rand() == drawn
    finally:
        np.random.set_bit_generator(original)
