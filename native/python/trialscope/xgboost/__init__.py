"""smdebug's XGBoost module: `import trialscope.xgboost as smd`."""

from trialscope import CollectionKeys, ReductionConfig, SaveConfig, SaveConfigMode, create_trial, modes
from trialscope.core.collection import Collection
from trialscope.core.singleton_utils import del_hook, set_hook
from trialscope.xgboost.hook import CollectionManager, Hook, get_hook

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
