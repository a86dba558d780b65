"""smdebug's TensorFlow module: `import trialscope.tensorflow as smd`."""

from trialscope import CollectionKeys, ReductionConfig, SaveConfig, SaveConfigMode, create_trial, modes
from trialscope.core._tf_hook import Collection, CollectionManager
from trialscope.core.singleton_utils import del_hook, set_hook
from trialscope.keras import KerasHook
from trialscope.tensorflow.session import EstimatorHook, SessionHook
from trialscope.tensorflow.singleton_utils import get_hook

__all__ = [
    "Collection",
    "CollectionKeys",
    "CollectionManager",
    "EstimatorHook",
    "KerasHook",
    "ReductionConfig",
    "SaveConfig",
    "SaveConfigMode",
    "SessionHook",
    "create_trial",
    "del_hook",
    "get_hook",
    "modes",
    "set_hook",
]
