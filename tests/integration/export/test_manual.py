import subprocess

from manual import run, samples
from support import BUILD


def test_the_manuals_sample(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a", "b"):
        subprocess.run([BUILD / "examples/train", f"runs/{name}"], check=True, stdout=subprocess.DEVNULL)
    subprocess.run([BUILD / "js/cli.js", "export", "runs", "-o", "all.parquet"], check=True)
    (sample,) = samples("docs/guides/export.md")
    assert run(sample)["curves"].columns.tolist() == ["a", "b"]
