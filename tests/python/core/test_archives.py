"""Trials in zips and tar files."""

import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest
from jobs import Job

from trialscope import create_trial
from trialscope.exceptions import IndexReaderException, MissingCollectionFiles, TrialscopeWarning


@pytest.fixture
def runs(tmp_path):
    Job(tmp_path / "runs/a").train(range(3)).close()
    return tmp_path / "runs"


def losses(path):
    trial = create_trial(path)
    assert trial.problems() == [] and trial.loaded_all_steps
    return [trial.tensor("loss").value(step) for step in trial.steps()]


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
@pytest.mark.parametrize("root", ["runs/a", "runs", "."])
def test_an_archive_opens_with_or_without_wrapping_folders(runs, tmp_path_factory, kind, root):
    archive = shutil.make_archive(tmp_path_factory.mktemp("out") / "run", kind, runs.parent / root)
    assert losses(archive) == [0, 1, 2]


def test_finders_litter_and_files_beside_the_one_trial_are_passed_over(runs, tmp_path):
    (runs / "model.pt").write_text("weights")
    archive = shutil.make_archive(tmp_path / "run", "zip", tmp_path, "runs")
    with zipfile.ZipFile(archive, "a") as opened:
        for name in ("__MACOSX/runs/._a", ".DS_Store", "../escaped"):
            opened.writestr(name, "x")
    assert losses(archive) == [0, 1, 2]
    assert not (tmp_path.parent / "escaped").exists()


def test_a_path_into_an_archive_chooses_among_its_runs(runs, tmp_path):
    Job(runs / "b", offset=10).train(range(2)).close()
    archive = shutil.make_archive(tmp_path / "all", "gztar", tmp_path, "runs")
    with pytest.raises(MissingCollectionFiles, match=r"all\.tar\.gz.*a, b"):
        create_trial(archive)
    assert losses(f"{archive}/b") == losses(f"{archive}/runs/b") == [10, 11]


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_that_is_cut_short_is_named(runs, tmp_path, kind):
    archive = shutil.make_archive(tmp_path / "run", kind, runs)
    with open(archive, "r+b") as file:
        file.truncate(300)
    with pytest.raises(IndexReaderException, match=r"run\..*cut short.*make the archive again"):
        create_trial(archive)


def test_damage_that_tarfile_passes_over_is_named(runs, tmp_path):
    cut, changed = (Path(shutil.make_archive(tmp_path / "run", kind, runs)) for kind in ("tar", "gztar"))
    with tarfile.open(cut) as opened:
        last_header = opened.getmembers()[-1].offset
    cut.write_bytes(cut.read_bytes()[: last_header + 100])
    changed.write_bytes(changed.read_bytes()[:-8] + bytes(8))
    for archive in (cut, changed):
        with pytest.raises(IndexReaderException, match="cut short or damaged"):
            create_trial(archive)


def test_a_damaged_member_costs_only_itself(runs, tmp_path):
    archive = tmp_path / "run.zip"
    with zipfile.ZipFile(archive, "w") as opened:
        for path in runs.rglob("*"):
            opened.write(path, path.relative_to(runs))
    archive.write_bytes(archive.read_bytes().replace(b"num_workers", b"NUM_WORKERS"))
    with pytest.warns(TrialscopeWarning, match="collections.json.*CRC"):
        assert create_trial(archive).series("loss")["value"].tolist() == [0, 1, 2]


def test_a_tar_of_thousands_of_small_files_is_counted_and_then_read(runs, tmp_path):
    with tarfile.open(tmp_path / "run.tar.gz", "w:gz", compresslevel=1) as opened:
        for number in range(5100):
            opened.addfile(tarfile.TarInfo(f"notes/{number}"))
        opened.add(runs, "runs")
    assert losses(tmp_path / "run.tar.gz") == [0, 1, 2]
