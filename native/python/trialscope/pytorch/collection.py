"""PyTorch's collections."""

from functools import cached_property

import torch

from trialscope.core import collection, collection_manager
from trialscope.core.collection import CollectionKeys

__all__ = ["Collection", "CollectionKeys", "CollectionManager"]

_BUILT_IN_PATTERNS = {
    CollectionKeys.DEFAULT: [],
    CollectionKeys.WEIGHTS: ["^(?!gradient).*weight"],
    CollectionKeys.BIASES: ["^(?!gradient).*bias"],
    CollectionKeys.GRADIENTS: ["^gradient"],
    CollectionKeys.LOSSES: ["[Ll]oss_(?!input).*output"],
    CollectionKeys.ALL: [],
}


class Collection(collection.Collection):
    @cached_property
    def modules(self) -> dict[torch.nn.Module, tuple[bool, bool]]:
        """Whether each one's inputs and outputs belong."""
        return {}

    def add_module_tensors(self, module: torch.nn.Module, inputs: bool = False, outputs: bool = True) -> None:
        self.modules[module] = inputs, outputs


class CollectionManager(collection_manager.CollectionManager):
    _collection_type = Collection

    def __init__(
        self, collections: dict[str, collection.Collection] | None = None, create_default: bool = True
    ) -> None:
        super().__init__(collections, create_default)

    def _create_defaults(self) -> None:
        for name, patterns in _BUILT_IN_PATTERNS.items():
            self.collections.setdefault(name, Collection(name, patterns))
