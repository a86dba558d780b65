"""Knows, kernel by kernel, where the non-finite elements of each tensor came from."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from trialscope import _native
from trialscope._arrays import non_finite_flags
from trialscope._trace import provenance
from trialscope._trace.facts import Pass
from trialscope._trace.provenance import NAN, NEGATIVE_INF, POSITIVE_INF, Birth, Lineage
from trialscope.pytorch._tensors import plain, to_native
from trialscope.pytorch._trace.kernels import KernelRunner, fresh_results, read_by, storage_key, written_by

T = TypeVar("T")
_SUMMED_AS = {torch.float16: torch.float32, torch.bfloat16: torch.float32}


def flags_of(given: torch.Tensor) -> int:
    """It waits for the device."""
    tensor = plain(given) if given.is_floating_point() or given.is_complex() else None
    if tensor is None:
        return 0
    tensor = tensor.values() if tensor.is_sparse else tensor
    tensor = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    tensor = tensor.float() if tensor.element_size() == 1 else tensor
    if math.isfinite(tensor.sum(dtype=_SUMMED_AS.get(tensor.dtype)).item()):
        return 0
    if tensor.is_cpu:
        return non_finite_flags(_native.measure(to_native(tensor)))
    tests = (NAN, tensor.isnan), (POSITIVE_INF, tensor.isposinf), (NEGATIVE_INF, tensor.isneginf)
    return sum(flag for flag, test in tests if test().any())


def _flags_of_number(number: object) -> int:
    if not isinstance(number, float) or math.isfinite(number):
        return 0
    return NAN if math.isnan(number) else POSITIVE_INF if number > 0 else NEGATIVE_INF


class Outsider(NamedTuple):
    """A tensor that no traced kernel made."""

    tensor: torch.Tensor
    kind: str  # as facts.Origin.outside has it
    name: str | None
    pass_: Pass = "forward"


def _is_mask(outsider: Outsider, flags: int) -> bool:
    """Infinities of one sign, among numbers that are all the same; or -inf that the model has always had."""
    if flags not in (NEGATIVE_INF, POSITIVE_INF) or outsider.kind in ("gradient", "optimizer_state"):
        return False
    if outsider.kind in ("weight", "buffer"):
        return flags == NEGATIVE_INF
    finite = outsider.tensor[outsider.tensor.isfinite()]
    return bool(finite.min() == finite.max()) if finite.numel() else outsider.kind != "batch"


@dataclass(frozen=True)
class _Input(Generic[T]):
    lineage: Lineage[T]
    is_written: bool
    places: torch.Tensor | None  # of its non-finite elements, if the kernel works element by element


class Lineages(Generic[T]):
    def __init__(self, identify: Callable[[torch.Tensor], Outsider]) -> None:
        self._identify = identify
        # By storage, which views share. The reference keeps its key from being used again.
        self._known: dict[int | None, tuple[StorageWeakRef, Lineage[T]]] = {}
        self.written: set[int | None] = set()  # the storages that a kernel has written to in place

    def of(self, tensor: torch.Tensor) -> Lineage[T] | None:
        """None if it is finite."""
        if not (flags := flags_of(tensor)):
            return None
        if (known := self._known.get(storage_key(tensor))) is not None:
            return replace(known[1], flags=flags)
        outsider = self._identify(tensor)
        lineage: Lineage[T] = provenance.from_outside(flags, outsider, _is_mask(outsider, flags))
        self._remember(tensor, lineage)
        return lineage

    def run(
        self, token: T, is_backward: bool, runner: KernelRunner, kernel: Any, args: Any, kwargs: Any
    ) -> Any:
        """Inputs are read only if an output is not finite, unless the kernel is to overwrite them."""
        read, written = read_by(kernel, args, kwargs), written_by(kernel, args, kwargs)
        inputs = self._inputs(kernel, args, read, written) if written else None
        self.written.update(map(storage_key, written))
        result = runner(kernel, args, kwargs)
        outputs, is_finite = [*fresh_results(kernel, result), *written], True
        if "empty" in kernel._opname:  # what it holds counts only if it is read
            for tensor in outputs:
                self._remember(tensor, Lineage(0, Birth(token, is_intended=True)))
            return result
        for tensor in outputs:
            if flags := flags_of(tensor):
                inputs = self._inputs(kernel, args, read, written) if inputs is None else inputs
                # Running statistics are updated beside the result, and have no part in it.
                is_written = any(tensor is each for each in written)
                reaching = [each for each in inputs if is_written or not each.is_written]
                parents = self._parents(token, tensor, reaching, [*args, *kwargs.values()])
                self._pass_on(tensor, provenance.follow(token, flags, parents, is_backward))
                is_finite = False
        if is_finite and not is_backward and any(each.is_floating_point() for each in outputs):
            self._note_hidden(token, read, inputs)
        return result

    def _inputs(
        self, kernel: Any, args: Any, read: list[torch.Tensor], written: list[torch.Tensor]
    ) -> list[_Input[T]]:
        found, is_pointwise = [], torch.Tag.pointwise in kernel.tags
        for tensor in read:
            if (lineage := self.of(tensor)) is not None:
                places = ~tensor.isfinite() if is_pointwise and storage_key(tensor) is not None else None
                if places is not None and kernel._opname == "where" and args[1] is not args[2]:
                    places = places & (args[0] if tensor is args[1] else ~args[0])
                found.append(_Input(lineage, any(tensor is each for each in written), places))
        return found

    def _parents(
        self, token: T, output: torch.Tensor, inputs: list[_Input[T]], numbers: list[object]
    ) -> list[Lineage[T]]:
        def may_reach(places: torch.Tensor | None) -> bool:
            """An infinity in other elements has had no part in a NaN."""
            if places is None:
                return True
            is_nan = output.isnan()
            return bool((places & (is_nan if is_nan.any() else ~output.isfinite())).any())

        parents = [each.lineage for each in inputs if may_reach(each.places)]
        return parents + [
            provenance.constant(flags, token) for flags in map(_flags_of_number, numbers) if flags
        ]

    def _pass_on(self, tensor: torch.Tensor, lineage: Lineage[T]) -> None:
        """A write to part of a storage leaves the rest with the lineage that it had."""
        known = self._known.get(storage_key(tensor))
        is_partial = known is not None and tensor.nbytes < tensor.untyped_storage().nbytes()
        if known is None or not is_partial or known[1].birth.is_intended or known[1].birth is lineage.birth:
            self._remember(tensor, lineage)

    def _remember(self, tensor: torch.Tensor, lineage: Lineage[T]) -> None:
        if (key := storage_key(tensor)) is not None:
            self._known[key] = StorageWeakRef(tensor.untyped_storage()), lineage

    def _note_hidden(self, token: T, read: list[torch.Tensor], inputs: list[_Input[T]] | None) -> None:
        if inputs is not None:
            provenance.note_hidden(token, [each.lineage for each in inputs])
        elif self._known:
            suspects = (self.of(each) for each in read if storage_key(each) in self._known)
            provenance.note_hidden(token, [each for each in suspects if each is not None])
