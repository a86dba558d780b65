"""Real processes on the machines of a make-believe cluster, whose disk is tests/faults/disk_layer.c."""

import signal
import sys
from pathlib import Path

from support import BUILD, finish, run, start

from trialscope import create_trial
from trialscope.exceptions import MissingCollectionFiles

# It runs each line that it is given, and then says so. An import of boto3 would fail.
_OBEY = f"""
import sys
sys.modules["boto3"] = None if sys.argv[1] == "lean" else __import__("boto3")
sys.path.append({str(Path(__file__).parent)!r})
import numpy as np
import trialscope
from jobs import Job
from trialscope._upload import publisher, uploader
uploader._PAUSE_SECONDS = publisher._LOCK_CHECK_SECONDS = 0.1
for line in sys.stdin:
    try:
        exec(line)
        print(flush=True)
    except Exception as error:
        print(f"{{type(error).__name__}}: {{error}}", flush=True)
"""


class Process:
    def __init__(self, variables, has_boto3):
        self._process = start(sys.executable, "-c", _OBEY, "boto3" if has_boto3 else "lean", **variables)
        self.number = self._process.pid

    def begin(self, line):
        print(line, file=self._process.stdin, flush=True)
        return self

    def outcome(self):
        """The exception that the line raised, or ""."""
        return self._process.stdout.readline().removesuffix("\n")

    def do(self, line):
        assert self.begin(line).outcome() == ""
        return self

    def signal(self, number):
        self._process.send_signal(number)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def end(self, status=0):
        """Gives its warnings."""
        return finish(self._process, status).stderr


class Cluster:
    def __init__(self, root, has_boto3=False, **variables):
        self._has_boto3, self._processes = has_boto3, []
        self.variables = {"LD_PRELOAD": BUILD / "tests/disk_layer.so", "DISK_ROOT": root} | variables

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in self._processes:
            each.kill()

    def process(self, host, **variables):
        self._processes.append(Process(self.variables | {"DISK_HOST": host} | variables, self._has_boto3))
        return self._processes[-1]

    def run(self, host, *command, **options):
        return run(*command, **self.variables | {"DISK_HOST": host} | options)

    def upload(self, host, **options):
        return self.run(host, sys.executable, "-m", "trialscope", "upload", **options)


def losses(location, worker=None, **options):
    try:
        trial = create_trial(location, **options)
    except MissingCollectionFiles:
        return []
    return trial.series("loss", worker=worker)["value"].tolist() if trial.has_tensor("loss") else []


def assert_running_workers_keep_their_steps(cluster, address, hosts):
    """While a late worker resumes, and `upload` runs, beside one that has had its folder for some time."""
    early, late = cluster.process(hosts[0]), cluster.process(hosts[1])
    early.do(f"job = Job({address!r}, 0, 2, resume=True).train(range(3))")
    late.do(f"job = Job({address!r}, 1, 2, resume=True).train(range(3))")
    told = cluster.upload(hosts[2]).stdout
    assert f"worker_0 of {address} is still being recorded, by process {early.number} on {hosts[0]}." in told
    for each in (early, late):
        assert each.do("job.train(range(3, 6)).close()").end() == ""
    assert losses(address, "worker_0") == losses(address, "worker_1") == list(range(6))


def assert_a_suspended_worker_keeps_its_steps(cluster, address, spool):
    """It is silent on another machine, so it cannot be told from one that was killed."""
    job = cluster.process("node1").do(
        f"job = Job({address!r}).train(range(3)).train(range(3, 5), stores=False)"
    )
    job.signal(signal.SIGSTOP)
    assert f"process {job.number} on node1 may only be suspended" in cluster.upload("login").stdout
    assert losses(address) == list(range(5))
    job.signal(signal.SIGCONT)
    assert job.do("job.train(range(5, 8)).close()").end() == ""
    assert (losses(address), list(spool.iterdir())) == (list(range(8)), [])


def assert_a_killed_job_resumes_elsewhere(cluster, address, spool):
    for rank in range(2):
        cluster.process(f"node{rank}").do(f"job = Job({address!r}, {rank}, 2).train(range(5))").kill()
    opening = "job = Job({!r}, {}, 2, resume=True, offset=100)"
    workers = [cluster.process(f"node{2 + rank}").begin(opening.format(address, rank)) for rank in range(2)]
    assert [each.outcome() for each in workers] == ["", ""]
    for each in workers:
        assert each.do("job.train(range(3, 6)).close()").end() == ""
    for worker in ("worker_0", "worker_1"):
        assert losses(address, worker) == [0, 1, 2, 103, 104, 105]
        assert losses(address, worker, attempt=0) == list(range(5))
    assert list(spool.iterdir()) == []
