"""What an optimizer does: its learning rates, and how far it moves each weight."""

from collections.abc import Iterable
from functools import partial

import torch
from torch.optim import Optimizer

from trialscope._arrays import measure_number
from trialscope._recorder.labels import Label
from trialscope._watcher.entries import Entry
from trialscope._watcher.step import Step
from trialscope.pytorch._deepspeed.engines import engine_of
from trialscope.pytorch._fingerprints import GroupReader
from trialscope.pytorch._measure.moves import Move
from trialscope.pytorch._measurer import Copies, Measurer
from trialscope.pytorch._names import Inventory, NamedParameter, parameter_ids
from trialscope.pytorch._tensors import readable

# A copy of a large model's weights might not fit on its device, so beyond this they are sampled evenly.
_MOST_COPIED_BYTES = 64 << 20
_LEAST_SAMPLE = 4096
_LEARNING_RATE = Label("optimizer/lr", "learning_rate", "optimizer")


def _strides(tensors: list[torch.Tensor]) -> list[int]:
    """An odd stride does not keep to the same few columns of a matrix whose width is a power of two."""
    stride = -(-sum([each.nbytes for each in tensors]) // _MOST_COPIED_BYTES)
    if stride <= 1:
        return [1] * len(tensors)
    return [min(stride, each.numel() // _LEAST_SAMPLE) | 1 for each in tensors]


def _comparable(weight: torch.Tensor) -> torch.Tensor | None:
    tensor = readable(weight)
    return None if tensor is None or tensor.is_sparse or tensor.numel() == 0 else tensor


class Compared:
    """The parameters, by id, that a step's update ratios have been taken of, which also tests them."""

    def __init__(self, step: Step | None) -> None:
        self.step = step
        self.tested: set[int] = set()
        self.non_finite: set[int] = set()  # as they are delivered


class UpdateMeter:
    def __init__(self, measurer: Measurer, optimizers: list[Optimizer]) -> None:
        self._measurer = measurer
        self._optimizers = optimizers
        self._named: list[NamedParameter] = []
        self._copies = Copies(measurer)  # of those, from before the update
        self._compared, self._read = Compared(None), GroupReader(_comparable)
        self._masters: dict[int, torch.Tensor | None] = {}  # by parameter, where DeepSpeed keeps any

    def measure_learning_rates(self, step: Step) -> None:
        rates = [group.get("lr") for optimizer in self._optimizers for group in optimizer.param_groups]
        for number, rate in enumerate(rates):
            label = (
                _LEARNING_RATE if len(rates) == 1 else _LEARNING_RATE._replace(name=f"optimizer/lr_{number}")
            )
            if rate is None or (name := label.name) in step.optimizer_figures:
                continue
            entry = Entry(label)
            if isinstance(rate, torch.Tensor):
                self._measurer.measure_number(rate.detach(), entry)
            else:
                entry.measurement = measure_number(float(rate))
            step.optimizer_figures[name] = entry  # last, since Ctrl-C may come at any line

    def steps_copies(self, optimizer: Optimizer, inventory: Inventory) -> bool:
        """It holds tensors that the model lacks, and the model trains some that no optimizer holds."""
        if parameter_ids(optimizer) <= inventory.by_id.keys():
            return False
        held = set().union(*map(parameter_ids, self._optimizers))
        return any(each.parameter.requires_grad and key not in held for key, each in inventory.by_id.items())

    def before(self, optimizer: Optimizer, parameters: list[NamedParameter]) -> None:
        """The first optimizer also answers for the parameters that none has, whose ratio is then 0."""
        if len(self._optimizers) > 1 or optimizer is not self._optimizers[0]:
            own, is_first = parameter_ids(optimizer), optimizer is self._optimizers[0]
            of_others = set().union(*map(parameter_ids, self._optimizers[1:] if is_first else ()))
            parameters = [
                each
                for each in parameters
                if id(each.parameter) in own or (is_first and id(each.parameter) not in of_others)
            ]
        self._masters = {} if (engine := engine_of(optimizer)) is None else engine.trained_weights()
        trained = [each for each in parameters if each.parameter.requires_grad]
        named, tensors = [], []
        for each, tensor in zip(trained, self._weights(trained), strict=True):
            if tensor is not None:
                named.append(each)
                tensors.append(tensor)
        self._named = []  # since Ctrl-C may come at any line
        self._copies.take(tensors, _strides(tensors))
        self._named = named

    def _weights(self, named: list[NamedParameter]) -> list[torch.Tensor | None]:
        parameters = [each.parameter for each in named]
        return self._read(
            [self._masters.get(id(each), each) for each in parameters] if self._masters else parameters
        )

    def after(self, step: Step) -> None:
        """The loop may have moved, cast or resized a weight since, which then has no ratio."""
        named, self._named = self._named, []
        if not named:
            return
        weights = self._weights(named)
        if self._compared.step is not step:
            self._compared = Compared(step)
        compared, has_masters, self._masters = self._compared, bool(self._masters), {}
        if not has_masters:
            compared.tested.update([id(each.parameter) for each in named])
        self._copies.compare(weights, partial(_take_moves, step, named, compared), not has_masters)

    def take_compared(self, step: Step) -> Compared:
        """Since this was last asked."""
        compared, self._compared = self._compared, Compared(None)
        return compared if compared.step is step else Compared(step)


def _take_moves(step: Step, named: list[NamedParameter], compared: Compared, moves: Iterable[Move]) -> None:
    for at, size, distance, is_finite in moves:
        if size:  # weights that are all zero have no ratio
            step.update_ratios.append(Entry(named[at].update_label, measure_number(distance / size)))
        if not is_finite:
            compared.non_finite.add(id(named[at].parameter))
