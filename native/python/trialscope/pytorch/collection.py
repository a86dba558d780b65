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
    _built_in_patterns = _BUILT_IN_PATTERNS
