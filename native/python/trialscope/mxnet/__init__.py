"""smdebug's MXNet module: `import trialscope.mxnet as smd`."""

from trialscope import CollectionKeys, ReductionConfig, SaveConfig, SaveConfigMode, create_trial, modes
from trialscope.core.singleton_utils import del_hook, set_hook
from trialscope.mxnet.hook import Collection, CollectionManager, Hook, get_hook

__all__ = [
    "Collection",
    "CollectionKeys",
    "CollectionManager",
    "Hook",
    "ReductionConfig",
    "SaveConfig",
    "SaveConfigMode",
    "create_trial",
    "del_hook",
    "get_hook",
    "modes",
    "set_hook",
]
