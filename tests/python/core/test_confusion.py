"""The core's confusion matrix, which the viewer shows."""

import numpy as np
import pytest

from trialscope import modes
from trialscope._source import NotFound, Source
from trialscope.core.collection_manager import CollectionManager
from trialscope.core.writer import FileWriter

LABELS = np.array([0, 1, 2, 2])


def source_of(folder, *steps, names=("labels", "predictions")):
    CollectionManager().export(folder, "worker_0_collections.json")
    for number, tensors in enumerate(steps):
        with FileWriter(folder, "worker_0", number + 10, mode=modes.EVAL) as writer:
            for name, tensor in zip(names, tensors, strict=True):
                writer.write_tensor(np.asarray(tensor), name, mode=modes.EVAL, mode_step=number)
    source = Source(str(folder))
    source.ask("refresh")
    return source


def matrix(source, **arguments):
    answer = source.ask("confusion", **arguments)
    return answer.json["step"], answer.columns()["counts"].reshape(answer.json["classes"], -1).tolist()


def test_it_is_of_the_last_step_or_of_one_that_is_named(folder):
    source = source_of(folder, (LABELS, [0, 0, 0, 1]), (LABELS, LABELS))
    first = [[1, 0, 0], [1, 0, 0], [1, 1, 0]]
    assert matrix(source) == (11, [[1, 0, 0], [0, 1, 0], [0, 0, 2]])
    assert matrix(source, step=10) == (10, first)
    assert matrix(source, step=0, mode="EVAL", worker="worker_0") == (0, first)
    with pytest.raises(NotFound):
        matrix(source, step=12)


@pytest.mark.parametrize(
    ("labels", "predictions", "expected"),
    [
        ([0, 1, 1], [0.2, 0.4, 0.9], [[1, 0], [1, 1]]),
        ([0, 1, 1], [[3.0, 1], [2, 1], [0, 1]], [[1, 0], [1, 1]]),
        (np.eye(3)[LABELS], np.eye(3)[[1, 1, 2, 0]] * 0.8, [[0, 1, 0], [0, 1, 0], [1, 0, 1]]),
    ],
    ids=["probabilities", "scores", "one-hot"],
)
def test_classes_come_in_several_forms(folder, labels, predictions, expected):
    assert matrix(source_of(folder, (labels, predictions)))[1] == expected


@pytest.mark.parametrize("labels", [[0.5, 1.5], [151, 75]])
def test_a_regression_has_none(folder, labels):
    with pytest.raises(NotFound, match="not stored there as classes"):
        matrix(source_of(folder, (labels, [140.2, 80.7])))


def test_other_names_must_be_given(folder):
    source = source_of(folder, (LABELS, LABELS), names=("y", "guess"))
    with pytest.raises(NotFound, match="no labels and predictions"):
        matrix(source)
    answer = source.ask("confusion", labels="y", predictions="guess").json
    assert (answer["labels"], answer["predictions"], answer["classes"]) == ("y", "guess", 3)
