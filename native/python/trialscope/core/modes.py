"""smdebug's place for the modes."""

from trialscope.modes import ModeKeys

__all__ = ["ALLOWED_MODES", "ModeKeys"]

ALLOWED_MODES = list(ModeKeys)
