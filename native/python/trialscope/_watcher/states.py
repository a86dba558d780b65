"""The watcher's two state machines. Every change of state is a row of one of these tables."""

from enum import Enum, auto


class _State(Enum):
    __hash__ = object.__hash__  # Enum's own is a Python call


class Phase(_State):
    """How far the loop has come with the next TRAIN step."""

    BETWEEN_STEPS = auto()  # there is none yet
    INFERENCE = auto()  # it has only logs, and calls without gradients, which may lead to no update
    TRAINING = auto()  # a call with gradients, a backward pass or an optimizer has begun it
    SERVING_OTHER_MODEL = (
        auto()
    )  # another model was updated on its last pass, as a generator is on a critic's


class LoopEvent(_State):
    INFERENCE = auto()  # a call in train mode without gradients, or a log with no step to go with
    TRAINING = auto()  # a training call, or an optimizer about to step
    GRADIENTS = auto()  # a backward pass, or an evaluation that turns out to have been trained on
    OTHER_MODELS_UPDATE = auto()
    UPDATE = auto()


# An event that a phase does not list leaves it as it is.
NEXT_PHASES = {
    Phase.BETWEEN_STEPS: {
        LoopEvent.INFERENCE: Phase.INFERENCE,
        LoopEvent.TRAINING: Phase.TRAINING,
        LoopEvent.GRADIENTS: Phase.TRAINING,
    },
    Phase.INFERENCE: {
        LoopEvent.TRAINING: Phase.TRAINING,
        LoopEvent.GRADIENTS: Phase.TRAINING,
        LoopEvent.UPDATE: Phase.BETWEEN_STEPS,
    },
    Phase.TRAINING: {
        LoopEvent.OTHER_MODELS_UPDATE: Phase.SERVING_OTHER_MODEL,
        LoopEvent.UPDATE: Phase.BETWEEN_STEPS,
    },
    Phase.SERVING_OTHER_MODEL: {
        LoopEvent.TRAINING: Phase.TRAINING,
        LoopEvent.UPDATE: Phase.BETWEEN_STEPS,
    },
}
TRAINING_PHASES = frozenset({Phase.TRAINING, Phase.SERVING_OTHER_MODEL})


class Stage(_State):
    """How much of a step is in the trial. A step may be written again, and its last record counts."""

    OPEN = auto()  # none of it
    DRAFTED = auto()  # it went wrong, and was written early
    FINISHED = auto()  # all of it
    AMENDED = auto()  # it was finished, and more has come since


class StepEvent(_State):
    OBSERVATION = auto()
    DRAFT = auto()
    FINISH = auto()


NEXT_STAGES = {
    Stage.OPEN: {StepEvent.DRAFT: Stage.DRAFTED, StepEvent.FINISH: Stage.FINISHED},
    Stage.DRAFTED: {StepEvent.FINISH: Stage.FINISHED},
    Stage.FINISHED: {StepEvent.OBSERVATION: Stage.AMENDED},
    Stage.AMENDED: {StepEvent.FINISH: Stage.FINISHED},
}
UNFINISHED_STAGES = frozenset({Stage.OPEN, Stage.DRAFTED})
