"""What no worker has alone of a split model: the gradients' norm, and the sums of partial tensors.

Each worker posts its share before an update and collects the sums after it, by when the others have posted.
"""

import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.optim import Optimizer

from trialscope import _native
from trialscope._arrays import global_norm, to_native
from trialscope._recorder.labels import LOSS, Label
from trialscope._recorder.recording import Recording, note_shards
from trialscope._watcher.entries import Entry
from trialscope._watcher.step import Step
from trialscope.modes import ModeKeys
from trialscope.pytorch._dtensors import Term, is_partial, term_of
from trialscope.pytorch._measurer import Measurer, unscaled
from trialscope.pytorch._names import Inventory, model_name, parameter_ids
from trialscope.pytorch._sharding.exchange import Exchange, Sums
from trialscope.pytorch._sharding.layout import Layout, Stages
from trialscope.pytorch._tensors import to_numpy

# Of all the workers' partial gradients, such as those of norms under sequence parallelism, once summed.
# A TCPStore drops a client that sets a value of over 8 MiB, and the job needs that connection.
_MOST_SUMMED_ELEMENTS = 1 << 19
_MOST_SPREAD = 0.01  # among replicas' squares, as a share of the whole model's


def note_partial(recording: Recording, label: Label) -> None:
    is_logged = label.role in ("loss", "metric")
    recording.note_omission(
        "partial_value" if is_logged else "partial_tensor",
        f"Partial DTensors such as {label.name} are not recorded, since a worker has only a term of each."
        + (" Log the full_tensor() of such a value." if is_logged else ""),
    )


@dataclass
class _Partial:
    name: str  # which the workers with the other terms give it too
    entry: Entry
    shape: torch.Size
    values: NDArray[Any] = field(init=False)  # once its device has delivered them


def _norm_of(sums: Sums, idle: set[str]) -> float | None:
    """Without the gradients of `idle` optimizers. None if tensors that were taken for replicas are not."""
    squares, spread = 0.0, 0.0
    for key, values in sums.items():
        kind, owner, rest = key.split("/", 2)
        if owner in idle or kind == "term":
            continue
        if kind == "weight":
            squares += float(values[0]) * float(np.square(sums[f"term/{owner}/{rest}"], dtype=float).sum())
        elif kind == "shards":
            squares += float(values[0])
        else:
            mean, mean_square = map(float, values)
            squares, spread = squares + mean, spread + mean_square - mean * mean
    return None if spread > (_MOST_SPREAD * squares) * (_MOST_SPREAD * squares) else math.sqrt(squares)


class WholeFigures:
    def __init__(
        self, model: nn.Module, optimizers: Sequence[Optimizer], measurer: Measurer, recording: Recording
    ) -> None:
        self._model, self._optimizers, self._measurer, self._recording = (
            model,
            optimizers,
            measurer,
            recording,
        )
        self.stages: Stages | None = None
        self._layout: Layout | None = None  # if the model is split
        self._laid_out: tuple[Inventory, Stages | None] | None = None
        self._exchange: Exchange | None = None
        self._parts: dict[int, int] = {}  # these two by parameter, of the gradients that were last measured
        self._gradients: dict[int, _Partial] = {}
        self._losses: list[_Partial] = []  # since the last update
        self._obstacle: str | None = None  # to the norm of those gradients
        self._has_given_norm = False
        # With both counts in a turn's name, workers that have fallen out of step add up nothing.
        self._passes = self._updates = 0
        self._last_update: tuple[int, int] | None = None  # its step, and the passes before it
        self._posted: str | None = None  # a turn that is yet to be collected
        self._sums: Sums | None = None

    @property
    def is_split(self) -> bool:
        return self._layout is not None

    def follow(self, inventory: Inventory) -> None:
        """Before each pass."""
        if self._laid_out == (inventory, self.stages):
            return
        self._laid_out, earlier = (inventory, self.stages), self._layout
        layout = Layout(self._model, inventory, self.stages)
        self._layout = layout if layout.is_split else None
        if layout.unlike:
            note_shards(self._recording.writer, layout.unlike)
        if earlier is None or earlier.ranks != layout.ranks or layout.obstacle is not None:
            self.close()
            if layout.is_split and layout.obstacle is None:
                store = sys.modules["torch.distributed"].distributed_c10d._get_default_store()
                subject = "" if self.stages is not None else model_name(self._model)
                self._exchange = Exchange(store, layout.ranks, subject)

    def close(self) -> None:
        exchange, self._exchange = self._exchange, None
        if exchange is not None:
            exchange.close()

    # After a backward pass

    def count_pass(self) -> None:
        self._passes += 1
        self._parts, self._gradients, self._obstacle = {}, {}, None

    def note_loss(
        self, step: Step, roots: Sequence[torch.Tensor], number: torch.Tensor, entry: Entry
    ) -> None:
        """Of a sum of partial losses. `entry` has this worker's term, which is `number`."""
        step.terms.add(entry)
        terms = {term_of(each) if is_partial(each) else None for each in roots}
        is_trained = step.mode is ModeKeys.TRAIN and self._exchange is not None
        if is_trained and len(terms) == 1 and (term := terms.pop()) is not None:
            self._losses.append(self._fetched(str(len(self._losses)), term, number, entry))

    def note_gradients(
        self,
        step: Step,
        measured: Iterable[tuple[torch.Tensor, torch.Tensor, Entry]],
        scale: torch.Tensor | None,
    ) -> None:
        """Each parameter comes with its gradient's local tensor, still scaled, and that one's entry."""
        for parameter, gradient, entry in measured if self._layout is not None else ():
            self._note_gradient(step, parameter, gradient, entry, scale)

    def _note_gradient(
        self,
        step: Step,
        parameter: torch.Tensor,
        gradient: torch.Tensor,
        entry: Entry,
        scale: torch.Tensor | None,
    ) -> None:
        if self._layout is None or parameter.grad is None:
            return
        step.has_gradient_shards = True
        self._parts[id(parameter)] = self._layout.parts_of(parameter)
        if not is_partial(parameter.grad):
            return
        step.terms.add(entry)
        term, elements = term_of(parameter.grad), gradient.numel()
        elements += sum(each.shape.numel() for key, each in self._gradients.items() if key != id(parameter))
        if term is None or elements * len(self._layout.ranks) > _MOST_SUMMED_ELEMENTS * term.workers:
            self._obstacle = (
                f"{entry.label.name} is Partial, and more than can be added up without a collective"
            )
        else:
            own = gradient.detach() if scale is None else unscaled(gradient, scale)
            self._gradients[id(parameter)] = self._fetched(entry.label.name, term, own, entry)

    def _fetched(self, name: str, term: Term, tensor: torch.Tensor, entry: Entry) -> _Partial:
        partial = _Partial(f"{name}@{term.first_rank}", entry, tensor.shape)
        wide = tensor.to(torch.promote_types(tensor.dtype, torch.float32))
        self._measurer.fetch(wide, lambda host: setattr(partial, "values", to_numpy(host * term.factor)))
        return partial

    # Around an update

    def post(self, step: Step) -> None:
        if self._layout is None or self._last_update == (step.mode_step, self._passes):
            return
        self._last_update, self._updates, self._sums = (step.mode_step, self._passes), self._updates + 1, None
        is_shared = step.is_sampled or bool(self._losses)
        if not step.is_measured and not is_shared:
            return
        self._measurer.settle()
        own = global_norm([each.measurement for each in step.gradient_entries()])
        if self._has_given_norm and not math.isfinite(own):  # so that a step that is written early has it
            step.set_gradient_norm(own)
        if self._exchange is not None and is_shared:
            self._posted = f"{self._updates}.{self._passes}"
            self._exchange.post(self._posted, self._share(step, self._layout))

    def collect(self, step: Step) -> None:
        """Again after each optimizer that shares the step, since only what they apply is in the norm."""
        if self._layout is not None:
            self.post(step)
            self._take_sums(step, self._layout)
        if any(each.label.role == "loss" for each in step.terms):
            note_partial(self._recording, LOSS)

    def _take_sums(self, step: Step, layout: Layout) -> None:
        turn, self._posted = self._posted, None
        if turn is not None and self._exchange is not None:
            self._sums = self._exchange.collect(turn)
        sums = self._sums or {}
        for key, each in self._terms(self._owners()).items() if sums else ():
            if each.entry in step.terms and (total := sums.get(f"term/{key}")) is not None:
                step.terms.remove(each.entry)
                each.entry.measurement = _native.measure(to_native(total.reshape(tuple(each.shape))))
        self._losses = []
        if step.is_sampled and (reason := self._give_norm(step, layout)) is not None:
            self._recording.note_omission(
                "gradient_norm",
                f"optimizer/gradient_norm is not recorded: the model is split among workers, and {reason}.",
            )

    def _owners(self) -> dict[int, str]:
        """The place of each parameter's optimizer, by id."""
        return {key: str(at) for at, each in enumerate(self._optimizers) for key in parameter_ids(each)}

    def _terms(self, owners: dict[int, str]) -> dict[str, _Partial]:
        gradients = {f"{owners.get(key, '')}/{each.name}": each for key, each in self._gradients.items()}
        return gradients | {f"/{each.name}": each for each in self._losses}

    def _share(self, step: Step, layout: Layout) -> Sums:
        """Its keys are a kind, an optimizer's place, and a name."""
        owners = self._owners()
        share: Sums = {f"term/{key}": each.values for key, each in self._terms(owners).items()}
        if not step.is_measured or self._obstacle is not None:
            return share | {"missing//": np.ones(1)}
        alike: defaultdict[tuple[str, int], list[_native.Measurement]] = defaultdict(list)
        for key, (entry, _) in step.gradients.items():
            parts = self._parts.get(key, 1)
            if (partial := self._gradients.get(key)) is not None:
                share[f"weight/{owners.get(key, '')}/{partial.name}"] = np.array([layout.weight_of(parts)])
            else:
                alike[owners.get(key, ""), parts].append(entry.measurement)
        for (owner, parts), figures in alike.items():
            square = (norm := global_norm(figures)) * norm
            if parts > 1:
                share[f"shards/{owner}/{parts}"] = np.array([square * layout.weight_of(parts)])
            else:
                stage, weight = layout.stages.place if layout.stages else 0, layout.weight_of(1)
                share[f"copies/{owner}/{stage}"] = np.array([square * weight, square * square * weight])
        return share

    def _give_norm(self, step: Step, layout: Layout) -> str | None:
        """Or else gives why not."""
        if self._exchange is None:  # an engine may have given its own
            return layout.obstacle if step.gradient_norm is None else None
        if self._exchange.failure is not None:
            return f"{self._exchange.failure}. Watch every worker, with the same `every`"
        if self._sums is None:
            return "at some steps not all of them gave their share in time"
        if "missing//" in self._sums:
            return self._obstacle
        if all(key.startswith("term/") for key in self._sums):  # no worker has a gradient
            return None
        idle = {str(at) for at, each in enumerate(self._optimizers) if id(each) not in step.stepped}
        norm = _norm_of(self._sums, idle if self.stages is None and step.stepped else set())
        if norm is None:
            return "they have different gradients for parameters that are not marked as shards"
        self._has_given_norm = True
        step.set_gradient_norm(norm)
        return None
