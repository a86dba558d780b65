"""The JAX hook: `import trialscope.jax as smd`."""

from trialscope import CollectionKeys, ReductionConfig, SaveConfig, SaveConfigMode, create_trial, modes
from trialscope.core.collection import Collection
from trialscope.core.singleton_utils import del_hook, set_hook
from trialscope.jax._hook import CollectionManager, Hook, Observation, get_hook
from trialscope.jax._trees import in_order

__all__ = [
    "Collection",
    "CollectionKeys",
    "CollectionManager",
    "Hook",
    "Observation",
    "ReductionConfig",
    "SaveConfig",
    "SaveConfigMode",
    "create_trial",
    "del_hook",
    "get_hook",
    "in_order",
    "modes",
    "set_hook",
]
