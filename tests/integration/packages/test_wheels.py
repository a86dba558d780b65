"""The wheels of `make dist`: on an old glibc, on Arm, and with the oldest and the newest PyTorch."""

import json
import platform
import re
import shutil
import sys
import zipfile

import pytest
from support import BUILD, ROOT, run, script

WHEELS = {
    re.search(r"manylinux_\d_\d+_(\w+)", each.name)[1]: each for each in (BUILD / "dist").rglob("*.whl")
}
PIP = BUILD / "uv/bin/python", "-m", "pip"


@pytest.mark.parametrize(("processor", "machine"), [("x86_64", "X86-64"), ("aarch64", "AArch64")])
def test_it_needs_only_glibc_2_28_and_has_its_licences(tmp_path, processor, machine):
    assert WHEELS[processor].name.endswith(f"-cp310-abi3-manylinux_2_28_{processor}.whl")
    with zipfile.ZipFile(WHEELS[processor]) as wheel:
        names = wheel.namelist()
        extension = wheel.extract("trialscope/_native.abi3.so", tmp_path)
        licences = "".join(wheel.read(name).decode() for name in names if ".dist-info/licenses/" in name)
    needs = run("readelf", "--wide", "--file-header", "--dynamic", "--dyn-syms", extension).stdout
    assert machine in needs
    assert set(re.findall(r"Shared library: \[(\w+)", needs)) <= {"libc", "libm", "libpthread", "libdl", "ld"}
    # The linker leaves a symbol with no version if that glibc lacks it, as it does Python's.
    imported = [each for each in re.findall(r"GLOBAL +DEFAULT +UND (\S+)", needs) if "Py" not in each[:3]]
    assert {"memcpy", "memset", "log"} <= {each.partition("@")[0] for each in imported}, (
        "they are the fastest"
    )
    for symbol in imported:
        assert int(re.fullmatch(r"\w+@GLIBC_2\.(\d+)[.\d]*", symbol)[1]) <= 28, symbol
    assert all(library in licences for library in ("cJSON", "libyaml", "protobuf-c", "zlib", "chart.js"))
    assert {"trialscope/py.typed", "trialscope/_alias/smdebug/__init__.py"} <= set(names)


def test_under_qemu_the_arm_wheel_records_and_checks_as_this_machine_does(tmp_path):
    on_arm = "qemu-aarch64", "-L", BUILD / "arm-python", BUILD / "arm-python/usr/bin/python3"
    version = run(*on_arm, "-c", "import sys; print(*sys.version_info[:2], sep='.')").stdout.strip()
    platforms = [f"--platform=manylinux{each}_aarch64" for each in ("_2_28", "_2_27", "2014")]
    for_arm = "--only-binary=:all:", f"--python-version={version}", *platforms
    run(*PIP, "install", "--no-compile", "--target", tmp_path / "arm", *for_arm, WHEELS["aarch64"])
    shutil.copy(ROOT / "tests/python/jobs.py", tmp_path)
    source = """
        import sys, jobs, numpy as np, trialscope
        job = jobs.Job(sys.argv[1]).train(range(3))
        job.offset = (np.arange(10_000) % 97 - 40.5) / 8
        job.train([3], name="weight")
        job.offset = float("nan")
        job.train([4]).close()
        trial = trialscope.create_trial(sys.argv[1])
        print(trial.check()["results"][0]["findings"][0]["message"], trial.tensor("weight").value(3).sum())
        print({name: column.tolist() for name, column in trial.series("weight").items()})
    """
    program = script(tmp_path, source)[1]
    emulated = run(*on_arm, program, "a", cwd=tmp_path, PYTHONPATH=tmp_path / "arm").stdout
    assert "step 4" in emulated
    assert emulated == run(sys.executable, program, "b", cwd=tmp_path, PYTHONPATH=BUILD / "python").stdout
    assert json.loads(run(BUILD / "js/cli.js", "verify", tmp_path / "a", "--json").stdout)["ok"]


@pytest.mark.parametrize(("environment", "versions"), [("oldest", r"3\.10\.\d+ 2\.4\."), ("torch", "")])
def test_it_watches_and_checks_a_script(tmp_path, environment, versions):
    python = BUILD / environment / "bin/python"
    into = "--no-deps", "--no-index", "--no-compile", "--target", tmp_path / "site"
    run(*PIP, "--python", python, "install", *into, WHEELS[platform.machine()])
    source = """
        import platform, torch, trialscope
        print(platform.python_version(), torch.__version__, trialscope.__file__)
        model = torch.nn.Linear(4, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
        for step in range(5):
            optimizer.zero_grad()
            loss = torch.log(model(torch.randn(8, 4)).square() * (-1 if step == 3 else 1)).mean()
            loss.backward()
            optimizer.step()
    """
    command, alone = (python, "-m", "trialscope"), {"cwd": tmp_path, "PYTHONPATH": tmp_path / "site"}
    watched = run(*command, "watch", "--out", "run", script(tmp_path, source)[1], **alone)
    assert re.match(f"{versions}.* {tmp_path}/site/", watched.stdout)
    report = json.loads(run(*command, "check", "run", "--json", status=1, **alone).stdout)
    finding = report["results"][0]["findings"][0]
    assert (finding["modeStep"], finding["source"]["line"]) == (3, 8)
    assert "log" in finding["op"] and "script.py:8" in watched.stderr
