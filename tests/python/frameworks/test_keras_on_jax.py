"""How a tapped step is compared with Keras's own, on JAX's back end."""

import jax
import jax.numpy as jnp
import keras
import numpy as np

from trialscope import watch
from trialscope.keras._same_bits.hlo import begins_with

X = np.ones((8, 8), np.float32)


def compiled(function):
    return jax.jit(function).lower(X, X).compile().as_text()


def test_only_the_same_kernels_on_the_same_arguments_are_alike():
    def step(a, b, rate=0.5):
        return a - jnp.tanh(a @ b) * rate

    own = compiled(lambda a, b: (step(a, b), b.sum()))
    assert begins_with(compiled(lambda a, b: (step(a, b), b.sum(), a @ b)), own)
    for other in (
        lambda a, b: (step(a, b), b.sum(), jnp.tanh(a @ b)),  # which splits a fusion
        lambda a, b: (step(a, b, 0.25), b.sum()),
        lambda a, b: (step(b, a), b.sum()),
        step,
    ):
        assert not begins_with(compiled(other), own)


def test_a_step_that_accumulates_gradients_takes_one_pass(folder, monkeypatch):
    """XLA copies one more tensor in a branch of its update."""
    verdicts = []
    monkeypatch.setattr(
        "trialscope.keras._same_bits.on_jax.begins_with",
        lambda *texts: verdicts.append(begins_with(*texts)) or verdicts[-1],
    )
    model = keras.Sequential(
        [keras.Input([6, 8]), keras.layers.Dense(8), keras.layers.Flatten(), keras.layers.Dense(2)]
    )
    model.compile(keras.optimizers.SGD(gradient_accumulation_steps=2), "mse")
    with watch(model, folder, on_error="raise"):
        model.fit(np.ones((8, 6, 8)), X[:, :2], verbose=0)
    assert verdicts == [True]
