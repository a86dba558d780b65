"""Evaluates a jaxpr one equation at a time, and descends into jit, custom derivatives, remat and loops."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from trialscope._arrays import Array
from trialscope._trace.dataflow import CannotRerun, Dataflow, Name, Node, Value
from trialscope._trace.op_names import plain_name

OBSERVING = "trialscope.observe"  # a scope, within which the next one is a tensor's name
_CALLS = ("jit", "pjit", "closed_call", "custom_jvp_call", "custom_vjp_call", "remat2", "checkpoint")
_PRINTS = ("debug_print", "debug_callback")
_KERNEL_NAMES = {"max": "maximum", "min": "minimum"}


class Live(NamedTuple):
    tensor: Any
    value: Value


class Context(NamedTuple):
    """Where an equation ran."""

    equations: tuple[Any, ...] = ()  # it and those that hold it, innermost first
    names: tuple[Any, ...] = ()  # the scopes and transforms of them all, outermost first
    turns: tuple[int, ...] = ()  # of the loops that hold it

    def enter(self, equation: Any) -> "Context":
        names = (*self.names, *equation.source_info.name_stack.stack)
        return Context((equation, *self.equations), names, self.turns)

    def at_turn(self, turn: int) -> "Context":
        return self._replace(turns=(*self.turns, turn))


def _to_host(tensor: Any) -> Array | None:
    dtype = getattr(tensor, "dtype", None)
    is_special = dtype is not None and (jnp.issubdtype(dtype, jax.dtypes.extended) or dtype == jax.float0)
    return None if is_special else np.asarray(tensor)


class Interpreter:
    def __init__(self) -> None:
        self.flow = Dataflow()
        self.contexts: dict[Node, Context] = {}
        self.observed: dict[str, list[Value]] = defaultdict(list)  # by name, each time that `observe` had it

    def take(self, tensor: Any, name: Name | None) -> Live:
        return Live(tensor, self.flow.value(_to_host(tensor), name))

    def run(self, program: Any, arguments: Sequence[Live], context: Context) -> list[Live]:
        """Takes a jaxpr, closed or not."""
        jaxpr = getattr(program, "jaxpr", program)
        constants = [self._constant(each) for each in getattr(program, "consts", ())]
        known = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*constants, *arguments), strict=True))
        last_uses = {id(each): at for at, equation in enumerate(jaxpr.eqns) for each in equation.invars}
        last_uses |= {id(each): len(jaxpr.eqns) for each in jaxpr.outvars}

        def read(atom: Any) -> Live:
            return self._constant(atom.val) if isinstance(atom, core.Literal) else known[atom]

        for at, equation in enumerate(jaxpr.eqns):
            results = self._evaluate(equation, [*map(read, equation.invars)], context.enter(equation))
            known.update(zip(equation.outvars, results, strict=True))
            for atom in equation.invars:  # so that the device holds no more than the step needs
                if last_uses[id(atom)] == at and not isinstance(atom, core.Literal):
                    known.pop(atom, None)
        return [*map(read, jaxpr.outvars)]

    def _constant(self, tensor: Any) -> Live:
        return self.take(tensor, Name("other") if np.ndim(tensor) else None)

    def _evaluate(self, equation: Any, inputs: list[Live], context: Context) -> list[Live]:
        primitive, params = equation.primitive.name, equation.params
        scopes = [each.name for each in context.names]
        if OBSERVING in scopes:
            return self._pass_over(equation, inputs, scopes[scopes.index(OBSERVING) + 1 :])
        if primitive in _PRINTS:
            return []
        if primitive in _CALLS:
            return self.run(params.get("jaxpr") or params["call_jaxpr"], inputs, context)
        if primitive == "cond":
            return self.run(params["branches"][int(inputs[0].tensor)], inputs[1:], context)
        if primitive == "while":
            return self._loop(params, inputs, context)
        if primitive == "scan" and params["length"] > 0:
            return self._scan(params, inputs, context)
        return self._bind(equation, inputs, context)

    def _pass_over(self, equation: Any, inputs: list[Live], names: list[str]) -> list[Live]:
        """Nothing of the step depends on what `observe` computes."""
        if names:
            self.observed[names[0]] += [each.value for each in inputs if not each.value.is_literal]
        return [Live(np.zeros(each.aval.shape, each.aval.dtype), Value(None)) for each in equation.outvars]

    def _bind(self, equation: Any, inputs: list[Live], context: Context) -> list[Live]:
        primitive = equation.primitive
        if equation.effects:
            raise CannotRerun(f"its {primitive.name} has side effects")
        with equation.ctx.manager:
            parameters = primitive.get_bind_params(equation.params)
            result = primitive.bind(*(each.tensor for each in inputs), **parameters)
        tensors = result if primitive.multiple_results else [result]
        if primitive.name == "select_n":  # as `where` has them
            inputs = [inputs[0], *reversed(inputs[1:])]
        kernel = _KERNEL_NAMES.get(primitive.name) or plain_name(primitive.name)
        results = self._note(kernel, inputs, tensors, context)
        is_reduction = primitive.name.startswith(("scatter", "reduce"))  # whose jaxpr is only its operator
        self.flow.nodes[-1].is_opaque = not is_reduction and any(core.jaxprs_in_params(equation.params))
        return results

    def _note(self, kernel: str, inputs: list[Live], tensors: list[Any], context: Context) -> list[Live]:
        node = self.flow.add(kernel, [each.value for each in inputs], map(_to_host, tensors))
        self.contexts[node] = context
        return [*map(Live, tensors, node.outputs)]

    def _loop(self, params: dict[str, Any], inputs: list[Live], context: Context) -> list[Live]:
        first, second = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        carry, turn = inputs[second:], 0
        while self.run(params["cond_jaxpr"], inputs[:first] + carry, context.at_turn(turn))[0].tensor:
            carry = self.run(params["body_jaxpr"], inputs[first:second] + carry, context.at_turn(turn))
            turn += 1
        return carry

    def _scan(self, params: dict[str, Any], inputs: list[Live], context: Context) -> list[Live]:
        if "ft_in" in params:  # from JAX 0.11 on
            first, carried, _ = map(len, params["ft_in"].unpack())
        else:
            first, carried = params["num_consts"], params["num_carry"]
        second = first + carried
        carry, turns = inputs[first:second], range(params["length"])
        outputs: list[list[Live]] = [[] for _ in turns]
        for turn in reversed(turns) if params["reverse"] else turns:
            within = context.at_turn(turn)
            slices = [self._slice(each, turn, within) for each in inputs[second:]]
            results = self.run(params["jaxpr"], inputs[:first] + carry + slices, within)
            carry, outputs[turn] = results[: len(carry)], results[len(carry) :]
        return carry + [self._stack(parts) for parts in zip(*outputs, strict=True)]

    def _slice(self, whole: Live, turn: int, context: Context) -> Live:
        tensor = jax.lax.dynamic_index_in_dim(whole.tensor, turn, keepdims=False)
        if whole.value.parts:
            return Live(tensor, whole.value.parts[turn])
        return self._note("slice", [whole], [tensor], context)[0]

    def _stack(self, parts: Sequence[Live]) -> Live:
        tensor = jnp.stack([each.tensor for each in parts])
        return Live(tensor, self.flow.stack(_to_host(tensor), [each.value for each in parts]))
