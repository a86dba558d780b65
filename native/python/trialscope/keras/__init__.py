"""The Keras hook, for any back end: `import trialscope.keras as smd`."""

from trialscope.core._tf_hook import Collection, CollectionManager
from trialscope.core.collection import CollectionKeys
from trialscope.core.reduction_config import ReductionConfig
from trialscope.core.save_config import SaveConfig, SaveConfigMode
from trialscope.core.singleton_utils import del_hook, set_hook
from trialscope.keras._hook import KerasHook, get_hook
from trialscope.keras._watch import Run
from trialscope.modes import ModeKeys as modes
from trialscope.trials import create_trial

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
