"""The row that an accelerator fills for a tensor.

It is trc_device_figures, in shared/tensor/device_figures.h: float64 figures, and then int32 counts.
"""

FIGURE_COUNT = 12
SLOT_COUNT = 2048
ROW_WIDTH = 2 * FIGURE_COUNT + SLOT_COUNT
MOST_SHIFT = 21
NARROW_BINS = 64
