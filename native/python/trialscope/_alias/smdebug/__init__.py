"""Makes `import smdebug` give trialscope. Only `trialscope run` puts this on the path."""

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType


def _our_name(name: str) -> str:
    return name.replace("smdebug", "trialscope", 1)


class _Aliases(MetaPathFinder, Loader):
    """Each name gets the one real module, so that both names' classes are the same."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith("smdebug."):
            return None
        if importlib.util.find_spec(_our_name(name)) is None:
            raise ModuleNotFoundError(
                f"trialscope has nothing in place of {name}. Remove its use.", name=name
            )
        return ModuleSpec(name, self)

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(_our_name(module.__name__))


sys.meta_path.insert(0, _Aliases())
sys.modules[__name__] = importlib.import_module("trialscope")
