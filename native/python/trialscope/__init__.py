"""Records the tensors of a training run, and reads them back. Importing this imports no framework."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterable, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypedDict, cast, overload

from trialscope import _native
from trialscope.core.collection import Collection, CollectionKeys
from trialscope.core.reduction_config import ReductionConfig
from trialscope.core.save_config import SaveConfig, SaveConfigMode
from trialscope.exceptions import SMDebugRuntimeError
from trialscope.modes import ModeKeys

if TYPE_CHECKING:
    import torch
    from typing_extensions import Unpack

    from trialscope._checks import RuleChoice
    from trialscope._notebook import Viewer
    from trialscope.keras._watch import Run as KerasRun
    from trialscope.pytorch._trace.replay import Replay
    from trialscope.pytorch._watch.run import Run
    from trialscope.trials import create_trial, list_runs

__all__ = [
    "Collection",
    "CollectionKeys",
    "ModeKeys",
    "ReductionConfig",
    "SaveConfig",
    "SaveConfigMode",
    "create_trial",
    "list_runs",
    "modes",
    "replay",
    "show",
    "watch",
]
__version__ = _native.VERSION

# As in smdebug, `modes` is the enum. The module of that name is imported by now, and will not replace it.
modes = ModeKeys

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """These need numpy, and the command starts sooner without it."""
        if name not in ("create_trial", "list_runs", "trials"):
            raise AttributeError(f"module 'trialscope' has no attribute {name!r}")
        trials = importlib.import_module("trialscope.trials")
        return trials if name == "trials" else getattr(trials, name)


class _WatchOptions(TypedDict, total=False):
    config: object
    every: int
    include: str | Sequence[str] | None
    exclude: str | Sequence[str] | None
    activations: bool | None
    trace: bool
    evidence_bytes: int
    max_bytes: int | None
    sync: bool
    resume: bool
    start_step: int | None
    on_error: Literal["warn", "raise"]
    stop_on: RuleChoice | Iterable[RuleChoice]


class _KerasModel(Protocol):
    def fit(self, *args: Any, **kwargs: Any) -> Any: ...
    def compute_loss(self, *args: Any, **kwargs: Any) -> Any: ...


@overload
def watch(
    model: _KerasModel, out_dir: str | PathLike[str] | None = None, **options: Unpack[_WatchOptions]
) -> KerasRun: ...
@overload
def watch(
    model: torch.nn.Module,
    out_dir: str | PathLike[str] | None = None,
    *,
    optimizer: torch.optim.Optimizer | Iterable[torch.optim.Optimizer] | None = None,
    **options: Unpack[_WatchOptions],
) -> Run: ...
def watch(
    model: torch.nn.Module | _KerasModel,
    out_dir: str | PathLike[str] | None = None,
    *,
    optimizer: torch.optim.Optimizer | Iterable[torch.optim.Optimizer] | None = None,
    config: object = None,
    every: int = 1,
    include: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
    activations: bool | None = None,
    trace: bool = True,
    evidence_bytes: int = 128 << 20,
    max_bytes: int | None = None,
    sync: bool = False,
    resume: bool = False,
    start_step: int | None = None,
    on_error: Literal["warn", "raise"] = "warn",
    stop_on: RuleChoice | Iterable[RuleChoice] = (),
) -> Run | KerasRun:
    """Records statistics and a histogram of every weight, gradient and activation, at every step.

    Args:
        model: A PyTorch module, plain or wrapped by DDP, FSDP or `torch.compile`; or a Keras model.
        out_dir: The trial's folder, or an s3:// address. All workers give the same one. By default it is a
            new one in runs/, which is named for the script and the time.
        optimizer: One or several. By default they are found. Without any, each backward pass ends a step.
        config: The run's hyperparameters: a dict, a Namespace, a dataclass, or the like. The optimizer's
            settings and the command line's options join them. What looks like a secret is masked.
        every: Record one step in this many. What `log` is given is kept at every step.
        include: Record only the tensors in whose names one of these regular expressions finds a match.
        exclude: Leave out those that one of these finds.
        activations: None records them except in compiled code; True there too, which may change its
            rounding; False never.
        trace: Run a step that makes a NaN or an infinity again, to name the op and the line at fault.
        evidence_bytes: The most to store of that step's tensors, and again for `replay`.
        max_bytes: The most disk that the trial's stored values may take. Statistics go on beyond it.
        sync: Sync each step to the disk, in the background, so that it survives a power cut.
        resume: Carry on with the trial that is in `out_dir`, if there is one.
        start_step: The optimizer steps already taken. By default 0, or those in the trial.
        on_error: Whether a failure to record gives one warning, or raises `RecordingError`.
        stop_on: Rules, as `Trial.check` takes them. When one fires, every worker raises `RunStopped`.
    """
    from trialscope._watcher.options import Options

    options = Options(
        config=config,
        every=every,
        include=include,
        exclude=exclude,
        activations=activations,
        trace=trace,
        evidence_bytes=evidence_bytes,
        max_bytes=max_bytes,
        sync=sync,
        resume=resume,
        start_step=start_step,
        on_error=on_error,
        stop_on=stop_on,
    )
    keras = sys.modules.get("keras")
    if keras is not None and isinstance(model, keras.Model):  # which on PyTorch's back end is a module too
        from trialscope.keras._watch import Run as KerasRun

        return KerasRun(model, out_dir, options)
    from trialscope.pytorch._idle_run import IdleRun
    from trialscope.pytorch._versions import check_version

    if not check_version(on_error):
        return cast("Run", IdleRun(out_dir, options))
    from trialscope.pytorch._watch.run import Run

    return Run(cast("torch.nn.Module", model), out_dir, optimizer, options)


def replay(
    model: torch.nn.Module,
    out_dir: str | PathLike[str],
    *,
    step: int | None = None,
    worker: str | None = None,
) -> Replay:
    """Gives the model the weights and buffers that it had at the step that failed.

    Run the step within `with trialscope.replay(...) as step:`, from `step.args` and `step.kwargs` or from
    `step.batch`. The op that was at fault raises `NonFiniteValue`, so a debugger stops there.

    Args:
        model: One like that which was watched. Its weights are overwritten.
        out_dir: The trial: a folder, an archive, a URL or an s3:// address.
        step: A global step. By default, that of the first finding of `check` that has one stored.
        worker: Whose step, if several workers stored it.
    """
    from trialscope.pytorch._versions import refusal

    if (message := refusal()) is not None:
        raise SMDebugRuntimeError(message)
    from trialscope.pytorch._trace.replay import Replay

    return Replay(model, out_dir, step, worker)


def show(
    path: str | PathLike[str],
    *,
    tensor: str | None = None,
    step: int | None = None,
    mode: ModeKeys | str | None = None,
    height: int = 720,
) -> Viewer:
    """The viewer as a notebook's widget, which follows a running job. It needs anywidget.

    Args:
        path: A trial, a folder of them, an archive or an s3:// address, as the kernel sees it.
        tensor: The one to open on. This, `step` and `mode` are also traits, which follow the selection.
        height: In pixels.
    """
    from trialscope._notebook import Viewer

    return Viewer(path, tensor=tensor, step=step, mode=mode, height=height)
