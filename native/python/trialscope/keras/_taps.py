"""Sees the tensors of one pass through a model, whether that is running or being traced."""

import contextlib
import functools
import importlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import keras

from trialscope._recorder.labels import MODEL, Label
from trialscope._recorder.recording import Recording
from trialscope.keras._names import Unique, layer_labels, named_layers, named_weights, optimizers_of

MODEL_INPUT = Label("model_input", "input", "inputs", op=MODEL)
PREDICTIONS = Label("predictions", "activation", "outputs", op=MODEL)
LABELS = Label("labels", "input", "outputs", op=MODEL)
BATCH_LOSS = Label("batch_loss", "loss", "losses")

# By all the names of each, since one layer's output is the next one's input and should leave a step once.
Seen = dict[tuple[str, ...], Any]


def by_tensor(seen: dict[str, Any]) -> Seen:
    names: dict[int, list[str]] = {}
    for name, tensor in seen.items():
        names.setdefault(id(tensor), []).append(name)
    return {tuple(each): seen[each[0]] for each in names.values()}


@contextlib.contextmanager
def patched(owner: object, name: str, replacement: object) -> Iterator[None]:
    """Around Keras's own __setattr__, which tracks what it is given."""
    attributes = vars(owner)
    before = {name: attributes[name]} if name in attributes else {}
    attributes[name] = replacement
    try:
        yield
    finally:
        # A later patch that lies over this one is left to its owner. None only clears a place for Keras.
        if replacement is None or attributes.get(name) is replacement:
            del attributes[name]
            attributes.update(before)


def _current_trace() -> object:
    """A tensor cannot be taken out of an inner one, such as a loop's body."""
    if keras.backend.backend() == "tensorflow":
        return importlib.import_module("tensorflow").compat.v1.get_default_graph()
    if keras.backend.backend() == "jax":
        return importlib.import_module("jax.extend.core").get_opaque_trace_state()
    return None


class _Pass(threading.local):  # each replica has a thread
    def __init__(self) -> None:
        self.seen: dict[str, Any] | None = None
        self.trace: object = None
        self.unique = Unique()


class Taps:
    def __init__(self, model: Any, recording: Recording, takes_layers: bool) -> None:
        self.model = model
        self.labels: dict[
            str, Label
        ] = {}  # in execution order, which a compiled function's result would lose
        self._takes_layers = takes_layers
        self._pass = _Pass()
        self._install = recording.guard(self._patch)
        self._note = recording.guard(self._note_each)
        self.note_gradients = recording.guard(self._note_gradients)

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        """Only for a step, so that the model is as it was whenever it is saved or copied."""
        with contextlib.ExitStack() as stack:
            self._install(stack)
            yield

    def _patch(self, stack: contextlib.ExitStack) -> None:
        model = self.model
        stack.enter_context(patched(model, "call", self._around(model.call, MODEL_INPUT, PREDICTIONS)))
        stack.enter_context(patched(model, "compute_loss", self._around_loss(model.compute_loss)))
        for optimizer in optimizers_of(model):
            stack.enter_context(patched(optimizer, "apply", self._around_update(optimizer.apply)))
        for name, layer in named_layers(model) if self._takes_layers else ():
            stack.enter_context(patched(layer, "call", self._around(layer.call, *layer_labels(name, layer))))

    @contextlib.contextmanager
    def seeing(self) -> Iterator[dict[str, Any]]:
        current = self._pass
        current.seen, current.trace, current.unique = {}, _current_trace(), Unique()
        try:
            yield current.seen
        finally:
            current.seen = current.trace = None

    def in_order(self, seen: dict[str, Any]) -> list[tuple[Label, Any]]:
        return [(label, seen[name]) for name, label in self.labels.items() if name in seen]

    def _around(self, call: Callable[..., Any], inputs: Label, outputs: Label) -> Callable[..., Any]:
        @functools.wraps(call)
        def tapped(*args: Any, **kwargs: Any) -> Any:
            self._note(inputs, (args, [value for key, value in kwargs.items() if "mask" not in key]))
            result = call(*args, **kwargs)
            self._note(outputs, result)
            return result

        return tapped

    def _around_loss(self, compute: Callable[..., Any]) -> Callable[..., Any]:
        def tapped(*args: Any, **kwargs: Any) -> Any:
            self._note(LABELS, args[1] if len(args) > 1 else kwargs.get("y"))
            loss = compute(*args, **kwargs)
            self._note(BATCH_LOSS, loss)
            return loss

        return tapped

    def _around_update(self, apply: Callable[..., Any]) -> Callable[..., Any]:
        def tapped(grads: Any, trainable_variables: Any = None, *args: Any, **kwargs: Any) -> Any:
            variables = None if trainable_variables is None else list(trainable_variables)
            self.note_gradients(grads, variables or self.model.trainable_weights)
            return apply(grads, variables, *args, **kwargs)

        return tapped

    def _note_gradients(self, gradients: Any, variables: list[Any]) -> None:
        weights = named_weights(self.model)
        by_id = dict(zip(map(id, variables), gradients, strict=False))
        for key in reversed(weights):
            self._note_each(weights[key].gradient_label(), by_id.get(key))

    def _note_each(self, label: Label, structure: object) -> None:
        current = self._pass
        if current.seen is None or _current_trace() != current.trace:
            return
        tensors = [each for each in keras.tree.flatten(structure) if is_readable(each)]
        for number, tensor in enumerate(tensors):
            name = current.unique(label.name if len(tensors) == 1 else f"{label.name}_{number}")
            of = label.of and label.of + name.removeprefix(label.name)  # a layer's calls are numbered alike
            self.labels.setdefault(
                name, label._replace(name=name, of=of if label.role == "activation" else label.of)
            )
            current.seen[name] = tensor


def is_readable(value: object) -> bool:
    return bool(keras.ops.is_tensor(value)) and type(value).__name__ not in (
        "RaggedTensor",
        "SparseTensor",
        "BCOO",
    )
