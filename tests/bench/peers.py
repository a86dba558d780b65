"""The benchmarks' Python sides: peers.py NAME ARGUMENT... Imports are not timed."""

import importlib
import json
import re
import sys
import time
from pathlib import Path

import numpy as np


def make_normal(folder, count):
    values = np.random.default_rng(0).standard_normal(int(count), dtype=np.float32)
    values.tofile(Path(folder, "float32"))
    values.astype(np.float16).tofile(Path(folder, "float16"))
    (values.view(np.uint32) >> 16).astype(np.uint16).tofile(Path(folder, "bfloat16"))
    return lambda: None


def statistics(path, count, work):
    values = np.fromfile(path, dtype=np.float32, count=int(count))

    def run():
        counts = [np.count_nonzero(test) for test in (values == 0, np.isnan(values), np.isinf(values))]
        finite = values[np.isfinite(values)].astype(np.float64)
        extremes = finite.min(), finite.max()
        moments = finite.mean(), finite.var(), np.abs(finite).sum(), np.sqrt(np.square(finite).sum())
        return counts, moments, np.histogram(finite, 64, extremes) if work == "histogram" else extremes

    run()
    return run


def write(folder, steps, tensors, elements, package):
    train = importlib.import_module(f"{package}.core.modes").ModeKeys.TRAIN
    file_writer = importlib.import_module(f"{package}.core.writer").FileWriter
    data = np.random.default_rng(0).standard_normal(int(elements), dtype=np.float32)

    def run():
        for step in range(int(steps)):
            with file_writer(trial_dir=folder, worker="worker_0", step=step) as writer:
                for i in range(int(tensors)):
                    writer.write_tensor(data, f"layer{i}/weight", mode=train, mode_step=step)

    return run


def series(folder, name):
    from smdebug.trials import create_trial

    def run():
        tensor = create_trial(folder).tensor(name)
        return [tensor.value(step).mean() for step in tensor.steps()]

    return run


work = {each.__name__: each for each in (make_normal, statistics, write, series)}[sys.argv[1]](*sys.argv[2:])
start = time.perf_counter()
work()
seconds = time.perf_counter() - start
status = Path("/proc/self/status")
peak = re.search(r"VmHWM:\s*(\d+)", status.read_text())[1] if status.exists() else 0
print(json.dumps({"seconds": seconds, "kilobytes": int(peak)}))
