"""The watcher's adapter for PyTorch: hooks that observe a loop, and the measuring of its tensors."""
