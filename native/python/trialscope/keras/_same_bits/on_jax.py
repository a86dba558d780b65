"""Keras's step on JAX, with the tensors as further results."""

import contextlib
import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import keras
from jax.ad_checkpoint import checkpoint_name
from jax.extend import core

from trialscope.keras._same_bits import Operation, needed_for
from trialscope.keras._same_bits.hlo import begins_with
from trialscope.keras._taps import Seen, Taps, by_tensor, patched

Step = Callable[[Any, Any], tuple[Any, Seen]]  # of the state and the batch

_MARK = "trialscope.seen:"
_COSTLY = ("dot_general", "conv_general_dilated", "scan", "while", "sort")  # whose results XLA stores


@contextlib.contextmanager
def _marking(taps: Taps, names: list[tuple[str, ...]]) -> Iterator[None]:
    """A tensor cannot leave `jax.grad`, but an equation that names it does."""
    with taps.seeing() as seen:
        yield
    for each, tensor in by_tensor(seen).items():
        checkpoint_name(tensor, f"{_MARK}{len(names)}")  # type: ignore[no-untyped-call]
        names.append(each)


def _marked_step(taps: Taps, step: Any, is_training: bool, names: list[tuple[str, ...]]) -> Step:
    model = taps.model

    def marked(state: Any, data: Any) -> Any:
        with taps.installed(), contextlib.ExitStack() as stack:
            if is_training:
                forward, update = model.compute_loss_and_updates, model.optimizer.stateless_apply

                def marked_update(variables: Any, gradients: Any, weights: Any) -> Any:
                    with _marking(taps, names):
                        taps.note_gradients(gradients, model.trainable_variables)
                    return update(variables, gradients, weights)

                stack.enter_context(
                    patched(model, "compute_loss_and_updates", _marking(taps, names)(forward))
                )
                stack.enter_context(patched(model.optimizer, "stateless_apply", marked_update))
            else:
                stack.enter_context(_marking(taps, names))
            return step(state, data)

    return marked


def _variables(atoms: Iterable[Any]) -> list[Any]:
    return [each for each in atoms if not isinstance(each, core.Literal)]


def _read(atom: Any, values: dict[Any, Any]) -> Any:
    return atom.val if isinstance(atom, core.Literal) else values[atom]


def _evaluate(equations: Iterable[Any], values: dict[Any, Any]) -> None:
    for equation in equations:
        primitive, inputs = equation.primitive, [_read(each, values) for each in equation.invars]
        with equation.ctx.manager:
            result = primitive.bind(*inputs, **primitive.get_bind_params(equation.params))
        values.update(zip(equation.outvars, result if primitive.multiple_results else [result], strict=True))


def _is_costly(equation: Any) -> bool:
    inner = (each for jaxpr in core.jaxprs_in_params(equation.params) for each in jaxpr.eqns)
    return equation.primitive.name in _COSTLY or bool(equation.effects) or any(map(_is_costly, inner))


def _behind_barrier(tensor: Any, maker: Any) -> Any:
    """XLA wraps a product in reshapes and a convolution in transposes, and moves those only if they have
    one reader. This undoes them, so that it reads the bare result."""
    order = [*range(jnp.ndim(tensor))]
    if maker is not None and maker.primitive.name == "conv_general_dilated":
        batch, feature, *spatial = maker.params["dimension_numbers"].out_spec
        order = [batch, *spatial, feature]
    bare = jnp.transpose(tensor, order)
    copy = jax.lax.optimization_barrier(bare.ravel()).reshape(bare.shape)  # type: ignore[no-untyped-call]
    return copy.transpose([*map(order.index, range(len(order)))])


def _computed_again(equations: list[Any], wanted: Iterable[Any], values: dict[Any, Any]) -> dict[Any, Any]:
    """From the arguments and the costly results, behind barriers, so that XLA does not merge the two."""
    uses = Counter(each for equation in equations for each in _variables(equation.invars))
    stored: dict[Any, Any] = {}  # with the equation that makes each
    for equation in equations:
        # XLA folds a matrix product's transpose into it, if nothing else reads the product.
        is_folded = equation.primitive.name == "transpose" and all(
            each in stored and uses[each] == 1 and each.aval.ndim == 2 for each in _variables(equation.invars)
        )
        if is_folded or _is_costly(equation):
            stored |= dict.fromkeys(equation.outvars, equation)
    program = [Operation(each, _variables(each.invars), each.outvars) for each in equations]
    repeated, sources = needed_for(wanted, program, stored)
    copies = {each: _behind_barrier(values[each], stored.get(each)) for each in sources}
    _evaluate((each.own for each in repeated), copies)
    return copies


def _with_tensors(taps: Taps, own: Any, is_training: bool) -> Step:
    def step(state: Any, data: Any) -> tuple[Any, Seen]:
        names: list[tuple[str, ...]] = []
        marked = _marked_step(taps, own, is_training, names)
        program, shapes = jax.make_jaxpr(marked, return_shape=True)(state, data)
        jaxpr, arguments = program.jaxpr, [*program.consts, *jax.tree.leaves((state, data))]
        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], arguments, strict=True))
        _evaluate(jaxpr.eqns, values)
        result = jax.tree.unflatten(
            jax.tree.structure(shapes), [_read(each, values) for each in jaxpr.outvars]
        )
        marks = {each.params["name"]: each.outvars[0] for each in jaxpr.eqns if each.primitive.name == "name"}
        wanted = {each: marks[f"{_MARK}{at}"] for at, each in enumerate(names)}
        copies = _computed_again(jaxpr.eqns, wanted.values(), values)
        return result, {each: copies[variable] for each, variable in wanted.items()}

    return step


class OnePass:
    """Stands in for Keras's compiled step, for those shapes at which XLA gives it the same kernels."""

    def __init__(self, taps: Taps, kind: str, own_function: Callable[..., Any], spares_state: bool) -> None:
        self._taps, self._is_training, self._own_function = taps, kind == "train", own_function
        self._donated = () if spares_state else (0,)
        self._steps: dict[object, Step | None] = {}

    def step_for(self, state: Any, batch: Any) -> Step | None:
        leaves, structure = jax.tree.flatten((state, batch))
        key = structure, *map(jax.typeof, leaves)
        if (step := self._steps.get(key)) is None and key not in self._steps:
            step = self._steps[key] = self._checked_step(state, batch)
        return step

    def _checked_step(self, state: Any, batch: Any) -> Step | None:
        own = inspect.getclosurevars(self._own_function).nonlocals.get("step_function")
        if not isinstance(own, jax.stages.Wrapped) or keras.distribution.distribution() is not None:
            return None
        with contextlib.suppress(Exception):  # if the fault is the model's, Keras's own step raises it again
            tapped = _with_tensors(self._taps, vars(own)["__wrapped__"], self._is_training)
            step = jax.jit(tapped, donate_argnums=self._donated)
            own_text, text = (each.lower(state, batch).compile().as_text() for each in (own, step))
            if own_text and text and begins_with(text, own_text):
                return step
        return None
