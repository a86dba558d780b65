"""Times one of TensorBoard's loaders on a folder of runs, with its defaults: python|rust FOLDER"""

import json
import re
import subprocess
import sys
import time
from pathlib import Path


def peak_kilobytes(process):
    status = Path(f"/proc/{process}/status")
    return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) if status.exists() else 0


def load_in_python(folder):
    import tensorflow  # without it TensorBoard checks each record in Python, far slower
    from tensorboard.backend.event_processing import data_ingester, plugin_event_multiplexer

    tensorflow.constant(0)
    start = time.perf_counter()
    runs = plugin_event_multiplexer.EventMultiplexer(
        tensor_size_guidance=data_ingester.DEFAULT_TENSOR_SIZE_GUIDANCE
    )
    runs.AddRunsFromDirectory(folder).Reload()
    return time.perf_counter() - start, peak_kilobytes("self")


def load_in_rust(folder):
    from tensorboard_data_server import server_binary

    command = [
        server_binary(),
        "--logdir",
        folder,
        "--reload",
        "once",
        "--host",
        "127.0.0.1",
        "--port",
        "0",
        "-v",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as server:
        lines = (re.search(r"Finished load cycle \(([\d.]+)(\w+)\)", line) for line in server.stderr)
        number, unit = next(filter(None, lines)).groups()
        kilobytes = peak_kilobytes(server.pid)
        server.kill()
    return float(number) * {"s": 1, "ms": 1e-3, "µs": 1e-6}[unit], kilobytes


seconds, kilobytes = {"python": load_in_python, "rust": load_in_rust}[sys.argv[1]](sys.argv[2])
print(json.dumps({"seconds": seconds, "kilobytes": kilobytes}))
