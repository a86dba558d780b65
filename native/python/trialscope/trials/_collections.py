"""A trial's collections, with what its reader has added to them or changed."""

from typing import Any

from trialscope._source import Source
from trialscope._values import flattened
from trialscope.core.collection import Collection
from trialscope.core.collection_manager import CollectionManager

_Members = tuple[set[str], list[str]]  # names and patterns


def _members_of(collection: Collection) -> _Members:
    return set(collection.tensor_names), flattened(collection.include_regex)


def _empty_like(definition: dict[str, Any]) -> Collection:
    try:
        return Collection.from_dict(definition)
    except (ValueError, TypeError, AttributeError):  # how it was saved does not matter for reading it
        return Collection(definition["name"])


class Collections:
    """Each `Collection` stays the same object for good, and gains what a running job adds to it."""

    def __init__(self, source: Source) -> None:
        self.is_stale = True
        self._source = source
        self._manager = CollectionManager()
        self._in_core: dict[str, _Members] = {}
        self._seen: set[tuple[str, str, str]] = set()  # so that what the reader removed does not come back

    @property
    def manager(self) -> CollectionManager:
        if self.is_stale:
            for definition in self._source.ask("collections").json["collections"]:
                self._take(definition)
            self.is_stale = False
        return self._manager

    def tell_core(self) -> None:
        """For the built-in rules, which run there."""
        for name, collection in self.manager.get_collections().items():
            tensors, patterns = members = _members_of(collection)
            if members != self._in_core.get(name, (set(), [])):
                self._source.ask("defineCollection", name=name, tensors=sorted(tensors), patterns=patterns)
                self._in_core[name] = members
                self._unseen(name, "tensors", sorted(tensors))
                self._unseen(name, "patterns", patterns)

    def _take(self, definition: dict[str, Any]) -> None:
        name = definition["name"]
        if name not in self._manager.collections:
            self._manager.add(_empty_like(definition))
        collection = self._manager.get(name)
        collection.tensor_names.update(self._unseen(name, "tensors", definition["tensors"]))
        own = flattened(collection.include_regex)
        if new := [
            each for each in self._unseen(name, "patterns", definition["patterns"]) if each not in own
        ]:
            collection.include_regex = own + new
        self._in_core[name] = (set(definition["tensors"]), definition["patterns"])

    def _unseen(self, name: str, kind: str, texts: list[str]) -> list[str]:
        """And they now count as seen."""
        unseen = [text for text in texts if (name, kind, text) not in self._seen]
        self._seen.update((name, kind, text) for text in unseen)
        return unseen
