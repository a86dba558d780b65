"""What an optimizer does: its learning rates, and how far it moves each weight."""

from functools import partial

import torch
from torch.optim import Optimizer

from trialscope import _native
from trialscope._arrays import measure_number
from trialscope._recorder.labels import Label
from trialscope._watcher.entries import Entry
from trialscope._watcher.step import Step
from trialscope.pytorch._deepspeed.engines import engine_of
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._names import NamedParameter, parameter_ids
from trialscope.pytorch._tensors import plain, to_native

# A copy of a large model's weights might not fit on its device, so beyond this they are sampled evenly.
_MOST_COPIED_BYTES = 64 << 20
_LEAST_SAMPLE = 4096


def _sample(tensor: torch.Tensor, stride: int) -> torch.Tensor:
    if stride <= 1:
        return tensor
    stride = min(stride, tensor.numel() // _LEAST_SAMPLE)
    # An odd stride does not keep to the same few columns of a matrix whose width is a power of two.
    return tensor if stride <= 1 else tensor.reshape(-1)[:: stride | 1]


def _suits_core(tensor: torch.Tensor) -> bool:
    """The core would have to gather any other first."""
    return tensor.is_cpu and tensor.dtype is torch.float32 and tensor.is_contiguous()


def _form(tensor: torch.Tensor) -> object:
    return tensor.device, tensor.dtype, tensor.shape


class UpdateMeter:
    def __init__(self, measurer: Measurer, optimizers: list[Optimizer]) -> None:
        self._measurer = measurer
        self._optimizers = optimizers
        self._named: list[NamedParameter] = []
        self._copies: list[torch.Tensor] = []  # from before the update
        self._forms: list[object] = []  # of the weights that those are of
        self._stride = 1
        self._masters: dict[int, torch.Tensor | None] = {}  # by parameter, where DeepSpeed keeps any

    def measure_learning_rates(self, step: Step) -> None:
        rates = [group.get("lr") for optimizer in self._optimizers for group in optimizer.param_groups]
        for number, rate in enumerate(rates):
            name = "optimizer/lr" if len(rates) == 1 else f"optimizer/lr_{number}"
            if rate is None or name in step.optimizer_figures:
                continue
            entry = Entry(Label(name, "learning_rate", "optimizer"))
            if isinstance(rate, torch.Tensor):
                self._measurer.measure_number(rate.detach(), entry)
            else:
                entry.measurement = measure_number(float(rate))
            step.optimizer_figures[name] = entry  # last, since Ctrl-C may come at any line

    def steps_copies(self, optimizer: Optimizer, parameters: list[NamedParameter]) -> bool:
        """It holds tensors that the model lacks, and the model trains some that no optimizer holds."""
        if parameter_ids(optimizer) <= {id(each.parameter) for each in parameters}:
            return False
        held = set().union(*map(parameter_ids, self._optimizers))
        return any(each.parameter.requires_grad and id(each.parameter) not in held for each in parameters)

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
        found = [
            (named, tensor)
            for named in parameters
            if named.parameter.requires_grad
            and (tensor := self._weight(named)) is not None
            and tensor.numel() > 0
            and not tensor.is_sparse
        ]
        self._stride = -(-sum(tensor.nbytes for _, tensor in found) // _MOST_COPIED_BYTES)
        self._named = [named for named, _ in found]
        self._forms = [_form(tensor) for _, tensor in found]
        self._copies = [_sample(tensor, self._stride).clone() for _, tensor in found]

    def _weight(self, named: NamedParameter) -> torch.Tensor | None:
        key = id(named.parameter)
        return self._masters[key] if key in self._masters else plain(named.parameter)

    def after(self, step: Step) -> None:
        """What the core cannot read goes all at once, since on a GPU each operation is a launch."""
        named, copies, self._named, self._copies = self._named, self._copies, [], []
        weights = {
            at: new
            for at, each in enumerate(named)
            # The loop may have moved, cast or resized it since.
            if (new := self._weight(each)) is not None and _form(new) == self._forms[at]
        }
        self._masters = {}
        by_kind: dict[tuple[torch.device, torch.dtype], list[int]] = {}
        for at, weight in weights.items():
            if _suits_core(weight) and _suits_core(copies[at]):
                new = _sample(weight, self._stride)
                _note_ratio(step, named[at], *_native.movement(to_native(copies[at]), to_native(new)))
            else:
                by_kind.setdefault((weight.device, weight.dtype), []).append(at)
        for (_, dtype), places in by_kind.items():
            old = [copies[at] for at in places]
            widened = torch.float32 if dtype in (torch.float16, torch.bfloat16) else None
            sizes = torch._foreach_norm(old, 2, widened)
            torch._foreach_sub_(old, [_sample(weights[at], self._stride) for at in places])
            norms = torch.stack([*sizes, *torch._foreach_norm(old, 2, widened)])
            self._measurer.fetch(norms, partial(_note_ratios, step, [named[at] for at in places]))


def _note_ratios(step: Step, parameters: list[NamedParameter], norms: torch.Tensor) -> None:
    for named, size, moved in zip(parameters, *norms.view(2, -1).tolist(), strict=True):
        _note_ratio(step, named, size, moved)


def _note_ratio(step: Step, named: NamedParameter, size: float, moved: float) -> None:
    if size:  # weights that are all zero have no ratio
        step.update_ratios.append(Entry(named.update_label, measure_number(moved / size)))
