"""The two ways of measuring on an accelerator, held to the C core.

Without a GPU they run on the CPU, the Triton kernels in their interpreter.
"""

import contextlib
import itertools
import json
import sys
from pathlib import Path
from unittest.mock import Mock

import device_checks
import numpy as np
import pytest
import torch
from hard_inputs import CASES, FLOATS, any_bits
from interpreter import quick_interpreter
from interrupts import Interrupter
from support import run

from trialscope import _native
from trialscope._arrays import Reading
from trialscope.exceptions import TrialscopeWarning
from trialscope.pytorch._measure import device, operations, streams
from trialscope.pytorch._measure.copies import DeviceCopies
from trialscope.pytorch._measure.device import DeviceMeasurer
from trialscope.pytorch._measure.kernels import first_use, launcher, launches, layout, workspace

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
COUNT = 33_001  # enough for a sampled histogram


@pytest.fixture
def kernels(monkeypatch):
    """A measurer that cannot turn to torch's operations."""
    monkeypatch.setattr(device, "Operations", lambda _: None)
    with quick_interpreter():
        yield DeviceMeasurer()


@pytest.fixture
def torchs_operations(monkeypatch):
    monkeypatch.setattr(device, "_triton_kernel", lambda: None)
    monkeypatch.setattr(operations, "_CHUNK", 2 * operations._BLOCK)
    return DeviceMeasurer()


@pytest.fixture(params=["kernels", "torchs_operations"])
def measurer(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("case", CASES)
def test_a_hard_input(measurer, case):
    is_quick = case in FLOATS or measurer._operations is not None
    device_checks.one_case(case, measurer, DEVICE, COUNT if is_quick else 2500)


@pytest.mark.parametrize("check", device_checks.WHOLE_CHECKS)
def test_the_measurer(measurer, check):
    check(measurer, DEVICE, COUNT)


def test_the_memory_for_figures_grows_and_histograms_that_do_not_fit_come_later(monkeypatch, request):
    monkeypatch.setattr(workspace, "_FIRST_SIZES", (1, 1, 1))
    monkeypatch.setattr(workspace, "_SPARE_SLOTS", 0)
    monkeypatch.setattr(launcher, "MOST_TABLES", 2)
    tensors = [any_bits(700, torch.float32).to(DEVICE) for _ in range(3)]
    device_checks.assert_all_as_in_c(request.getfixturevalue("kernels"), tensors)


def test_torchs_operations_never_read_a_value_back(monkeypatch):
    """A meta tensor has none, so anything that would wait for a device fails on it."""
    monkeypatch.setattr(streams, "to_host", lambda tensor: tensor)
    measurer, tensors = DeviceMeasurer(), [torch.empty(size, 8, device="meta") for size in (1, COUNT)]
    copies = DeviceCopies(measurer)
    measurer.measure_all(tensors, [Reading(), Reading()], torch.ones((), device="meta"))
    measurer.measure_units(tensors[1], 1, Reading(), Reading())
    measurer.test_all(tensors, print)
    copies.take(tensors, [1, 3])
    copies.compare(tensors, print, True)
    assert not measurer.is_settled


def test_only_the_streams_that_owe_figures_are_waited_for(monkeypatch):
    own, measurer, delivered = [Mock() for _ in range(3)], DeviceMeasurer(), []
    for stream in *own, own[0]:
        stream.record_event().query.return_value = False
        monkeypatch.setattr(streams, "current", lambda _, stream=stream: stream)
        if stream is not own[1]:
            measurer.fetch(torch.ones(1), delivered.append)
    receipt = measurer.send()
    assert not measurer.has_arrived(receipt)
    measurer.wait(receipt)
    assert (len(delivered), [each.record_event().synchronize.call_count for each in own]) == (3, [1, 0, 1])


def test_if_triton_fails_torch_takes_over(monkeypatch):
    monkeypatch.setattr(launches, "launch", Mock(side_effect=RuntimeError("no compiler")))
    with pytest.warns(TrialscopeWarning, match="Triton failed.*no compiler"):
        device_checks.one_case("normal", DeviceMeasurer(), DEVICE, COUNT)


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize("scans", [False, True])
def test_sound_kernels_pass_their_first_use(scans):
    first_use.check(torch.device(DEVICE), scans, 1 << layout.KIND_OF[torch.bfloat16])


def test_a_kernel_that_is_wrong_at_its_first_use_is_not_believed(monkeypatch):
    """It is made to read bfloat16 as float16."""
    monkeypatch.setattr(launcher, "KIND_OF", {torch.bfloat16: layout.KIND_OF[torch.float16]})
    kinds = 1 << layout.KIND_OF[torch.bfloat16]
    monkeypatch.setattr(first_use, "_COUNT", 400)
    monkeypatch.setattr(
        first_use,
        "launcher_for",
        lambda queue: launcher.Launcher(queue, lambda *given: first_use.check(*given[:2], kinds)),
    )
    with quick_interpreter(), pytest.warns(TrialscopeWarning, match="bfloat16 differs from the CPU's"):
        device_checks.one_case("bfloat16", DeviceMeasurer(), DEVICE, 100)


@pytest.mark.parametrize("damage", ["count", "range", "slot", "level"])
def test_a_row_that_does_not_add_up_is_refused(damage):
    def unpacked(finite=2, slots=(1, 2), place=0x3F800000 >> 21):
        sums = np.array([finite, 0, 0, 0, 0, 1, 1e3, 0, 1001, 1001, 499000.5]).view(np.int64)
        words = [*sums, 0, 0, *slots, -1, place << 50 | 1, 0x447A0000 >> 21 << 50 | 1]
        reading = Reading()
        reading.form = "float32", (2,)
        _native.from_device_rows(np.array(words, np.int64), [reading])
        return reading.measurement

    assert unpacked().bins == ((1, 1.25, 1), (896, 1000, 1))
    spoiled = {
        "count": {"finite": 3},
        "range": {"slots": (2, 2)},
        "slot": {"place": 5},
        "level": {"place": 8000},
    }
    with pytest.raises(_native.Error, match="do not fit"):
        unpacked(**spoiled[damage])


def test_an_interrupt_while_figures_are_delivered_loses_none(torchs_operations):
    measurer = torchs_operations
    for line in itertools.count(1):
        readings = [Reading() for _ in range(3)]
        interrupter = Interrupter(line, lambda code: code.co_name in ("_deliver_first", "_take_whole"))
        for number, reading in enumerate(readings[:2]):
            measurer.measure(torch.full((2,), float(number), device=DEVICE), reading, None)
        measurer.repeat(readings[1], readings[2])
        receipt = measurer.send()
        with contextlib.suppress(KeyboardInterrupt):
            sys.settrace(interrupter)
            measurer.wait(receipt)
            sys.settrace(None)
        if not measurer.is_settled:
            measurer.wait(receipt)
        assert measurer.is_settled and [each.measurement.max for each in readings] == [0, 1, 1]
        if not interrupter.has_come:
            break
    assert line > 10


def test_an_interrupt_while_the_workspace_grows_leaves_no_address_in_freed_memory():
    for line in itertools.count(1):
        space = workspace.Workspace(streams.Queue(torch.device("cpu"), None, 0))
        interrupter = Interrupter(line, lambda code: code.co_name == "_allocate")
        with torch.inference_mode(False), contextlib.suppress(KeyboardInterrupt):
            sys.settrace(interrupter)
            space.reserve((), 0, 0, 1 << 13)
            sys.settrace(None)
        addresses, memory = space.reserve((), 1, 0, 1), space._parcel.untyped_storage()
        assert all(0 <= each - memory.data_ptr() < memory.nbytes() for each in addresses)
        if not interrupter.has_come:
            break
    assert line > 5


def test_the_kernels_compile_for_a_real_gpu_with_vector_loads(tmp_path):
    script = Path(device_checks.__file__).with_name("assembly.py")
    done = run(sys.executable, script, "90", "bfloat16", TRITON_INTERPRET=0, TRITON_CACHE_DIR=tmp_path)
    found = json.loads(done.stdout)
    assert found["launched"] == ["measure_kernel", "scan_kernel", "pack_kernel"]
    for loop in found["loops"].values():
        assert (loop["narrow loads"], loop["barriers and spills"]) == (0, 0)
        assert loop["instructions an element"] < 15
    assert [each["loops of vectors"] for each in found["loops"].values()] == [1, len(["copy", "test"])]
