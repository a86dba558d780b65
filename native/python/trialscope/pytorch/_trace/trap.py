"""Raises at the op that a stored trace found at fault, when a replay comes to it."""

import sys
from types import FrameType, TracebackType
from typing import Any

import torch

from trialscope._arrays import kinds_of_flags
from trialscope._trace.provenance import NEGATIVE_INF, Lineage
from trialscope._trace.sources import Locator, has_line, is_users
from trialscope.exceptions import NonFiniteValue
from trialscope.pytorch._trace.lineages import Lineages, Outsider
from trialscope.pytorch._trace.structure import tensors_in
from trialscope.pytorch._trace.tracer import KernelRun, Observer, TracedCall


class Trap(Observer):
    """Other ops may make a NaN that does no harm, and must not stop the debugger."""

    lineages: Lineages[KernelRun]

    def __init__(self, trace: dict[str, Any]) -> None:
        origin = trace.get("origin") or {}
        self._guilty = origin.get("op") or origin.get("firstUsedBy")
        place = (self._guilty or {}).get("source")
        self._source = None if place is None else trace["sources"][place]
        self._locator = Locator()
        self._operands: dict[TracedCall, list[torch.Tensor]] = {}
        self._places: dict[TracedCall, TracebackType] = {}  # in the user's code, whose locals they keep
        self._raised: tuple[NonFiniteValue, TracebackType | None] | None = None

    def _is_guilty(self, call: TracedCall) -> bool:
        """Not by the line's number alone, since the file may have been edited."""
        guilty, known = self._guilty, self._source
        if guilty is None or (call.op, call.module) != (guilty["op"], guilty.get("module")):
            return False
        here, _ = self._locator.locate(call.stack)
        is_in_library = "library" in guilty  # which the replay may reach from a line of its own
        if known is None or here is None or is_in_library or here.text == known.get("text"):
            return True
        # If that line is still there, this is another use of the same op.
        return bool(here.function == known["function"]) and not has_line(
            call.stack[-1].path, known.get("text")
        )

    def before_call(self, call: TracedCall, args: Any, kwargs: Any) -> None:
        if self._is_guilty(call):
            self._operands[call] = tensors_in((args, kwargs))
            frame: FrameType | None = sys._getframe()
            while frame is not None and not is_users(frame.f_code.co_filename):
                frame = frame.f_back
            if frame is not None:
                self._places[call] = TracebackType(None, frame, frame.f_lasti, frame.f_lineno or 0)

    def after_call(self, call: TracedCall, results: list[torch.Tensor], arguments: object) -> None:
        is_backward = self._guilty is not None and self._guilty["pass"] == "backward"
        if (call.forward or call) not in self._operands or is_backward != (call.pass_ == "backward"):
            return
        for lineage in map(self.lineages.of, [*results, *tensors_in(arguments)]):
            run = None if lineage is None else lineage.birth.op or lineage.birth.first_used_by
            if lineage is not None and run is not None and run.call is call:
                self._raised = self._error(lineage), self._places.get(call.forward or call)
                raise self._raised[0]

    def end_traceback_at_op(self, error: BaseException | None) -> None:
        """So that a debugger opens there, even if the op's forward pass has long returned."""
        if self._raised is None or error is not self._raised[0] or (place := self._raised[1]) is None:
            return
        entry = last = error.__traceback__
        while entry is not None:
            last, entry = entry if is_users(entry.tb_frame.f_code.co_filename) else last, entry.tb_next
        if last is not None:
            is_there = last.tb_frame is place.tb_frame and last.tb_lineno == place.tb_lineno
            last.tb_next = None if is_there else place

    def check(self, tensors: list[torch.Tensor], is_output: bool = False) -> None:
        """For a failure that the stored op did not make: raises once it has done harm."""
        for lineage in map(self.lineages.of, tensors):
            if lineage is not None and not (is_output and lineage.flags == NEGATIVE_INF):
                raise self._error(lineage)

    def _error(self, lineage: Lineage[KernelRun]) -> NonFiniteValue:
        birth = lineage.birth
        run = birth.op or birth.first_used_by
        kinds = kinds_of_flags(lineage.flags)
        name = birth.outside.name if isinstance(birth.outside, Outsider) else None
        if run is None:
            return NonFiniteValue(f"{name or 'A tensor from outside the block'} holds {kinds}.", None, [])
        call, (source, _) = run.call, self._locator.locate(run.call.stack)
        what = f"The backward pass of {call.op}" if call.pass_ == "backward" else call.op
        deed = f"{what} made {kinds}" if birth.op else f"{what} was given {kinds} in {name or 'a tensor'}"
        where = "" if source is None else f", at {source.file}:{source.line} in {source.function}"
        text = f":  {source.text}" if source is not None and source.text else ""
        return NonFiniteValue(deed + where + text, call.op, self._operands.get(call.forward or call, []))
