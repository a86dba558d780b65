"""The Keras hook, for any back end: `import trialscope.keras as smd`."""

from trialscope import CollectionKeys, ReductionConfig, SaveConfig, SaveConfigMode, create_trial, modes
from trialscope.core._tf_hook import Collection, CollectionManager
from trialscope.core.singleton_utils import del_hook, set_hook
from trialscope.keras._hook import KerasHook, get_hook
from trialscope.keras._watch import Run

__all__ = [
    "Collection",
    "CollectionKeys",
    "CollectionManager",
    "KerasHook",
    "ReductionConfig",
    "Run",
    "SaveConfig",
    "SaveConfigMode",
    "create_trial",
    "del_hook",
    "get_hook",
    "modes",
    "set_hook",
]
