"""The manual's samples for Keras, TensorFlow, JAX and XGBoost."""

import flax.linen as nn
import jax
import keras
import numpy as np
import optax
import pytest
import tensorflow as tf
import xgboost
from manual import run, samples

import trialscope.keras
from trialscope import create_trial

X = np.random.default_rng(0).normal(size=(40, 4)).astype("float32")
Y = (X[:, 0] > 0).astype("int32")


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def has_gradients(folder):
    return bool(create_trial(folder).tensor_names(collection="gradients"))


def test_keras():
    def compiled():
        model = keras.Sequential([keras.Input([4]), keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        return model

    watching, hooking, taping = samples("docs/guides/keras.md")
    run(watching, model=compiled(), x=X, y=Y)
    run(hooking, model=compiled(), x=X, y=Y)
    model = compiled()
    with trialscope.keras.KerasHook("runs/c", save_all=True) as hook:
        run(
            taping,
            tf=tf,
            hook=hook,
            model=model,
            optimizer=model.optimizer,
            x=X,
            y=X[:, :1],
            loss_of=keras.losses.MeanSquaredError(),
        )
    assert all(map(has_gradients, ["runs/a", "runs/b", "runs/c"]))


def test_a_graph():
    (sample,) = samples("docs/guides/tensorflow.md")
    with tf.Graph().as_default():
        inputs = tf.compat.v1.placeholder(tf.float32, [None, 4])
        loss = tf.reduce_mean(tf.square(inputs @ tf.Variable(tf.ones([4, 1]))))
        run(sample, tf=tf.compat.v1, loss=loss, feeds={inputs: X})
    assert has_gradients("runs/a")


def test_a_dump():
    (sample,) = samples("docs/guides/tensorboard.md")
    writer = eval(sample, {"tf": tf})
    tf.math.log(tf.constant(0.0))
    writer.FlushNonExecutionFiles()
    writer.FlushExecutionFiles()
    tf.debugging.experimental.disable_dump_debug_info()
    assert create_trial("dump").check()["results"][0]["findings"][0]["tensor"] == "Log:0"


def test_jax():
    training, stacked = samples("docs/guides/jax.md")
    model = nn.Dense(2)
    left = run(
        training,
        jax=jax,
        model=model,
        params=model.init(jax.random.key(0), X),
        batches=[(X, Y)] * 3,
        cross_entropy=lambda logits, y: optax.softmax_cross_entropy_with_integer_labels(logits, y).mean(),
        update=lambda params, gradients: jax.tree.map(lambda a, b: a - 0.1 * b, params, gradients),
    )
    assert has_gradients("runs/a")
    with left["smd"].Hook("runs/b") as hook:
        _, seen = jax.lax.scan(lambda total, _: (total + 1, hook.observe(loss=total)), 0.0, length=4)
        run(stacked, jax=jax, hook=hook, seen=seen, length=4)
    assert create_trial("runs/b").series("loss")["value"].tolist() == [0, 1, 2, 3]


def test_xgboost():
    (sample,) = samples("docs/guides/xgboost.md")
    data = xgboost.DMatrix(X, Y)
    run(sample, xgboost=xgboost, settings={"max_depth": 1, "nthread": 1}, train=data, validation=data)
    assert create_trial("runs/a").has_tensor("validation-rmse")
