"""A trial's folder on a disk that machines share, where locks are local to each or missing."""

import shutil
import signal
import sys

import pytest
from cluster import Cluster, losses
from support import BUILD, assert_sound

COMMANDS = {"python": (sys.executable, "-m", "trialscope"), "node": (BUILD / "js/cli.js",)}


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path, DISK_LOCKS="local") as cluster:
        yield cluster


@pytest.fixture
def place(tmp_path):
    return str(tmp_path / "run")


@pytest.mark.parametrize(("locks", "host"), [("local", "node1"), ("local", "node2"), ("refused", "node2")])
def test_a_running_worker_keeps_out_a_second_writer_and_index(cluster, place, tmp_path, locks, host):
    cluster.variables["DISK_LOCKS"] = locks
    job = cluster.process("node1").do(f"job = Job({place!r}).train(range(3), stores=False)")
    refusal = cluster.process(host).begin(f"Job({place!r}, resume=True)").outcome()
    assert refusal.startswith("TrialExists") and f"in process {job.number} on node1" in refusal
    for command in COMMANDS.values():
        told = cluster.run(host, *command, "index", place, "--stopped", status=2).stderr
        assert f"process {job.number} on node1, is writing here" in told
    assert job.do("job.train(range(3, 6)).close()").end() == ""
    assert losses(place) == list(range(6))
    left = {each.name for each in (tmp_path / "run").iterdir()}
    assert left == {"collections", "digest", "events", "index", "training_job_end.ts"}


@pytest.mark.parametrize(("locks", "host"), [("local", "node1"), ("files", "node2")])
def test_a_suspended_worker_keeps_its_place_wherever_that_can_be_known(cluster, place, locks, host):
    cluster.variables["DISK_LOCKS"] = locks
    job = cluster.process("node1").do(f"job = Job({place!r}).train(range(3))")
    job.signal(signal.SIGSTOP)
    assert "still recording" in cluster.process(host).begin(f"Job({place!r}, resume=True)").outcome()
    assert (
        "is writing here"
        in cluster.run(host, *COMMANDS["node"], "index", place, "--stopped", status=2).stderr
    )
    job.signal(signal.SIGCONT)
    assert job.do("job.train(range(3, 6)).close()").end() == ""
    assert losses(place) == list(range(6))


@pytest.mark.parametrize("host", ["node1", "node2"])
def test_one_of_several_restarts_takes_the_place_of_a_killed_job(cluster, place, host):
    rivals = [cluster.process(host).do("pass") for _ in range(3)]
    cluster.process("node1").do(f"job = Job({place!r}).train(range(3))").kill()
    for each in rivals:
        each.begin(f"job = Job({place!r}, resume=True)")
    outcomes = [each.outcome() for each in rivals]
    assert sorted(each.partition(":")[0] for each in outcomes) == ["", "TrialExists", "TrialExists"]
    assert rivals[outcomes.index("")].do("job.train(range(3, 6)).close()").end() == ""
    assert losses(place) == list(range(6))


def test_a_job_that_was_taken_for_dead_writes_no_more(cluster, place):
    old = cluster.process("node1").do(f"job = Job({place!r}).train(range(3))")
    old.signal(signal.SIGSTOP)
    new = cluster.process("node2").do(f"job = Job({place!r}, resume=True, offset=100).train(range(3, 5))")
    old.signal(signal.SIGCONT)
    assert f"process {new.number} on node2 has taken" in old.begin("job.train(range(3, 9))").outcome()
    old.end()
    assert new.do("job.train([5]).close()").end() == ""
    assert losses(place) == [0, 1, 2, 103, 104, 105]
    assert_sound(place)


def test_a_worker_whose_server_has_dropped_its_lock_is_still_seen_to_run(cluster, place):
    job = cluster.process("node1", DISK_EVICTS=1).do(f"job = Job({place!r}).train(range(3))")
    assert "still recording" in cluster.process("node2").begin(f"Job({place!r}, resume=True)").outcome()
    assert job.do("job.train([3]).close()").end() == ""


def test_a_copy_of_a_running_trial_is_not_held(cluster, place, tmp_path):
    cluster.process("node1").do(f"job = Job({place!r}).train(range(3))")
    copy = str(shutil.copytree(place, tmp_path / "copy"))
    cluster.process("node1").do(f"Job({copy!r}, resume=True).train([3]).close()")
    assert losses(copy) == list(range(4))


def test_index_gives_way_to_a_job_that_its_locks_do_not_reach(cluster, place):
    cluster.process("node1").do(f"job = Job({place!r}).train(range(3), stores=False)").kill()
    job, index = cluster.process("node1"), cluster.process("node1")
    index.do("from trialscope._command import actions, main")
    pause = "lambda: (print(flush=True), input()) and None"  # between taking its locks and writing
    index.do(f"actions.ACTIONS['holdSignals'] = {pause}; sys.argv = ['', 'index', {place!r}, '--stopped']")
    index.do("sys.exit(main())")
    job.do(f"job = Job({place!r}, resume=True).train(range(3, 5), stores=False)")
    assert "a job has started or ended here meanwhile" in index.begin("").end(status=2)
    assert job.do("job.train([5]).close()").end() == ""
    assert losses(place) == list(range(6))
    assert_sound(place)


def test_stale_handles_are_tried_again_by_the_writer_and_every_reader(cluster, place):
    cluster.variables["DISK_STALE"] = 7
    job = cluster.process("node1").do(f"Job({place!r}).train(range(30)).close()")
    job.do(f"Job({place!r}, resume=True).train(range(20, 40), stores=False).close()")
    assert losses(place) == list(range(40))
    assert_sound(place)

    job.do(f"assert trialscope.create_trial({place!r}).tensor('loss').value(19) == 19")
    job.do(f"from trialscope._stores.folder import FolderStore; store = FolderStore({place!r})")
    job.do("at = 'index/000000000/'; assert [store.read(at + n)[:1] for n in store.names(at)] == [b'{'] * 20")
    for command in COMMANDS.values():
        assert '"problems":[]' in "".join(
            cluster.run("node2", *command, "verify", place, "--json").stdout.split()
        )
    source = f"""
        const trial = await (await import({str(BUILD / "js/node.js")!r})).openTrial({place!r});
        console.log((await trial.verify()).problems.length, (await trial.steps()).length);
    """
    assert cluster.run("node2", "node", "--input-type=module", "-e", source).stdout.split() == ["0", "40"]

    told = cluster.run("node2", *COMMANDS["node"], "info", place, status=2, DISK_STALE=1).stderr
    assert "stale file handle" in told
