"""Finds FSDP's shards, which it takes out of their modules for as long as it has gathered the parameters.

Its records of them are sought on the heap, since a trainer may give `watch` the model within the wrapper.
"""

import sys
from collections.abc import Iterator
from typing import Any

from torch import nn

from trialscope.pytorch._dtensors import Split
from trialscope.pytorch._heap import instances_of

_HANDLES = ("torch.distributed.fsdp._flat_param",), "FlatParamHandle"
_PARAMETERS = (
    ("torch.distributed.fsdp._fully_shard._fsdp_param", "torch.distributed._composable.fsdp._fsdp_param"),
    "FSDPParam",
)


def _is_managed(model: nn.Module) -> bool:
    return any("_is_fsdp_managed_module" in vars(each) for each in model.modules())


def _records(modules: tuple[str, ...], name: str) -> list[Any]:
    module = next(filter(None, map(sys.modules.get, modules)), None)
    return [] if module is None else instances_of(getattr(module, name))


def _flattened(handle: Any) -> Iterator[tuple[nn.Module, str, nn.Parameter]]:
    flat = handle.flat_param
    if flat._params is None:
        yield handle._fully_sharded_module, "_flat_param", flat
        return
    places = [*flat._param_infos, *flat._shared_param_infos]
    for place, parameter in zip(places, [*flat._params, *flat._shared_params], strict=True):
        yield place.module, place.param_name, parameter


def _shards() -> Iterator[tuple[nn.Module, str, nn.Parameter]]:
    for handle in _records(*_HANDLES):
        yield from _flattened(handle)
    for each in _records(*_PARAMETERS):
        place = each._module_info
        modules, names = [place.module, *place.shared_modules], [place.param_name, *place.shared_param_names]
        yield from ((*named, each.sharded_param) for named in zip(modules, names, strict=True))


def resting_parameters(model: nn.Module) -> list[tuple[str, nn.Parameter]]:
    """What `named_parameters` gives between passes, which is what an optimizer holds."""
    if not _is_managed(model):
        return list(model.named_parameters())
    tables = {id(module): dict(module._parameters) for module in model.modules()}
    for module, name, shard in _shards():
        if id(module) in tables:
            tables[id(module)][name] = shard
    found: dict[int, tuple[str, nn.Parameter]] = {}
    for path, module in model.named_modules():
        for name, parameter in tables[id(module)].items():
            if parameter is not None:
                found.setdefault(id(parameter), (f"{path}.{name}".lstrip("."), parameter))
    return list(found.values())


def flattened_splits(model: nn.Module) -> dict[int, Split | None]:
    """Of FSDP 1's parameters, by id. None for those that were flattened from tensor parallelism's shards."""
    splits: dict[int, Split | None] = {}
    for handle in _records(*_HANDLES) if _is_managed(model) else ():
        ranks = frozenset(sys.modules["torch.distributed"].get_process_group_ranks(handle.process_group))
        is_known = all(each is None for each in handle.flat_param._param_extensions)
        split = Split(ranks, len(ranks) if handle.uses_sharded_strategy else 1) if is_known else None
        splits |= {id(parameter): split for _, _, parameter in _flattened(handle)}
    return splits
