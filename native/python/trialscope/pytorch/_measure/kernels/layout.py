"""What the kernels and the host agree on. Sizes are in words of 8 bytes."""

import torch
import triton.language as tl

from trialscope import _device_figures

# A kind is a dtype's place here. A kernel is compiled for a set of kinds, which has a bit for each.
DTYPES = (
    *(torch.float32, torch.float16, torch.bfloat16, torch.float64, torch.float8_e5m2, torch.float8_e4m3fn),
    *(torch.int8, torch.int16, torch.int32, torch.int64, torch.uint16, torch.uint32, torch.uint64),
    *(torch.uint8, torch.bool),
)
KIND_OF = {dtype: kind for kind, dtype in enumerate(DTYPES)}
KIND_COUNT = tl.constexpr(len(DTYPES))
FLOAT32, FLOAT16, BFLOAT16, FLOAT64, E5M2, E4M3 = map(tl.constexpr, range(6))
INT8, INT16, INT32, INT64, UINT16, UINT32, UINT64 = map(tl.constexpr, range(6, 13))

WARPS = 8
OPTIONS = {"num_warps": WARPS, "enable_fp_fusion": True}  # of the compiler
if torch.version.hip is None:  # or the rare paths would leave room for fewer programs at once
    OPTIONS["maxnreg"] = 64
LANES = tl.constexpr(32 * WARPS)
TILE_BYTES = tl.constexpr(4 * 16 * LANES.value)  # four vectors for each lane
BLOCK = tl.constexpr(1024)  # elements, where they are not read as vectors
ADJACENT_UNITS = tl.constexpr(128)  # that one program takes, if they are next to each other in memory

# A program measures a share of a tensor. Its record is a trc_device_sums, of shared/tensor/device_figures.h.
MOST_SHARES = tl.constexpr(512)
RECORD = tl.constexpr(11)

# A tensor's table starts as zeros. It has these words, and then the slots of shared/tensor/device_rows.h.
ANCHOR, ELEMENT, RECORDS_ADDRESS, RECORD_COUNT, FIRST_SLOT = map(tl.constexpr, range(5))
MOST_SHIFT = tl.constexpr(_device_figures.MOST_SHIFT)
NARROW_BINS = tl.constexpr(_device_figures.NARROW_BINS)
WIDE_SLOTS = tl.constexpr(_device_figures.SLOT_COUNT)
LEVEL_SLOTS = tl.constexpr(2 * NARROW_BINS.value)
SLOTS = tl.constexpr(WIDE_SLOTS.value + MOST_SHIFT.value * LEVEL_SLOTS.value)
TABLE = tl.constexpr(FIRST_SLOT.value + SLOTS.value)
SAMPLED_BIT, SLOT_BIT = tl.constexpr(32), tl.constexpr(50)

ROW = tl.constexpr(RECORD.value + 4)  # a trc_device_row

# What the scanning kernel does to a tensor, and how many elements a program takes.
COPY, COMPARE, TEST = map(tl.constexpr, range(3))
SCANNED = tl.constexpr(1 << 15)
