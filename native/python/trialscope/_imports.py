"""Does work once the script has imported a module. A script may first set what its import depends on."""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Work = Callable[[ModuleType], None]


class _Loader:
    """It gives way to the true loader as the module begins to run."""

    def __init__(self, spec: ModuleSpec, then: Work) -> None:
        self._spec, self._loader, self._then = spec, spec.loader, then

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self.__getattr__("exec_module")(module)
        self._then(module)


class _Finder:
    def __init__(self) -> None:
        self.awaited: dict[str, list[Work]] = {}
        self._sought: set[str] = set()

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name not in self.awaited or name in self._sought:
            return None
        self._sought.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._sought.discard(name)
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec, self._after)  # type: ignore[assignment]
        return spec

    def _after(self, module: ModuleType) -> None:
        for work in self.awaited.pop(module.__name__, ()):
            work(module)


_finder = _Finder()


def after_import(name: str, work: Work) -> None:
    if (module := sys.modules.get(name)) is not None:
        return work(module)
    _finder.awaited.setdefault(name, []).append(work)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
