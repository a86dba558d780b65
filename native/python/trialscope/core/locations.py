"""Where a step's files lie in a trial."""

import os

from trialscope import _native
from trialscope._paths import TENSORBOARD_FOLDER, PathLike
from trialscope.core.config_constants import DEFAULT_WORKER_NAME
from trialscope.exceptions import SMDebugValueError
from trialscope.modes import ModeKeys


def _step_paths(step: int, worker: str) -> tuple[str, str]:
    try:
        return _native.step_paths(step, worker)
    except _native.Error as error:
        raise SMDebugValueError(error.args[1]) from None


class TensorFileLocation:
    def __init__(self, step_num: int, worker_name: str) -> None:
        self.step_num = int(step_num)
        self.worker_name = worker_name

    def get_filename(self) -> str:
        return os.path.basename(_step_paths(self.step_num, self.worker_name)[0])

    def get_file_location(self, trial_dir: PathLike = "") -> str:
        return os.path.join(trial_dir, _step_paths(self.step_num, self.worker_name)[0])

    @staticmethod
    def get_step_dir_path(trial_dir: PathLike, step_num: int) -> str:
        return os.path.dirname(TensorFileLocation(step_num, DEFAULT_WORKER_NAME).get_file_location(trial_dir))


class TensorboardFileLocation:
    def __init__(self, step_num: int, worker_name: str, mode: ModeKeys = ModeKeys.GLOBAL) -> None:
        self.step_num = int(step_num)
        self.worker_name = worker_name
        self.mode = mode

    def get_file_location(self, base_dir: PathLike = "") -> str:
        name = TensorFileLocation(self.step_num, self.worker_name).get_filename()
        return os.path.join(base_dir or TENSORBOARD_FOLDER, self.mode.name, name)


class IndexFileLocationUtils:
    @staticmethod
    def get_index_key_for_step(trial_prefix: PathLike, step_num: int, worker_name: str) -> str:
        return os.path.join(trial_prefix, _step_paths(step_num, worker_name)[1])

    @staticmethod
    def get_index_prefix_for_step(step_num: int) -> str:
        return os.path.basename(os.path.dirname(_step_paths(step_num, DEFAULT_WORKER_NAME)[1]))

    @staticmethod
    def parse_step_from_index_file_name(index_file_name: str) -> int:
        return int(os.path.basename(index_file_name).partition("_")[0])
