"""Where tensors are read: in the C core on the CPU, and by kernels on an accelerator."""
