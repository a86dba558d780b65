"""The marker of a run's end."""

import os
from pathlib import Path

from trialscope._native import END_MARKER
from trialscope._paths import PathLike, is_on_s3, location_of
from trialscope._values import is_disabled

END_OF_JOB_FILENAME = END_MARKER


def has_training_ended(trial_prefix: PathLike) -> bool:
    location = location_of(trial_prefix, "trial_prefix")
    if is_on_s3(location):
        from trialscope._stores.s3 import S3Store

        return S3Store(location).has(END_MARKER)
    return os.path.exists(os.path.join(location, END_MARKER))


def training_has_ended(trial_prefix: PathLike) -> None:
    """Marks the run as ended. Hooks do that themselves; this is for a trial made with `FileWriter`."""
    location = location_of(trial_prefix, "trial_prefix")
    if is_disabled():
        return
    if is_on_s3(location):
        from trialscope._stores.s3 import S3Store

        S3Store(location).put(END_MARKER, b"")
    else:
        Path(location).mkdir(parents=True, exist_ok=True)
        Path(location, END_MARKER).touch()
