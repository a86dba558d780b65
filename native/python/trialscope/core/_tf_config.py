"""Which worker this process is, by TF_CONFIG, under smdebug's names: chief_0, worker_0, worker_1..."""

import json
import os

from trialscope._recording import Worker
from trialscope.core._array_hook import horovod_worker
from trialscope.exceptions import SMDebugValueError


class _BesideChief(Worker):
    """The chief has the rank 0, and the workers are numbered from 0 after it."""

    @property
    def name(self) -> str:
        return f"worker_{self.rank - 1}" if self.rank > 0 else "chief_0"


class _Bystander(Worker):
    @property
    def name(self) -> str:
        return "none"


def tensorflow_worker() -> Worker:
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
