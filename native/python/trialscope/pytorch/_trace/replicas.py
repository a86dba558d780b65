"""A rerun calls the module itself for each of nn.DataParallel's replicas, in turn and on one device.

A replica's thread would be out of the tracer's sight, and out of the sandbox.
"""

import importlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from trialscope.pytorch._trace.structure import mapped, tensors_in

DATA_PARALLEL = importlib.import_module("torch.nn.parallel.data_parallel")
# Every way to replicate goes through this module's `_replicatable_module`, however it was imported.
REPLICATE = importlib.import_module("torch.nn.parallel.replicate")
NOTE = "The replicas were run again in turn on one device, so shapes and places are of one replica's part."


def has_replicas(module: nn.Module) -> bool:
    """With one device or none, the wrapper only calls its module."""
    return isinstance(module, nn.DataParallel) and len(module.device_ids) > 1


def repeat(_: object, module: nn.Module, devices: Sequence[object], *__: object) -> list[nn.Module]:
    return [module] * len(devices)


def apply_in_turn(_: object, modules: list[nn.Module], inputs: Any, keywords: Any, *__: object) -> list[Any]:
    outputs = []
    home = [each.device for each in tensors_in((inputs[0], keywords[0]))[:1]]
    for module, *given in zip(modules, inputs, keywords, strict=True):
        args, kwargs = mapped(given, torch.Tensor, lambda each: each.to(*home))
        outputs.append(module(*args, **kwargs))
    return outputs
