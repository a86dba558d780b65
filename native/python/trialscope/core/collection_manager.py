"""A worker's collections, and the file that lists them."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from trialscope._paths import PathLike, local_folder, write_whole
from trialscope._typing import Self
from trialscope._values import is_disabled
from trialscope.core.collection import Collection
from trialscope.exceptions import SMDebugError, SMDebugTypeError, SMDebugValueError


class CollectionManager:
    _collection_type = Collection
    _built_in_patterns: ClassVar[Mapping[str, Sequence[str]]] = {}  # each framework has its own

    def __init__(self, collections: dict[str, Collection] | None = None, create_default: bool = True) -> None:
        self.collections = {} if collections is None else collections
        self._meta: dict[str, Any] = {"num_workers": 1}
        if create_default:
            for name, patterns in self._built_in_patterns.items():
                self.collections.setdefault(name, self._collection_type(name, patterns))

    def create_collection(self, name: str) -> None:
        if name not in self.collections:
            self.collections[name] = self._collection_type(name)

    def add(self, arg: str | Collection) -> None:
        if isinstance(arg, Collection):
            self.collections[arg.name] = arg
        elif isinstance(arg, str):
            self.create_collection(arg)
        else:
            raise SMDebugTypeError(f"A Collection or its name is needed, and this is {arg!r}.")

    def get(self, name: str, create: bool = True) -> Collection:
        if not create and name not in self.collections:
            raise SMDebugError(
                f'There is no collection "{name}". There are: {", ".join(sorted(self.collections))}.'
            )
        self.create_collection(name)
        return self.collections[name]

    def get_collections(self) -> dict[str, Collection]:
        return self.collections

    def update_meta(self, meta: Mapping[str, Any]) -> None:
        self._meta.update(meta)

    def get_num_workers(self) -> int:
        return int(self._meta["num_workers"])

    def set_num_workers(self, num_workers: int) -> None:
        self._meta["num_workers"] = int(num_workers)

    def to_json_dict(self) -> dict[str, Any]:
        collections = {name: collection.to_json_dict() for name, collection in self.collections.items()}
        return {"collections": collections, "_meta": self._meta}

    def export(self, out_dir: PathLike, filename: str) -> None:
        path = os.path.join(local_folder(out_dir, "out_dir"), "collections", "000000000", filename)
        if not is_disabled():
            write_whole(path, json.dumps(self.to_json_dict()))

    @classmethod
    def load(cls, filename: PathLike) -> Self:
        try:
            return cls.load_from_string(Path(filename).read_bytes())
        except ValueError as error:
            raise SMDebugValueError(f"{filename}: {error}") from None

    @classmethod
    def load_from_string(cls, s: str | bytes) -> Self:
        manager = cls(create_default=False)
        try:
            document = json.loads(s)
            for name, fields in document["collections"].items():
                manager.add(cls._collection_type.from_dict({"name": name, **fields}))
            manager.update_meta(document.get("_meta", {}))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise SMDebugValueError(f"This is not a collections file ({error!r}). Copy it again.") from None
        return manager

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CollectionManager) and self.collections == other.collections

    def __repr__(self) -> str:
        return f"CollectionManager({list(self.collections)})"
