"""A folder's runs as plain records. The C core finds, summarises and judges them."""

import os
from typing import Any

from trialscope import _checks
from trialscope._messages import warn
from trialscope._paths import PathLike, readable_location
from trialscope._source import Source
from trialscope._stores import Store, open_store
from trialscope._stores.subfolder import subfolder
from trialscope.exceptions import SMDebugError
from trialscope.trials._collections import Collections

_BATCH = 256
_OWN_COLUMNS = ("run", "verdict", "trouble", "message", "error", "last_step", "commit")


def _read(source: Source, paths: list[str]) -> list[dict[str, Any]]:
    """The answer's form is that of trc_shared_metrics in shared/sweep/summary.h."""
    answer = source.ask("summariseRuns", paths=paths)
    numbers = memoryview(answer.elements).cast("d") if answer.elements else ()
    runs: list[dict[str, Any]] = answer.json["runs"]
    for run in runs:
        if run["metrics"]:
            shared, first = run["metrics"]
            own = iter(numbers[first:])
            run["metrics"] = [
                each | {key: next(own) for key in ("count", "last", "min", "max")}
                for each in answer.json["lists"][shared]
            ]
    return runs


def _summaries(store: Store) -> list[dict[str, Any]]:
    source = Source(store)
    found = source.ask("searchRuns").json
    if "warning" in found:
        warn(found["warning"])
    summaries: list[dict[str, Any]] = []
    while batch := found["paths"][len(summaries) : len(summaries) + _BATCH]:
        summaries += _read(source, batch)
    top = os.path.basename(store.name.rstrip("/"))
    runs = [{"name": each["path"] or top, "hyperparameters": each["hyperparameters"]} for each in summaries]
    named = source.ask("groupRuns", runs=runs).json["named"]
    for summary, run, settings in zip(summaries, runs, named, strict=True):
        summary["name"] = run["name"]
        summary["hyperparameters"] |= settings
    return summaries


def _verdict(store: Store) -> dict[str, Any]:
    source = Source(store)
    try:
        source.ask("refresh")
        Collections(source).tell_core()
        told = source.ask("verdict", report=_checks.run(source)).json
    except SMDebugError as error:
        told = {"standing": "no_verdict", "message": str(error)}
    return {"verdict": told["standing"], "trouble": told.get("trouble"), "message": told.get("message")}


def _metrics(summary: dict[str, Any]) -> dict[str, float]:
    values: dict[str, float] = {}
    for each in summary.get("metrics", ()):
        name = each["name"]
        if each["mode"] not in ("TRAIN", "GLOBAL") or name in values or name in _OWN_COLUMNS:
            name += f" ({each['mode']})"
        values[name] = each["last"]
        if "goal" in each:
            values[f"{name} (best)"] = each[each["goal"]]
    return values


def list_runs(path: PathLike, *, check: bool = True) -> list[dict[str, Any]]:
    """A flat record for each run, with its hyperparameters, metrics and verdict, as `pandas.DataFrame` takes.

    Args:
        path: A folder of trials or logs at any depth, an archive, a URL or an s3:// address.
        check: Whether to judge each run by the default rules, which takes longer than reading it.
    """
    store = open_store(readable_location(path, "path"))
    summaries = _summaries(store)
    metrics = list(map(_metrics, summaries))
    taken = set(_OWN_COLUMNS).union(*metrics)
    records = []
    for summary, values in zip(summaries, metrics, strict=True):
        record = {"run": summary["name"]}
        if check:
            record |= _verdict(subfolder(store, summary["path"]))
        if "error" in summary:
            record["error"] = summary["error"]
        record["last_step"] = summary.get("lastStep")
        if commit := summary.get("environment", {}).get("commit"):
            record["commit"] = commit
        for name, value in summary.get("hyperparameters", {}).items():
            record[f"{name} (setting)" if name in taken else name] = value
        records.append(record | values)
    return records
