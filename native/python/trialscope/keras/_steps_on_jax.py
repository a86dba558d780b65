"""A step of Keras's on JAX, with its tensors: in one pass if that keeps its bits, and otherwise in two."""

from collections.abc import Callable
from typing import Any

import jax
import keras

from trialscope import _native
from trialscope._recorder.recording import Recording
from trialscope.jax._trace.rerun import copy_of
from trialscope.keras._same_bits.on_jax import OnePass
from trialscope.keras._taps import Seen, Taps, by_tensor


def _pass_beside(taps: Taps, kind: str) -> Callable[[Any, Any], Seen]:
    """A step is pure, so it can be run twice. This one stops short of the update."""
    model = taps.model

    def forward(trainable: Any, state: Any, data: Any) -> tuple[Any, dict[str, Any]]:
        _, others, optimizer, metrics = state
        x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
        with taps.seeing() as seen:
            loss, _ = model.compute_loss_and_updates(
                trainable, others, metrics, x, y, sample_weight, training=True, optimizer_variables=optimizer
            )
        return loss, seen

    @taps.installed()
    def look(state: Any, data: Any) -> Seen:
        gradients, before = (
            jax.grad(forward, has_aux=True)(state[0], state, data) if kind == "train" else (None, {})
        )
        with taps.seeing() as seen:
            if gradients is None:
                getattr(model, f"{kind}_step")(state, data)
            else:
                taps.note_gradients(gradients, model.trainable_variables)
        return by_tensor(before | seen)

    return jax.jit(look) if model.jit_compile and not model.run_eagerly else look


def tapped_step(
    taps: Taps, kind: str, own_function: Callable[..., Any], recording: Recording, spares_state: bool
) -> Callable[[Any, Any], tuple[Any, Seen]]:
    one_pass, look = OnePass(taps, kind, own_function, spares_state), _pass_beside(taps, kind)

    @recording.guard
    def attempt(state: Any, batch: Any, results: list[Any], seen: Seen) -> None:
        """It needs more memory than Keras's own step, which can still be run if it fails."""
        if step := one_pass.step_for(state, batch):
            result, tensors = _native.uncounted(step, state, batch)
            results.append(result)
        else:
            tensors = look(state, batch)
        seen.update(tensors)

    def run(state: Any, iterator: Any) -> tuple[Any, Seen]:
        batch = next(iterator)
        results: list[Any] = []
        seen: Seen = {}
        attempt(state, batch, results, seen)
        if results:
            return results[0], seen
        return own_function(copy_of(state) if spares_state else state, iter([batch])), seen

    return run
