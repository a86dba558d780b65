"""Measures a PyTorch model's weights and gradients when the watcher asks."""

import weakref
from collections.abc import Callable, Collection, Iterable, Sequence
from operator import attrgetter

import torch
from torch import nn
from torch.optim import Optimizer

from trialscope._recorder.labels import Label
from trialscope._recorder.recording import Recording, note_shards
from trialscope._trace.facts import Trace
from trialscope._watcher.entries import Entry
from trialscope._watcher.held import HeldTensor, HeldTensors
from trialscope._watcher.losses import BackwardLoss
from trialscope._watcher.meter import Meter
from trialscope._watcher.moments import Moment
from trialscope._watcher.options import Options
from trialscope._watcher.passes import ModelCall
from trialscope._watcher.step import Fault, Gradient, Step
from trialscope.pytorch._deepspeed.engines import engine_of
from trialscope.pytorch._dtensors import local
from trialscope.pytorch._fingerprints import GroupReader
from trialscope.pytorch._listen.backward import BackwardCall
from trialscope.pytorch._measure.device import Receipt
from trialscope.pytorch._measurer import Measurer
from trialscope.pytorch._names import Inventory, NamedParameter, entry_points, named_modules, parameter_ids
from trialscope.pytorch._optimizers import joined
from trialscope.pytorch._sharding.whole import WholeFigures
from trialscope.pytorch._tensors import is_sharded, plain, readable
from trialscope.pytorch._trace.conditions import next_node
from trialscope.pytorch._trace.stored_step import home_of
from trialscope.pytorch._versions import in_train_mode
from trialscope.pytorch._watch.forward import ForwardMeter
from trialscope.pytorch._watch.gradients import Marks, mark_gradients, were_overwritten
from trialscope.pytorch._watch.holding import HeldTorchTensor, release_behind
from trialscope.pytorch._watch.losses import LossMeter, Scale
from trialscope.pytorch._watch.moments import MomentKeeper
from trialscope.pytorch._watch.moves import differ, sample_of
from trialscope.pytorch._watch.output_gradients import OutputGradientMeter
from trialscope.pytorch._watch.packed import PackedMeter
from trialscope.pytorch._watch.state import TorchStateMeter
from trialscope.pytorch._watch.tracing import Tracing
from trialscope.pytorch._watch.updates import UpdateMeter
from trialscope.pytorch._watch.weights import WeightMeter

_LOSS_SCALE = Label("optimizer/loss_scale", "loss_scale", "optimizer")


def _is_assigned(parameter: torch.Tensor, measured: Gradient | None) -> bool:
    """Clipping and unscaling work in place. FSDP moves the same gradients, and sparse ones are copied."""
    gradient = parameter.grad
    if gradient is None or measured is None:
        return gradient is not None
    is_plain = type(gradient) is torch.Tensor and gradient.layout is torch.strided
    is_moved = is_plain and measured.storage() is not gradient.untyped_storage()
    return is_moved and not gradient.is_conj() and not is_sharded(parameter)


class TorchMeter(Meter):
    def __init__(
        self,
        model: nn.Module,
        optimizers: list[Optimizer],
        measurer: Measurer,
        options: Options,
        recording: Recording,
        follow: Callable[[Inventory], None],
    ) -> None:
        """`follow` is given the parameters before each pass, to put hooks on new ones."""
        selection = options.selection
        self._model, self._measurer, self._selection, self._recording = model, measurer, selection, recording
        self._follow, self._updates = follow, UpdateMeter(measurer, optimizers)
        self._inventory: Inventory | None = None
        self.whole = WholeFigures(model, optimizers, measurer, recording)
        self.losses = LossMeter(measurer, self.whole)
        self.tracing = Tracing(model, recording, options, self.inventory)
        self.moments = MomentKeeper(
            measurer.device, self.tracing, self.inventory, optimizers, options.evidence_bytes > 0
        )
        self.output_gradients = OutputGradientMeter(measurer, recording, self.losses.is_in_backward)
        self.packed = PackedMeter(measurer, recording)
        self.forward = ForwardMeter(measurer, selection, self.output_gradients, self.packed)
        self.state: TorchStateMeter = TorchStateMeter(
            measurer, selection, recording, self.inventory, self.packed, self._updates
        )
        self._weights = WeightMeter(measurer, selection, self.packed)
        self.output_collections = self.forward.output_collections
        self.members = [each for each in entry_points(model) if each is not model]
        self._was_anything_compiled = torch._dynamo.convert_frame.input_codes.seen != []
        self.scale: Scale | None = None  # the latest scaler's
        self._gradient_of: Callable[[torch.Tensor], torch.Tensor | None] = attrgetter("grad")
        self._defers_gradients = False
        self._read_gradients = GroupReader(lambda gradient: readable(local(gradient)))

    def defer_gradients(self, gradient_of: Callable[[torch.Tensor], torch.Tensor | None]) -> None:
        """To an engine that has taken the model over, and whose work on `.grad` is not the loop's."""
        self._gradient_of, self._defers_gradients, self._inventory = gradient_of, True, None
        self.tracing.taper.late.close()
        self.moments.is_on = False

    def is_settled(self) -> bool:
        return self._measurer.device.is_settled

    def settle(self) -> None:
        self._measurer.settle()

    def send(self) -> Receipt:
        return self._measurer.send()

    def has_arrived(self, receipt: Receipt) -> bool:
        return self._measurer.device.has_arrived(receipt)

    def wait(self, receipt: Receipt) -> None:
        self._measurer.device.wait(receipt)

    def keep_pass(self, step: Step, needs_weights: bool) -> Moment | None:
        if self.has_unseen_gradients():
            return None
        scale = self._scale_on(home_of(self._model)) if step.is_scaled else None
        return self.moments.keep_pass(step, needs_weights, scale)

    def keep_evaluation(self, step: Step) -> Moment | None:
        return None if self.has_unseen_gradients() else self.moments.keep_evaluation(step)

    def keep_update(self, step: Step, optimizer: Optimizer) -> Moment | None:
        return self.moments.keep_update(step, optimizer)

    def is_training(self) -> bool:
        """A ModuleDict of models is in eval mode once all of them are."""
        return in_train_mode(self._model) and (
            not self.members or any(each.training for each in self.members)
        )

    def graph_position(self) -> int:
        return next_node()

    def has_unseen_gradients(self) -> bool:
        """FSDP and pipelines may set them with no hook called. Otherwise autograd.grad has set none."""
        return bool(self.inventory().shards) or self.whole.stages is not None

    def sample_weights(self, is_quick: bool = False) -> list[torch.Tensor] | int:
        if is_quick:
            return sum([each._version for each, _, _, _ in self.inventory().parameters if each.requires_grad])
        known = self._inventory  # which a log before the first step is not to bring forward
        return sample_of(
            self._model.parameters() if known is None else (each[0] for each in known.parameters)
        )

    def has_moved(self, earlier: list[torch.Tensor] | int, later: list[torch.Tensor]) -> bool:
        if isinstance(earlier, int):
            return earlier != self.sample_weights(is_quick=True)
        return differ(earlier, later, self._measurer)

    def may_miss_calls(self) -> bool:
        return self._was_anything_compiled

    def join(self, optimizers: Sequence[Optimizer]) -> Optimizer:
        return joined(optimizers)

    def parameter_ids(self, optimizer: Optimizer) -> set[int]:
        return parameter_ids(optimizer)

    def inventory(self, looks_again: bool = False) -> Inventory:
        """It is first taken at the first step, by when any sharding has replaced the parameters."""
        if self._inventory is None or (looks_again and self._inventory.is_stale()):
            is_first, self._inventory = self._inventory is None, Inventory(self._model)
            note_shards(self._recording.writer, self._inventory.shards)
            if is_first:
                self.state.take_stock()
        return self._inventory

    def prepare(self, step: Step) -> None:
        self._follow(self.inventory(looks_again=step.is_measured))
        self.whole.follow(self.inventory())

    def find_new_parameters(self, step: Step) -> None:
        """Those that a call has just made, before a backward pass comes to them."""
        known, inventory = self.inventory(), self.inventory(looks_again=True)
        self._follow(inventory)
        if step.is_measured and (inventory is not known or inventory.lazy_modules):
            step.has_all_weights = False
            self.measure_weights(step)
        inventory.note_lazy_modules()

    def hold_parameters(self, module: str, with_gradients: bool) -> list[HeldTensor]:
        """Its own, by identity, since a tied one bears another module's name."""
        owner = dict(named_modules(self._model)).get(module)
        own = {id(each) for each in owner.parameters(recurse=False)} if owner is not None else set()
        wanted: list[tuple[Label, torch.Tensor]] = []
        for parameter, label, gradient_label, _ in self.inventory().parameters:
            is_coded = id(parameter) in self.inventory().code_holders
            if (label.module == module or id(parameter) in own) and not is_coded:
                wanted.append((label, parameter))
                if with_gradients and (gradient := self._gradient_of(parameter)) is not None:
                    wanted.append((gradient_label, gradient))
        return [
            HeldTorchTensor(label, tensor) for label, each in wanted if (tensor := plain(each)) is not None
        ]

    def hold_pass(self) -> object:
        return self.tracing.hold_pass()

    def trace(self, step: Step, fault: Fault) -> Trace | None:
        return self.tracing.trace(step, fault)

    def find_futile_scale(self) -> float | None:
        factor = self._scale_on(home_of(self._model))
        return scale if factor is not None and self.tracing.fails_without(scale := factor.item()) else None

    def trace_buffer(self, label: Label) -> Trace | None:
        return self.tracing.trace_buffer(label)

    def trace_update(self, optimizer: Optimizer, label: Label) -> Trace | None:
        return self.tracing.trace_update(optimizer, label)

    def measure_held_inputs(self, call: ModelCall) -> None:
        self.forward.measure_held_inputs(call)

    def release_behind(self, held: HeldTensors, parameter: torch.Tensor) -> None:
        release_behind(held, parameter)

    def measure_weights(self, step: Step) -> None:
        """A lazy module's come only with its first call."""
        if not step.has_all_weights and not step.stepped:
            self._weights.measure(step, self.inventory())
            step.has_all_weights = True
            self.has_current_weights |= self.tracing.recalled is None

    def measure_repeated_weights(self, step: Step) -> None:
        self._weights.frozen.measure_repeated(step)

    def measure_learning_rates(self, step: Step) -> None:
        self._updates.measure_learning_rates(step)

    def copy_weights(self, optimizer: Optimizer) -> None:
        has, parameters = self._selection.has_derived, self.inventory().parameters
        if not self._selection.has_all:
            parameters = [each for each in parameters if has(each.update_label.name, each.label.name)]
        self._updates.before(optimizer, parameters)

    def steps_copies(self, optimizer: Optimizer) -> bool:
        return self._updates.steps_copies(optimizer, self.inventory())

    def measure_update(self, step: Step) -> None:
        self._updates.after(step)

    def before_backward(self, call: BackwardCall, is_scaled: bool) -> None:
        self.losses.before_backward(call)
        self.output_gradients.unscale_by(self.scale if is_scaled else None)

    def measure_backward_loss(
        self, step: Step, arrivals: Collection[torch.Tensor], unscales: bool
    ) -> BackwardLoss:
        self.whole.count_pass()
        kept = () if self._defers_gradients else arrivals
        return self.losses.measure(step, kept, self.scale if unscales else None)

    def note_coming_update(self, step: Step) -> None:
        self.whole.post(step)
        self.tracing.note_coming_update()

    def note_end_of_training(self, step: Step) -> None:
        self.whole.collect(step)
        self.has_current_weights = False
        self.losses.forget_gradients()

    def measure_gradients(
        self, step: Step, arrivals: Iterable[int], unscales: bool, only_arrivals: bool
    ) -> None:
        named, keys = self.inventory().by_id, dict.fromkeys(arrivals)
        keys |= (
            dict.fromkeys(key for key in reversed(named) if key in step.gradients)
            if only_arrivals
            else dict.fromkeys(reversed(named))
        )
        wanted = [named[key] for key in keys if key in named]
        step.gradients = self._measured(step, wanted, unscales)

    def measure_assigned_gradients(self, step: Step, optimizer: Optimizer, unscales: bool) -> bool:
        owned = parameter_ids(optimizer) if engine_of(optimizer) is None else set()
        owned -= step.spent_gradients
        wanted = [
            each
            for each in reversed(self.inventory().parameters)
            if (key := id(each.parameter)) in owned and _is_assigned(each.parameter, step.gradients.get(key))
        ]
        if not wanted:
            return False
        if not step.stepped:  # the loop has cleared what a backward pass gave, and may have assigned others
            cleared = {
                id(each)
                for each, *_ in self.inventory().parameters
                if each.grad is None
                or (id(each) not in owned and _is_assigned(each, step.gradients.get(id(each))))
            } - step.spent_gradients
            step.gradients = {key: each for key, each in step.gradients.items() if key not in cleared}
        step.gradients |= self._measured(step, wanted, unscales)
        return True

    def measure_spent_gradients(self, step: Step, optimizer: Optimizer) -> None:
        owned = parameter_ids(optimizer)
        if step.is_measured:
            wanted = [each for each in self.inventory().parameters if id(each.parameter) in owned]
            step.gradients |= self._measured(step, wanted, unscales=False)
        step.spent_gradients |= owned

    def mark_gradients(self) -> Marks | None:
        is_plain = not (self._defers_gradients or self.has_unseen_gradients() or self.whole.is_split)
        is_seen = self.moments.is_on and self.tracing.sees_gradient_writes()
        return mark_gradients(self.inventory()) if is_plain and is_seen else None

    def are_gradients_as_marked(self, step: Step, mark: Marks) -> bool:
        if (now := mark_gradients(self.inventory())) != mark and were_overwritten(mark, now):
            step.spent_gradients.update(mark)
        return now == mark

    def test_gradients(self, among: Collection[int] = ()) -> Callable[[], bool]:
        parameters = [each for each, _, _, _ in self.inventory().parameters if not among or id(each) in among]
        read = self._read_gradients(list(map(self._gradient_of, parameters)))
        found: dict[int, bool] = {}
        self._measurer.test_all([each for each in read if each is not None], found)
        return lambda: not found

    def _measured(self, step: Step, wanted: list[NamedParameter], unscales: bool) -> dict[int, Gradient]:
        measured, parameters, tensors, entries = dict[int, Gradient](), [], [], []
        originals = {} if self.tracing.recalled is None else self.tracing.recalled.storages
        spent, gradient_of = step.spent_gradients, self._gradient_of
        givens = [
            gradient_of(each) if each.requires_grad and id(each) not in spent else None
            for each, _, _, _ in wanted
        ]
        for (parameter, _, label, _), given, gradient in zip(
            wanted, givens, self._read_gradients(givens), strict=True
        ):
            key = id(parameter)
            if gradient is None:
                if given is not None:
                    self.packed.note_if_subclass(given, label)
                elif key in spent and key in step.gradients:
                    measured[key] = step.gradients[key]
                continue
            storage = (gradient.values() if gradient.is_sparse else gradient).untyped_storage()
            measured[key] = Gradient(entry := Entry(label), originals.get(key) or weakref.ref(storage))
            parameters.append(parameter)
            tensors.append(gradient)
            entries.append(entry)
        if tensors:
            if (factor := self._scale_on(tensors[0].device) if unscales else None) is not None:
                self._measurer.measure_number(factor, entry := Entry(_LOSS_SCALE))
                step.optimizer_figures[_LOSS_SCALE.name] = entry
            self._measurer.measure_all(tensors, entries, factor)
            self.whole.note_gradients(step, zip(parameters, tensors, entries, strict=True), factor)
        return measured

    def _scale_on(self, device: torch.device) -> torch.Tensor | None:
        """By scaling 1, since asking the scaler would wait for the device."""
        if (recalled := self.tracing.recalled) is not None:
            return recalled.scale
        return None if self.scale is None else self.scale(torch.ones((), dtype=torch.float32, device=device))
