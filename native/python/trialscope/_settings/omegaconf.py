"""OmegaConf's and Hydra's configs.

References such as `${model.width}` are followed here. Resolvers stay as they are written: one may read the
environment, or draw a random number that the program would have got.
"""

import re
import sys
from typing import Any

from trialscope import _native

_REFERENCE = re.compile(r"(?<!\\)\$\{(\.*)([\w.\[\]-]+)\}")
_MOST_LOOKUPS = 2000


class _Resolution:
    def __init__(self, root: object) -> None:
        self._root, self._lookups = root, 0

    def at(self, path: list[str], depth: int = 0) -> Any:
        value: Any = self._root
        for key in path:
            value = value[int(key)] if isinstance(value, list) else value[key]
        return self._resolved(value, path, depth)

    def _resolved(self, value: object, path: list[str], depth: int) -> object:
        if isinstance(value, dict):
            return {key: self._resolved(each, [*path, key], depth) for key, each in value.items()}
        if isinstance(value, list):
            return [self._resolved(each, [*path, str(at)], depth) for at, each in enumerate(value)]
        if not isinstance(value, str):
            return value
        if whole := _REFERENCE.fullmatch(value):
            return self._follow(whole, path, depth)
        return _REFERENCE.sub(lambda each: str(self._follow(each, path, depth)), value)

    def _follow(self, reference: re.Match[str], path: list[str], depth: int) -> object:
        self._lookups += 1
        start = path[: -len(reference[1])] if reference[1] else []
        if _native.names_a_secret(reference[2]):  # under another name, nothing would know it as one
            return "***"
        try:
            if depth < 8 and self._lookups <= _MOST_LOOKUPS:
                return self.at(start + re.findall(r"[\w-]+", reference[2]), depth + 1)
        except (LookupError, TypeError, ValueError):
            pass
        return reference[0]


def unwrapped(value: Any) -> Any:
    """Dicts and lists for one of its containers, and any other value as it is."""
    library = sys.modules.get("omegaconf")
    if library is None or not isinstance(value, library.Container):
        return value
    path: list[str] = []
    while (parent := value._get_parent()) is not None and value._key() is not None:
        path.insert(0, value._key())
        value = parent
    return _Resolution(library.OmegaConf.to_container(value, resolve=False)).at(path)
