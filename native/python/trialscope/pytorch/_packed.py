"""Tensors whose memory is not their numbers: the quantized ones of torchao, bitsandbytes and others."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import nn

from trialscope._recorder.recording import Recording
from trialscope.pytorch._dtensors import local
from trialscope.pytorch._tensors import has_own_dispatch, plain

# Decoding takes several times the tensor's size in float32, and those who quantize have little to spare.
_MOST_DECODED = 1 << 26
_BLOCK_SIZES = (256, 2048)  # of an 8-bit optimizer of bitsandbytes, since its version 0.44 and before
# The keys of such an optimizer's codes, with those of their scales and of their table.
CODED_STATE = {"state1": ("absmax1", "qmap1"), "state2": ("absmax2", "qmap2")}
PAGED_STATE = (
    "The optimizer's paged state is not recorded, since reading it would take it off the GPU at every step. "
    "Use an optimizer that is not paged to have it."
)


def _holds_4_bits(module: nn.Module) -> bool:
    """By the module, since FSDP replaces the parameter, and needs its bytes to pass for floats."""
    return any(kind.__name__ in ("Linear4bit", "Embedding4bit") for kind in type(module).__mro__)


def holds_codes(module: nn.Module, key: str, parameter: torch.Tensor) -> bool:
    """Whether an ordinary parameter's elements only stand for its weights."""
    if hasattr(parameter, "_is_flat_param"):
        return any(_holds_4_bits(each.module) for each in getattr(parameter, "_param_infos", ()))
    if key == "weight" and _holds_4_bits(module):
        return getattr(parameter, "bnb_quantized", True)
    is_whole = not parameter.is_floating_point() and not parameter.is_complex()
    return (
        is_whole and parameter.element_size() <= 4 and parameter.dim() > 1 and parameter.dtype != torch.bool
    )


def subclass_name(tensor: torch.Tensor) -> str | None:
    """If only its class knows what its numbers are."""
    kind = type(local(tensor))
    is_distributed = kind.__module__.startswith("torch.distributed")
    return kind.__name__ if has_own_dispatch(kind) and not is_distributed else None


def decoded(tensor: torch.Tensor) -> torch.Tensor | None:
    """A plain copy of this worker's part of such a subclass, if it says how to make one."""
    part = local(tensor)
    name = "get_original_weight" if hasattr(part, "get_original_weight") else "dequantize"
    if getattr(type(part), name) is torch.Tensor.dequantize or part.numel() > _MOST_DECODED:
        return None
    return _attempted(getattr(part, name))


def decoded_weight(module: nn.Module, parameter: torch.Tensor) -> torch.Tensor | None:
    """Of one that `holds_codes`."""
    library: Any = sys.modules.get("bitsandbytes.functional")
    if library is None or type(parameter).__name__ not in ("Params4bit", "Int8Params"):
        return None
    codes = parameter.data
    if (state := getattr(parameter, "quant_state", None)) is not None:
        is_whole = 0 <= 2 * codes.nbytes - torch.Size(state.shape).numel() < 2
        # On some processors the library reorders the codes, in a way that only its product undoes.
        is_readable = is_whole and not getattr(state, "packing_format_for_cpu", False)
        fits = 2 * codes.nbytes <= _MOST_DECODED
        return _attempted(lambda: library.dequantize_4bit(codes, state)) if is_readable and fits else None
    scales = getattr(parameter, "SCB", None)
    if scales is None:  # the first call moves them
        scales = getattr(getattr(module, "state", None), "SCB", None)
    if scales is None or codes.numel() > _MOST_DECODED:
        return None
    return _attempted(lambda: codes * (scales[:, None] / 127))


def has_coded_state(state: object) -> bool:
    return isinstance(state, (dict, Mapping)) and "qmap1" in state


def is_paged(state: torch.Tensor) -> bool:
    """It passes for a tensor on the CPU, but is in memory that moves to whichever processor reads it."""
    return bool(getattr(state, "is_paged", False))


def decoded_state(state: Mapping[str, torch.Tensor], key: str) -> torch.Tensor | None:
    library: Any = sys.modules.get("bitsandbytes.functional")
    codes, (scales, table) = state[key], (state[each] for each in CODED_STATE[key])
    sizes = [each for each in _BLOCK_SIZES if scales.shape == (-(-codes.numel() // each),)]
    if library is None or not sizes or codes.numel() > _MOST_DECODED:
        return None
    return _attempted(lambda: library.dequantize_blockwise(codes, None, scales, table, blocksize=sizes[0]))


def note_unread(recording: Recording, subject: str, example: str) -> None:
    recording.note_omission(
        subject,
        f"{subject}, such as {example}, are not recorded: their values cannot be read, or are too "
        "many to decode.",
    )


def _attempted(decode: Callable[[], torch.Tensor]) -> torch.Tensor | None:
    """It is another library's code, which may lack a kernel for this device, or the memory."""
    try:
        with torch.no_grad():
            return plain(decode())
    except Exception:
        return None
