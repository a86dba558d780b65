"""Takes tensors out of a compiled step, and checks that the compiler then computes the rest as it did.

One more reader of a tensor can change what is fused or regrouped, and so how the update rounds. So only
tensors that the step stores anyway are read, and the others are computed again from those.
"""

from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

# Gives what a node of a program does, and the nodes that it reads.
Describe: TypeAlias = Callable[[Any], tuple[object, Sequence[Hashable]]]


class Operation(NamedTuple):
    own: Any  # the framework's
    inputs: Sequence[Any]
    outputs: Sequence[Any]


def needed_for(
    wanted: Iterable[Any], program: Sequence[Operation], stored: Container[Any]
) -> tuple[list[Operation], list[Any]]:
    """The operations to repeat, in order, and the stored tensors or arguments that they start from."""
    needed, repeated = dict.fromkeys(wanted), []
    for operation in reversed(program):
        if any(each in needed and each not in stored for each in operation.outputs):
            repeated.append(operation)
            needed |= dict.fromkeys(operation.inputs)
    made = {each for operation in repeated for each in operation.outputs}
    return repeated[::-1], [each for each in needed if each not in made]


def is_computed_alike(pairs: Iterable[tuple[Hashable, Hashable]], first: Describe, second: Describe) -> bool:
    """Whether each pair, of a node in each program, is the same operations on the same inputs."""
    pending = list(pairs)
    known = set(pending)
    while pending:
        one, other = pending.pop()
        (operation, inputs), (other_operation, other_inputs) = first(one), second(other)
        if operation != other_operation or len(inputs) != len(other_inputs):
            return False
        new = set(zip(inputs, other_inputs, strict=True)) - known
        known |= new
        pending += new
    return True
