"""Keeps on an accelerator what the evidence and the rerun of a NaN need, so that the loop can go on.

The copies are lent to the model by assignment, and versions are put back: a later pass's graph may be alive.
"""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, ref

import torch
from torch import nn
from torch.optim import Optimizer

from trialscope._arrays import global_norm
from trialscope._watcher.moments import Moment
from trialscope._watcher.step import Step
from trialscope.pytorch import _measurer
from trialscope.pytorch._measure.copies import DeviceCopies
from trialscope.pytorch._measure.device import DeviceMeasurer
from trialscope.pytorch._measure.groups import chosen, places_by_device
from trialscope.pytorch._names import Inventory, parameters_of
from trialscope.pytorch._tensors import is_ordinary
from trialscope.pytorch._trace.stacks import stack_from
from trialscope.pytorch._versions import set_version
from trialscope.pytorch._watch.batches import copy_batch
from trialscope.pytorch._watch.gradients import Marks, mark_gradients
from trialscope.pytorch._watch.tracing import Recalled, Tracing

_SHARE_OF_MEMORY = 32  # the copies take one part in so many, at most
_MOST_BUFFER_ELEMENTS = 1 << 16  # beyond which one is a table, that no pass changes
_LARGE_NORM = 1e12  # of gradients whose squares, or whose product with a rate, may overflow
_VERSION, _BYTES, _LAYOUT, _GRADIENT = map(attrgetter, ("_version", "nbytes", "layout", "grad"))


def room_on(device: torch.device) -> int:
    """In bytes. It leaves half of what the run could have, and has never needed."""
    try:
        backend = getattr(torch, device.type)
        free, total = backend.mem_get_info(device)  # other processes may have much of the rest
        allowed = total * getattr(backend, "get_per_process_memory_fraction", lambda _: 1)(device)
        unused = min(free + backend.memory_reserved(device), allowed) - backend.max_memory_allocated(device)
    except (AttributeError, RuntimeError):
        return 0
    return max(int(min(allowed / _SHARE_OF_MEMORY, unused / 2)), 0)


class _Copied(NamedTuple):
    """Of some parameters, or of those of their gradients that are not None."""

    parameters: Sequence[torch.Tensor]
    places: Sequence[int | None]  # among the copies
    copies: DeviceCopies

    def pairs(self) -> Iterator[tuple[torch.Tensor, torch.Tensor | None]]:
        for parameter, place in zip(self.parameters, self.places, strict=True):
            copy = None if place is None else self.copies.whole(place)
            if copy is None:
                yield parameter, None
            elif (copy.shape, copy.dtype, copy.device) == (
                parameter.shape,
                parameter.dtype,
                parameter.device,
            ):
                is_alike = copy.stride() == parameter.stride()
                yield parameter, copy if is_alike else torch.empty_like(parameter).copy_(copy)


@dataclass(eq=False)
class _Moment(Moment):
    tracing: Tracing
    recalled: Recalled
    is_whole: bool = False
    weights: _Copied | None = None
    gradients: _Copied | None = None
    divisor: torch.Tensor | None = None  # that a fused optimizer takes out of the gradients
    marks: Marks | None = None  # of the gradients that were copied
    uncopied: Sequence[torch.Tensor] = ()  # weights, and the sum of their versions
    versions: int = 0
    taped: list[tuple[torch.Tensor, int]] = field(default_factory=list)  # copied weights, with their versions
    # Places in tables: the buffers' among the weights' copies, and the values of the optimizers' settings.
    buffers: list[tuple[Any, str, int]] = field(default_factory=list)
    settings: list[tuple[dict[str, Any], dict[str, Any]]] = field(default_factory=list)
    batch: list[torch.Tensor] = field(default_factory=list)  # so that it is not freed

    size: int = 0  # of its copies of the model and of those that its update may add, in bytes
    _undos: list[Callable[[], object]] = field(default_factory=list)

    def lend(self) -> None:
        with torch.inference_mode(False), torch.no_grad():
            self._lend()

    def take_back(self) -> None:
        while self._undos:
            self._undos[-1]()
            self._undos.pop()

    def _set(self, owner: object, name: str, value: object) -> None:
        self._undos.append(partial(setattr, owner, name, getattr(owner, name)))
        setattr(owner, name, value)

    def _lend(self) -> None:
        self.recalled.has_weights &= sum(map(_VERSION, self.uncopied)) == self.versions
        # A pass stays recalled while its update is.
        self._set(self.tracing, "recalled", self.tracing.recalled or self.recalled)
        if self.weights:
            self._keep_casts_out_of_cache()
        for parameter, copy in self.weights.pairs() if self.weights else ():
            self._set(parameter, "data", copy)
        for parameter, version in self.taped:
            self._undos.append(partial(set_version, parameter, parameter._version))
            set_version(parameter, version)
        for parameter, copy in self.gradients.pairs() if self.gradients else ():
            unscaled = copy if copy is None or self.divisor is None else copy / self.divisor.to(copy)
            self._set(parameter, "grad", unscaled)
        for table, key, place in self.buffers:
            if self.weights is not None and key in table:
                self._undos.append(partial(table.__setitem__, key, table[key]))
                table[key] = self.weights.copies.whole(place)
        for group, settings in self.settings:
            self._undos.append(partial(group.update, dict(group)))
            group.update(settings)

    def _keep_casts_out_of_cache(self) -> None:
        """A decorator of autocast turns it on. The loop's pass would then be given casts of the copies."""
        switch, thread = torch.set_autocast_cache_enabled, threading.get_ident()
        self._undos.append(partial(switch, torch.is_autocast_cache_enabled()))
        self._set(
            torch,
            "set_autocast_cache_enabled",
            lambda is_on: switch(is_on and threading.get_ident() != thread),
        )


def _are_ordinary(tensors: Sequence[torch.Tensor], kind: type[torch.Tensor]) -> bool:
    return (
        {kind}.issuperset(map(type, tensors))
        and {torch.strided}.issuperset(map(_LAYOUT, tensors))
        and all(_measurer.is_asynchronous(tensors[places[0]]) for places in places_by_device(tensors))
    )


def _taped_weights(recalled: Recalled) -> list[torch.Tensor]:
    """That calls outside the model have used. They may be another model's, which is updated too."""
    givens = recalled.failure.tape.givens if recalled.failure is not None else []
    found = {id(each): each for given in givens if (each := given.tensor) is not None and each.requires_grad}
    return [each for each in found.values() if _are_ordinary([each], nn.Parameter)]


def _places_of(gradients: Sequence[torch.Tensor | None], first: int) -> list[int | None]:
    places = iter(range(first, first + len(gradients)))
    return [None if each is None else next(places) for each in gradients]


def _may_spoil_update(step: Step, parameters: Sequence[torch.Tensor]) -> bool:
    """Finite gradients do if they are huge, or if the state is too narrow for an epsilon."""
    entries = step.gradient_entries()
    if any(each.dtype is torch.float16 for each in parameters):
        return True
    is_known = not step.is_scaled and all(each.is_delivered for each in entries)
    return is_known and not global_norm([each.measurement for each in entries]) < _LARGE_NORM


class MomentKeeper:
    def __init__(
        self,
        device: DeviceMeasurer,
        tracing: Tracing,
        inventory: Callable[[], Inventory],
        optimizers: list[Optimizer],
        may_copy: bool,
    ) -> None:
        self._device, self._tracing, self._inventory, self._optimizers = (
            device,
            tracing,
            inventory,
            optimizers,
        )
        self.is_on = True  # until something is seen to overwrite tensors with no sign, as a CUDA graph does
        self._may_copy = may_copy
        self._first_step: int | None = None  # which shows how much memory the run needs
        self._rooms: dict[tuple[torch.device, bool], int] = {}  # and whether for training
        self._of_pass: DeviceCopies | None = None
        self._of_updates: WeakKeyDictionary[Optimizer, DeviceCopies] = WeakKeyDictionary()

    def keep_pass(self, step: Step, needs_weights: bool, scale: torch.Tensor | None) -> Moment | None:
        if not self._may_go_on(step):
            return None
        parameters: list[torch.Tensor] = [each.parameter for each in self._inventory().parameters]
        moment = _Moment(self._tracing, Recalled(self._tracing.hold_pass(), scale))
        self._copy_model(moment, step, parameters)
        if not moment.is_whole:
            if needs_weights or not self._tracing.sees_writes():
                return None
            moment.uncopied = parameters
        moment.versions = sum(map(_VERSION, moment.uncopied))
        return self._with_batch(moment, step)

    def keep_evaluation(self, step: Step) -> Moment | None:
        if not self.is_on:
            return None
        moment = _Moment(self._tracing, Recalled(self._tracing.hold_pass()))
        moment.uncopied = [
            each.parameter for each in self._inventory().parameters if not each[0].is_inference()
        ]
        moment.versions = sum(map(_VERSION, moment.uncopied))
        return self._with_batch(moment, step)

    def keep_update(self, step: Step, optimizer: Optimizer) -> Moment | None:
        parameters = parameters_of(optimizer)
        if not parameters or not _measurer.is_asynchronous(parameters[0]) or not self._may_go_on(step):
            return None
        moment = _Moment(self._tracing, Recalled(None, stack=stack_from(sys._getframe())))
        of_pass = step.moment if isinstance(step.moment, _Moment) and step.moment.is_whole else None
        may_be_same = self._tracing.sees_gradient_writes() and not self._tracing.has_heard_change
        if of_pass is not None and may_be_same and of_pass.marks == self._marks():
            moment.gradients = of_pass.gradients
        else:
            moment.gradients = self._copy_gradients(optimizer, parameters)
        if moment.gradients is None and _may_spoil_update(step, parameters):
            return None
        moment.is_whole = moment.recalled.has_gradients = moment.gradients is not None
        if isinstance(scale := vars(optimizer).get("grad_scale"), torch.Tensor):
            moment.divisor = scale.clone()
        groups = (group for each in self._optimizers for group in each.param_groups)
        moment.settings = [(group, dict(group)) for group in groups]
        for _, settings in moment.settings:
            if isinstance(rate := settings.get("lr"), torch.Tensor):  # which a scheduler changes in place
                settings["lr"] = rate.clone()
        return moment

    def _may_go_on(self, step: Step) -> bool:
        """What a loop itself does to gradients and weights has a tape that lasts only until the next pass."""
        self._first_step = step.mode_step if self._first_step is None else self._first_step
        return self.is_on and step.mode_step != self._first_step and not self._tracing.tapes_writes()

    def _marks(self) -> Marks:
        return mark_gradients(self._inventory())

    def _fits(self, tensors: Sequence[torch.Tensor], is_training: bool, besides: int = 0) -> bool:
        sizes = {
            tensors[places[0]].device: sum(map(_BYTES, chosen(tensors, places)))
            for places in places_by_device(tensors)
        }
        for device in sizes:
            if (device, is_training) not in self._rooms:
                self._rooms[device, is_training] = room_on(device) if self._may_copy else 0
        return all(size + besides <= self._rooms[device, is_training] for device, size in sizes.items())

    def _copy_model(self, moment: _Moment, step: Step, parameters: list[torch.Tensor]) -> None:
        """Frozen weights too if they are no more than the trained, since they may be an average of those."""
        trained = [each for each in parameters if each.requires_grad]
        frozen = [each for each in parameters if not each.requires_grad]
        gradients = list(map(_GRADIENT, trained))
        given = [each for each in gradients if each is not None]
        if not (_are_ordinary(trained, nn.Parameter) and _are_ordinary(given, torch.Tensor)):
            return
        has_frozen = _are_ordinary(frozen, nn.Parameter) and sum(map(_BYTES, frozen)) <= sum(
            map(_BYTES, trained)
        )
        weights = trained + frozen if has_frozen else trained
        if taped := _taped_weights(moment.recalled):
            known = set(map(id, weights))
            weights = weights + [each for each in taped if id(each) not in known]
        buffers = [] if step.is_measured else self._small_buffers()
        tensors = [*weights, *given, *(table[key] for table, key in buffers)]
        self._of_pass = copies = self._of_pass or DeviceCopies(self._device)
        if not (self._fits(tensors + given, True) and self._take(copies, tensors)):  # the update's too
            self._of_pass = None
            return
        moment.is_whole, moment.marks, moment.size = True, self._marks(), sum(map(_BYTES, tensors + given))
        if not step.gradients:  # they may yet be measured
            pairs = zip(trained, gradients, strict=True)
            moment.recalled.storages = {
                id(each): ref(own.untyped_storage()) for each, own in pairs if own is not None
            }
        moment.taped = [(each, each._version) for each in taped]
        moment.weights = _Copied(weights, range(len(weights)), copies)
        moment.gradients = _Copied(trained, _places_of(gradients, len(weights)), copies)
        moment.buffers = [(*each, at) for at, each in enumerate(buffers, len(weights) + len(given))]
        moment.uncopied = () if has_frozen else [each for each in frozen if not each.is_inference()]

    def _small_buffers(self) -> list[tuple[Any, str]]:
        """Those of a step that is not measured, which may yet have to be."""
        return [
            (table, key)
            for table, key, _ in self._inventory().buffers
            if (buffer := table.get(key)) is not None and buffer.is_floating_point() and is_ordinary(buffer)
            if 0 < buffer.numel() <= _MOST_BUFFER_ELEMENTS and _measurer.is_asynchronous(buffer)
        ]

    def _copy_gradients(self, optimizer: Optimizer, parameters: list[torch.Tensor]) -> _Copied | None:
        gradients = list(map(_GRADIENT, parameters))
        given = [each for each in gradients if each is not None]
        copies = self._of_updates.get(optimizer) or DeviceCopies(self._device)
        fits = _are_ordinary(given, torch.Tensor) and self._fits(given * 3, True)  # beside the pass's
        if not (fits and self._take(copies, given)):
            return None
        self._of_updates[optimizer] = copies
        return _Copied(parameters, _places_of(gradients, 0), copies)

    def _take(self, copies: DeviceCopies, tensors: Sequence[torch.Tensor]) -> bool:
        try:
            copies.take(tensors, [1] * len(tensors))
        except torch.OutOfMemoryError:
            self._give_up_room()
            return False
        return True

    def _give_up_room(self) -> None:
        self._rooms, self._of_pass = dict.fromkeys(self._rooms, 0), None
        self._of_updates.clear()

    def _with_batch(self, moment: _Moment, step: Step) -> Moment | None:
        failure, is_training = moment.recalled.failure, step.trained is not None
        tape = None if failure is None else failure.tape
        try:
            batch = copy_batch(step.current, tape, lambda each: self._fits(each, is_training, moment.size))
        except torch.OutOfMemoryError:
            self._give_up_room()
            return None
        if batch is None:
            self._of_pass = None if moment.is_whole else self._of_pass
            return None
        moment.batch = batch
        return moment
