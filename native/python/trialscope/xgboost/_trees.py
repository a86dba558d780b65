"""A round's trees, in the columns of Booster.trees_to_dataframe, which needs pandas."""

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import xgboost

from trialscope._arrays import Array

COLUMNS = ("Tree", "Node", "ID", "Feature", "Split", "Yes", "No", "Missing", "Gain", "Cover", "Category")


def _nodes(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield node
    for child in node.get("children", ()):
        yield from _nodes(child)


def _row(tree: int, node: dict[str, Any]) -> tuple[object, ...]:
    condition = node.get("split_condition", math.nan)
    is_categorical = isinstance(condition, list)
    gain = node.get("gain", node.get("leaf"))
    return (
        tree,
        node["nodeid"],
        f"{tree}-{node['nodeid']}",
        str(node.get("split", "Leaf")),
        math.nan if is_categorical else float(condition),
        *(f"{tree}-{node[branch]}" if branch in node else "nan" for branch in ("yes", "no", "missing")),
        float(gain) if isinstance(gain, int | float) else math.nan,
        float(node.get("cover", math.nan)),
        ",".join(map(str, condition)) if is_categorical else "nan",
    )


def last_trees(booster: xgboost.Booster) -> dict[str, Array]:
    dumps = booster.get_dump(with_stats=True, dump_format="json")
    first = len(dumps) - len(dumps) // booster.num_boosted_rounds()
    rows = [
        _row(tree, node)
        for tree in range(first, len(dumps))
        for node in sorted(_nodes(json.loads(dumps[tree])), key=lambda node: node["nodeid"])
    ]
    return {name: np.array(column) for name, column in zip(COLUMNS, zip(*rows, strict=True), strict=True)}
