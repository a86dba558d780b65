"""Brings the outputs of modules, and the gradients at them, out of a compiled graph without breaking it."""
