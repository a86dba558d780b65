"""Finds the plain parameters that Megatron, Apex or Transformer Engine has split among workers."""

from torch import nn

_SIZES = ("input_size", "output_size", "num_embeddings")


def _is_whole(module: nn.Module) -> bool:
    """They mark a layer's weights even where one worker has all of them."""
    own = vars(module)
    sizes = [(own.get(size), own[part]) for size in _SIZES if (part := f"{size}_per_partition") in own]
    return all(size == part for size, part in sizes) if sizes else own.get("tp_size") == 1


def marked_shards(model: nn.Module) -> set[int]:
    """By id. The mark does not say which workers have the other parts."""
    return {
        id(parameter)
        for module in model.modules()
        for parameter in module.parameters(recurse=False)
        if getattr(parameter, "tensor_model_parallel", False) and not _is_whole(module)
    }
