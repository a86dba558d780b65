"""A sweep as TensorBoard's tutorials on hyperparameters and on custom scalars write it."""

import keras
import numpy as np
import tensorflow as tf
from tensorboard.plugins.hparams import api as hp

RATES = {"slow": 0.02, "fast": 0.05, "blown": 1e6}


def write_keras_sweep(folder):
    with tf.summary.create_file_writer(str(folder)).as_default():
        hp.hparams_config([hp.HParam("lr")], [hp.Metric("epoch_loss", group="validation")])
    inputs = np.random.normal(size=(80, 4)).astype("float32")
    for name, lr in RATES.items():
        run = folder / name
        metrics, matrices = (tf.summary.create_file_writer(str(run / each)) for each in ("metrics", "cm"))

        def log(epoch, _, metrics=metrics, matrices=matrices, lr=lr):
            with metrics.as_default():
                tf.summary.scalar("learning rate", lr, epoch)
            with matrices.as_default():
                tf.summary.image("confusion", np.zeros((1, 2, 2, 1)), epoch)

        model = keras.Sequential([keras.Input([4]), keras.layers.Dense(1)])
        model.compile(keras.optimizers.SGD(lr), "mse")
        callbacks = [
            keras.callbacks.TensorBoard(run, write_graph=False),
            hp.KerasCallback(str(run), {"lr": lr, "name": name}),
            keras.callbacks.LambdaCallback(on_epoch_end=log),
        ]
        model.fit(inputs, inputs.sum(1), 32, epochs=12, validation_split=0.2, callbacks=callbacks, verbose=0)
        metrics.close()
        matrices.close()
