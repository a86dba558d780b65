"""What KerasHook does only on TensorFlow's back end: tapes, XLA and strategies."""

import contextlib

import keras
import numpy as np
import pytest
import tensorflow as tf
from hooks import EVERY_STEP, assert_same_bits

import trialscope.tensorflow as smd
from trialscope import create_trial
from trialscope.exceptions import TrialscopeWarning

# It must come before TensorFlow starts, and so as the tests are collected.
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(7, 4)).astype(np.float32), RANDOM.normal(size=(7, 2)).astype(np.float32)


def linear(**options):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input([4]), keras.layers.Dense(2, name="fc")])
    model.compile(keras.optimizers.SGD(0.1, momentum=0.5), "mse", **options)
    return model


def train_with_tape(hook, wrap):
    model, steps = linear(), []
    model.optimizer.build(model.trainable_variables)
    if hook:
        hook.register_model(model)
        hook.wrap_optimizer(model.optimizer)

    @wrap
    def step():
        with hook.wrap_tape(tf.GradientTape()) if hook else tf.GradientTape() as tape:
            outputs = model(X)
            loss = tf.reduce_mean((outputs - Y) ** 2)
        gradients = tape.gradient(loss, model.trainable_variables)
        model.optimizer.apply(gradients, model.trainable_variables)
        return outputs, loss, gradients[0]

    for number in range(3):
        steps.append([model.get_weights()[0], *step()])
        if hook:
            hook.record_tensor_value("number", tf.constant(number))
    return steps


@pytest.mark.parametrize("wrap", [lambda step: step, tf.function], ids=["eager", "compiled"])
def test_a_tape_is_a_step(folder, wrap):
    with smd.KerasHook(
        folder, save_all=True, save_config=smd.SaveConfig(save_interval=2), on_error="raise"
    ) as hook:
        train_with_tape(hook, wrap)
    bare, trial = train_with_tape(None, wrap), create_trial(folder)
    assert trial.steps() == [0, 2]
    for step in trial.steps():
        names = "weights/fc/kernel:0", "fc/outputs", "loss", "gradients/fc/kernelGrad"
        assert_same_bits([trial.tensor(name).value(step) for name in names], bare[step])
        assert trial.tensor("number").value(step) == trial.tensor("SGD/iteration:0").value(step) == step


@pytest.mark.parametrize("wrap", [lambda step: step, tf.function], ids=["eager", "compiled"])
def test_tapes_that_are_open_together_share_a_step(folder, wrap):
    first, second = tf.Variable(2.0), tf.Variable(3.0)
    hook = smd.KerasHook(folder, save_all=True, save_config=smd.SaveConfig(save_interval=2), on_error="raise")

    @wrap
    def step():
        with hook.wrap_tape(tf.GradientTape()) as one, hook.wrap_tape(tf.GradientTape()) as other:
            product, total = first * second, first + second
        first.assign_add(one.gradient(product, first))
        other.gradient(total, second)

    with hook:
        for _ in range(4):
            step()
    trial = create_trial(folder)
    assert trial.steps() == [0, 2]
    assert {name: trial.tensor(name).value(2) for name in trial.tensor_names()} == {
        "weights/Variable:0": 8,
        "weights/Variable_1:0": 3,
        "loss": 24,
        "loss_1": 11,
        "gradients/VariableGrad": 3,
        "gradients/Variable_1Grad": 1,
    }


@pytest.mark.parametrize("wrap", [lambda step: step, tf.function], ids=["eager", "compiled"])
@pytest.mark.parametrize(
    ("turns", "interval", "critic_steps", "generator_steps"),
    [("cg" * 4, 4, [0, 4], [1, 5]), ("ccg" * 4, 6, [0, 6], [2, 8])],
)
def test_tapes_that_take_turns_are_each_saved(folder, wrap, turns, interval, critic_steps, generator_steps):
    variables = {"c": tf.Variable(2.0, name="critic"), "g": tf.Variable(3.0, name="generator")}
    hook = smd.KerasHook(
        folder,
        include_collections=["gradients"],
        save_config=smd.SaveConfig(save_interval=interval),
        on_error="raise",
    )

    @wrap
    def step(turn):
        with hook.wrap_tape(tf.GradientTape()) as tape:
            loss = variables[turn] ** 2
        return tape.gradient(loss, variables[turn])

    with hook:
        for turn in turns:
            step(turn)
    trial = create_trial(folder)
    assert {name: trial.tensor(name).values() for name in trial.tensor_names()} == {
        "loss": dict.fromkeys(critic_steps, 4),
        "gradients/criticGrad": dict.fromkeys(critic_steps, 4),
        "loss_1": dict.fromkeys(generator_steps, 9),
        "gradients/generatorGrad": dict.fromkeys(generator_steps, 6),
    }


def test_a_step_that_cannot_be_traced_with_taps_still_trains(folder, monkeypatch):
    monkeypatch.setattr("trialscope.keras._steps._has_seeded_random_ops", lambda *_: 1 / 0)
    models = linear(), linear()
    with smd.KerasHook(folder, save_all=True) as hook, pytest.warns(TrialscopeWarning, match="not be traced"):
        for model, callbacks in zip(models, ([hook], []), strict=True):
            model.fit(X, Y, batch_size=4, shuffle=False, callbacks=callbacks, verbose=0)
    assert_same_bits(*(model.get_weights() for model in models))


def train_with_noise(callbacks, is_seeded=True, **options):
    keras.utils.set_random_seed(1)
    if not is_seeded:
        tf.random.set_seed(None)
    noise = keras.layers.Lambda(lambda inputs: inputs + tf.random.normal(tf.shape(inputs)), output_shape=(4,))
    model = keras.Sequential([noise, keras.layers.Dense(2, name="fc")])  # which its first batch builds
    model.compile("sgd", "mse", jit_compile=False, **options)
    model.fit(X[:6], Y[:6], batch_size=2, shuffle=False, callbacks=callbacks, verbose=0)
    return model.get_weights()


@pytest.mark.parametrize("is_eager", [False, True])
def test_seeded_random_ops_keep_their_numbers(folder, is_eager):
    warning = contextlib.nullcontext() if is_eager else pytest.warns(TrialscopeWarning, match="tf.random")
    with smd.KerasHook(folder, save_all=True, save_config=smd.SaveConfig(save_interval=2)) as hook, warning:
        weights = train_with_noise([hook], run_eagerly=is_eager)
    assert_same_bits(weights, train_with_noise([], run_eagerly=is_eager))
    trial = create_trial(folder)
    assert trial.tensor("fc/weights/fc/kernel:0").steps() == [2]
    assert trial.has_tensor("gradients/fc/kernelGrad") == is_eager


def test_random_ops_without_a_seed_are_no_obstacle(folder):
    with smd.KerasHook(folder, include_collections=["gradients"], **EVERY_STEP) as hook:
        train_with_noise([hook], is_seeded=False)
    assert create_trial(folder).tensor("gradients/fc/kernelGrad").steps() == [0, 1, 2]


def test_a_tape_under_xla_warns_and_trains(folder):
    with smd.KerasHook(folder, **EVERY_STEP) as hook, pytest.warns(TrialscopeWarning, match="XLA"):
        steps = train_with_tape(hook, tf.function(jit_compile=True))
    assert steps[2][2] < steps[0][2]


@pytest.mark.parametrize("has_optimizer", [True, False])
def test_a_step_of_the_models_own(folder, has_optimizer):
    class Own(keras.Sequential):
        def train_step(self, data):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(self(data))
            optimizer.apply_gradients(zip(tape.gradient(loss, self.weights), self.weights, strict=True))
            return {"own_loss": loss}

    model, optimizer = Own([keras.Input([4]), keras.layers.Dense(1, name="fc")]), keras.optimizers.SGD()
    model.second_optimizer = optimizer if has_optimizer else None
    model.compile()
    warning = (
        contextlib.nullcontext() if has_optimizer else pytest.warns(TrialscopeWarning, match="gave none")
    )
    with smd.KerasHook(folder, include_collections=["gradients"], **EVERY_STEP) as hook, warning:
        model.fit(X, callbacks=[hook], verbose=0)
    assert create_trial(folder).tensor_names(regex="bias|loss") == [
        "gradients/fc/biasGrad"
    ] * has_optimizer + ["own_loss"]


def test_jit_compile_keeps_the_weights_and_warns_of_the_rest(folder):
    hook = smd.KerasHook(folder, include_collections=["weights", "layers"], **EVERY_STEP)
    with hook, pytest.warns(TrialscopeWarning, match="jit_compile=False"):
        linear(jit_compile=True).fit(X, Y, callbacks=[hook], verbose=0)
    assert create_trial(folder).tensor_names() == ["fc/weights/fc/kernel:0", "loss"]


def test_mirrored_replicas_make_up_the_whole_batch(folder):
    strategy, results = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]), []
    with smd.KerasHook(folder, save_all=True, **EVERY_STEP) as hook:
        for callbacks in ([hook], []):
            with strategy.scope():
                model = linear()
            kernel, bias = model.get_weights()
            model.fit(X, Y, batch_size=4, epochs=2, shuffle=False, callbacks=callbacks, verbose=0)
            results.append([*model.get_weights(), model.predict(X, callbacks=callbacks, verbose=0)])
    assert_same_bits(*results)
    trial, errors = create_trial(folder), X[:4] @ kernel + bias - Y[:4]
    assert_same_bits([trial.tensor("fc/inputs").value(step) for step in (0, 1)], [X[:4], X[4:]])
    np.testing.assert_allclose(
        trial.tensor("gradients/fc/kernelGrad").value(0), X[:4].T @ errors / 4, atol=1e-5
    )
    np.testing.assert_allclose(trial.tensor("batch_loss").value(0), (errors**2).mean(), 1e-5)


def test_a_step_whose_graphs_cannot_be_compared_is_recorded_all_the_same(folder, monkeypatch):
    monkeypatch.delattr("trialscope.keras._same_bits.on_tensorflow.tf_optimizer.OptimizeGraph")
    model = linear()
    kernel, bias = model.get_weights()
    with smd.KerasHook(folder, save_all=True, on_error="raise") as hook:
        model.fit(X, Y, shuffle=False, verbose=0, callbacks=[hook])
    gradient = create_trial(folder).tensor("gradients/fc/kernelGrad").value(0)
    np.testing.assert_allclose(gradient, X.T @ (X @ kernel + bias - Y) / len(X), atol=1e-5)
