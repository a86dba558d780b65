"""smdebug's names for a Keras model's layers and variables."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import keras

from trialscope._recorder.labels import Label, gradient_label, parameter_label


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


def layer_labels(name: str, layer: Any) -> tuple[Label, Label]:
    """Of its inputs and its outputs. What computes the outputs is its activation function, if it has one."""
    kind, activation = type(layer).__name__, vars(layer).get("activation", keras.activations.linear)
    is_activated = callable(activation) and activation is not keras.activations.linear
    op = getattr(activation, "__name__", type(activation).__name__) if is_activated else kind
    is_bare = isinstance(layer, keras.layers.Activation)
    inputs = Label(f"{name}/inputs", "input", "layers", name, op=op if is_bare else kind)
    return inputs, Label(f"{name}/outputs", "activation", "layers", name, inputs.name if is_bare else "", op)


class NamedWeight(NamedTuple):
    variable: Any
    module: str
    path: str  # from the layer on
    op: str = ""
    is_buffer: bool = False

    def label(self, is_taped: bool = False) -> Label:
        """smdebug names a weight in one way under `fit`, and in another under a tape."""
        name = f"weights/{self.path}:0" if is_taped else f"{self.module}/weights/{self.path}:0"
        label = parameter_label(name, "bias" in self.path.rpartition("/")[2], self.module, self.op)
        return label._replace(role="buffer") if self.is_buffer else label

    def gradient_label(self, is_taped: bool = False) -> Label:
        return gradient_label(f"gradients/{self.path}Grad", self.label(is_taped))


def named_weights(model: Any) -> dict[int, NamedWeight]:
    """By the variables' ids."""
    found: dict[int, NamedWeight] = {}
    unique = Unique()
    for name, layer in [*named_layers(model), (model.name, model)]:
        buffers = set(map(id, layer._non_trainable_variables))  # which a frozen weight is not among
        for variable in layer.weights:
            if id(variable) not in found:
                rest = f"/{path_of(variable)}".rpartition(f"/{layer.name}/")[2].lstrip("/")
                path, op = unique(f"{name}/{rest}"), type(layer).__name__
                found[id(variable)] = NamedWeight(variable, name, path, op, id(variable) in buffers)
    return found


def optimizers_of(model: Any) -> list[Any]:
    """A model with its own train_step may have several."""
    return list(
        {id(each): each for each in vars(model).values() if isinstance(each, keras.Optimizer)}.values()
    )


def _slots(optimizer: Any) -> dict[int, int]:
    """From a variable of its state to the weight that it is for, by id. It keeps them in parallel lists."""
    weights = getattr(optimizer, "_trainable_variables", [])
    return {
        id(slot): id(weight)
        for name, slots in vars(optimizer).items()
        if name not in ("_trainable_variables", "_variables") and isinstance(slots, list)
        if len(slots) == len(weights)
        for slot, weight in zip(slots, weights, strict=True)
    }


def optimizer_variables(
    optimizer: Any, weights: dict[int, NamedWeight], is_taped: bool
) -> Iterator[tuple[Label, Any]]:
    inner = getattr(optimizer, "inner_optimizer", optimizer)  # of a loss scaler
    unique, slots = Unique(), _slots(inner)
    roles = {id(getattr(each, "_learning_rate", None)): "learning_rate" for each in (optimizer, inner)}
    roles[id(getattr(optimizer, "dynamic_scale", None))] = "loss_scale"
    for variable in optimizer.variables:
        name = unique(f"{type(optimizer).__name__}/{variable.name}")
        role = "optimizer_state" if keras.backend.is_float_dtype(variable.dtype) else "metric"  # a counter
        label = Label(f"{name}:0", roles.get(id(variable), role), "optimizer_variables")
        if (weight := weights.get(slots.get(id(variable), 0))) is not None:
            label = label._replace(module=weight.module, of=weight.label(is_taped).name, op=weight.op)
        yield label, variable


class Inventory:
    """A model's names, which take longer to work out than a small step does."""

    def __init__(self, model: Any) -> None:
        self.model, self._optimizer = model, getattr(model, "optimizer", None)
        self._layers = model._flatten_layers()
        self._extent = self._present_extent()
        self.weights = named_weights(model)

    @functools.cached_property
    def layer_tensors(self) -> list[str]:
        """The names that they may have."""
        parts = ("inputs", "outputs", "inputs_0", "outputs_0")
        return [f"{name}/{part}" for name, _ in named_layers(self.model) for part in parts]

    @functools.cached_property
    def gradients(self) -> list[str]:
        return [each.gradient_label().name for each in self.weights.values()]

    @functools.cached_property
    def weight_items(self) -> list[tuple[Label, Any]]:
        return [(each.label(), each.variable) for each in self.weights.values()]

    @functools.cached_property
    def optimizer_state(self) -> list[tuple[Label, Any]]:
        variables = optimizer_variables(self._optimizer, self.weights, False) if self._optimizer else ()
        return [each for each in variables if each[0].role == "optimizer_state"]

    def is_of(self, model: Any) -> bool:
        """As it is now. A step may have built more of it, and a script may edit it after an exception."""
        is_same = model is self.model and getattr(model, "optimizer", None) is self._optimizer
        return is_same and self._extent == self._present_extent()

    def _present_extent(self) -> list[object]:
        extent = [
            (len(each._trainable_variables) + len(each._non_trainable_variables), *map(id, each._layers))
            for each in self._layers
        ]
        return [*extent, len(self._optimizer.variables) if self._optimizer else 0]
