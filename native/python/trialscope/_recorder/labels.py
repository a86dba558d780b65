"""What a recorder says of a tensor, so that no reader has to guess it from the name."""

from functools import lru_cache
from typing import NamedTuple

from trialscope._native import is_named_as_loss

MODEL = "model"  # the op of the whole model's own inputs and outputs
RECEIVE = "receive"  # that of what a pipeline's stage has from the stage before


class Label(NamedTuple):
    """An empty field is one that is not known. The writer takes them in this order."""

    name: str
    role: str = ""
    collection: str | None = None  # the built-in one that it belongs to, whatever its name
    module: str = ""
    of: str = ""  # the tensor that it is the gradient, state or update of, or that its op was applied to
    op: str = ""  # the kind of layer or operation that made it, takes it or owns it
    source: str = ""  # "path:line"


LOSS = Label("loss", "loss", "losses")  # that the loop did not log


def parameter_label(name: str, is_bias: bool, module: str, op: str = "") -> Label:
    if is_bias:
        return Label(name, "bias", "biases", module, op=op)
    return Label(name, "weight", "weights", module, op=op)


def gradient_label(name: str, parameter: Label) -> Label:
    return Label(name, "gradient", "gradients", parameter.module, parameter.name, parameter.op)


@lru_cache(1 << 14)
def output_gradient_label(output: Label) -> Label:
    name = f"gradient/{output.name}"
    return Label(name, "output_gradient", "output_gradients", output.module, output.name, output.op)


@lru_cache(1024)
def logged_label(name: str) -> Label:
    return Label(name, "loss", "losses") if is_named_as_loss(name) else Label(name, "metric", "metrics")
