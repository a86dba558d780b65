"""The kit's parts that call the kernels directly."""

import contextlib
import statistics
import time
import warnings
from functools import partial

import device_checks
import torch
from hard_inputs import CASES
from interpreter import quick_interpreter

from trialscope._arrays import Reading
from trialscope.exceptions import TrialscopeWarning
from trialscope.pytorch._measure.device import DeviceMeasurer


def measurer_with(uses_triton):
    """One that turns from the kernels to torch's operations raises."""
    warnings.simplefilter("error", TrialscopeWarning)
    measurer = DeviceMeasurer()
    measurer._uses_triton = uses_triton
    return measurer


def kernels_on(part):
    import triton  # noqa: F401, since without it the measurer would quietly do without

    return quick_interpreter() if part.is_small else contextlib.nullcontext()


def figures(part, shard, shards):
    counts = (2500,) if part.is_small else (7001, 33_001, 3_000_017)
    checks = [(name, partial(device_checks.one_case, name), counts) for name in CASES]
    checks += [
        (each.__name__, each, (33_001,) if part.is_small else counts[1:])
        for each in device_checks.WHOLE_CHECKS
    ]
    if not part.is_small:
        checks += [(each.__name__, each, (1 << 20,)) for each in device_checks.CUDA_CHECKS]
    for way, uses_triton in ("the kernels", True), ("torch's operations", False):
        passed = tried = 0
        for name, check, sizes in checks[shard::shards]:
            for count in sizes:
                torch.manual_seed(0)
                tried += 1
                try:
                    with kernels_on(part) if uses_triton else contextlib.nullcontext():
                        check(measurer_with(uses_triton), part.device, count)
                    passed += 1
                except Exception as error:
                    part.fail(f"{name}, of {count:,} elements, by {way}: {error!r:.400}")
        part.say(f"by {way}, {passed} of {tried} checks agree with the C core")


def _seconds(part, work, repeats):
    """The device's and the host's. The device starts once all is queued, so the host cannot slow it."""
    if not part.is_small:
        start, end = torch.cuda.Event(True), torch.cuda.Event(True)
        torch.cuda._sleep(40_000_000)
        start.record()
    began = time.perf_counter()
    for _ in range(repeats):
        work()
    host = (time.perf_counter() - began) / repeats
    if part.is_small:
        return host, host
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1000 / repeats, host


def speed(part):
    count, repeats, rounds = (512, 1, 1) if part.is_small else (1 << 27, 10, 5)
    normal, measurer = partial(torch.randn, device=part.device), measurer_with(True)
    inputs = {
        "float32": lambda: [normal(count)],
        "bfloat16": lambda: [normal(count).bfloat16()],
        "bfloat16, a sixteenth as much": lambda: [normal(count // 16).bfloat16()],
        "float32 in a group": lambda: list(normal(count).chunk(2 if part.is_small else 128)),
        "bfloat16, half of it -inf": lambda: [normal(count).bfloat16().relu().log()],
        "int64": lambda: [torch.randint(50_000, (count // 4,), device=part.device)],
    }

    def measure(tensors):
        measurer.measure_all(tensors, [Reading() for _ in tensors], None)

    with kernels_on(part):
        for make in () if part.is_small else inputs.values():  # compiles
            measure(make())
            device_checks.settle(measurer)
        part.wait_for_turn()
        for name, make in inputs.items():
            whole, own, plain = torch.cat(tensors := make()), [], []
            for _ in range(rounds):
                own.append(_seconds(part, partial(measure, tensors), repeats))
                device_checks.settle(measurer)
                plain.append(_seconds(part, whole.sum, repeats)[0])
            (seconds, host), read = map(statistics.median, zip(*own, strict=True)), statistics.median(plain)
            part.say(
                f"{name}, {whole.nbytes / 1e6:.0f} MB: {whole.nbytes / seconds / 1e9:.0f} GB/s, which is "
                f"{read / seconds:.2f} of a plain read at {whole.nbytes / read / 1e9:.0f}; "
                f"{host * 1e6:.0f} us of the host"
            )
