"""Which workers hold a model between them, and how often each of its elements is held."""

import sys
from typing import NamedTuple

import torch
from torch import nn

from trialscope.pytorch._dtensors import Split, split_of
from trialscope.pytorch._fsdp import flattened_splits
from trialscope.pytorch._names import Inventory
from trialscope.pytorch._sharding.megatron import marked_shards
from trialscope.pytorch._tensors import is_flattened, this_worker


class Stages(NamedTuple):
    """The workers of a pipeline."""

    ranks: tuple[int, ...]
    place: int  # of this one among them
    are_all_watched: bool  # this worker's stages, by one run


class Layout:
    def __init__(self, model: nn.Module, inventory: Inventory, stages: Stages | None) -> None:
        self.inventory, self.stages = inventory, stages
        flattened = flattened_splits(model) if inventory.shards else {}
        marked = marked_shards(model) if this_worker().world_size > 1 else set()
        # Those that differ between workers, though they do not look like shards. Stages may share names.
        self.unlike = [
            each.label.name
            for each in inventory.parameters
            if stages is not None or id(each.parameter) in marked
        ]
        self._splits: dict[int, Split] = {}  # by parameter
        self.obstacle: str | None = None  # to adding the workers' figures up, as a clause
        for parameter, label, _, _ in inventory.parameters:
            if (split := flattened.get(id(parameter)) or split_of(parameter)) is not None:
                self._splits[id(parameter)] = split
            elif id(parameter) in flattened or hasattr(parameter, "_st_info"):
                self.obstacle = f"FSDP 1 or DDP hides how tensor parallelism has split {label.name}"
            elif is_flattened(parameter):
                self.obstacle = f"FSDP's record of {label.name} cannot be found, as after gc.freeze()"
            elif id(parameter) in marked:
                self.obstacle = f"{label.name} is a plain tensor, which does not say who has its other parts"
        if stages is not None and not stages.are_all_watched:
            self.obstacle = (
                "this run has only some of its worker's stages. Watch an nn.ModuleList of them all"
            )
        self.ranks = self._find_ranks()

    @property
    def is_split(self) -> bool:
        return len(self.ranks) > 1 or self.obstacle is not None

    def parts_of(self, parameter: torch.Tensor) -> int:
        """Of its gradient, which need not lie as it does."""
        split = self._splits.get(id(parameter))
        gradient = parameter.grad
        if gradient is not None and getattr(gradient, "placements", ()) != getattr(
            parameter, "placements", ()
        ):
            split = split_of(gradient)
        return 1 if split is None else split.parts

    def weight_of(self, parts: int) -> float:
        """By which each element counts once, of a tensor in so many parts."""
        return parts * (len(self.stages.ranks) if self.stages is not None else 1) / len(self.ranks)

    def _find_ranks(self) -> frozenset[int]:
        """The largest group, if it has the others. Groups that cross are taken to span the job."""
        is_whole = self.stages is None and not any(
            hasattr(each.parameter, "placements") for each in self.inventory.parameters
        )
        if is_whole and all(each.parts == 1 for each in self._splits.values()):
            return frozenset()
        groups = {each.ranks for each in self._splits.values()}
        groups |= {frozenset(self.stages.ranks)} if self.stages is not None else set()
        largest = max(groups, key=len)
        if all(each <= largest for each in groups):
            return largest
        return frozenset(range(sys.modules["torch.distributed"].get_world_size()))
