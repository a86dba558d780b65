"""A hook's step numbers, kept beside the checkpoints so that a restarted job carries on from them."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any

from trialscope._paths import write_whole
from trialscope._position import Position
from trialscope._values import mode_of, whole_number
from trialscope.core import config_constants as constants
from trialscope.core.json_config import folder_named_by
from trialscope.exceptions import SMDebugValueError
from trialscope.modes import ModeKeys

_FILE_NAME = "metadata.json"


class StateStore:
    def __init__(self, checkpoint_folder: str) -> None:
        self._folder = os.path.abspath(checkpoint_folder)
        self._path = os.path.join(self._folder, _FILE_NAME)
        self._checkpoints = self._list_checkpoints()
        self._states: list[dict[str, Any]] = []
        self._training_run = 0
        self.position: Position | None = None  # that of the last checkpoint
        self.last_saved_step: int | None = None
        if os.path.exists(self._path):
            self._load()

    @classmethod
    def from_environment(cls) -> "StateStore | None":
        folder = folder_named_by(
            constants.CHECKPOINT_CONFIG_FILE_PATH_ENV_VAR, constants.DEFAULT_CHECKPOINT_CONFIG_FILE
        )
        return None if folder is None else cls(folder)

    def save_if_checkpointed(self, position: Position, last_saved_step: int | None) -> None:
        checkpoints = self._list_checkpoints()
        if checkpoints == self._checkpoints or not checkpoints:
            return
        self._checkpoints = checkpoints
        in_mode = {mode.name: count - 1 for mode, count in position.next_in_mode.items() if count > 0}
        state = {
            "training-run": self._training_run,
            "latest-global-step-saved": last_saved_step,
            "latest-global-step-seen": position.next_step - 1,
            "latest-mode-step": in_mode | {ModeKeys.GLOBAL.name: position.next_step - 1},
        }
        self._states.append(state)
        write_whole(self._path, json.dumps(self._states))

    def _load(self) -> None:
        try:
            self._states = json.loads(Path(self._path).read_bytes())
            if self._states == []:
                return
            last = self._states[-1]
            self._training_run = last["training-run"] + 1
            self.last_saved_step = last["latest-global-step-saved"]
            self.position = Position(whole_number(last["latest-global-step-seen"], "The last step", -1) + 1)
            for mode, step in last["latest-mode-step"].items():
                self.position.next_in_mode[mode_of(mode)] = whole_number(step, "A mode's step", -1) + 1
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise SMDebugValueError(
                f"{self._path} is not a hook's saved state ({error!r}). "
                "Restore it, or delete it to count from step 0."
            ) from None

    def _list_checkpoints(self) -> dict[str, tuple[int, int]]:
        """By time as well as size, since a checkpoint that replaces another is usually as large."""
        found = {}
        for folder, _, names in os.walk(self._folder):
            for name in names:
                if not name.startswith(_FILE_NAME) and "sagemaker-uploaded" not in name:
                    with contextlib.suppress(FileNotFoundError):
                        facts = os.stat(path := os.path.join(folder, name))
                        found[path] = facts.st_size, facts.st_mtime_ns
        return found
