"""A folder for a run that was given none, which all of its workers come to."""

import itertools
import os
import re
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from trialscope._recorder.workers import Worker, store_key

RUNS = "runs"
_agreements = itertools.count()  # workers match their runs by order


def numbered(folder: str) -> Iterator[str]:
    yield folder
    yield from (f"{folder}-{number}" for number in itertools.count(2))


def has_worker(folder: str, worker: Worker) -> bool:
    return os.path.lexists(os.path.join(folder, "digest", "workers", worker.name))


def shown(folder: str) -> str:
    """From the working folder, if it lies in that."""
    with suppress(ValueError, OSError):
        return str(Path(folder).relative_to(Path.cwd()))
    return folder


def _script_name() -> str:
    path = Path(getattr(sys.modules.get("__main__"), "__file__", None) or (sys.argv or [""])[0])
    name = path.parent.name if path.stem == "__main__" else path.stem
    is_typed = not name or name.startswith(("-", "<", "ipykernel"))
    return "run" if is_typed else re.sub(r"[^\w.-]", "_", name)


def _claim(stem: str) -> str:
    """By making it, since jobs may start in the same second. The writer reports one that cannot be made."""
    names = numbered(f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}")
    while True:
        folder = next(names)
        try:
            os.makedirs(folder)
        except OSError:
            if os.path.lexists(folder):
                continue
        return folder


def _agree(store: Any, choose: Callable[[], str]) -> str:
    """The first to come chooses, so none waits for a worker that is late or is not watched."""
    key = store_key("folder", next(_agreements))
    if store.add(f"{key}/comers", 1) == 1:
        store.set(key, os.fsencode(choose()))
    return os.fsdecode(store.get(key))


def _job_name() -> str:
    """What the workers of a job have in common."""
    if job := os.environ.get("SLURM_JOB_ID"):
        return job
    cluster = re.findall(r"[\w.-]+:\d+", os.environ.get("TF_CONFIG", ""))
    return str(zlib.crc32(" ".join(sorted(cluster)).encode()) if cluster else os.getppid())


def new_folder(parent: str, worker: Worker, find_store: Callable[[], Any]) -> str:
    """Within `parent`. `find_store` gives a key-value store that the workers share, or None."""
    stem = os.path.join(os.path.abspath(parent), _script_name())
    if worker.world_size == 1:
        return _claim(stem)
    with suppress(RuntimeError):  # the store has failed
        if (store := find_store()) is not None:
            return os.path.join(os.path.dirname(stem), _agree(store, lambda: os.path.basename(_claim(stem))))
    return next(each for each in numbered(f"{stem}-job{_job_name()}") if not has_worker(each, worker))
