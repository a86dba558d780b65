"""Writes logs with TensorFlow 1 and 2 and Keras, and tfdbg dumps: write_with_tensorflow.py FOLDER"""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras_sweep import write_keras_sweep
from tensorboard.plugins.hparams import api as hp

SPIKE_EPOCHS = (45, 46)
REFITS = {
    "shorter": {"epochs": 2},
    "once": {"epochs": 1},
    "unvalidated": {"epochs": 2, "validation_split": 0},
    "sparser": {"epochs": 3, "validation_freq": 3},
    "resumed": {"initial_epoch": 2, "epochs": 3},
    "longer": {"initial_epoch": 5, "epochs": 7},
}
DEBUG_MODES = ("NO_TENSOR", "CURT_HEALTH", "CONCISE_HEALTH", "FULL_HEALTH", "SHAPE", "FULL_TENSOR")

root = Path(sys.argv[1])
keras.utils.set_random_seed(0)


def write_tf2(folder):
    with tf.summary.create_file_writer(folder).as_default():
        hp.hparams({"dropout": 0.25, "activation": "relu", "shuffle": True})
        for step in range(10):
            tf.summary.scalar("loss", [1.0, np.inf, np.nan][step - 7 if step > 7 else 0] / (step + 1), step)
            tf.summary.histogram("values", tf.random.normal([100]), step)
            tf.summary.histogram("constant", tf.ones([7]), step)
        tf.summary.image("pictures", tf.random.uniform([3, 6, 9, 1]), 2)
        tf.summary.text("table", [["a", "b"], ["c", "é"]], 3)
        tf.summary.audio("silence", tf.zeros([1, 50, 1]), 8000, 4)
        tf.summary.write("matrix", tf.reshape(tf.range(6), [2, 3]), 5)
        tf.summary.flush()


def write_tf1(folder):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        centre = v1.placeholder(tf.float32, [])
        values = tf.random.normal([50], centre)
        v1.summary.scalar("mean", tf.reduce_mean(values))
        v1.summary.histogram("values", values)
        v1.summary.histogram("squares", values * values)
        v1.summary.image("picture", tf.reshape(values, [1, 5, 10, 1]))
        v1.summary.text("words", tf.constant("from a graph"))
        merged = v1.summary.merge_all()
        with v1.summary.FileWriter(folder, session.graph) as writer:
            for step in range(0, 50, 5):
                writer.add_summary(session.run(merged, {centre: step}), step)


class Upset(keras.callbacks.Callback):
    """Shifts the output for a few epochs, which is a spike in the loss."""

    def on_epoch_begin(self, epoch, logs=None):
        bias = self.model.layers[-1].bias
        if epoch in SPIKE_EPOCHS:
            bias.assign(bias + 12)


def write_keras(folder):
    inputs = np.random.normal(size=(320, 8)).astype("float32")
    targets = inputs.sum(1) + np.random.normal(0, 0.3, 320)
    model = keras.Sequential([keras.Input([8]), keras.layers.Dense(8), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.01), "mse", metrics=["mae"])
    callbacks = [Upset(), keras.callbacks.TensorBoard(folder, histogram_freq=10)]
    model.fit(inputs, targets, 64, epochs=60, validation_split=0.2, callbacks=callbacks, verbose=0)


def write_refits(folder):
    """Five epochs, and then a second fit() into the same folder."""
    inputs = np.random.normal(size=(40, 2)).astype("float32")
    model = keras.Sequential([keras.Input([2]), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    for name, refit in REFITS.items():
        for options in ({"epochs": 5}, refit):
            board = keras.callbacks.TensorBoard(folder / name, write_graph=False, update_freq=1)
            options = {"validation_split": 0.2, "callbacks": [board], "verbose": 0} | options
            model.fit(inputs, inputs.sum(1), 8, **options)


def cross_entropy(logits, labels):
    chances = tf.nn.softmax(logits)
    logs = tf.math.log(chances)  # the fault
    return -tf.reduce_sum(labels * logs)


def write_dump(folder, mode, compile_step, steps=4, buffer_size=-1):
    """The fourth step's logits are so far apart that a chance is 0."""
    writer = tf.debugging.experimental.enable_dump_debug_info(folder, mode, buffer_size)
    step = compile_step(cross_entropy)
    for number in range(steps):
        step(tf.constant([[0.0, 200.0 if number >= 3 else 1.0]]), tf.constant([[0.0, 1.0]]))
    writer.FlushNonExecutionFiles()
    writer.FlushExecutionFiles()
    tf.debugging.experimental.disable_dump_debug_info()


def after_a_namesake(function):
    """As when each of two layers has a compiled `call`."""

    def namesake(logits, labels):
        return tf.math.log(labels + 1)

    namesake.__name__ = function.__name__
    first, second = tf.function(namesake), tf.function(function)
    return lambda *arguments: (first(*arguments), second(*arguments))


write_tf2(str(root / "tf2"))
write_tf1(str(root / "tf1"))
write_keras(str(root / "keras"))
write_refits(root / "refits")
write_keras_sweep(root / "sweep")
for mode in DEBUG_MODES:
    write_dump(str(root / "dumps" / f"eager-{mode}"), mode, lambda function: function)
    write_dump(str(root / "dumps" / f"function-{mode}"), mode, tf.function)
write_dump(str(root / "dumps/overflowed"), "CURT_HEALTH", tf.function, steps=300, buffer_size=1000)
write_dump(str(root / "dumps/sound"), "FULL_HEALTH", tf.function, steps=3)
write_dump(str(root / "dumps/namesakes"), "FULL_HEALTH", after_a_namesake)
