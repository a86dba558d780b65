"""What a model is doing in a step."""

from enum import Enum


class ModeKeys(Enum):
    """The values are those stored in records. As a filter, GLOBAL takes in every step."""

    TRAIN = 1
    EVAL = 2
    PREDICT = 3
    GLOBAL = 4


TRAIN = ModeKeys.TRAIN
EVAL = ModeKeys.EVAL
PREDICT = ModeKeys.PREDICT
GLOBAL = ModeKeys.GLOBAL
