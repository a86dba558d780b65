"""The two ways of measuring on a GPU, held to the C kernels.

Without a GPU they run on the CPU, the Triton kernel in its interpreter.
"""

import sys
from unittest.mock import Mock

import pytest
import torch
from support import run

from trialscope import _native
from trialscope._arrays import Reading
from trialscope._device_figures import ROW_WIDTH
from trialscope.exceptions import TrialscopeWarning
from trialscope.pytorch import _figures, _measurer, _triton
from trialscope.pytorch._tensors import to_native

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
COUNT = 7001


def with_specials(values):
    specials = torch.tensor([torch.nan, torch.inf, -torch.inf, 0.0, -0.0], dtype=values.dtype).repeat(20)
    values[torch.randperm(len(values))[: len(specials)]] = specials
    return values


FLOAT32_CASES = {
    "normal": lambda: torch.randn(COUNT),
    "with specials": lambda: with_specials(torch.randn(COUNT)),
    "rectified": lambda: torch.randn(COUNT).relu(),
    "sixty powers of ten": lambda: torch.randn(COUNT) * 10 ** (60 * torch.rand(COUNT) - 30),
    "any bits": lambda: torch.randint(-(2**31), 2**31, (COUNT,), dtype=torch.int32).view(torch.float32),
    "subnormal": lambda: torch.randint(-20, 20, (COUNT,)) * 2.0**-149,
    "a large mean": lambda: 1e6 + torch.randn(COUNT),
    "narrow and negative": lambda: -1 - torch.rand(COUNT) / 100,
    "narrow shares of a narrow whole": lambda: (1 + torch.rand(COUNT) ** 8).sort().values,
    "narrow shares of a wide whole": lambda: torch.cat(
        [torch.ones(2048), -torch.ones(2048), torch.randn(2048), torch.zeros(2048)]
    ),
    "a share with nothing finite": lambda: torch.cat([torch.full((4096,), torch.nan), 2 + torch.rand(100)]),
    "squares that overflow": lambda: torch.randn(COUNT).clamp(-3, 3) * 1e38,
    "constant": lambda: torch.full((COUNT,), 0.1),
    "zeros": lambda: -torch.zeros(COUNT),
    "all NaN": lambda: torch.full((COUNT,), torch.nan),
    "float16": lambda: with_specials(torch.randn(COUNT).half()),
    "bfloat16": lambda: with_specials(torch.randn(COUNT).bfloat16()),
    "strided": lambda: torch.randn(100, 3, 80).permute(2, 0, 1)[:, ::2],
    "several blocks to a share": lambda: torch.randn(256 * 2048 + 77),
}
OTHER_CASES = {
    "float64": lambda: with_specials(
        torch.randn(COUNT, dtype=torch.float64) * 10 ** (600 * torch.rand(COUNT).double() - 300)
    ),
    "tiny float64": lambda: torch.randn(COUNT, dtype=torch.float64) * 1e-300,
    "int64": lambda: torch.randint(-(2**62), 2**62, (COUNT,)),
    "bool": lambda: torch.randn(COUNT) > 0,
    "fp8": lambda: torch.randn(COUNT).to(torch.float8_e4m3fn),
    "complex": lambda: torch.randn(COUNT, dtype=torch.complex64),
    "several chunks": lambda: torch.randn(_figures._CHUNK + 5) + 3,
}


@pytest.fixture(autouse=True)
def _asynchronous(monkeypatch):
    monkeypatch.setattr(_measurer, "is_asynchronous", lambda _: True)


def assert_as_in_c(tensor):
    measurer, reading = _measurer.Measurer(), Reading()
    measurer.measure(tensor.to(DEVICE), reading)
    assert not hasattr(reading, "measurement")
    measurer.settle()
    found, expected = reading.measurement, _native.measure(to_native(tensor))
    exactly = 1e-15 if tensor.is_complex() else 0
    for name in ("count", "zeros", "nan", "positive_inf", "negative_inf", "min", "max"):
        assert getattr(found, name) == pytest.approx(
            getattr(expected, name), rel=exactly, abs=0, nan_ok=True
        ), name
    for name in ("mean", "std", "l1", "l2"):
        assert getattr(found, name) == pytest.approx(
            getattr(expected, name), rel=1e-10, abs=0, nan_ok=True
        ), name
    assert found.bins[1:-1] == expected.bins[1:-1]
    assert [count for *_, count in found.bins] == [count for *_, count in expected.bins]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the interpreter's numpy meets NaN
@pytest.mark.parametrize("case", FLOAT32_CASES)
def test_the_triton_kernel(case, monkeypatch):
    monkeypatch.delattr(_figures, "fill_row")
    assert_as_in_c(FLOAT32_CASES[case]())


@pytest.mark.parametrize("case", FLOAT32_CASES | OTHER_CASES)
def test_torchs_operations(case, monkeypatch):
    monkeypatch.setattr(_measurer, "_triton_kernel", lambda: None)
    assert_as_in_c((FLOAT32_CASES | OTHER_CASES)[case]())


def test_torchs_operations_never_read_a_value_back():
    """A meta tensor has none, so anything that would wait for a device fails on it."""
    row = torch.zeros(ROW_WIDTH, dtype=torch.int32, device="meta")
    _figures.fill_row(torch.empty(COUNT, device="meta"), row)
    assert row.is_meta


def test_many_tensors_cost_one_wait(monkeypatch):
    waits, measurer, readings = [], _measurer.Measurer(), [Reading() for _ in range(300)]
    monkeypatch.setattr(_measurer, "_triton_kernel", lambda: None)
    monkeypatch.setattr(
        _measurer, "_wait_for", lambda stream, wait=_measurer._wait_for: waits.append(wait(stream))
    )
    for number, reading in enumerate(readings):
        measurer.measure(torch.full((number * 30 + 1,), number, device=DEVICE), reading)
    measurer.settle()
    assert (len(waits), [each.measurement.max for each in readings]) == (1, list(range(300)))


def test_only_the_streams_that_owe_figures_are_waited_for(monkeypatch):
    streams, measurer, delivered = [Mock() for _ in range(3)], _measurer.Measurer(), []
    monkeypatch.setattr(_measurer, "is_asynchronous", lambda _: True)
    for stream in *streams, streams[0]:
        monkeypatch.setattr(_measurer, "_stream_of", lambda _, stream=stream: stream)
        if stream is not streams[1]:
            measurer.fetch(torch.ones(1), delivered.append)
    measurer.settle()
    assert (len(delivered), [each.synchronize.call_count for each in streams]) == (3, [1, 0, 1])


def test_if_triton_fails_torch_takes_over(monkeypatch):
    monkeypatch.setattr(_triton, "measure_kernel", None)
    with pytest.warns(TrialscopeWarning, match="Triton failed"):
        assert_as_in_c(torch.randn(COUNT))


def test_the_kernel_compiles_for_real_gpus(tmp_path):
    source = """
import triton
from triton.backends.compiler import GPUTarget
from trialscope.pytorch._triton import measure_kernel
for dtype, count, architecture in (("fp32", "i32", 90), ("bf16", "i64", 80), ("fp16", "i32", 75)):
    types = dict(zip(measure_kernel.arg_names, ["*" + dtype, count, "i32", "*fp64", "*i32", "i32"]))
    source = triton.compiler.ASTSource(measure_kernel, types)
    compiled = triton.compile(source, target=GPUTarget("cuda", architecture, 32))
    print(compiled.asm["cubin"][1:4].decode())
"""
    assert (
        run(sys.executable, "-c", source, TRITON_INTERPRET=0, TRITON_CACHE_DIR=tmp_path).stdout.split()
        == ["ELF"] * 3
    )
