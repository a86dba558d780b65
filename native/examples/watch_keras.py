"""Watches a Keras classifier, on any back end.

python watch_keras.py runs/keras && trialscope view runs/keras
"""

import sys

import keras
from sklearn.datasets import load_digits

import trialscope


def main(folder):
    keras.utils.set_random_seed(0)
    digits = load_digits()
    model = keras.Sequential(
        [
            keras.Input((8, 8, 1)),
            keras.layers.Conv2D(8, 3, activation="relu"),
            keras.layers.BatchNormalization(),
            keras.layers.Flatten(),
            keras.layers.Dense(10),
        ]
    )
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True), metrics=["accuracy"])
    with trialscope.watch(model, folder):
        model.fit(digits.images[..., None] / 16, digits.target, epochs=3, validation_split=0.2, verbose=2)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "runs/keras")
