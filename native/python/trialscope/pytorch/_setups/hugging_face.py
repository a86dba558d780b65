"""Follows Hugging Face's Trainer for the loss that it logs, whether or not it was given our callback.

That is the workers' mean of the sum of what `training_step` returns. Neither the model's loss nor what
`backward` is called on is always the same: versions, subclasses and backends each scale them in their own
way. Callbacks are not told of it, so at their events it is read from the frame of the Trainer's loop.
"""

import functools
import inspect
import sys
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from enum import Enum, auto
from types import FrameType
from typing import Any

import torch
from torch import nn

from trialscope._arrays import measure_number
from trialscope._recorder.labels import LOSS, Label
from trialscope._recorder.recording import Recording
from trialscope._watcher.entries import Entry
from trialscope._watcher.states import StepEvent
from trialscope._watcher.step import Step
from trialscope._watcher.trainer_loss import TOKEN_SHARE, TRAINER_LOSS, TrainerLoss
from trialscope._watcher.watcher import Watcher
from trialscope.modes import ModeKeys
from trialscope.pytorch._listen import backward, saved_hooks
from trialscope.pytorch._listen.wrapping import Listeners, Target
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._names import entry_points, unwrapped
from trialscope.pytorch._tensors import plain
from trialscope.pytorch._unobserved import outside_graphs

_CALLBACKS = "transformers.trainer_callback"
_TERM = "tr_loss_step"  # the loop's name for what `training_step` returned
_EVALUATING = "observed_num_examples"  # a variable that only the loop of an evaluation has
_NO_LABEL = -100
_MEAN_REDUCTION = 1
_MOST_NODES = 16  # between a loss and the reduction that made it a number


def _around(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def call_event(handler: Any, event: str, args: Any, state: Any, *others: Any, **details: Any) -> Any:
        for listener in _listeners.all:
            listener(handler.model, event, args, state, details)
        return original(handler, event, args, state, *others, **details)

    return call_event


def _targets() -> Iterator[Target]:
    yield sys.modules[_CALLBACKS].CallbackHandler, "call_event", _around


_listeners: Listeners[Callable[[Any, str, Any, Any, Mapping[str, Any]], None]] = Listeners(_targets)


def _variables_beside(name: str) -> dict[str, Any]:
    """Those of the nearest caller that has a variable of this name, or none."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and name not in frame.f_code.co_varnames:
        frame = frame.f_back
    if frame is None:
        return {}
    variables = dict(view := frame.f_locals)
    if isinstance(view, dict):  # before Python 3.13 a copy, by which the frame would keep a batch alive
        view.clear()
    return variables


class _Reduction(Enum):
    MEAN = auto()
    RESCALED_SUM = auto()  # divided, and multiplied by the number of workers
    OTHER = auto()


def _multiplies_by(product: Any, count: int) -> bool:
    """And not by a loss scale or a weight. A factor is not unpacked if that would run the user's hooks."""
    if not hasattr(product, "_raw_saved_other") or saved_hooks.may_have_hook(product, "other"):
        return False
    factor = product._saved_other
    is_number = factor is not None and factor.device.type == "cpu" and factor.numel() == 1
    return is_number and factor.item() == count


def _reduction_of(loss: object, workers: int) -> _Reduction:
    """By its graph."""
    node, above = getattr(loss, "grad_fn", None), set[str]()
    for _ in range(_MOST_NODES):
        if node is None:
            break
        op, reduction = node.name().partition("Backward")[0], getattr(node, "_saved_reduction", None)
        if op == "Mean" or reduction == _MEAN_REDUCTION:
            return _Reduction.MEAN
        if op == "Sum" or reduction is not None:
            return _Reduction.RESCALED_SUM if above >= {"Mul", "Div"} else _Reduction.OTHER
        if op != "Mul" or _multiplies_by(node, workers):
            above.add(op)
        node = next((each for each, _ in node.next_functions if each is not None), None)
    return _Reduction.OTHER


def _is_weighted_by_tokens(trainer: Any, step: Step, reduction: _Reduction) -> bool:
    """Whether each worker has divided the sum over its own tokens by the count of all the workers'.

    Many models and loss functions take that count and make no use of it, and a subclass may divide by itself.
    """
    parallelism = getattr(trainer.accelerator, "parallelism_config", None)
    if (
        trainer.args.world_size == 1
        or not getattr(trainer.args, "average_tokens_across_devices", False)
        or getattr(parallelism, "non_data_parallel_size", 1) > 1
        or getattr(trainer, "get_tp_size", lambda: 1)() > 1
    ):
        return False
    if trainer.compute_loss_func is None and trainer.label_smoother is not None:
        return "num_items_in_batch" in inspect.signature(trainer.label_smoother).parameters
    if reduction is not _Reduction.OTHER:
        return reduction is _Reduction.RESCALED_SUM
    return trainer.compute_loss_func is not None or step.sums_model_losses


def _count_tokens(trainer: Any, batch: Mapping[str, torch.Tensor]) -> torch.Tensor:
    """As the Trainer does, whose older versions also count the label that a causal model shifts away."""
    labels = batch["labels"]
    if (is_shifted := getattr(trainer, "_loss_shifts_labels", None)) is not None:
        labels = batch.get("shift_labels", labels[..., 1:] if is_shifted else labels)
    return labels.ne(_NO_LABEL).sum()


def _token_share(loop: Mapping[str, Any], step: Step, reduction: _Reduction) -> torch.Tensor | None:
    trainer, total, batches = loop["self"], loop.get("num_items_in_batch"), loop.get("batch_samples")
    if total is None or not batches or not _is_weighted_by_tokens(trainer, step, reduction):
        return None
    if not all(isinstance(each.get("labels"), torch.Tensor) for each in batches):
        return None
    own = torch.stack([_count_tokens(trainer, each) for each in batches]).sum()
    return own / torch.as_tensor(total).to(own.device).clamp(min=1)


class TrainerFollower:
    def __init__(self, model: nn.Module, watcher: Watcher, measurer: Measurer, recording: Recording) -> None:
        self._models = {unwrapped(each) for each in entry_points(model)}
        self._watcher, self._timeline, self._measurer = watcher, watcher.timeline, measurer
        self._listener = outside_graphs(recording, self._on_event)
        self._of_backward = backward.BackwardListener(
            outside_graphs(recording, self._note_backward), lambda _: None
        )
        self._is_ours: weakref.WeakKeyDictionary[nn.Module, bool] = weakref.WeakKeyDictionary()
        self._sum: torch.Tensor | None = None  # of the step's batches so far
        self._is_summed = False
        self._reduction = _Reduction.OTHER  # of the latest backward pass's loss
        self._workers = 1  # of the Trainer
        self._unlogged_steps = 0

    def connect(self, leaving: ExitStack) -> None:
        """It may be called again, in case the script has imported the Trainer since."""
        if _CALLBACKS in sys.modules and self._listener not in _listeners.all:
            leaving.enter_context(_listeners.including(self._listener))
            leaving.enter_context(backward.listeners.including(self._of_backward))
            leaving.enter_context(saved_hooks.listeners.including(self))

    def before_pass(self) -> None:
        """Of the calls that one batch of an evaluation takes, as in DPO, only the last gets a loss."""
        step = self._timeline.latest
        if step is not None and step.mode is ModeKeys.EVAL and self._listener in _listeners.all:
            trainer = _variables_beside(_EVALUATING).get("self")
            if step.trainer_loss is None and self._is_watched(getattr(trainer, "model", None)):
                step.trainer_loss = TrainerLoss()

    def _on_event(self, model: Any, event: str, args: Any, state: Any, details: Mapping[str, Any]) -> None:
        if not self._is_watched(model):
            return
        self._workers = args.world_size
        if event == "on_train_begin":
            self._sum, self._is_summed, self._unlogged_steps = None, False, 0
        elif event == "on_step_begin":
            if _variables_beside(_TERM):  # so that a step which is cut short has no part of a loss
                self._timeline.for_inference().trainer_loss = TrainerLoss()
        elif event == "on_substep_end":
            self._add_batch(_variables_beside(_TERM))
        elif event == "on_pre_optimizer_step":
            self._sum_up(args, state)
        elif event == "on_step_end":
            self._sum_up(args, state)
            self._sum, self._is_summed, self._unlogged_steps = None, False, self._unlogged_steps + 1
            self._watcher.updates.on_update_by_hand()  # if no optimizer was seen to step
        elif event == "on_log":
            self._note_log(details.get("logs") or {})
        elif event == "on_prediction_step":
            self._note_evaluation(_variables_beside(_EVALUATING).get("losses"))

    def _is_watched(self, model: object) -> bool:
        """What is watched may be a part of the Trainer's model, or hold it."""
        if not isinstance(model, nn.Module):
            return False
        if model not in self._is_ours:
            self._is_ours[model] = not self._models.isdisjoint(model.modules()) or any(
                unwrapped(model) in each.modules() for each in self._models
            )
        return self._is_ours[model]

    def _note_backward(self, call: backward.BackwardCall) -> None:
        if self._workers > 1:
            self._reduction = _reduction_of(next(iter(call.roots), None), self._workers)

    def _add_batch(self, loop: Mapping[str, Any]) -> None:
        if isinstance(given := loop.get(_TERM), torch.Tensor) and (term := plain(given)) is not None:
            self._sum = term.float() if self._sum is None else self._sum + term

    def _sum_up(self, args: Any, state: Any) -> None:
        """Before the update if the Trainer tells of it, so that a device is not waited for once more."""
        if self._is_summed:
            return
        self._is_summed = True
        self._add_batch(loop := _variables_beside(_TERM))
        step = self._timeline.training if self._timeline.has_begun_training else self._timeline.updated
        if step is None or self._sum is None:
            return
        share = _token_share(loop, step, self._reduction)
        step.trainer_loss = TrainerLoss(
            term=self._measured(self._sum, LOSS),
            share=None if share is None else self._measured(share, TOKEN_SHARE),
            workers=self._workers,
            is_logged_alone=args.logging_strategy == "steps" and state.logging_steps == 1,
        )
        step.advance(StepEvent.OBSERVATION)

    def _note_log(self, logs: Mapping[str, Any]) -> None:
        """A subclass may log a loss of its own too, which comes with no learning rate."""
        if "loss" not in logs or "learning_rate" not in logs:
            return
        step, steps, self._unlogged_steps = self._timeline.updated, self._unlogged_steps, 0
        if step is None or (loss := step.trainer_loss) is None:
            return
        if steps == 1 or (steps > 1 and not loss.is_logged_alone):
            loss.logged = Entry(TRAINER_LOSS, measure_number(float(logs["loss"])))
            step.advance(StepEvent.OBSERVATION)

    def _note_evaluation(self, losses: object) -> None:
        """The Trainer has gathered one for each example of every worker's batch."""
        step = self._timeline.latest
        gathered = plain(losses) if isinstance(losses, torch.Tensor) and losses.numel() else None
        if step is not None and step.mode is ModeKeys.EVAL and gathered is not None:
            step.trainer_loss = TrainerLoss(self._measured(gathered.float().mean(), LOSS))
            step.advance(StepEvent.OBSERVATION)

    def _measured(self, number: torch.Tensor, label: Label) -> Entry:
        self._measurer.measure(number, entry := Entry(label))
        return entry
