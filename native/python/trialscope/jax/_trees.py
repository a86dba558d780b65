"""Pytrees' leaves, named by their paths."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import Any

import jax


def leaves(tree: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """A dict keeps the order that it has, which JAX's own flattening would sort."""
    if isinstance(tree, Mapping):
        for key, branch in tree.items():
            yield from leaves(branch, (*path, str(key)))
        return
    for keys, leaf in jax.tree_util.tree_leaves_with_path(tree):
        names = [jax.tree_util.keystr((key,), simple=True) for key in keys]
        is_nnx_variable = names[-1:] == ["value"]
        yield (*path, *names[: len(names) - is_nnx_variable]), leaf


def in_order(intermediates: Any) -> OrderedDict[str, Any]:
    """Flax's intermediates, flat, in a form whose order survives `jax.grad` and `jax.jit`.

    Call it on what `apply` returns, inside the loss function. The checks go by that order.
    """
    return OrderedDict(("/".join(path), leaf) for path, leaf in leaves(intermediates))
