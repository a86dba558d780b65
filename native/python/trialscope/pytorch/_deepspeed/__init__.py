"""DeepSpeed, which reduces, partitions, scales and applies gradients by itself."""
