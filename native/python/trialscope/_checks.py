"""The host's half of a check: patterns, baselines and following. The rules are in the C core."""

import contextlib
import json
import os
import re
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from trialscope._messages import compile_pattern
from trialscope._paths import PathLike, is_address, readable_location
from trialscope._source import Source
from trialscope.exceptions import MissingCollectionFiles, SMDebugValueError

RuleChoice: TypeAlias = str | Mapping[str, Any]
Report: TypeAlias = dict[str, Any]

_LEAST_PAUSE_SECONDS = 0.5
_PAUSE_PER_WORK = 4
_MOST_ABSENT_SECONDS = 60
_TERMINAL_CONTROLS = "[\x7f-\x9f\u2028-\u202e\u2066-\u2069]"  # that JSON leaves as they are


@dataclass
class Following:
    last_growth: float = field(default_factory=time.time)
    has_grown: bool = False


def listed(rules: RuleChoice | Iterable[RuleChoice]) -> list[RuleChoice]:
    each = [rules] if isinstance(rules, str | Mapping) else list(rules)
    return [dict(rule) if isinstance(rule, Mapping) else rule for rule in each]


def _read_config(path: PathLike) -> str:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise SMDebugValueError(f"{os.fspath(path)}: the config cannot be read ({error.strerror}).") from None
    return content.decode(json.detect_encoding(content), errors="replace")


def plan(
    source: Source, config: Mapping[str, Any] | PathLike | None = None, **wishes: object
) -> dict[str, Any]:
    """It also checks the wishes of a trial that has yet to be written."""
    if config is None or isinstance(config, Mapping):
        wishes["config"] = None if config is None else dict(config)
    else:
        wishes |= {"config": _read_config(config), "configName": os.fspath(config)}
    planned = source.ask("checkPlan", b"", **wishes).json
    for pattern in planned["patterns"]:
        compile_pattern(pattern, "A rule")
    return planned


def _matches(planned: dict[str, Any], tensors: list[str]) -> list[dict[str, Any]]:
    matches = []
    for pattern in dict.fromkeys(planned["patterns"] + planned["collectionPatterns"]):
        with contextlib.suppress(re.error):  # a collection's, which then has only the tensors that it names
            matches.append({"pattern": pattern, "names": list(filter(re.compile(pattern).search, tensors))})
    return matches


def _opened(other: Source | PathLike, beside: object) -> Source:
    if isinstance(other, Source):
        return other
    folder = os.path.dirname(beside) if isinstance(beside, str | os.PathLike) else ""
    location = readable_location(other, "baseline")
    source = Source(location if is_address(location) else os.path.join(folder, location))
    source.ask("refresh")
    return source


def _compare(
    own: Source, other: Source, planned: dict[str, Any], rule: dict[str, Any], request: dict[str, Any]
) -> list[Any]:
    step, outcome = None, {"compared": 0}
    while True:
        snapshot, rows = other.ask("baselineStatistics", step=step, worker=rule["parameters"].get("worker"))
        if step is None:
            names = dict.fromkeys(planned["tensors"] + [series["name"] for series in snapshot["series"]])
            request = request | {"matches": _matches(planned, list(names))}
        baseline = snapshot | {"compared": outcome["compared"]}
        outcome = (answer := own.ask("check", rows, rules=[rule], baseline=baseline, **request)).json
        if not outcome["wantsMore"]:
            return list(answer.json["results"])
        step = snapshot["next"]


def run(
    source: Source,
    *,
    rules: list[RuleChoice] | None = None,
    baseline: Source | PathLike | None = None,
    strict: bool = False,
    config: Mapping[str, Any] | PathLike | None = None,
    following: Following | None = None,
) -> Report:
    follows = following is not None
    planned = plan(
        source, config, rules=rules, strict=strict, hasBaseline=baseline is not None, follows=follows
    )
    request: dict[str, Any] = {
        "matches": _matches(planned, planned["tensors"]),
        "now": time.time(),
        "follows": follows,
    }
    if following is not None:
        request |= {"lastGrowth": following.last_growth, "hasGrown": following.has_grown}
    results, alone = [], []
    for rule in planned["rules"]:
        own_choice = rule["parameters"].get("other_trials")
        other = own_choice or baseline or planned["baseline"]
        is_from_config = rule["isFromConfig"] if own_choice else baseline is None
        if rule["needsBaseline"] and other is not None:
            results += _compare(
                source, _opened(other, config if is_from_config else None), planned, rule, request
            )
        else:
            alone.append(rule)
    results += source.ask("check", rules=alone, **request).json["results"]
    if not results:
        raise SMDebugValueError("No rule is left to run. Name one, or keep the defaults.")
    return source.ask("report", results=results, strict=planned["strict"]).json


def of_one_run(source: Source, check: Callable[[], Report]) -> Report:
    """A check that meets another run's files half way has judged some of each, so it is made again."""
    while True:
        replacements = source.revision().replacements
        report = check()
        if source.revision().replacements == replacements:
            return report


def _refresh_patiently(source: Source) -> None:
    """A job that is run again deletes its folder a little before it writes the new one."""
    deadline = time.monotonic() + _MOST_ABSENT_SECONDS
    while True:
        try:
            source.ask("refresh")
            return
        except MissingCollectionFiles:
            if time.monotonic() > deadline:
                raise
        time.sleep(_LEAST_PAUSE_SECONDS)


def follow(source: Source, check: Callable[[Following], Report]) -> Report:
    following = Following()
    while True:
        start, before, has_ended = time.monotonic(), source.revision(), source.ask("info").json["ended"]
        report = check(following)
        if (has_ended and source.revision() == before) or report["status"] == 1:
            return report
        time.sleep(max(_LEAST_PAUSE_SECONDS, _PAUSE_PER_WORK * (time.monotonic() - start)))
        _refresh_patiently(source)
        if source.revision() != before:
            following = Following(has_grown=True)


def render(source: Source, report: Report, format: str) -> str:
    if format == "json":
        text = json.dumps(report, indent=2, ensure_ascii=False)
        return re.sub(_TERMINAL_CONTROLS, lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"
    return source.ask("render", report=report, format=format).elements.decode()
