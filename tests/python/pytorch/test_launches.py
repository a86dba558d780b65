"""What a step asks of a GPU. The kernels are counted and not run, so the core gives their figures."""

import sys
from collections import Counter
from pathlib import Path

import device_checks
import pytest
import torch
from late import late_figures
from support import run
from torch import nn

from trialscope import _native, create_trial, watch
from trialscope._arrays import Reading
from trialscope.pytorch._measure import device, streams
from trialscope.pytorch._measure.copies import DeviceCopies
from trialscope.pytorch._measure.kernels import first_use, launches
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._tensors import to_native

LAYERS = 12
SETTLING_STEPS = 12  # past the first looks at the loop
# These launch nothing, or do so by another operation.
FREE = {
    "detach",
    "alias",
    "slice",
    "split",
    "view",
    "permute",
    "as_strided",
    "select",
    "new_empty",
    "empty",
    "to",
}
FREE |= {"narrow", "lift_fresh", "resolve_conj", "resolve_neg"}


@pytest.fixture
def counts(monkeypatch):
    counted = Counter()

    def counting(name, work):
        def call(*arguments):
            counted[name] += 1
            with torch.profiler.record_function("counted"):
                return work(*arguments)

        return call

    def counting_call(kernel, _queue, _programs, arguments, _constants):
        return lambda *_: counted.update([kernel.fn.__name__]), arguments

    def giving_figures(name, pairs_in):
        def call(self, *arguments):
            measure(self, *arguments)
            for tensor, reading in pairs_in(*arguments):
                reading.measurement = _native.measure(to_native(tensor))

        measure = getattr(Measurer, name)
        monkeypatch.setattr(Measurer, name, call)

    with late_figures():
        monkeypatch.setattr(device, "_triton_kernel", lambda: first_use)
        monkeypatch.setattr(launches, "call_for", counting_call)
        monkeypatch.setattr(launches, "upload", counting("uploads", launches.upload))
        monkeypatch.setattr(streams, "to_host", counting("copies", streams.to_host))
        giving_figures("measure", lambda tensor, reading, *_: [(tensor, reading)])
        giving_figures("measure_all", lambda tensors, readings, *_: zip(tensors, readings, strict=True))
        giving_figures("measure_units", lambda tensor, _, reading, __: [(tensor, reading)] if reading else [])
        yield counted
        monkeypatch.undo()


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first_norm, self.second_norm = nn.LayerNorm(8), nn.LayerNorm(8)
        self.mix, self.project = nn.Linear(8, 24), nn.Linear(8, 8)
        self.feed = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 8))

    def forward(self, x):
        x = x + self.project(
            nn.functional.scaled_dot_product_attention(*self.mix(self.first_norm(x)).chunk(3, -1))
        )
        return x + self.feed(self.second_norm(x))


def operations_in(step):
    """torch's own, in place or not, but for those that are part of another."""
    with torch.autograd.profiler.profile(use_kineto=True) as profile:
        step()
    events = [
        each for each in profile.kineto_results.events() if each.name().startswith(("aten::", "counted"))
    ]
    found, busy_until = Counter(), 0
    for event in sorted(events, key=lambda each: (each.start_ns(), -each.duration_ns())):
        name = event.name().removeprefix("aten::").strip("_")
        if event.start_ns() >= busy_until and name not in FREE:
            found[name], busy_until = found[name] + 1, event.start_ns() + event.duration_ns()
    del found["counted"]
    return found


@pytest.mark.parametrize("micro_batches", [1, 4])
def test_a_step_of_a_transformer(counts, folder, micro_batches):
    model = nn.Sequential(nn.Embedding(50, 8), *(Block() for _ in range(LAYERS)), nn.Linear(8, 50))
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)

    def step(log=lambda **_: None):
        optimizer.zero_grad(
            set_to_none=False
        )  # the CPU's allocator, unlike a GPU's, would move the gradients
        for tokens in torch.randint(50, (micro_batches, 2, 4)):
            loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
            loss.backward()
        optimizer.step()
        log(loss=loss)

    step()
    bare = operations_in(step)
    with watch(model, folder, optimizer=optimizer, on_error="raise") as watched:
        for _ in range(SETTLING_STEPS):
            step(watched.log)
        counts.clear()
        added = operations_in(lambda: step(watched.log)) - bare
        found = dict(counts)
    # A block makes 8 new tensors and the model 2 more, each with a gradient. Then the input, and the loss.
    in_a_pass, sends = 2 * (8 * LAYERS + 2) + 2, micro_batches + 2
    assert found == {  # and no upload
        "measure_kernel": micro_batches * in_a_pass
        + len(["weights", "gradients", "state", "the logged loss"]),
        # Each pass copies the model, and all but the last test the gradients. The update takes two.
        "scan_kernel": micro_batches + (micro_batches - 1) + 2,
        "pack_kernel": sends,
        "copies": sends,
    }
    assert added == {
        "foreach_zero": sends,
        "clone": micro_batches + 3,
    }  # each batch, and three weights' samples
    assert len(create_trial(folder).tensor_names()) > 800


def test_a_group_is_one_launch_and_its_table_is_uploaded_when_it_moves(counts):
    measurer, tensors = device.DeviceMeasurer(), [torch.ones(size) for size in range(1, 100)]
    tensors += [torch.tensor(3), torch.ones(70_000, dtype=torch.bfloat16), torch.ones(5, dtype=torch.bool)]
    copies, kept = DeviceCopies(measurer), tensors[5]
    for moved, uploads in (False, 4), (False, 0), (True, 4):
        tensors[5] = kept.clone() if moved else kept
        counts.clear()
        measurer.measure_all(tensors, [Reading() for _ in tensors], torch.tensor(8.0))
        measurer.measure_units(torch.ones(4, 4), 1, Reading(), Reading())
        measurer.test_all(tensors, id)
        copies.take(tensors, [2] * len(tensors))
        copies.compare(tensors, id, True)
        device_checks.settle(measurer)
        assert counts == Counter(measure_kernel=2, scan_kernel=3, pack_kernel=1, copies=1, uploads=uploads)


def test_torchs_operations_do_not_grow_with_the_number_of_tensors(monkeypatch):
    def operations_for(count):
        measurer, tensors = device.DeviceMeasurer(), [torch.ones(size) for size in (1, 20_000)] * count
        found = operations_in(lambda: measurer.measure_all(tensors, [Reading() for _ in tensors], None))
        return found.total()

    monkeypatch.setattr(device, "_triton_kernel", lambda: None)
    assert operations_for(2) == operations_for(20) < 45


def test_the_kit_runs_on_the_cpu(tmp_path):
    script, report = Path(device_checks.__file__).with_name("run.py"), tmp_path / "report.md"
    run(
        sys.executable,
        script,
        "--small",
        "--report",
        report,
        "figures 5",
        "waits",
        "NaN",
        "speed",
        "GPT-2 eager",
    )
    text = report.read_text()
    assert "FAILED" not in text
    for words in (
        "by the kernels",
        "waits of the host: [0, 0, 0, 0, 0]",
        "found there",
        "plain read",
        "watch adds",
    ):
        assert words in text
