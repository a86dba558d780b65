"""Hard inputs for the device's figures, and how they are held to the C core."""

import math
from collections import Counter

import numpy as np
import torch

from trialscope import _native
from trialscope._arrays import Reading
from trialscope.pytorch._tensors import to_native

TAIL = 16  # values in the outermost bins, which are exact
SAMPLED = torch.float32, torch.float16, torch.bfloat16, torch.float64
INTEGERS = (
    torch.int8,
    torch.int16,
    torch.int32,
    torch.int64,
    torch.uint8,
    torch.uint16,
    torch.uint32,
    torch.uint64,
)


def with_specials(values):
    specials = torch.tensor([torch.nan, torch.inf, -torch.inf, 0.0, -0.0], dtype=values.dtype).repeat(20)
    values[torch.randint(len(values), (len(specials),))] = specials
    return values


def with_outliers(values):
    values[len(values) // 3 :][:5] = 1e4
    values[torch.randint(len(values), (7,))] = -(10 ** (2 + 3 * torch.rand(7)))
    return values


def any_bits(count, dtype):
    return torch.randint(256, (count * dtype.itemsize,), dtype=torch.uint8).view(dtype)


def in_parts(count, *makers):
    return torch.cat([make(count // len(makers)) for make in makers])


# Each makes a tensor of about that many elements.
FLOATS = {
    "normal": torch.randn,
    "with specials": lambda n: with_specials(torch.randn(n)),
    "with outliers": lambda n: with_outliers(torch.randn(n)),
    "rectified": lambda n: torch.randn(n).relu(),
    "nearly all zeros": lambda n: torch.randn(n) * (torch.rand(n) < 60 / n),
    "sixty powers of ten": lambda n: torch.randn(n) * 10 ** (60 * torch.rand(n) - 30),
    "any bits": lambda n: any_bits(n, torch.float32),
    "subnormal": lambda n: torch.randint(-20, 20, (n,)) * 2.0**-149,
    "squares that vanish": lambda n: torch.randn(n).square() * 1e-28,
    "squares that overflow": lambda n: torch.randn(n) * 1e30,
    "sums that overflow": lambda n: torch.randn(n).clamp(-3, 3) * 1e38,
    "a large mean": lambda n: 1e6 + torch.randn(n),
    "a large mean after a zero": lambda n: torch.cat([torch.zeros(1), 1e6 + torch.randn(n)]),
    "periodic": lambda n: (torch.arange(n) % 64).float().exp2(),
    "narrow and negative": lambda n: -1 - torch.rand(n) / 100,
    "narrow shares of a narrow whole": lambda n: (1 + torch.rand(n) ** 8).sort().values,
    "narrow shares of a wide whole": lambda n: in_parts(
        n, torch.ones, lambda n: -torch.ones(n), torch.randn, torch.zeros
    ),
    "a share with nothing finite": lambda n: torch.cat([torch.full((n,), torch.nan), 2 + torch.rand(100)]),
    "constant": lambda n: torch.full((n,), 0.1),
    "zeros": lambda n: -torch.zeros(n),
    "all NaN": lambda n: torch.full((n,), torch.nan),
    "float16": lambda n: torch.randn(n).half(),
    "float16 with specials": lambda n: with_specials(torch.randn(n).half()),
    "bfloat16": lambda n: with_outliers(torch.randn(n)).bfloat16(),
    "bfloat16 with specials": lambda n: with_specials(torch.randn(n).bfloat16()),
    "bfloat16 with a large mean": lambda n: (200 + torch.randn(n)).bfloat16(),
    "a mask": lambda n: torch.randn(n).masked_fill(torch.arange(n) % 512 > 20, -torch.inf).bfloat16(),
    "a hot column": lambda n: (torch.randn(n // 768 + 1, 768) * (1 + 99 * (torch.arange(768) == 5))).half(),
    "strided": lambda n: torch.randn(n // 80, 3, 80).permute(2, 0, 1)[:, ::2],
    "channels last": lambda n: torch.randn(n // 48, 3, 4, 4).to(memory_format=torch.channels_last),
}
OTHERS = {
    "float64": lambda n: with_specials(torch.randn(n).double() * 10 ** (600 * torch.rand(n).double() - 300)),
    "tiny float64": lambda n: torch.randn(n, dtype=torch.float64) * 1e-300,
    "float64 with a large mean": lambda n: 1e7 + torch.randn(n, dtype=torch.float64),
    "complex": lambda n: torch.randn(n, dtype=torch.complex64),
    "bool": lambda n: torch.randn(n) > 0,
    "labels": lambda n: torch.randint(10, (n,)),
    "narrow integers": lambda n: torch.randint(1000, 1100, (n,)).sort().values,
} | {
    str(dtype).removeprefix("torch."): lambda n, dtype=dtype: any_bits(n, dtype)
    for dtype in (*INTEGERS, torch.float8_e4m3fn, torch.float8_e5m2)
}
CASES = FLOATS | OTHERS


def measured(measurer, tensors, divisor=None):
    readings = [Reading() for _ in tensors]
    measurer.measure_all(tensors, readings, divisor)
    assert not any(hasattr(each, "measurement") for each in readings)
    measurer.wait(measurer.send())
    return [each.measurement for each in readings]


def exact_bins(tensor):
    """The core counts every element of a float64 tensor."""
    wide = tensor.to(torch.complex128).abs() if tensor.is_complex() else tensor.double()
    return _native.measure(to_native(wide)).bins


def assert_as_in_c(found, tensor):
    """`tensor` is on the CPU."""
    expected = _native.measure(to_native(tensor))
    for name in ("count", "zeros", "nan", "positive_inf", "negative_inf", "min", "max", "number"):
        own, other = (
            math.nan if (value := getattr(each, name)) is None else value for each in (found, expected)
        )
        assert np.isclose(own, other, 1e-15 * tensor.is_complex(), 0, equal_nan=True), (name, own, other)
    finite = max(expected.count - expected.nan - expected.positive_inf - expected.negative_inf, 1)
    digits = 5e-7 if tensor.dtype in SAMPLED[:3] else 1e-9
    for name in ("mean", "std", "l1", "l2"):
        own, other = getattr(found, name), getattr(expected, name)
        slack = digits * min(expected.l1 / finite, 1e308) if name == "mean" and expected.l1 > 0 else 0
        assert np.isclose(own, other, digits, slack, equal_nan=True), (name, own, other)
    # The core may measure a small tensor itself, and its sample is smaller.
    count, may_be_sampled = tensor.numel(), tensor.dtype in SAMPLED or tensor.is_complex()
    stride = count / (8192 if count > 16384 else 1024) if may_be_sampled and count >= 4096 else 1
    assert_bins(found.bins, exact_bins(tensor), stride)


def assert_bins(found, exact, stride):
    # The outer edges are the extremes, which have been compared.
    own, other = (
        Counter(
            {
                (lower if at else -math.inf, upper if at < len(bins) - 1 else math.inf): count
                for at, (lower, upper, count) in enumerate(bins)
            }
        )
        for bins in (found, exact)
    )
    if stride == 1:
        assert own == other, ("bins", own - other, other - own)
        return
    total = other.total()
    assert own.total() == total, ("the bins' total", own.total(), total)
    assert own.keys() <= other.keys(), ("bins that hold nothing", own.keys() - other.keys())
    for edges in list(other), list(other)[::-1]:
        beyond = np.cumsum([other[each] for each in edges])
        tail = edges[: np.searchsorted(beyond, TAIL, "right")]
        assert [own[each] for each in tail] == [other[each] for each in tail], ("the tail", tail)
        error = np.abs(np.cumsum([own[each] for each in edges]) - beyond).max(initial=0)
        assert error <= 2.5 * math.sqrt(total * stride), ("the bulk", error, total)
