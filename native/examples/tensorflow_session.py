"""A TensorFlow graph whose accuracy collapses, since its loss takes the logarithm of a softmax.

python tensorflow_session.py runs/digits && trialscope check runs/digits
"""

import sys

import numpy as np
import tensorflow.compat.v1 as tf
from sklearn.datasets import load_digits

import trialscope.tensorflow as smd


def dense(inputs, units, name, seed):
    with tf.name_scope(name):
        initial = tf.truncated_normal([inputs.shape[1], units], stddev=0.1, seed=seed)
        weights, biases = (
            tf.Variable(initial, name="weights"),
            tf.Variable(tf.fill([units], 0.1), name="biases"),
        )
        return tf.matmul(inputs, weights) + biases


def main(folder):
    digits = load_digits()
    batch = (digits.data[:500] - digits.data.mean(0)) / 2.5, np.eye(10)[digits.target[:500]]
    with tf.Graph().as_default():
        images = tf.placeholder(tf.float32, [None, 64], name="images")
        labels = tf.placeholder(tf.float32, [None, 10], name="labels")
        logits = dense(tf.nn.relu(dense(images, 500, "hidden", 1)), 10, "output", 2)
        with tf.name_scope("cross_entropy"):
            loss = tf.reduce_mean(-(labels * tf.log(tf.nn.softmax(logits))))
        accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), tf.argmax(labels, 1)), tf.float32))

        hook = smd.SessionHook(folder, save_all=True, save_config=smd.SaveConfig(save_interval=1))
        hook.set_mode(smd.modes.TRAIN)
        train = hook.wrap_optimizer(tf.train.AdamOptimizer(0.025)).minimize(loss)
        with hook, tf.train.MonitoredSession(hooks=[hook]) as session:
            for step in range(8):
                _, right = session.run([train, accuracy], dict(zip((images, labels), batch, strict=True)))
                print(f"step {step}: accuracy {right:.2f}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "runs/tensorflow")
