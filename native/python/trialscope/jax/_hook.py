"""The JAX hook."""

import functools
import math
import shlex
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from trialscope import _native
from trialscope._arrays import Array, non_finite_kinds, to_native
from trialscope._messages import tell
from trialscope._packed_figures import Layout, unpack
from trialscope._recorder.labels import MODEL, Label, logged_label, parameter_label
from trialscope._recorder.workers import Worker
from trialscope._settings.job import Setup
from trialscope._trace.stored import write_trace
from trialscope._trace.telling import explain
from trialscope._values import whole_number
from trialscope.core import collection_manager, singleton_utils
from trialscope.core._array_hook import ArrayFramework, ArrayHook
from trialscope.core._schedule import saved_collections, would_save
from trialscope.core.collection import CollectionKeys as Keys
from trialscope.exceptions import SMDebugTypeError
from trialscope.jax._faults import FaultChooser, Measured
from trialscope.jax._figures import layout_of, pack
from trialscope.jax._trace.interpreter import OBSERVING
from trialscope.jax._trace.kept import KeptCall, KeptCalls, WatchedStep
from trialscope.jax._trees import leaves

P = ParamSpec("P")
T = TypeVar("T")

_ACTIVATIONS, _BUFFERS, _OPTIMIZER_STATE = "activations", "buffers", "optimizer_state"
_BUILT_IN = (
    Keys.DEFAULT,
    Keys.ALL,
    Keys.WEIGHTS,
    Keys.BIASES,
    _BUFFERS,
    _OPTIMIZER_STATE,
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


def _state(params: Any, buffers: Any, optimizer_state: Any) -> Iterator[tuple[Label, Any]]:
    for path, leaf in leaves(_without("batch_stats", buffers)):
        yield Label("/".join((_BUFFERS, *path)), "buffer", _BUFFERS, "/".join(path[:-1])), leaf
    weights = {path for path, _ in leaves(_without("params", params))}
    for path, leaf in leaves(optimizer_state):
        of = next((path[at:] for at in range(len(path)) if path[at:] in weights), ())
        is_counter = jnp.issubdtype(getattr(leaf, "dtype", type(leaf)), jnp.integer)
        name, role = "/".join((_OPTIMIZER_STATE, *path)), "metric" if is_counter else "optimizer_state"
        yield Label(name, role, _OPTIMIZER_STATE, "/".join(of[:-1]), "/".join(of)), leaf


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

    def watch(
        self, step: Callable[P, T], *, config: object = None, keep_bytes: int = 2**30
    ) -> Callable[P, T]:
        """Wraps a step, so that `record` can run it again at a NaN, and name the op and the line.

        Args:
            step: A pure function, usually under `jax.jit`, that returns what `observe` gave.
            config: The run's hyperparameters, as `trialscope.watch` takes them.
            keep_bytes: The most memory that the arguments of its latest calls may take.
        """
        if not callable(step):
            raise SMDebugTypeError(f"watch takes the step's function, and was given {type(step).__name__}.")
        watched = WatchedStep(step, whole_number(keep_bytes, "keep_bytes"))
        self._is_watching = True
        if config is not None or not self._has_config:
            self._has_config = True
            self._recording.describe_job(config, Setup())

        @functools.wraps(step, updated=())
        def keeping(*args: P.args, **kwargs: P.kwargs) -> T:
            calls: list[KeptCall | None] = []
            self._recording.guard(lambda: calls.append(watched.before(args, kwargs)))()
            result = step(*args, **kwargs)
            if calls and calls[0] is not None:
                self._recording.guard(self._keep)(watched, calls[0], result)
            return result

        return keeping

    def observe(
        self,
        *,
        params: Any = None,
        inputs: Any = None,
        intermediates: Any = None,
        gradients: Any = None,
        buffers: Any = None,
        optimizer_state: Any = None,
        **logged: Any,
    ) -> Observation:
        """Call it inside the compiled step, and return its result for `record`. Each argument is a pytree.

        Args:
            params: As the step began.
            inputs: The batch.
            intermediates: Flax's, by way of `in_order`.
            gradients: With the structure of `params`.
            buffers: Variables that are not trained, such as Flax's `batch_stats`.
            optimizer_state: Such as Optax's.
            logged: Numbers, such as `loss=loss`. A name with "loss" in it is a loss.
        """
        try:
            self._check_order(intermediates)
            with jax.named_scope(OBSERVING):  # by which a rerun knows these equations
                return self._observe(
                    *_labelled(params, inputs, intermediates, gradients, logged),
                    *_state(params, buffers, optimizer_state),
                )
        except (
            Exception
        ) as error:  # not under the guard, which would skip it on a worker that does not record
            self._recording.guard(_raise)(error)
            return Observation()

    def record(self, observation: Observation) -> None:
        """Makes a step of it, outside the compiled code."""
        self._recording.guard(self._record)(observation)

    def _attach(self) -> None:
        super()._attach()
        self._calls, self._chooser, self._is_watching = KeptCalls(), FaultChooser(), False

    def _detach(self) -> None:
        self._calls.clear()

    def _keep(self, watched: WatchedStep, call: KeptCall, result: object) -> None:
        watched.after()
        returned = jax.tree.leaves(result, is_leaf=lambda each: isinstance(each, Observation))
        call.packed = [each._packed for each in returned if getattr(each, "_packed", None) is not None]
        self._calls.add(call, watched.most_bytes)

    def _check_order(self, intermediates: Any) -> None:
        if not isinstance(intermediates, OrderedDict) and any(path for path, _ in leaves(intermediates)):
            self._recording.warn_once(
                "JAX may have sorted these intermediates by name, and the checks take their order for "
                "that of execution. Pass them through in_order inside the loss function."
            )

    def _observe(self, *labelled: tuple[Label, Any]) -> Observation:
        # It does the same on a worker that does not record, since all must compile the same program.
        saved = saved_collections(self.collection_manager, self.include_collections)
        contents, tensors, values = [], [], {}
        for label, leaf in labelled:
            with jax.named_scope(label.name):
                if (tensor := self._as_tensor(label.name, leaf)) is None:
                    continue
                tensors.append(jnp.copy(tensor))  # an equation for a rerun to find, which XLA never sees
            contents.append((label, layout := layout_of(tensor)))
            is_saved = any(each.name == label.collection for each in saved) or would_save(saved, [label.name])
            if is_saved and layout.is_reduced:
                values[label.name] = tensor
        return Observation(pack(tensors) if tensors else None, values, tuple(contents))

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
        values = {name: observation._values[name] for name in due & observation._values.keys()}
        packed = _native.uncounted(np.asarray, observation._packed)  # it waits for the step
        values = jax.device_get(values) if values else {}
        if packed.ndim > 1:
            packed, values = self._first_of_stacked(packed, values)
        contents, bad = observation._contents, []
        pieces = unpack((layout for _, layout in contents), packed)
        for (label, layout), content in zip(contents, pieces, strict=True):
            if label.name in due and (value := values.get(label.name, layout.elements(content))) is not None:
                self._put(label, value)
            measurement = layout.measurement(content)
            if label.name not in self._written:
                self._put_measurement(label, measurement)
            if not measurement.is_finite:
                bad.append((label, measurement))
        self._save_custom_tensors()
        if self._is_watching and (harms := self._chooser.harms(self.mode, bad)):
            self._trace([label for label, _ in contents], packed, harms)
        self._calls.note_recorded(observation._packed)
        self._publish_if_faulty()

    def _trace(self, labels: list[Label], packed: Array, harms: list[Measured]) -> None:
        self._publish(self.mode)  # first, since the rerun takes a while
        trace = self._calls.trace(packed, labels, [label.name for label, _ in harms])
        if trace is None:
            return
        step, (label, measurement) = self._position.next_step - 1, harms[0]
        write_trace(self._recording.writer, step, trace)
        self._published = 0  # a trace shows once its step is written again
        self._publish(self.mode)
        lines = explain(self._recording, step, trace)
        when = f"{self.mode.name} step {self._position.next_in(self.mode) - 1}"
        seen = [f"{non_finite_kinds(measurement)} at {when}, in {label.name}."]
        view = f"Open with: trialscope view {shlex.quote(self._recording.folder)}"
        tell(*(lines if lines and trace.origin is not None else seen + lines), view)


get_hook = singleton_utils.hook_getter(Hook)
