"""smdebug's building blocks, under its module names."""
