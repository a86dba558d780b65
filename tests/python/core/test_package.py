import re
import shutil
import sys

from jobs import Job
from support import BUILD, ROOT, run, script

import trialscope


def test_importing_loads_nothing_but_numpy_and_opens_no_socket(tmp_path):
    source = """
        import sys, numpy
        sys.addaudithook(lambda event, _: event.startswith("socket.") and print(event))
        before = set(sys.modules)
        import trialscope, trialscope.trials, trialscope.core.writer
        import trialscope.core.hook, trialscope.analysis.utils
        print(*sorted({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names))
    """
    assert set(run(*script(tmp_path, source)).stdout.split()) - {"numpy"} == {"trialscope"}


def test_the_command_loads_not_even_numpy(tmp_path):
    Job(tmp_path / "run").train(range(2)).close()
    archive = shutil.make_archive(tmp_path / "run", "zip", tmp_path / "run")
    imports = run(sys.executable, "-X", "importtime", "-m", "trialscope", "info", archive).stderr
    assert "trialscope._stores" in imports
    assert "numpy" not in imports


def test_modes_is_both_smdebugs_enum_and_a_module():
    from trialscope.modes import TRAIN

    assert trialscope.modes.TRAIN is TRAIN is trialscope.modes["TRAIN"]


def test_make_installs_the_package(tmp_path):
    shown = run(
        ROOT / ".venv/bin/python", "-m", "trialscope", "--version", cwd=tmp_path, PYTHONPATH=""
    ).stdout
    assert shown.strip() == trialscope.__version__


def test_the_extension_exports_only_its_entry_point():
    symbols = run("nm", "-D", "--defined-only", BUILD / "python/trialscope/_native.abi3.so").stdout
    assert re.findall(r"\S+$", symbols, re.MULTILINE) == ["PyInit__native"]


def test_run_gives_a_script_and_its_subprocesses_trialscope_as_smdebug(tmp_path):
    source = """
        import multiprocessing, sys
        import smdebug.core.writer, trialscope.exceptions
        from smdebug import SaveConfig, modes
        from smdebug.exceptions import NoMoreData

        def show():
            print(smdebug.core.writer.FileWriter.__module__, modes.TRAIN.name, flush=True)

        if __name__ == "__main__":
            assert NoMoreData is trialscope.exceptions.NoMoreData
            child = multiprocessing.get_context("spawn").Process(target=show)
            child.start(), child.join()
            print(sys.argv[1:])
            import smdebug.profiler
    """
    python, path = script(tmp_path, source)
    result = run(python, "-m", "trialscope", "run", path, "--help", "a b", status=1)
    assert result.stdout == "trialscope.core.writer TRAIN\n['--help', 'a b']\n"
    assert "trialscope has nothing in place of smdebug.profiler" in result.stderr
