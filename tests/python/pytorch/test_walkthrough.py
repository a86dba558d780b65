"""The walk-through and the README's report, run as they are written."""

import os
import re

import preloaded
from support import ROOT, fetch, run, viewing

# Another processor rounds differently, and so meets the NaN at another step.
NUMBER = r"-?\d+(?:\.\d+)?"


def blocks(page):
    return re.findall(r"(?ms)^```(console|diff)\n(.*?)^```", (ROOT / page).read_text())


def assert_prints(command, shown, folder):
    """A line of three dots stands for any lines."""
    path = os.pathsep.join([str(folder / "bin"), str(ROOT / ".venv/bin"), os.environ["PATH"]])
    status = 1 if "Failed:" in shown else 0
    printed = run("sh", "-c", f"{command} 2>&1", cwd=folder, status=status, PATH=path, PYTHONUNBUFFERED=1)
    parts = [NUMBER.join(map(re.escape, re.split(NUMBER, part))) for part in shown.split("...\n")]
    assert re.fullmatch(r"(?:.*\n)*".join(parts), printed.stdout), printed.stdout


def test_the_nan_is_found_and_fixed(tmp_path):
    (tmp_path / "native").symlink_to(ROOT / "native")
    preloaded.put_python_in(tmp_path / "bin")
    for kind, text in blocks("docs/walkthrough.md") + blocks("README.md"):
        if kind == "diff":
            before, after = (line[1:] for line in text.splitlines())
            script = tmp_path / "train.py"
            script.write_text(script.read_text().replace(before, after))
        for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", text):
            if command.startswith("trialscope view "):
                with viewing(command.split()[-1], cwd=tmp_path) as (site, _):
                    assert fetch(site).status == 200
            else:
                assert_prints(command, shown, tmp_path)
    assert sorted(path.name for path in (tmp_path / "runs").iterdir()) == ["fixed", "nan"]
