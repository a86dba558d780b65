"""trialscope.watch, for PyTorch."""
