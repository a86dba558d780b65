"""Holds each compiled kernel to the C core, on a few small tensors, before its figures are believed."""

import math
from functools import cache

import numpy as np
import torch

from trialscope import _native
from trialscope._arrays import Reading
from trialscope.pytorch._measure import samples, streams
from trialscope.pytorch._measure.kernels.launcher import Launcher
from trialscope.pytorch._measure.kernels.layout import DTYPES
from trialscope.pytorch._measure.samples import HOLDS_INFINITY, HOLDS_NAN, Findings, Scans, form_of
from trialscope.pytorch._tensors import dtype_name, to_native

_COUNT, _UNITS = 36_000, 40  # enough elements for several shares, and for a sampled histogram
_EXACT = "count", "zeros", "nan", "positive_inf", "negative_inf", "min", "max"


def launcher_for(queue: streams.Queue) -> Launcher:
    return Launcher(queue, _check_once if queue.device.type == "cuda" else _trust)


def _trust(device: torch.device, scans: bool, kinds: int) -> None:
    pass


def check(device: torch.device, scans: bool, kinds: int) -> None:
    """It waits, but on a stream of its own, which has none of the loop's work."""
    dtypes = [dtype for kind, dtype in enumerate(DTYPES) if kinds >> kind & 1]
    hosts = [tensor for dtype in dtypes for tensor in _examples(dtype)]
    with streams.aside(device) as queue:
        tensors = [each.to(device, copy=True)[1:] for each in hosts]  # so that they are not aligned
        (_check_scanning if scans else _check_measuring)(queue, tensors, [each[1:] for each in hosts])


_check_once = cache(check)


def _examples(dtype: torch.dtype) -> list[torch.Tensor]:
    wide = np.random.default_rng(0).standard_normal(1 + _COUNT) * 20
    wide[1::_UNITS] = wide[2::_UNITS] = 0
    wide[9] = 120  # alone in its bin
    faulty = wide[:300].copy()
    if dtype.is_floating_point:
        faulty[5:8] = math.nan, math.inf, -math.inf
    else:
        wide, faulty = abs(wide), abs(faulty)
    return [torch.from_numpy(each).to(dtype) for each in (wide, faulty, 100 + wide[:4000] / 8, wide[3:5])]


def _deliver(launcher: Launcher, queue: streams.Queue) -> None:
    deliveries = launcher.send()
    if queue.stream is not None:
        queue.stream.record_event().synchronize()
    for deliver in deliveries:
        deliver()


def _require(holds: bool, what: str, tensor: torch.Tensor) -> None:
    if not holds:
        raise ArithmeticError(f"its {what} of a tensor of {dtype_name(tensor)} differs from the CPU's")


def _reading_for(tensor: torch.Tensor) -> Reading:
    reading = Reading()
    reading.form = form_of(tensor.dtype, tensor.shape)
    return reading


def _check_measuring(queue: streams.Queue, tensors: list[torch.Tensor], hosts: list[torch.Tensor]) -> None:
    launcher, readings = Launcher(queue, _trust), list(map(_reading_for, tensors))
    launcher.measure_all(tensors, readings, None)
    dead: list[float] = []
    expected_dead: list[float] = []
    if tensors[0].dtype is tensors[-1].dtype:  # only then is it the kernel that one tensor takes
        readings.append(_reading_for(tensors[0]))
        hosts = [*hosts, hosts[0]]
        launcher.measure(tensors[0], readings[-1], None)
        for shape in (-1, _UNITS, 1), (-1, _UNITS // 2, 2):
            launcher.measure_units(tensors[0].view(shape), 1, None, dead.append)
            expected_dead.append(float((hosts[0].double().view(shape).amax((0, 2)) <= 0).double().mean()))
    _deliver(launcher, queue)
    _require(np.allclose(dead, expected_dead), "share of dead units", hosts[0])
    for reading, host in zip(readings, hosts, strict=True):
        found, expected = reading.measurement, _native.measure(to_native(host.double()))  # not sampled
        for name in _EXACT:
            _require(getattr(found, name) == getattr(expected, name), name, host)
        for name in ("mean", "std", "l1", "l2"):
            _require(
                math.isclose(getattr(found, name), getattr(expected, name), rel_tol=1e-5, abs_tol=1e-5),
                name,
                host,
            )
        negatives = [sum(count for lower, _, count in each.bins if lower < 0) for each in (found, expected)]
        is_near = found.bins[-1:] == expected.bins[-1:] and abs(negatives[0] - negatives[1]) < _COUNT / 20
        _require(is_near if len(host) == _COUNT else found.bins == expected.bins, "histogram", host)


def _check_scanning(queue: streams.Queue, tensors: list[torch.Tensor], hosts: list[torch.Tensor]) -> None:
    tensors, hosts = [*tensors, tensors[0][1:].clone()], [*hosts, hosts[0][1:]]  # aligned, and copied whole
    launcher, strides = Launcher(queue, _trust), [3 if len(each) == _COUNT else 1 for each in tensors]
    sizes = map(samples.sample_size, map(len, tensors), strides)
    scans = Scans(tensors, list(map(torch.Tensor.new_empty, tensors, sizes)), strides)
    launcher.copy(scans)
    changed = [each.view(torch.uint8).roll(each.itemsize).view(each.dtype) for each in hosts]
    for tensor, new in zip(tensors, changed, strict=True):
        tensor.copy_(new)
    findings: list[Findings] = []
    launcher.compare(scans, True, findings.append)
    _deliver(launcher, queue)
    for size, distance, fault, host, new, stride in zip(*findings[0], hosts, changed, strides, strict=True):
        before, after = (samples.sample(each.double(), stride) for each in (host, new))
        norms = float(before.norm()), float((after - before).norm())
        _require(np.allclose((size, distance), norms, equal_nan=True), "change", host)
        expected = HOLDS_NAN if after.isnan().any() else HOLDS_INFINITY * bool(after.isinf().any())
        _require(fault == expected, "finiteness", host)
