"""Whether a run has ended."""

from trialscope.core.access_layer.utils import has_training_ended, training_has_ended

__all__ = ["has_training_ended", "training_has_ended"]
