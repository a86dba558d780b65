"""A batch with the variables as it found them, and what each back end's rerun of it has in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import keras
from keras.src.backend.common import global_state

from trialscope._native import is_named_as_loss
from trialscope._trace.dataflow import CannotRerun, Name
from trialscope._trace.explaining import kind_of
from trialscope.keras._names import named_weights, optimizer_variables, optimizers_of
from trialscope.keras._taps import LABELS, MODEL_INPUT
from trialscope.keras._tensors import MOST_DEVICE_BYTES, backend, copies_of, size_of

# Gives the values of the variables that it was made for. On JAX it is given the step's state, and whether the
# step will spare that.
Copy: TypeAlias = Callable[..., Sequence[Any]]


def copy_variables(variables: Sequence[Any], to_host: bool | None = None) -> Sequence[Any]:
    """By default, on their device if they are small."""
    to_host = size_of(variables) > MOST_DEVICE_BYTES if to_host is None else to_host
    return copies_of([*map(backend().read, variables)], to_host)


def state_of(model: Any, is_training: bool) -> list[Any]:
    """The variables that a batch can change, but for the metrics'. On JAX, in the order of its state."""
    variables = [*(model.trainable_variables if is_training else ()), *model.non_trainable_variables]
    if keras.backend.backend() == "jax":
        return [*variables, *(model.optimizer.variables if is_training else ())]
    for optimizer in optimizers_of(model) if is_training else ():
        variables += optimizer.variables
    # An op with no seed of its own draws from this. Asking Keras for it would make one.
    shared = global_state.get_global_attribute("global_seed_generator")
    return variables if shared is None else [*variables, shared.state]


def names_of(model: Any) -> dict[int, Name]:
    """Of its variables, by their ids."""
    weights = named_weights(model)
    labels = [(each.label(), each.variable) for each in weights.values()]
    labels += (
        optimizer_variables(model.optimizer, weights, False) if getattr(model, "optimizer", None) else ()
    )
    names = {
        id(each): Name("optimizer_state")
        for optimizer in optimizers_of(model)
        for each in optimizer.variables
    }
    return names | {id(variable): Name(kind_of(label.role), label.name) for label, variable in labels}


def losses_in(logs: Any) -> list[Any]:
    return [value for name, value in dict(logs or {}).items() if is_named_as_loss(name)]


@dataclass(eq=False)
class Snapshot:
    is_training: bool
    batch: Any = None
    variables: Sequence[Any] = ()
    values: Sequence[Any] = ()
    obstacle: str | None = None  # why there is nothing to run again
    is_traced: bool = False

    def by_id(self) -> dict[int, Any]:
        return dict(zip(map(id, self.variables), self.values, strict=False))

    def earlier_values(self, model: Any) -> dict[int, Any]:
        """By the variables' ids."""
        values = self.by_id()
        if self.is_training and any(id(each) not in values for each in model.variables):
            raise CannotRerun("the model was built during that step")
        return values

    def named_batch(self) -> list[tuple[Any, Name]]:
        """Its leaves in the order of `keras.tree.flatten`, with the names that the taps give them."""
        is_packed = isinstance(self.batch, tuple | list) and len(self.batch) <= 3
        named: list[tuple[Any, Name]] = []
        parts = self.batch if is_packed else [self.batch]
        for part, name in zip(parts, (MODEL_INPUT.name, LABELS.name, None), strict=False):
            leaves = keras.tree.flatten(part)
            names = [name] if len(leaves) == 1 else [name and f"{name}_{at}" for at in range(len(leaves))]
            named += [(leaf, Name("batch", each)) for leaf, each in zip(leaves, names, strict=True)]
        return named
