"""What the hooks for graphs and for Keras share. It imports neither, as Keras has other back ends too."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, cast

from trialscope._recorder.workers import Worker, tensorflow_worker
from trialscope._values import mode_of
from trialscope.core import collection, collection_manager
from trialscope.core._array_hook import ArrayFramework, ArrayHook
from trialscope.core.collection import CollectionKeys as Keys
from trialscope.exceptions import SMDebugTypeError
from trialscope.modes import ModeKeys

# The hooks know what each tensor is, so these need no patterns.
_BUILT_IN = (
    Keys.DEFAULT,
    Keys.ALL,
    Keys.WEIGHTS,
    Keys.BIASES,
    Keys.GRADIENTS,
    Keys.LOSSES,
    Keys.METRICS,
    Keys.SM_METRICS,
    Keys.INPUTS,
    Keys.OUTPUTS,
    Keys.LAYERS,
    Keys.OPTIMIZER_VARIABLES,
    Keys.TENSORFLOW_SUMMARIES,
)


class Collection(collection.Collection):
    @cached_property
    def _members(self) -> list[tuple[Any, ModeKeys | None]]:
        """Tensors and variables, each with the only mode in which it belongs."""
        return []

    def add(self, arg: Any) -> None:
        """Takes a graph's tensor or operation, a variable, or a list or set of them."""
        self.add_for_mode(arg)

    def add_for_mode(self, arg: Any, mode: ModeKeys | None = None) -> None:
        if isinstance(arg, list | tuple | set):
            for each in arg:
                self.add_for_mode(each, mode)
        elif hasattr(arg, "outputs"):
            self.add_for_mode(arg.outputs, mode)
        elif hasattr(arg, "dtype") and hasattr(arg, "name"):
            self._members.append((arg, None if mode is None else mode_of(mode)))
        else:
            raise SMDebugTypeError(
                f'The collection "{self.name}" takes a graph\'s tensors and operations, and variables, '
                f"and was given {type(arg).__name__}. For a value, use save_tensor."
            )

    def add_keras_layer(self, layer: Any, inputs: bool = False, outputs: bool = True) -> None:
        self.include(
            f"^{re.escape(layer.name)}/{kind}" for kind in ["inputs"] * inputs + ["outputs"] * outputs
        )


class CollectionManager(collection_manager.CollectionManager):
    _collection_type = Collection
    _built_in_patterns = dict.fromkeys(_BUILT_IN, ())


class TensorFlow(ArrayFramework):
    always_saved = (Keys.LOSSES, Keys.METRICS, Keys.SM_METRICS)

    def new_collections(self) -> CollectionManager:
        return CollectionManager()

    def worker(self) -> Worker:
        return tensorflow_worker()


class TensorFlowHook(ArrayHook):
    def get_collection(self, name: str, create: bool = True) -> Collection:
        return cast(Collection, super().get_collection(name, create))

    def add_to_collection(self, collection_name: str, variable: Any) -> None:
        self.get_collection(collection_name).add(variable)

    def set_optimizer_variables(self, optimizer_variables: Any) -> None:
        """They are found without this, unless the optimizer is of the script's own making."""
        self.get_collection(Keys.OPTIMIZER_VARIABLES).add(optimizer_variables)

    def _added(self) -> Iterator[tuple[Collection, Any, ModeKeys | None]]:
        for each in self.get_collections().values():
            if isinstance(each, Collection):
                yield from ((each, member, mode) for member, mode in each._members)
