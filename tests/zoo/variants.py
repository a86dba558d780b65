"""The seeds and models on which every case is trained. Rules are tuned on the first set only."""

from collections import namedtuple

Variant = namedtuple("Variant", "seed stem width depth norm optimizer batch")

SETS = {
    "tuning": [
        Variant(1, "dense", 32, 3, None, "momentum", 32),
        Variant(2, "dense", 64, 4, None, "adam", 64),
        Variant(3, "conv", 48, 3, "layer", "adam", 32),
        Variant(4, "dense", 80, 4, "batch", "momentum", 48),
        Variant(5, "dense", 48, 5, None, "rmsprop", 24),
    ],
    "held-out": [
        Variant(201, "conv", 44, 3, None, "nesterov", 36),
        Variant(202, "dense", 88, 3, None, "adamw", 40),
        Variant(203, "dense", 60, 4, "layer", "nadam", 28),
    ],
}
