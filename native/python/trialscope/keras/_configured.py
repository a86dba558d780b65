"""A Keras optimizer's settings, and the seed."""

import sys
from typing import Any

import numpy as np


def describe_optimizer(optimizer: Any) -> dict[str, Any]:
    optimizer = getattr(optimizer, "inner_optimizer", optimizer)  # of one that scales the loss
    try:
        config = optimizer.get_config()
    except NotImplementedError:  # by a schedule of the user's own
        config = {"learning_rate": type(optimizer._learning_rate).__name__}
    rate = config.get("learning_rate")
    if isinstance(rate, float):  # it has been through a float32 variable
        config["learning_rate"] = np.float32(rate)
    elif isinstance(rate, dict) and isinstance(rate.get("config"), dict):
        config["learning_rate"] = {"class": rate.get("class_name")} | _settings_in(rate["config"])
    return {"class": type(optimizer).__name__} | _settings_in(config)


def _settings_in(config: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in config.items() if name != "name" and value is not None}


def chosen_seed() -> int | None:
    """That of `keras.utils.set_random_seed`, in the releases that keep it."""
    find = getattr(sys.modules.get("keras.src.utils.rng_utils"), "get_random_seed", None)
    seed: int | None = find() if find is not None else None
    return seed
