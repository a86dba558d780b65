"""smdebug's PyTorch module: `import trialscope.pytorch as smd`."""

from trialscope import CollectionKeys, ReductionConfig, SaveConfig, SaveConfigMode, create_trial, modes
from trialscope.core.singleton_utils import del_hook, set_hook
from trialscope.pytorch._watch.run import Run
from trialscope.pytorch.collection import Collection, CollectionManager
from trialscope.pytorch.hook import Hook, get_hook

__all__ = [
    "Collection",
    "CollectionKeys",
    "CollectionManager",
    "Hook",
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
