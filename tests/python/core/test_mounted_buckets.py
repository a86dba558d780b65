"""Recording to a mounted bucket, which a layer over a folder stands for; and staging on a shared disk."""

import errno
from collections import Counter
from pathlib import Path

import cluster as shared
import pytest
from cluster import Cluster, losses
from jobs import Job, until
from support import BUILD, assert_sound

from trialscope._upload import buckets, mounted
from trialscope._upload.buckets import Mount

# What each forbids, and its line in the mount table. One with none has to be found out by trying.
MOUNTS = {
    "mountpoint": ("rename append seek link overwrite delete", "fuse mountpoint-s3"),
    "mountpoint with both options": ("rename append seek link", None),
    "mountpoint that only overwrites": ("rename append seek link delete", None),
    "gcsfuse": ("", "fuse.gcsfuse my-bucket"),
    "gcsfuse in a pod": ("link", "fuse my-bucket"),
}


@pytest.fixture
def spool(tmp_path):
    return tmp_path / "spool"


@pytest.fixture
def place(tmp_path):
    return str(tmp_path / "a bucket/runs/a")


@pytest.fixture
def cluster(request, tmp_path, spool):
    forbidden, line = MOUNTS[getattr(request, "param", "mountpoint with both options")]
    (root := tmp_path / "a bucket").mkdir()
    point = str(root).replace(" ", r"\040")
    table = "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n" + (
        f"2 1 0:50 / {point} rw shared:1 - {line} rw\n" if line else ""
    )
    (tmp_path / "mounts").write_text(table)
    variables = {"DISK_FORBIDS": forbidden, "DISK_MOUNTS": tmp_path / "mounts", "DISK_LOCKS": "local"}
    with Cluster(root, TRIALSCOPE_SPOOL=spool, **variables) as cluster:
        yield cluster


def on(*names):
    return pytest.mark.parametrize("cluster", names, indirect=True)


@on("mountpoint with both options", "gcsfuse", "gcsfuse in a pod")
def test_a_run_is_followed_and_resumed_with_no_upload_for_each_step(cluster, place, spool, tmp_path):
    job = cluster.process("node1", DISK_UPLOADS=tmp_path / "uploads")
    job.do(f"job = Job({place!r}).train(range(3))")
    until(lambda: (tmp_path / "a bucket/runs/a/digest/roster").exists() and losses(place) == [0, 1, 2])
    job.do("job.train(range(3, 500), stores=False).close()")
    assert job.begin(f"Job({place!r})").outcome().startswith("TrialExists")
    assert job.do(f"Job({place!r}, resume=True, offset=100).train(range(2, 4)).close()").end() == ""
    assert (losses(place), losses(place, attempt=0)) == ([0, 1, 102, 103], list(range(500)))
    assert_sound(place)
    assert list(spool.iterdir()) == []
    assert len((tmp_path / "uploads").read_text().splitlines()) < 250


@on("gcsfuse")
def test_a_second_writer_is_refused_by_name(cluster, place):
    job = cluster.process("node1").do(f"job = Job({place!r}).train(range(3))")
    refusal = cluster.process("node2").begin(f"Job({place!r}, resume=True)").outcome()
    assert refusal.startswith("TrialExists") and f"process {job.number} on node1" in refusal
    assert job.do("job.train([3]).close()").end() == ""
    assert losses(place) == list(range(4))


@pytest.mark.parametrize("hosts", [["node1"] * 3, ["node1", "node2", "login"]])
def test_running_workers_keep_their_staging_folders(cluster, place, hosts):
    shared.assert_running_workers_keep_their_steps(cluster, place, hosts)


def test_a_suspended_worker_keeps_its_staging_folder(cluster, place, spool):
    shared.assert_a_suspended_worker_keeps_its_steps(cluster, place, spool)


def test_a_killed_job_resumes_on_other_machines(cluster, place, spool):
    shared.assert_a_killed_job_resumes_elsewhere(cluster, place, spool)


def test_the_many_folders_of_a_killed_job_need_few_open_files(cluster, place, spool):
    killed = cluster.process("node1").do("uploader._PAUSE_SECONDS = 600")
    killed.do(f"jobs = [Job({place!r}, rank, 12) for rank in range(12)]")
    killed.do("for job in jobs: job.train(range(2))").kill()
    job = cluster.process("node2").do("import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (30, 30))")
    assert job.do(f"Job({place!r}, 5, 12, resume=True).train([2]).close()").end() == ""
    assert [losses(place, f"worker_{rank}")[:2] for rank in range(12)] == [[0, 1]] * 12


def test_only_the_segments_that_the_bucket_lacks_are_sent_after_a_kill(cluster, place, tmp_path):
    job = cluster.process("node1").do("uploader._PAUSE_SECONDS = 600")
    job.do(f"job = Job({place!r}).train(range(2100), stores=False)")
    job.do("job.recording.place._uploader._publisher.publish(False)").kill()
    cut_short, whole = sorted(Path(place).rglob("*.segment"))
    cut_short.write_bytes(cut_short.read_bytes()[:-1])
    cluster.upload("node1", DISK_UPLOADS=tmp_path / "uploads")
    sent = (tmp_path / "uploads").read_text()
    assert cut_short.name in sent and whole.name not in sent
    assert losses(place) == list(range(2100))


@on("mountpoint")
def test_a_mount_that_overwrites_nothing_gets_each_file_once(cluster, place, spool, tmp_path):
    workers = [cluster.process("node1", DISK_UPLOADS=tmp_path / "uploads") for _ in range(2)]
    for rank, each in enumerate(workers):
        each.do(f"job = Job({place!r}, {rank}, 2).train(range(3)).train(range(3, 5), stores=False)")
    assert "--allow-overwrite" in workers[0].do("job.close()").end()
    workers[1].kill()
    (digest,) = spool.glob("*/trial/digest/workers/worker_1")
    (digest / ".nfs000000000123abcd00000001").write_text("a segment that was deleted while it was open")
    assert "Uploaded the rest of worker_1" in cluster.upload("node1").stdout
    assert losses(place, "worker_0") == losses(place, "worker_1") == list(range(5))
    assert_sound(place)
    assert (list(spool.iterdir()), list(tmp_path.rglob(".nfs*"))) == ([], [])
    assert set(Counter((tmp_path / "uploads").read_text().splitlines()).values()) == {1}


@on("mountpoint", "mountpoint that only overwrites")
def test_a_trial_that_cannot_be_changed_is_continued_beside_itself(cluster, place):
    resuming = f"""from trialscope._recorder.recording import Recording
        assert Recording({place!r}).place.resumed_position().next_step == {{0}}
        job = Job({place!r}, resume=True).train(range({{0}}, {{0}} + 2))"""
    lines = "; ".join(each.strip() for each in resuming.splitlines())
    cluster.process("node1").do(lines.format(0)).do("job.close()").end()
    cluster.process("node1").do(lines.format(2)).kill()
    told = cluster.process("node1").do(lines.format(4)).do("job.close()").end()
    assert "--allow-delete" in told and f"{place}-resumed-2" in told
    assert [losses(place + each) for each in ("", "-resumed", "-resumed-2")] == [[0, 1], [2, 3], [4, 5]]


def test_what_is_left_waits_for_its_bucket_to_be_mounted(cluster, place, spool):
    cluster.process("node1").do(f"job = Job({place!r}).train(range(3))").kill()
    assert "is not mounted on this machine" in cluster.upload("node1", status=2, DISK_FORBIDS="").stderr
    cluster.upload("node1")
    assert (losses(place), list(spool.iterdir())) == ([0, 1, 2], [])


def test_a_staging_folder_whose_handles_go_stale_is_sent_whole(cluster, place, spool):
    job = cluster.process("node1").do("uploader._PAUSE_SECONDS = 600")
    job.do(f"job = Job({place!r}).train(range(20))").kill()
    mounts = cluster.variables["DISK_MOUNTS"]
    mounts.write_text("2 1 0:50 / / rw - fuse.gcsfuse my-bucket rw\n")
    cluster.upload("node1", DISK_ROOT=spool, DISK_FORBIDS="", DISK_STALE=7)
    assert (losses(place), list(spool.iterdir())) == (list(range(20)), [])
    assert_sound(place)


@on("gcsfuse")
def test_a_kill_while_the_trial_is_being_claimed_does_not_keep_it_from_being_sent(cluster, place):
    job = cluster.process("node1").do("uploader.Uploader._run = lambda _: None")
    job.do(f"job = Job({place!r}).train(range(3))").kill()
    (locks := Path(place, "locks")).mkdir(parents=True)
    (locks / "worker_0_collections.json.owner").touch()
    cluster.upload("node1")
    assert losses(place) == list(range(3))


@on("mountpoint", "mountpoint with both options")
def test_the_c_library_says_why_it_cannot_record(cluster, place):
    told = cluster.run("node1", BUILD / "examples/train", place, status=1).stderr
    assert "A mounted bucket may be unable to rename or append. Record to a disk" in told


def test_a_shared_disk_is_no_bucket():
    disks = [
        ("nfs4", "server:/s3fs"),
        ("lustre", "mgs:/fs"),
        ("fuse.juicefs", "JuiceFS:a"),
        ("fuse.sshfs", "rclone:"),
    ]
    assert not any(Mount("/mnt", *each).is_bucket for each in disks)


@pytest.mark.parametrize(("kind", "is_bucket"), [("9p", False), ("cifs", False), ("fuse", True)])
def test_a_virus_scanner_that_holds_a_file_makes_no_disk_a_bucket(tmp_path, monkeypatch, kind, is_bucket):
    def deny(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(Path, "replace", deny)
    monkeypatch.setattr(buckets, "mount_of", lambda _: Mount("/", kind, "disk"))
    assert (buckets.bucket_at(str(tmp_path)) is not None) == is_bucket


def test_rclone_gets_no_rename_and_the_time_to_upload_from_its_cache(place, spool, monkeypatch):
    monkeypatch.setenv("TRIALSCOPE_SPOOL", str(spool))
    for module in (buckets, mounted):
        monkeypatch.setattr(module, "mount_of", lambda _: Mount("/", "fuse.rclone", "remote:"))
    monkeypatch.delattr(Path, "replace")
    job = Job(place).train(range(2))
    assert job.recording.place._uploader.copy_seconds > 5
    job.close()
    assert losses(place) == [0, 1]
