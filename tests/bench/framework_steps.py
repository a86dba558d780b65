"""framework_steps.py FRAMEWORK FOLDER SIDE...: prints each side's seconds for a step, by round, as JSON.

The sides take turns, so that a drift in the machine's speed touches all alike.
"""

import json
import os
import sys
import time

import numpy as np

from trialscope import SaveConfig, watch

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

ROUNDS, STEPS = 11, 30
WARM_STEPS = 4  # of a call of `fit`, which starts its input pipeline anew
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(256, 784)).astype(np.float32), RANDOM.integers(10, size=256)
WIDTHS = 512, 512, 10
HOOKS = {
    "idle hook": {"save_all": True, "save_config": SaveConfig(save_interval=10**9)},
    "save_all": {"save_all": True, "save_config": SaveConfig(save_interval=1)},
}


def timed(train):
    def seconds():
        start = time.perf_counter()
        train()
        return time.perf_counter() - start

    return seconds


# Each of these gives a function that takes STEPS steps, and returns their seconds.


def tensorflow(side, folder):
    import tensorflow.compat.v1 as tf

    import trialscope.tensorflow as smd

    with tf.Graph().as_default():
        flow = inputs = tf.placeholder(tf.float32, X.shape)
        for number, width in enumerate(WIDTHS):
            flow = tf.nn.relu(flow) @ tf.get_variable(f"weights{number}", [flow.shape[1], width])
        step = tf.train.GradientDescentOptimizer(0.01).minimize(
            tf.losses.sparse_softmax_cross_entropy(Y, flow)
        )
        session = tf.train.MonitoredSession(
            hooks=[smd.SessionHook(folder, **HOOKS[side])] if side in HOOKS else []
        )
    return timed(lambda: [session.run(step, {inputs: X}) for _ in range(STEPS)])


def keras(side, folder):
    import keras

    import trialscope.keras as smd

    model = keras.Sequential([keras.Input([784]), *(keras.layers.Dense(width, "relu") for width in WIDTHS)])
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    callbacks = [smd.KerasHook(folder, **HOOKS[side])] if side in HOOKS else []
    if side == "watch":
        watch(model, folder)
    x, y = np.tile(X, (WARM_STEPS + STEPS, 1)), np.tile(Y, WARM_STEPS + STEPS)

    class Stopwatch(keras.callbacks.Callback):
        """It leaves out the set-up of `fit`. A hook at a batch's end would make Keras wait there."""

        def on_train_batch_begin(self, batch, logs=None):
            if batch == WARM_STEPS:
                self.start = time.perf_counter()

        def on_epoch_end(self, epoch, logs=None):
            self.seconds = time.perf_counter() - self.start

    def train():
        model.fit(x, y, len(X), verbose=0, callbacks=[stopwatch := Stopwatch(), *callbacks], shuffle=False)
        return stopwatch.seconds

    return train


def keras_on_jax(side, folder):
    os.environ["KERAS_BACKEND"] = "jax"
    return keras(side, folder)


def xgboost(side, folder):
    import xgboost

    import trialscope.xgboost as smd

    rows = X.reshape(-1, 16)
    data = xgboost.DMatrix(rows[:, 1:], rows[:, 0])
    callbacks = [smd.Hook(folder, validation_data=data, **HOOKS[side])] if side in HOOKS else []
    return timed(
        lambda: xgboost.train(
            {}, data, STEPS, evals=[(data, "train")], verbose_eval=False, callbacks=callbacks
        )
    )


def jax(side, folder):
    import flax.linen as nn
    import jax
    import optax

    import trialscope.jax as smd

    model = nn.Sequential([layer for width in WIDTHS for layer in (nn.relu, nn.Dense(width))])
    hook, params = smd.Hook(folder) if side != "bare" else None, model.init(jax.random.key(0), X)

    def loss_of(params, x):
        logits, state = model.apply(params, x, capture_intermediates=True)
        return optax.softmax_cross_entropy_with_integer_labels(logits, Y).mean(), smd.in_order(state)

    @jax.jit
    def step(params, x):
        (loss, inner), gradients = jax.value_and_grad(loss_of, has_aux=True)(params, x)
        seen = None
        if hook:
            gradients = jax.lax.optimization_barrier(gradients)
            seen = hook.observe(params=params, inputs=x, intermediates=inner, gradients=gradients, loss=loss)
        return jax.tree.map(lambda weight, gradient: weight - gradient / 100, params, gradients), seen

    step, x = hook.watch(step) if side == "watch" else step, jax.device_put(X)

    def train():
        nonlocal params
        for _ in range(STEPS):
            params, seen = step(params, x)
            if hook:
                hook.record(seen)
        jax.block_until_ready(params)

    return timed(train)


def mxnet(side, folder):
    from mxnet import autograd, gluon, nd

    import trialscope.mxnet as smd

    net, criterion = gluon.nn.Sequential(), gluon.loss.SoftmaxCrossEntropyLoss()
    net.add(*(gluon.nn.Dense(width, "relu") for width in WIDTHS))
    net.initialize()
    trainer, x, y = gluon.Trainer(net.collect_params(), "sgd"), nd.array(X), nd.array(Y)
    if side in HOOKS:
        hook = smd.Hook(folder, **HOOKS[side])
        hook.register_block(net)
        hook.register_block(criterion)

    def train():
        for _ in range(STEPS):
            with autograd.record():
                loss = criterion(net(x), y)
            loss.backward()
            trainer.step(len(X))
        nd.waitall()

    return timed(train)


def main(framework, folder, *sides):
    trainers = {side: globals()[framework](side, f"{folder}/{side}") for side in sides}
    seconds = {side: [] for side in sides}
    for _ in range(ROUNDS + 1):
        for side, train in trainers.items():
            time.sleep(0.1)  # for the last side's writer to finish
            seconds[side].append(train() / STEPS)
    print(json.dumps({side: times[1:] for side, times in seconds.items()}))  # the first round compiles


if __name__ == "__main__":
    main(*sys.argv[1:])
