"""The marker of a run's end."""

import os
from pathlib import Path

from trialscope._paths import PathLike, local_folder
from trialscope._recording import is_disabled

END_OF_JOB_FILENAME = "training_job_end.ts"


def has_training_ended(trial_prefix: PathLike) -> bool:
    return os.path.exists(os.path.join(local_folder(trial_prefix, "trial_prefix"), END_OF_JOB_FILENAME))


def training_has_ended(trial_prefix: PathLike) -> None:
    """Marks the run as ended. Hooks do that themselves; this is for a trial made with `FileWriter`."""
    folder = Path(local_folder(trial_prefix, "trial_prefix"))
    if not is_disabled():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / END_OF_JOB_FILENAME).touch()
