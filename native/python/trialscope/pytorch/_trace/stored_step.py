"""Chooses what to store of a failed pass, so that `trialscope.replay` can run it in another process."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

from trialscope._trace.facts import StoredStep
from trialscope.pytorch._names import plain_path
from trialscope.pytorch._trace.conditions import RandomState
from trialscope.pytorch._trace.playback import Failure, refs_in
from trialscope.pytorch._trace.replay_file import Packer
from trialscope.pytorch._trace.rerun import Attempt
from trialscope.pytorch._trace.structure import mapped, tensors_in
from trialscope.pytorch._trace.tape import Call, Given, Made, Ref

_MOST_CALLS = 64


def home_of(model: nn.Module) -> torch.device:
    return next((each.device for each in model.parameters()), torch.device("cpu"))


def _calls_behind(failure: Failure) -> list[Call]:
    """Not those of a batch that the loop skipped before this one."""
    ends = failure.loss() or (failure.backward.roots if failure.backward and failure.gradients else None)
    latest = [call for call in failure.calls if call.is_model][-1:] + failure.calls[-1:]
    wanted: set[Call | None] = set(() if ends else latest)
    refs = refs_in(ends)
    for call in reversed(failure.calls):
        wanted.update(ref.call if isinstance(ref, Made) else getattr(ref, "made_in", None) for ref in refs)
        refs = refs_in((call.args, call.kwargs)) if call in wanted else []
    return [call for call in failure.calls if call in wanted]


def _held(ref: Ref) -> torch.Tensor | None:
    tensor = ref.tensor if isinstance(ref, Given) and not ref.is_changed else None
    return None if tensor is None else tensor.detach()


def _batch_of(failure: Failure, calls: list[Call]) -> Any:
    """If none was given, the tensors that the loop brought to the pass, in the order of their use."""
    if failure.tape.batch is not None:
        return mapped(failure.tape.batch, Ref, _held)
    givens = dict.fromkeys(ref for call in calls for ref in refs_in((call.args, call.kwargs)))
    data = (each for each in givens if isinstance(each, Given) and not each.node_name)
    tensors = (_held(each) for each in data if not isinstance(each.tensor, nn.Parameter))
    return tuple(each for each in tensors if each is not None and each.dim() > 0)


def _path_of(called: object, model: nn.Module) -> str | None:
    called = (
        called.module if isinstance(called, nn.DataParallel) and called not in model.modules() else called
    )
    return next((plain_path(path) for path, each in model.named_modules() if each is called), None)


def _random(state: RandomState | None) -> Any:
    return None if state is None else (*state[:4], [each for _, each in state.own])


def _size_of(value: object) -> int:
    return sum(each.numel() * each.element_size() for each in tensors_in(value))


def _in_words(size: int) -> str:
    return f"{size / 2**20:,.1f} MiB" if size >= 1 << 20 else f"{size:,} bytes"


class _Store:
    def __init__(self, model: nn.Module, budget: int) -> None:
        self.packer, self._budget = Packer(home_of(model)), budget
        self.missing: list[str] = []

    def add(self, value: object, path: str, what: str) -> Any:
        """All of it, or None."""
        if self.packer.size + (size := _size_of(value)) > self._budget:
            self.missing.append(f"{what} ({_in_words(size)}, which did not fit evidence_bytes)")
            return None
        return self.packer.pack(value, path)

    def add_named(self, tensors: Iterable[tuple[str, torch.Tensor]], what: str) -> dict[str, Any]:
        named = {plain_path(path): each.detach() for path, each in tensors}
        if self.packer.size + _size_of(named) > self._budget:
            self.add(named, "", what)
            return {}
        return {path: self.packer.pack(each, f"model/{path}") for path, each in named.items()}


def store(
    failure: Failure, attempt: Attempt, budget: int
) -> tuple[StoredStep, list[bytes | memoryview]] | None:
    """The arguments come first, then the batch, the buffers, the trained weights and the frozen ones."""
    layout, behind, inputs = failure.tape.state.layout, _calls_behind(failure), attempt.playback.inputs
    model, guilty = layout.model, attempt.call_at_fault()
    calls = [call for call in behind if call in inputs][:_MOST_CALLS]
    calls += [guilty] if guilty is not None and guilty not in calls else []
    kept = _Store(model, budget)
    document: dict[str, Any] = {"main": calls.index(guilty) if guilty is not None else 0}
    document["inputs"] = kept.add([inputs[call] for call in calls], "inputs", "the model's arguments")
    if document["inputs"] is None:
        return None
    document["modules"] = [_path_of(call.function, model) for call in calls]
    document["batch"] = kept.add(_batch_of(failure, behind), "batch", "the batch")
    with failure.tape.state.lent():
        document["buffers"] = kept.add_named(model.named_buffers(), "the buffers")
        document["evaluating"] = [name for module, name in layout.names.items() if not module.training]
    parameters = [] if layout.inventory.shards else list(model.named_parameters())
    trained = kept.add_named([each for each in parameters if each[1].requires_grad], "the weights")
    frozen = kept.add_named([each for each in parameters if not each[1].requires_grad], "the frozen weights")
    document["weights"] = trained | frozen
    document["conditions"] = kept.packer.pack(
        [_random(failure.tape.random_state), [(_random(call.random_state), *call.modes) for call in calls]],
        "conditions",
    )
    kept.missing += ["the weights, which were sharded"] if layout.inventory.shards else []
    kept.missing += [f"objects of the type {name}" for name in sorted(kept.packer.unstorable)]
    return StoredStep(kept.missing), kept.packer.chunks(document)
