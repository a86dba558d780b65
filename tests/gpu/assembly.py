"""Compiles the kernels with no GPU, and reads their machine code: assembly.py ARCHITECTURE DTYPE...

The launches are the package's own, with a stand-in for the driver.
"""

import json
import re
import subprocess
import sys
import tempfile
import types
from pathlib import Path

import torch
import triton
from triton.backends.compiler import GPUTarget

from trialscope._arrays import Reading
from trialscope.pytorch._measure import streams
from trialscope.pytorch._measure.kernels import launches, layout
from trialscope.pytorch._measure.kernels.launcher import Launcher
from trialscope.pytorch._measure.samples import Scans, form_of


def loops_of(cubin):
    """The opcodes of each loop."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(cubin)
        command = [triton.knobs.nvidia.nvdisasm.path, "-c", file.name]
        text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    opcodes, labels = [], {}
    for line in text.splitlines():
        if label := re.match(r"(\.L_x_\d+):", line):
            labels[label[1]] = len(opcodes)
        elif found := re.match(r"\s+/\*[0-9a-f]+\*/\s+(?:@!?U?P\d\s+)?([\w.]+)(?:.*(\.L_x_\d+))?", line):
            opcodes.append(found[1])
            if found[1].startswith("BRA") and found[2] in labels:
                yield opcodes[labels[found[2]] :]


def main_loop(cubin, dtype):
    """Of the longest loop that loads vectors."""
    loops = [each for each in loops_of(cubin) if any(re.match(r"LDG.*\.128", opcode) for opcode in each)]
    if not loops:
        return None
    loop = max(loops, key=len)
    loads = [each for each in loop if each.startswith("LDG")]
    return {
        "loops of vectors": len(loops),
        "narrow loads": sum(".128" not in each for each in loads),
        "barriers and spills": sum(each.startswith(("BAR", "STL", "LDL")) for each in loop),
        "instructions an element": round(len(loop) / (len(loads) * 16 / dtype.itemsize), 1),
    }


def stand_in_for_the_driver(architecture, launched):
    def launcher_of(source, _metadata):
        def run(*arguments):
            stream, given = arguments[3], arguments[9:]
            assert (stream, len(given)) == (7, len(source.signature)), arguments
            assert set(source.signature.values()) <= {"i64", "constexpr"}, source.signature
            launched.append(source.fn.__name__)

        return run

    utilities = types.SimpleNamespace(
        load_binary=lambda *_: (None, 1, 0, 0, 1024),
        get_device_properties=lambda _: {"max_shared_mem": 48 << 10},
    )
    driver = types.SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", architecture, 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        launcher_cls=launcher_of,
        utils=utilities,
    )
    triton.runtime.driver.set_active(driver)


def main(architecture, *names):
    launched, loops = [], {}
    stand_in_for_the_driver(int(architecture), launched)
    launcher = Launcher(streams.Queue(torch.device("cpu"), None, 7), lambda *_: None)
    for name in names:
        tensor = torch.zeros(1, dtype=getattr(torch, name))
        reading = Reading()
        reading.form = form_of(tensor.dtype, tensor.shape)
        launcher.measure(tensor, reading, None)
        launcher.compare(Scans([tensor]), True, print)
        for (function, _, constants), (compiled, *_) in launches._loaded.items():
            if constants == (1 << layout.KIND_OF[tensor.dtype],):
                loops[f"{function.__name__} {name}"] = main_loop(compiled.asm["cubin"], tensor.dtype)
    launcher.send()
    print(json.dumps({"launched": launched, "loops": loops}, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
