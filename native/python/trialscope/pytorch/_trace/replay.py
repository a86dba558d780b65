"""`trialscope.replay`: puts a model back as it was at a failed step."""

import contextlib
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn.parameter import is_lazy

from trialscope import _checks
from trialscope._messages import nearest, tell
from trialscope._paths import PathLike, readable_location
from trialscope._source import Source
from trialscope._trace.stored import TracedStep, read_replay, read_trace, traced_steps
from trialscope._typing import Self
from trialscope.exceptions import SMDebugTypeError, SMDebugValueError
from trialscope.pytorch._names import (
    Inventory,
    entry_points,
    model_name,
    name_tensors,
    named_modules,
    plain_path,
    without_replication,
)
from trialscope.pytorch._trace.conditions import Modes, RandomState, accelerator_type
from trialscope.pytorch._trace.generators import set_state
from trialscope.pytorch._trace.lineages import Outsider
from trialscope.pytorch._trace.model_state import ModelLayout
from trialscope.pytorch._trace.outsiders import Outsiders
from trialscope.pytorch._trace.replay_file import Unpacker
from trialscope.pytorch._trace.stored_step import home_of
from trialscope.pytorch._trace.structure import mapped, tensors_in
from trialscope.pytorch._trace.tracer import Tracer
from trialscope.pytorch._trace.trap import Trap
from trialscope.pytorch._unobserved import rerunning, unobserved
from trialscope.pytorch._versions import forced_eager


class Arguments(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def _choose(source: Source, folder: str, step: int | None, worker: str | None) -> TracedStep:
    source.ask("refresh")
    stored = [each for each in traced_steps(source) if each.replay_bytes]
    chosen = [each for each in stored if step in (None, each.global_step) and worker in (None, each.worker)]
    if not stored:
        raise SMDebugValueError(
            f"{folder} has no step to replay. watch stores one when a PyTorch pass makes a NaN or an "
            "infinity, if its batch fits evidence_bytes and max_bytes. See what `trialscope check` says."
        )
    if not chosen:
        known = ", ".join(f'step={each.global_step}, worker="{each.worker}"' for each in stored[:8])
        raise SMDebugValueError(f"{folder} has no such step to replay. It has: {known}.")
    by_place = {(each.global_step, each.worker): each for each in chosen}
    findings = _checks.run(source, rules=["FirstNonFinite"])["results"][0]["findings"] if chosen[1:] else []
    places = ((each["step"], each["worker"]) for each in findings)
    return next((by_place[each] for each in places if each in by_place), chosen[0])


def _load(model: nn.Module, folder: str, stored: dict[str, torch.Tensor]) -> None:
    """Nothing is changed unless all of it fits."""
    weights: dict[str, Any] = {plain_path(path): each for path, each in model.named_parameters()}
    buffers = {
        plain_path(f"{path}.{key}".lstrip(".")): (module._buffers, key)
        for path, module in model.named_modules()
        for key in module._buffers
    }
    for path, tensor in stored.items():
        if path not in weights and path not in buffers:
            raise SMDebugValueError(
                f"{folder} was recorded from a model with {path}, which this one lacks. Pass the model that "
                f"was watched. The nearest names are: {', '.join(nearest(path, [*weights, *buffers]))}."
            )
        if path in weights and not is_lazy(weights[path]) and weights[path].shape != tensor.shape:
            raise SMDebugValueError(
                f"{folder} has {path} with the shape {list(tensor.shape)}, and this model has "
                f"{list(weights[path].shape)}. Build the model with the sizes that the run had."
            )
    for path, tensor in stored.items():
        table, key = (weights, path) if path in weights else buffers[path]
        if (own := table[key]) is None:  # a buffer may be a cache, which the run has made or enlarged
            table[key] = tensor.clone()
            continue
        if is_lazy(own):
            own.materialize(tensor.shape)
        own.data, own.grad = tensor.to(own.device, copy=True), None  # with the run's dtype


class Replay:
    """A stored step. Within its `with` block, the op that was at fault raises `NonFiniteValue`.

    Attributes:
        args, kwargs: Those of the model's call at fault, or else of its first call.
        calls: The `args` and `kwargs` of each call that led to the failure, in order.
        batch: What `set_batch` was given. Without that, a tuple of the tensors that the loop brought to the
            model and the loss, in the order in which it used them, such as `(inputs, labels)`.
        missing: What could not be stored.
    """

    def __init__(self, model: nn.Module, out_dir: PathLike, step: int | None, worker: str | None) -> None:
        if not isinstance(model, nn.Module):
            raise SMDebugTypeError(
                f"replay takes a torch.nn.Module and then a folder, and was given {type(model).__name__}."
            )
        self._model, folder = without_replication(model), readable_location(out_dir, "out_dir")
        source = Source(folder)
        traced = _choose(source, folder, step, worker)
        self.step, self.mode, self.worker = traced.global_step, traced.mode, traced.worker
        self._trace, file = read_trace(source, traced), read_replay(source, traced)
        try:
            self.missing: list[str] = self._trace["replay"]["missing"]
            self._unpack(Unpacker(file, home_of(self._model)))
        except (
            KeyError,
            IndexError,
            TypeError,
            ValueError,
            AttributeError,
            RuntimeError,
            struct.error,
        ) as error:
            raise SMDebugValueError(
                f"{folder}: the stored step {self.step} cannot be read ({error!r:.100}). If a later version "
                "of trialscope wrote it, upgrade."
            ) from None
        _load(self._model, folder, self._tensors)
        for name, module in named_modules(self._model):
            module.training = name not in self._evaluating
        if self.missing:
            tell(f"The stored step lacks {' and '.join(self.missing)}, so it may not fail in the same way.")
        self._layout = ModelLayout(self._model, Inventory(self._model))
        self._leaving = contextlib.ExitStack()
        self._outputs: list[torch.Tensor] = []

    def _unpack(self, file: Unpacker) -> None:
        document = file.document
        self.calls = [Arguments(*each) for each in file.unpack(document["inputs"])]
        main: Arguments = self.calls[document["main"]] if self.calls else Arguments((), {})
        self.args, self.kwargs = main.args, main.kwargs
        self.batch = file.unpack(document["batch"])
        packed = document["weights"] | document["buffers"]
        self._tensors = {path: file.unpack(each) for path, each in packed.items() if each is not None}
        self._called = set(document["modules"])  # the paths of the parts that the loop called by themselves
        self._evaluating = set(document["evaluating"])
        self._random, self._conditions = file.unpack(document["conditions"])

    def __repr__(self) -> str:
        return f"<Replay of global step {self.step}: use it as `with trialscope.replay(...) as step:`>"

    def __enter__(self) -> Self:
        outsiders, self._trap = Outsiders(self._model), Trap(self._trace)
        named = name_tensors("batch", self.batch, {})
        named += name_tensors(f"{model_name(self._model)}_input", (self.args, self.kwargs), {})
        outsiders.known += [Outsider(tensor, "batch", name, "input") for name, tensor in reversed(named)]
        tracer = Tracer(self._layout.names, outsiders.identify, [self._trap])
        self._trap.lineages, self._call_count = tracer.lineages, 0
        with contextlib.ExitStack() as stack:
            stack.callback(RandomState.capture(self._layout.generators).restore)
            self._set_random_state(self._random)
            stack.enter_context(rerunning())
            stack.enter_context(forced_eager())
            stack.enter_context(torch.autograd.set_multithreading_enabled(False))
            stack.enter_context(self._as_recorded())
            stack.enter_context(tracer.tracing())
            self._leaving = stack.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        self._leaving.close()
        self._trap.end_traceback_at_op(error)
        outputs, self._outputs = self._outputs, []
        if kind is None:
            self._trap.check(outputs, is_output=True)
            self._trap.check(tensors_in([each.grad for each in self._model.parameters()]))

    @unobserved
    def _set_random_state(self, stored: Any) -> None:
        if stored is not None:
            cpu, python, numpy, accelerator, own = stored
            has_device = accelerator is not None and accelerator[0] == accelerator_type()
            accelerator = (accelerator[0], accelerator[1].cpu()) if has_device else None
            RandomState(cpu.cpu(), python, numpy, accelerator, ()).restore()
            for generator, state in zip(self._layout.generators, own, strict=False):
                with contextlib.suppress(Exception):  # it may be of another kind or device by now
                    set_state(generator, mapped(state, torch.Tensor, torch.Tensor.cpu))

    @contextlib.contextmanager
    def _as_recorded(self) -> Iterator[None]:
        """Each call of the model gets the random state and the autocast that it had."""
        within: list[contextlib.ExitStack] = []

        def before(_: nn.Module, args: Any, kwargs: Any) -> None:
            within.append(stack := contextlib.ExitStack())
            if len(within) > 1:
                return
            given = list(map(id, tensors_in((args, kwargs))))
            known = (at for at, call in enumerate(self.calls) if list(map(id, tensors_in(call))) == given)
            place, self._call_count = next(known, self._call_count), self._call_count + 1
            if place < len(self._conditions):
                state, has_gradients, _, autocast = self._conditions[place]
                self._set_random_state(state)
                stack.enter_context(
                    Modes(has_gradients, False, autocast or Modes.capture().autocast).applied()
                )

        def after(_: nn.Module, __: object, output: object) -> None:
            within.pop().close()
            self._outputs += [] if within else tensors_in(output)

        with contextlib.ExitStack() as hooks:
            parts = [each for path, each in self._model.named_modules() if plain_path(path) in self._called]
            for entry in dict.fromkeys([*entry_points(self._model), *parts]):
                hooks.enter_context(entry.register_forward_pre_hook(before, with_kwargs=True, prepend=True))
                hooks.enter_context(entry.register_forward_hook(after, always_call=True))
            yield
