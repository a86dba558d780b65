"""How many threads TensorFlow and XLA start, unless they are told otherwise."""

import functools
import os


@functools.cache
def processor_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
