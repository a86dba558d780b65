"""smdebug's names for a Keras model's layers and variables."""

from collections.abc import Iterator
from typing import Any

import keras

from trialscope.core._array_hook import Label, parameter_label
from trialscope.core.collection import CollectionKeys as Keys


class Unique:
    """Numbers a name from its second use on."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def __call__(self, name: str) -> str:
        self._uses[name] = uses = self._uses.get(name, 0) + 1
        return name if uses == 1 else f"{name}_{uses - 1}"


def _within(layer: Any) -> Iterator[Any]:
    """Each comes before what holds it. A recurrent layer's cell is left out, as it runs in a loop."""
    inner = layer.layers if isinstance(layer, keras.Model) else layer._layers
    for each in () if isinstance(layer, keras.layers.RNN) else inner:
        if not isinstance(each, keras.layers.InputLayer):
            yield from _within(each)
            yield each


def named_layers(model: Any) -> list[tuple[str, Any]]:
    unique = Unique()
    return [(unique(layer.name), layer) for layer in {id(each): each for each in _within(model)}.values()]


def path_of(variable: Any) -> str:
    return str(getattr(variable, "path", None) or variable.name).removesuffix(":0")


def named_weights(model: Any) -> dict[int, tuple[str, str, Any]]:
    """By id: the layer's name, the path from there on, and the variable."""
    found: dict[int, tuple[str, str, Any]] = {}
    unique = Unique()
    for name, layer in [*named_layers(model), (model.name, model)]:
        for variable in layer.weights:
            if id(variable) not in found:
                rest = f"/{path_of(variable)}".rpartition(f"/{layer.name}/")[2].lstrip("/")
                found[id(variable)] = name, unique(f"{name}/{rest}"), variable
    return found


def weight_label(name: str, module: str, path: str) -> Label:
    return parameter_label(name, "bias" in path.rpartition("/")[2], module)


def gradient_label(module: str, path: str) -> Label:
    return Label(f"gradients/{path}Grad", "gradient", Keys.GRADIENTS, module)


def optimizer_variables(optimizer: Any) -> Iterator[tuple[Label, Any]]:
    unique = Unique()
    for variable in optimizer.variables:
        name = unique(f"{type(optimizer).__name__}/{variable.name}")
        yield Label(f"{name}:0", "metric", Keys.OPTIMIZER_VARIABLES), variable
