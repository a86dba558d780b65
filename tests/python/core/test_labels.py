"""The writer remembers labels. That must change nothing in what is recorded."""

import os
import sys

import numpy as np
import pytest

from trialscope import _native
from trialscope._recorder.labels import Label
from trialscope.trials import create_trial


@pytest.fixture
def writer(tmp_path):
    return _native.Writer(os.fsencode(tmp_path), "worker_0", 1, False)


def entry(label, number):
    return _native.Entry(label, _native.measure(np.array(number, np.float32)))


def test_any_order_of_known_equal_and_changed_labels(writer, tmp_path):
    random = np.random.default_rng(0)
    names = ["a", "b", "c" * 200, "d"]
    kept = {(name, role): Label(name, role, role) for name in names for role in ("weight", "bias")}
    expected = []
    for step in range(60):
        chosen = [names[i] for i in (random.integers(0, 4, 5) if step % 3 == 0 else range(4))]
        labels = [kept[name, "bias" if random.random() < 0.2 else "weight"] for name in chosen]
        entries = [entry(Label(*label) if step % 2 else label, i) for i, label in enumerate(labels)]
        writer.write_step(step, 1, step, 1.0, entries, 0)
        writer.flush()
        firsts = [(name, labels[chosen.index(name)].role) for name in dict.fromkeys(chosen)]
        trial = create_trial(tmp_path)
        assert [(each["name"], each["role"]) for each in trial.trace(step)] == firsts
        assert [trial.tensor(name).value(step) for name, _ in firsts] == [chosen.index(n) for n, _ in firsts]
        expected += firsts
    for role in ("weight", "bias"):
        assert set(trial.tensor_names(collection=role)) == {name for name, each in expected if each == role}


def test_one_label_is_held_for_each_name(writer):
    first = Label("x", "weight")
    unheld = sys.getrefcount(first)
    writer.write_step(0, 1, 0, 1.0, [entry(first, 1)], 0)
    assert sys.getrefcount(first) == unheld + 1
    writer.write_step(1, 1, 1, 1.0, [entry(Label("x", "weight"), 1)], 0)
    assert sys.getrefcount(first) == unheld


def test_what_is_no_label_is_refused(writer):
    writer.begin_step(0, 1, 0)
    for label in ("x", ("x",), Label(3), Label("x\0y")):
        with pytest.raises((TypeError, ValueError)):
            writer.write_tensor(label, np.ones(1))
    writer.write_tensor(Label("x"), np.ones(1))
    with pytest.raises(_native.Error, match="already been written"):
        writer.write_tensor(Label("x"), np.ones(1))
