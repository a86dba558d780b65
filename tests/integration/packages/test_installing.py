"""Each way to install the Python package, into a new environment outside the checkout."""

import os
import re
import shutil
import sys

from support import BUILD, ROOT, fetch, run, script, viewing

(WHEEL,) = (BUILD / "dist").glob("*.whl")
(SDIST,) = (BUILD / "dist").glob("trialscope-[0-9]*.tar.gz")
# Optimising is most of a build's time, and the wheel has been built with it.
QUICKLY = {"CFLAGS": "-O0", "EMCC_CFLAGS": "-O0", "JOBS": "1"}


def install(folder, requirement, status=0, **variables):
    run(sys.executable, "-m", "venv", "--without-pip", folder / "env")
    pip = BUILD / "uv/bin/python", "-m", "pip", "--python", folder / "env/bin/python"
    return run(*pip, "install", "--no-compile", requirement, cwd=folder, status=status, **variables)


def path_without(folder, pattern):
    (folder / "bin").mkdir()
    for place in filter(os.path.isdir, os.get_exec_path()):
        for name in os.listdir(place):
            if not re.search(pattern, name) and not os.path.lexists(folder / "bin" / name):
                (folder / "bin" / name).symlink_to(os.path.join(place, name))
    return folder / "bin"


def assert_records_checks_and_views(folder):
    python, alone = folder / "env/bin/python", {"cwd": folder, "PATH": "", "PYTHONPATH": ""}
    shutil.copy(ROOT / "tests/python/jobs.py", folder)
    source = """
        import jobs, trialscope
        job = jobs.Job("run").train(range(3))
        job.offset = float("nan")
        job.train([3]).close()
        print(trialscope.__file__)
    """
    assert run(python, script(folder, source)[1], **alone).stdout.startswith(str(folder / "env"))
    report = run(python, "-m", "trialscope", "check", "run", status=1, **alone).stdout
    assert re.search("FirstNonFinite.*step 3", report, re.DOTALL)
    with viewing("run", python, cwd=folder, PYTHONPATH="") as (site, _):
        assert b"trialscope" in fetch(site).read()
        assert fetch(site + "trialscope.wasm").read(4) == b"\0asm"


def test_the_wheel_needs_no_other_program(tmp_path):
    install(tmp_path, WHEEL, PATH="")
    assert_records_checks_and_views(tmp_path)
    (tmp_path / "old.py").write_text("import smdebug\nprint(smdebug.SaveConfig.__module__)")
    (tmp_path / "idle.py").write_text("")
    shutil.unpack_archive(ROOT / "tests/fixtures/unfinished.tar.gz", tmp_path)
    lines = {
        "info run": (0, "Steps +4"),
        "runs run": (0, "run +failed"),
        "tensors run": (0, "loss"),
        "series run loss": (0, "3 +nan"),
        "value run loss --step 3": (0, "nan"),
        "export run -o all.parquet": (0, "Wrote all.parquet"),
        "check run": (1, "FirstNonFinite"),
        "diff run run": (0, "agree"),
        "rules": (0, "Divergence"),
        "verify run": (0, "No damage"),
        "index unfinished": (0, "Indexed"),
        "view --help": (0, "--port"),  # it has served above
        "pack run -o report.html": (0, "Wrote report.html"),
        "run old.py": (0, "trialscope.core"),
        "watch idle.py": (0, "No training step"),
        "preflight idle.py": (2, "No training step"),
        "upload": (0, "Nothing is left over"),
    }
    command, alone = tmp_path / "env/bin/trialscope", {"cwd": tmp_path, "PATH": "", "PYTHONPATH": ""}
    alone["TRIALSCOPE_SPOOL"] = tmp_path / "spool"
    assert "pip install boto3" in run(command, "info", "s3://trials/run", status=2, **alone).stderr
    listed = re.findall(r"^  (\w+) ", run(command, "--help", **alone).stdout, re.MULTILINE)
    assert sorted(listed) == sorted(line.split()[0] for line in lines)
    for line, (status, pattern) in lines.items():
        result = run(command, *line.split(), status=status, **alone)
        assert re.search(pattern, result.stdout + result.stderr), line


def test_the_sdist_needs_neither_node_nor_emscripten(tmp_path):
    install(tmp_path, SDIST, PATH=path_without(tmp_path, "^(node|npm|emcc)"), **QUICKLY)
    assert_records_checks_and_views(tmp_path)


def test_a_git_url_builds_everything(tmp_path):
    install(tmp_path, f"git+{ROOT.as_uri()}", **QUICKLY)
    assert_records_checks_and_views(tmp_path)


def test_a_build_names_the_packages_that_the_system_lacks(tmp_path):
    failed = install(tmp_path, SDIST, status=1, PATH=path_without(tmp_path, "^protoc"))
    assert re.search("missing.*: protobuf-c-compiler\n", failed.stderr)
