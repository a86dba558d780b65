"""The JAX hook."""

import math
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from trialscope._arrays import to_native
from trialscope._recorder.labels import MODEL, Label, logged_label, parameter_label
from trialscope._recorder.workers import Worker
from trialscope.core import collection_manager, singleton_utils
from trialscope.core._array_hook import ArrayFramework, ArrayHook
from trialscope.core._schedule import saved_collections, would_save
from trialscope.core.collection import CollectionKeys as Keys
from trialscope.exceptions import SMDebugTypeError
from trialscope.jax._figures import Layout, pack
from trialscope.jax._trees import leaves

_ACTIVATIONS = "activations"
_BUILT_IN = (
    Keys.DEFAULT,
    Keys.ALL,
    Keys.WEIGHTS,
    Keys.BIASES,
    Keys.GRADIENTS,
    Keys.INPUTS,
    _ACTIVATIONS,
    Keys.LOSSES,
    Keys.METRICS,
)


class CollectionManager(collection_manager.CollectionManager):
    _built_in_patterns = dict.fromkeys(_BUILT_IN, ())


class _Jax(ArrayFramework):
    always_saved = (Keys.LOSSES, Keys.METRICS)

    def new_collections(self) -> CollectionManager:
        return CollectionManager()

    def worker(self) -> Worker:
        return Worker(jax.process_index(), jax.process_count())


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Observation:
    """One step's statistics, on the device. It is a pytree, so a compiled function can return it."""

    _packed: jax.Array | None = None
    _values: dict[str, jax.Array] = field(default_factory=dict)  # of the tensors that some steps save whole
    _contents: tuple[tuple[Label, Layout], ...] = field(default=(), metadata={"static": True})


def _without(collection: str, tree: Any) -> Any:
    """Flax has its variables under the name of their collection."""
    return tree[collection] if isinstance(tree, Mapping) and list(tree) == [collection] else tree


def _forward_pass(inputs: Any, intermediates: Any) -> Iterator[tuple[Label, Any]]:
    for path, leaf in leaves(inputs):
        yield Label("/".join(("batch", *path)), "input", Keys.INPUTS, op=MODEL), leaf
    for path, leaf in leaves(intermediates):
        name = "/".join(path).removeprefix("intermediates/")
        module = name.rstrip("0123456789").removesuffix("/").rpartition("/")[0]  # of "Dense_0/__call__/0"
        yield Label(name or "intermediate", "activation", _ACTIVATIONS, module), leaf


def _labelled(
    params: Any, inputs: Any, intermediates: Any, gradients: Any, logged: Mapping[str, Any]
) -> Iterator[tuple[Label, Any]]:
    """In the order of a training step."""
    forward = list(_forward_pass(inputs, intermediates))
    places = {label.module: place for place, (label, _) in enumerate(forward) if label.module}

    def by_module(tree: Any) -> list[tuple[str, str, Any]]:
        named = [
            ("/".join(path) or "params", "/".join(path[:-1]), leaf)
            for path, leaf in leaves(_without("params", tree))
        ]
        return sorted(named, key=lambda each: places.get(each[1], len(forward)))

    numbers = [(logged_label("/".join(path)), leaf) for path, leaf in leaves(logged)]
    for name, module, leaf in by_module(params):
        yield parameter_label(name, name.rpartition("/")[2] in ("bias", "b"), module), leaf
    yield from forward
    yield from (each for each in numbers if each[0].role == "loss")
    for name, module, leaf in reversed(by_module(gradients)):
        yield Label(f"gradient/{name}", "gradient", Keys.GRADIENTS, module, of=name), leaf
    yield from (each for each in numbers if each[0].role != "loss")


def _raise(error: Exception) -> None:
    raise error


class Hook(ArrayHook):
    """Keeps every tensor's statistics at every step, and the included collections' values when due."""

    _framework_type = _Jax
    _how_to_save = "Give observe the tensors to record."

    def observe(
        self,
        *,
        params: Any = None,
        inputs: Any = None,
        intermediates: Any = None,
        gradients: Any = None,
        **logged: Any,
    ) -> Observation:
        """Call it inside the compiled step, and return its result for `record`. Each argument is a pytree.

        Args:
            params: As the step began.
            inputs: The batch.
            intermediates: Flax's, by way of `in_order`.
            gradients: With the structure of `params`.
            logged: Numbers, such as `loss=loss`. A name with "loss" in it is a loss.
        """
        try:
            return self._observe(params, inputs, intermediates, gradients, logged)
        except (
            Exception
        ) as error:  # not under the guard, which would skip it on a worker that does not record
            self._recording.guard(_raise)(error)
            return Observation()

    def record(self, observation: Observation) -> None:
        """Makes a step of it, outside the compiled code."""
        self._recording.guard(self._record)(observation)

    def _observe(
        self, params: Any, inputs: Any, intermediates: Any, gradients: Any, logged: Mapping[str, Any]
    ) -> Observation:
        if not isinstance(intermediates, OrderedDict) and any(path for path, _ in leaves(intermediates)):
            self._recording.warn_once(
                "JAX may have sorted these intermediates by name, and the checks take their order for "
                "that of execution. Pass them through in_order inside the loss function."
            )
        # It does the same on a worker that does not record, since all must compile the same program.
        saved = saved_collections(self.collection_manager, self.include_collections)
        contents, pieces, values = [], [], {}
        for label, leaf in _labelled(params, inputs, intermediates, gradients, logged):
            if (tensor := self._as_tensor(label.name, leaf)) is not None:
                layout, piece = pack(tensor)
                contents.append((label, layout))
                pieces.append(piece)
                is_saved = any(each.name == label.collection for each in saved) or would_save(
                    saved, [label.name]
                )
                if is_saved and layout.float_type is not None:
                    values[label.name] = tensor
        return Observation(jnp.concatenate(pieces) if pieces else None, values, tuple(contents))

    def _as_tensor(self, name: str, leaf: Any) -> jax.Array | None:
        try:
            tensor = jnp.asarray(leaf)
            to_native(np.empty(0, tensor.dtype))
        except (TypeError, ValueError, OverflowError):
            self._recording.warn_once(f'"{name}" is not recorded, since it is not an array of numbers.')
            return None
        return lax.stop_gradient(tensor) if tensor.size > 0 else None

    def _first_of_stacked(self, packed: Any, values: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Nothing tells a scan's steps from a map's replicas."""
        stacked = packed.shape[:-1]
        if math.prod(stacked) > 1:
            self._recording.warn_once(
                "This is a stack of observations, as from pmap, vmap or scan, and only the first is "
                "recorded. To choose, or to make a step of each, record "
                "jax.tree.map(lambda leaf: leaf[i], observation)."
            )
        first = (0,) * len(stacked)
        return packed[first], {name: value[first] for name, value in values.items()}

    def _record(self, observation: Observation) -> None:
        if not isinstance(observation, Observation):
            raise SMDebugTypeError(
                f"record takes what observe returned, and was given {type(observation).__name__}"
            )
        self._begin_step()
        due = {label.name for label, _ in observation._contents if self._wants(label)}
        packed, values = jax.device_get(
            (
                observation._packed,
                {name: observation._values[name] for name in due & observation._values.keys()},
            )
        )
        if packed is not None and packed.ndim > 1:
            packed, values = self._first_of_stacked(packed, values)
        start = 0
        for label, layout in observation._contents:
            content = packed[start : start + layout.size_bytes].tobytes()
            start += layout.size_bytes
            if label.name in due and (value := values.get(label.name, layout.elements(content))) is not None:
                self._put(label, value)
            if label.name not in self._written:
                self._put_measurement(label, layout.measurement(content))
        self._save_custom_tensors()
        self._publish_if_faulty()


get_hook = singleton_utils.hook_getter(Hook)
