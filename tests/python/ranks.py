"""Runs a function on each rank of a job, as torchrun would. They are forks, so nothing is imported again."""

import multiprocessing
import os
import socket
import sys
import traceback

from support import ENVIRONMENT

_PATIENCE = 600  # seconds


def on_ranks(work, *arguments, count=2):
    """Gives what each rank returned. `work` makes the process group, or leaves that to its library."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    job = {"WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    context = multiprocessing.get_context("fork")
    outcomes = context.Queue()
    ranks = [
        context.Process(target=_run, args=(rank, job, outcomes, work, arguments)) for rank in range(count)
    ]
    for each in ranks:
        each.start()
    results = {}
    try:
        while len(results) < count:
            rank, result, failure = outcomes.get(timeout=_PATIENCE)
            assert failure is None, f"Rank {rank} failed:\n{failure}"
            results[rank] = result
        for each in ranks:
            each.join(_PATIENCE)
    finally:
        for each in ranks:
            each.kill()
    return [results[rank] for rank in range(count)]


def _run(rank, job, outcomes, work, arguments):
    variables = ENVIRONMENT | job | {"RANK": rank, "LOCAL_RANK": rank}
    os.environ.update({name: str(value) for name, value in variables.items()})
    if (
        accelerate := sys.modules.get("accelerate.state")
    ) is not None:  # which an earlier test may have set up
        accelerate.AcceleratorState._reset_state(reset_partial_state=True)
        accelerate.GradientState._reset_state()
    try:
        outcomes.put((rank, work(*arguments), None))
    except BaseException:
        outcomes.put((rank, None, traceback.format_exc()))
