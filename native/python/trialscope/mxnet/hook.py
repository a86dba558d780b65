"""smdebug's hook for MXNet's Gluon."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

import mxnet

from trialscope._arrays import Array, as_array
from trialscope._recorder.labels import MODEL, Label, gradient_label, parameter_label
from trialscope.core import collection, collection_manager, singleton_utils
from trialscope.core._array_hook import ArrayFramework, ArrayHook
from trialscope.core.collection import CollectionKeys as Keys
from trialscope.exceptions import SMDebugTypeError
from trialscope.mxnet._backward import BackwardHook


class Collection(collection.Collection):
    def add_block_tensors(self, block: Any, inputs: bool = False, outputs: bool = True) -> None:
        self.include(
            f"^{re.escape(block.name)}_{kind}_" for kind in ["input"] * inputs + ["output"] * outputs
        )


class CollectionManager(collection_manager.CollectionManager):
    _collection_type = Collection
    _built_in_patterns = dict.fromkeys(
        (Keys.DEFAULT, Keys.ALL, Keys.WEIGHTS, Keys.BIASES, Keys.GRADIENTS, Keys.LOSSES), ()
    )


class _MXNet(ArrayFramework):
    always_saved = (Keys.LOSSES,)

    def new_collections(self) -> CollectionManager:
        return CollectionManager()

    def to_array(self, value: object) -> Array:
        return as_array(value.asnumpy() if hasattr(value, "asnumpy") else value)


def _arrays_in(value: object) -> list[Any]:
    """None while a hybridised block is being traced, when it is passed symbols."""
    if isinstance(value, list | tuple):
        return [array for each in value for array in _arrays_in(each)]
    return [value] if isinstance(value, mxnet.nd.NDArray) else []


def _blocks_in(block: Any) -> list[Any]:
    found: list[Any] = []
    block.apply(found.append)
    return found


def _op_of(block: Any) -> str:
    return str(block._act_type) if isinstance(block, mxnet.gluon.nn.Activation) else type(block).__name__


def _parameters(model: Any) -> Iterator[tuple[Label, Any]]:
    """Those that are initialised. One that can never have a gradient is state, such as a running mean."""
    for block in _blocks_in(model):
        for each in block.params.values():
            if each._data is not None:
                label = parameter_label(each.name, "bias" in each.name, block.name, _op_of(block))
                yield label if each._differentiable else label._replace(role="buffer"), each


class _Tap:
    """One of a block's hooks. In a copy or a pickle of the block, it is a built-in that does nothing."""

    def __init__(self, call: Callable[..., None]) -> None:
        self._call = call

    def __call__(self, *arguments: object) -> None:
        self._call(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial, (slice,)  # which takes any two or three arguments


class Hook(ArrayHook):
    """A step begins at a call of a registered block that is not a loss, unless a backward pass is awaited."""

    _framework_type = _MXNet
    _how_to_save = "Give the loss to register_block too, or choose what to save with include_collections."

    def register_block(self, block: Any) -> None:
        """Saves its parameters, their gradients, and the inputs and outputs of it and of all within it."""
        if not isinstance(block, mxnet.gluon.Block):
            raise SMDebugTypeError(f"A gluon.Block is needed, and this is {type(block).__name__}.")
        if not self._recording.is_on or block in self._tapped:
            return
        guard, is_loss = self._recording.guard, isinstance(block, mxnet.gluon.loss.Loss)
        if not self._handles:
            self._handles.append(BackwardHook(guard(self._note_backward)))
        if not is_loss:
            self._handles.append(block.register_forward_pre_hook(_Tap(guard(self._begin_call))))
        for each in [block] if is_loss else _blocks_in(block):
            if each not in self._tapped:
                self._tapped.add(each)
                self._handles.append(each.register_forward_hook(_Tap(guard(self._note_call))))

    def register_hook(self, block: Any) -> None:
        self.register_block(block)

    def _attach(self) -> None:
        super()._attach()
        self._handles: list[Any] = []
        self._tapped: set[Any] = set()
        self._running: Any = None  # the model, during its call
        self._trained: dict[Any, None] = {}  # the models that this step has called under autograd.record()
        self._awaits_backward = False
        self._gradients: dict[Label, Array] = {}
        self._seen: list[tuple[Label, Array]] = []

    def _detach(self) -> None:
        while self._handles:
            self._handles.pop().detach()
        self._attach()

    def _begin_call(self, model: Any, _inputs: object) -> None:
        if not self._awaits_backward or self.mode is not self._step_mode:
            self._begin_step()
        self._running, self._seen = model, []
        if mxnet.autograd.is_recording():
            self._trained[model], self._awaits_backward = None, True
        if self._is_saving:
            self._warn_of_hidden_blocks(model)

    def _note_call(self, block: Any, inputs: object, outputs: object) -> None:
        if not self._is_saving:
            return
        is_loss = isinstance(block, mxnet.gluon.loss.Loss)
        op = MODEL if block is self._running else _op_of(block)
        kinds = [
            ("input", inputs, "input", None),
            ("output", outputs, "loss", Keys.LOSSES) if is_loss else ("output", outputs, "activation", None),
        ]
        for kind, values, role, owner in kinds:
            for number, array in enumerate(_arrays_in(values)):
                label = Label(f"{block.name}_{kind}_{number}", role, owner, block.name, op=op)
                if role == "activation" and isinstance(block, mxnet.gluon.nn.Activation):
                    label = label._replace(of=f"{block.name}_input_0")
                if self._wants(label):
                    self._seen.append((label, array.asnumpy()))
        if block is self._running:  # only now are deferred parameters made, yet they are written first
            self._running = None
            for label, parameter in _parameters(block):
                self._put(label, parameter._data[0])
        if self._running is None:
            seen, self._seen = self._seen, []
            for label, value in seen:
                self._put(label, value)
            self._save_custom_tensors()
            self._publish_if_faulty()

    def _note_backward(self) -> None:
        """They are written as the step ends, since another pass may add to them."""
        self._awaits_backward = False
        for model in reversed(self._trained) if self._is_saving else ():
            for weight, parameter in reversed(list(_parameters(model))):
                label = gradient_label(f"gradient/{parameter.name}", weight)
                # One that the pass did not reach has an earlier iteration's gradient.
                if parameter.grad_req != "null" and parameter._data[0]._fresh_grad and self._wants(label):
                    self._gradients[label] = parameter.list_grad()[0].asnumpy()

    def _end_step(self, is_last: bool = False) -> None:
        gradients = self._gradients
        self._trained, self._gradients, self._awaits_backward = {}, {}, False
        for label, gradient in gradients.items():
            self._put(label, gradient)
        super()._end_step(is_last)

    def _warn_of_hidden_blocks(self, model: Any) -> None:
        hybridised = (each for each in _blocks_in(model) if getattr(each, "_active", False))
        hidden = [inner.name for each in hybridised for inner in _blocks_in(each) if inner is not each]
        names = [f"{name}_{kind}_0" for name in hidden for kind in ("input", "output")]
        self._given_names.update(names)
        if names and self._may_want(Keys.ALL, names):
            self._recording.warn_once(
                "The inputs and outputs of the blocks inside a hybridised one are not saved. "
                "Leave out hybridize() to have them."
            )


get_hook = singleton_utils.hook_getter(Hook)
