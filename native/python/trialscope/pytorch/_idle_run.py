"""What `watch` returns on a PyTorch that is too old, where the real one cannot even be imported."""

from collections.abc import Mapping

from trialscope._paths import PathLike
from trialscope._watcher.options import Options
from trialscope._watcher.run import BaseRun


class IdleRun(BaseRun):
    def __init__(self, out_dir: PathLike | None, options: Options) -> None:
        super().__init__(out_dir or "runs", options)

    def log(self, values: Mapping[str, object] | None = None, /, **named: object) -> None: ...
    def set_batch(self, batch: object) -> None: ...
    def flush(self) -> None: ...
    def _log_loss(self, *_: object) -> None: ...
