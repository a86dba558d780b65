"""Helpers for code that reads trials."""
