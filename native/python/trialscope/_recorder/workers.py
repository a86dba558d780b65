"""Which of a job's workers this process is."""

import json
import os
import sys
from typing import NamedTuple

from trialscope.exceptions import SMDebugValueError


class Worker(NamedTuple):
    rank: int = 0
    world_size: int = 1

    @property
    def name(self) -> str:
        return f"worker_{self.rank}"


class _BesideChief(Worker):
    """The chief has the rank 0, and the workers are numbered from 0 after it."""

    @property
    def name(self) -> str:
        return f"worker_{self.rank - 1}" if self.rank > 0 else "chief_0"


class _Bystander(Worker):
    @property
    def name(self) -> str:
        return "none"


def store_key(subject: str, *parts: object) -> str:
    """In the store that the workers share. torchrun's outlives them, so each restart has keys of its own."""
    restarts = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    return "/".join(map(str, ("trialscope", subject, restarts, *parts)))


def horovod_worker() -> Worker:
    """From Horovod, if it has started; or else from what its launcher sets."""
    for module in ("horovod.tensorflow", "horovod.mxnet"):
        horovod = sys.modules.get(module)
        if horovod is not None and horovod.is_initialized():
            return Worker(horovod.rank(), horovod.size())
    return Worker(int(os.environ.get("HOROVOD_RANK", 0)), int(os.environ.get("HOROVOD_SIZE", 1)))


def tensorflow_worker() -> Worker:
    """By TF_CONFIG, under smdebug's names: chief_0, worker_0, worker_1..."""
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        if not config.get("cluster"):
            return horovod_worker()
        cluster, kind, index = config["cluster"], config["task"]["type"], int(config["task"].get("index", 0))
        chiefs, workers = (
            len(cluster.get("chief") or cluster.get("master", ())),
            len(cluster.get("worker", ())),
        )
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise SMDebugValueError(
            f"TF_CONFIG cannot be read ({error!r}). "
            'It must be JSON, with a "cluster" and a "task" that has a "type".'
        ) from None
    if kind not in ("chief", "master", "worker"):
        return _Bystander(-1)
    return (_BesideChief if chiefs else Worker)(index + chiefs * (kind == "worker"), chiefs + workers)
