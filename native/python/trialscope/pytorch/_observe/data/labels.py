"""The labels that each backward pass learns from, and how much the model's outputs say of them.

They are read from the loss's node in the autograd graph, so a loop needs no DataLoader.
"""

import operator
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from trialscope._observations.log import Observation
from trialscope.pytorch._listen import saved_hooks
from trialscope.pytorch._listen.backward import BackwardCall
from trialscope.pytorch._observe.scene import Scene
from trialscope.pytorch._observe.witness import Witness
from trialscope.pytorch._tensors import is_ordinary, to_numpy

_MOST_NODES, _MOST_ROWS, _MOST_LISTED = 16, 256, 64
_MOST_CLASSES = 1024
_MOST_IN_LOOK, _MOST_IF_MIXED = 12, 4
_LATER_SORTED = 24  # passes that are read between looks, while each batch has had one class
_LOSSES = {
    "NllLossBackward0": "nll_loss",
    "BinaryCrossEntropyBackward0": "binary_cross_entropy",
    "BinaryCrossEntropyWithLogitsBackward0": "binary_cross_entropy_with_logits",
    "MseLossBackward0": "mse_loss",
}
_ARITHMETIC = ("Add", "Mul", "Div", "Mean", "Sum", "ToCopy", "View", "Squeeze", "Clone")
_LEAST_PROBABILITY = 1e-12


@dataclass(kw_only=True)
class Labels(Observation):
    """Of a pass with one loss function, from a sample of its rows."""

    kind = "labels"
    op: str
    updates: int  # of the model, so far
    examples: int
    classes: int | None = None  # that the model has
    counts: list[tuple[int, int]] | None = None  # of the commonest classes, the commonest first
    changes: int | None = None  # of class, from a row to the next
    variance: float | None = None  # of real targets, about each column's mean
    loss: float = 0  # the mean, unweighted
    mismatched_loss: float = 0  # the same, if each output were scored against every row's label


def _only_loss(roots: tuple[Any, ...]) -> Any:
    waiting, found = [getattr(each, "grad_fn", None) for each in roots], []
    for _ in range(_MOST_NODES):
        if waiting and (node := waiting.pop(0)) is not None:
            if (name := type(node).__name__) in _LOSSES:
                found.append(node)
            elif name.startswith(_ARITHMETIC) and not name.startswith("Addmm"):
                waiting += [each for each, _ in node.next_functions]
    return found[0] if len(found) == 1 else None


def _saved(node: Any, name: str) -> torch.Tensor | None:
    """Unpacking through a hook would run a checkpoint again. One that was freed or changed raises."""
    try:
        if saved_hooks.may_have_hook(node, name):
            return None
        tensor: torch.Tensor = getattr(node, f"_saved_{name}")
    except RuntimeError:
        return None
    return (
        tensor.detach()
        if is_ordinary(tensor) and tensor.dim() and tensor.numel() and not tensor.is_meta
        else None
    )


def _array(tensor: torch.Tensor) -> NDArray[np.float64]:
    return np.asarray(to_numpy(tensor.float()), np.float64)


def _count(facts: Labels, labels: list[int], classes: int) -> None:
    facts.examples, facts.classes = len(labels), classes
    facts.changes = sum(map(operator.ne, labels, labels[1:]))
    # A vocabulary's tokens would give the text away, and so would the order of any labels.
    if classes <= _MOST_CLASSES or facts.changes <= 1:
        facts.counts = Counter(sorted(labels)).most_common(_MOST_LISTED)


def _of_classes(facts: Labels, outputs: torch.Tensor, targets: torch.Tensor, ignored: int) -> bool:
    rows = {row: label for row, label in enumerate(targets.tolist()) if label >= 0 and label != ignored}
    if outputs.dim() != 2 or not (labels := list(rows.values())):
        return False
    scores = _array(outputs[:, labels])[list(rows)]  # each row's, for each row's label
    _count(facts, labels, outputs.shape[1])
    facts.loss, facts.mismatched_loss = -float(scores.diagonal().mean()), -float(scores.mean())
    return True


def _of_two_classes(facts: Labels, outputs: torch.Tensor, targets: torch.Tensor) -> bool:
    if targets.numel() != len(targets) or set(labels := _array(targets).ravel()) - {0, 1}:
        return False
    given = _array(outputs).ravel()
    if facts.op == "binary_cross_entropy":
        if_one, if_zero = -np.log(np.maximum([given, 1 - given], _LEAST_PROBABILITY))
    else:
        if_one, if_zero = np.logaddexp(0, -given), np.logaddexp(0, given)
    _count(facts, labels.astype(int).tolist(), 2)
    facts.loss = float(np.where(labels, if_one, if_zero).mean())
    facts.mismatched_loss = float(labels.mean() * if_one.mean() + (1 - labels.mean()) * if_zero.mean())
    return True


def _of_real_targets(facts: Labels, outputs: torch.Tensor, targets: torch.Tensor) -> bool:
    if outputs.shape != targets.shape or len(targets) < 2 or targets[0].numel() > _MOST_LISTED:
        return False
    given, wanted = _array(outputs), _array(targets)
    facts.variance, facts.loss = float(wanted.var(0, ddof=1).mean()), float(np.square(given - wanted).mean())
    facts.mismatched_loss = float((given.var(0) + wanted.var(0) + (given - wanted).mean(0) ** 2).mean())
    return True


def _labels_at(node: Any, updates: int) -> Labels | None:
    outputs, targets = _saved(node, "self"), _saved(node, "target")
    if outputs is None or targets is None or len(outputs) != len(targets):
        return None
    rows = slice(None, None, -(-len(targets) // _MOST_ROWS))
    outputs, targets = outputs[rows], targets[rows]
    facts = Labels(op=_LOSSES[type(node).__name__], updates=updates, examples=len(targets))
    with np.errstate(all="ignore"):
        if facts.op == "nll_loss":
            is_read = _of_classes(facts, outputs, targets, node._saved_ignore_index)
        else:
            is_read = (_of_real_targets if facts.op == "mse_loss" else _of_two_classes)(
                facts, outputs, targets
            )
    return facts if is_read else None


class LabelWitness(Witness):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._in_look = self._passes = self._next_read = self._later = 0
        self._is_sorted = True  # so far

    def on_look(self) -> None:
        self._in_look = 0

    def connect(self, leaving: ExitStack) -> None:
        leaving.enter_context(saved_hooks.listeners.including(self))

    def before_backward(self, call: BackwardCall) -> None:
        self._passes += 1
        if self.scene.looks.is_on and self._in_look < (_MOST_IN_LOOK if self._is_sorted else _MOST_IF_MIXED):
            self._in_look += 1
        elif self.is_following and self._passes >= self._next_read:
            self._later += 1
        else:
            return
        self._next_read = self._passes * 5 // 4
        node = _only_loss(call.roots)
        facts = None if node is None else _labels_at(node, self.scene.looks.updates)
        if facts is not None:
            self.scene.note(self.scene.located(facts) if self._is_sorted else facts)
        self._is_sorted &= facts is not None and facts.changes in (0, 1) and facts.examples > 1
        self.is_following = self._is_sorted and self._later < _LATER_SORTED
