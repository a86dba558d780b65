"""smdebug's PyTorch module: `import trialscope.pytorch as smd`."""

from typing import TYPE_CHECKING

from trialscope.core.collection import CollectionKeys
from trialscope.core.reduction_config import ReductionConfig
from trialscope.core.save_config import SaveConfig, SaveConfigMode
from trialscope.core.singleton_utils import del_hook, set_hook
from trialscope.modes import ModeKeys as modes
from trialscope.pytorch import _versions
from trialscope.pytorch.collection import Collection, CollectionManager
from trialscope.pytorch.hook import Hook, get_hook
from trialscope.trials import create_trial

if not TYPE_CHECKING and _versions.refusal() is not None:
    from trialscope.pytorch._idle_run import IdleRun as Run
else:
    from trialscope.pytorch._watch.run import Run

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
