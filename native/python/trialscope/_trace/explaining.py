"""From a rerun's dataflow, and the values that did the harm, to the facts of a `Trace`."""

import contextlib
import random
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from trialscope._trace import provenance
from trialscope._trace.dataflow import Call, CannotRerun, Dataflow, Name, Node, Value, lineage_of
from trialscope._trace.facts import Kernel, Operand, Origin, Pass, Trace
from trialscope._trace.operands import describe
from trialscope._trace.provenance import Birth, Lineage

Framework: TypeAlias = Literal["keras", "jax"]

STATE_KINDS = ("weight", "buffer", "optimizer_state")
_WITH_NUMBERS = ("div", "pow")  # whose operands are told apart by their places
_PASS_OF_KIND: dict[str, Pass] = {"batch": "input", "optimizer_state": "update", "gradient": "backward"}


def kind_of(role: str) -> str:
    """As `Origin.outside` has it."""
    kind = {"bias": "weight", "input": "batch"}.get(role, role)
    return kind if kind in (*STATE_KINDS, "batch") else "other"


@contextlib.contextmanager
def _undisturbing() -> Iterator[None]:
    """The user's Python runs once more, and may draw random numbers or warn."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def attempt(framework: Framework, rerun: Callable[[], Trace]) -> Trace:
    """A rerun that fails costs only its trace."""
    try:
        with _undisturbing():
            return rerun()
    except CannotRerun as error:
        return Trace(framework, "not_run", str(error))
    except Exception as error:
        return Trace(framework, "not_run", f"running it again raised {type(error).__name__}")


class Explained(NamedTuple):
    trace: Trace
    culprit: Value | None = None  # the tensor from outside, if one did the harm


def spoiled_state(trace: Trace) -> Name | None:
    """The variable that was already not finite as the step began, if that did the harm."""
    origin = trace.origin
    if origin is None or origin.outside not in STATE_KINDS:
        return None
    return Name(origin.outside or "", origin.output.tensor)


def of_step_before(trace: Trace, spoiled: Name) -> Trace:
    """Makes a trace of the step that spoiled a variable fit for the step that showed it."""
    origin = trace.origin
    if origin is not None and origin.op is not None:
        if origin.pass_ == "update" or spoiled.kind != "weight":
            origin.output.tensor = spoiled.tensor
        if origin.pass_ == "update":
            return trace
    left = spoiled.tensor or "an argument of this one"
    trace.notes.append(f"This happened in the training step before, which left {left} not finite.")
    return trace


def explain(flow: Dataflow, framework: Framework, harms: Iterable[Sequence[Value]]) -> Explained:
    """`harms` are groups of results, such as the losses and then the gradients. The first bad one counts."""
    calls = list(reversed(dict.fromkeys(node.call for node in reversed(flow.nodes))))
    for call in calls:
        call.op.output = None if (result := _result_of(call)) is None else result.figures
    trace = Trace(framework, "not_reproduced", ops=[call.op for call in calls])
    found = flow.lineages()
    for group in harms:
        bad = [lineage_of(each, found) for value in group for each in value.leaves() if each.flags]
        if bad:
            harm = min(bad, key=lambda each: (not each.flags & provenance.NAN, each.birth.order))
            return _conclude(trace, harm, found)
    trace.reason = "its results were finite when it was run again"
    return Explained(trace)


def _conclude(trace: Trace, harm: Lineage[Call], found: dict[Value, Lineage[Call]]) -> Explained:
    birth = harm.birth
    # The earliest value of that descent. It is in the order of execution.
    value = next(each for each, lineage in found.items() if lineage.birth is birth)
    if value.maker is not None and value.maker.is_opaque:
        trace.reason = f"the value was made inside {value.maker.kernel}, whose operations cannot be seen"
        return Explained(trace)
    origin = _from_outside(value) if value.maker is None else _from_op(birth, value, value.maker)
    provenance.add_accomplices(origin, harm, lambda call: call.op)
    trace.outcome, trace.origin = "reproduced", origin
    return Explained(trace, value if value.maker is None else None)


def _from_outside(value: Value) -> Origin:
    kind = value.outside.kind if value.outside is not None else "other"
    return Origin(_PASS_OF_KIND.get(kind, "forward"), None, _operand(value), kind)


def _from_op(birth: Birth[Call], value: Value, node: Node) -> Origin:
    call = node.call
    forward = call.forward or call
    result = _result_of(call)
    is_shown = result is not None and result.flags and result.array is not None
    axis = int(forward.arguments.get("dim", -1))
    origin = Origin(call.op.pass_, call.op, _operand(result if result and is_shown else value, axis))
    origin.arguments = forward.arguments
    inputs = _inputs_of(forward) if forward.op.pass_ != "backward" else []
    origin.inputs = [_operand(each, axis) for each in inputs]
    if birth.is_backward:
        came = (each for each in _inputs_of(call) if each.maker and each.maker.call.op.pass_ == "backward")
        origin.gradient = next((_operand(each, axis) for each in came), None)
    origin.kernel = Kernel(node.kernel, [_operand(each) for each in node.inputs if each.figures])
    return origin


def _result_of(call: Call) -> Value | None:
    """Of a backward pass, which gives a gradient for each input, the last that is not finite."""
    made = [each for node in call.nodes for each in node.outputs[:1] if each.figures is not None]
    if call.op.pass_ == "backward":
        used = {each for node in call.nodes for each in node.inputs}
        made = [each for each in made if each.flags and each not in used] or made
    return made[-1] if made else None


def _inputs_of(call: Call) -> list[Value]:
    """From its last kernel back, and from left to right, which is how the arguments were written."""
    inputs: list[Value] = []
    seen: set[Value] = set()
    waiting = [each for node in call.nodes for each in reversed(node.inputs)]
    while waiting:
        if (value := waiting.pop()) in seen:
            continue
        seen.add(value)
        if value.maker is not None and value.maker.call is call:
            waiting += reversed(value.maker.inputs)
        elif value.figures is not None and (not value.is_literal or call.op.op in _WITH_NUMBERS):
            inputs.append(value)
    return inputs


def _operand(value: Value, axis: int = -1) -> Operand:
    assert value.figures is not None
    name = value.outside.tensor if value.outside is not None else None
    if value.array is None:
        return Operand(**vars(value.figures), tensor=name)
    return describe(value.array, value.figures.dtype, axis, name)
