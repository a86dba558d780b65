"""Serves the needs of a check, which the C core leads: see shared/api/check_turns.h."""

import json
import os
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from trialscope._messages import compile_pattern
from trialscope._paths import PathLike, readable_location
from trialscope._source import Source
from trialscope.exceptions import SMDebugValueError

RuleChoice: TypeAlias = str | Mapping[str, Any]
Report: TypeAlias = dict[str, Any]


def listed(rules: RuleChoice | Iterable[RuleChoice]) -> list[RuleChoice]:
    each = [rules] if isinstance(rules, str | Mapping) else list(rules)
    return [dict(rule) if isinstance(rule, Mapping) else rule for rule in each]


def checklist(source: Source, rules: list[RuleChoice]) -> list[dict[str, Any]]:
    """Each rule's proper name and parameters. It refuses a mistake before there is a trial to check."""
    answer = source.ask("checklist", rules=rules).json
    for pattern in answer["patterns"]:
        compile_pattern(pattern, "A rule")
    return list(answer["rules"])


def _config_options(config: Mapping[str, Any] | PathLike | None) -> dict[str, Any]:
    if config is None or isinstance(config, Mapping):
        return {"config": None if config is None else dict(config)}
    path = os.fspath(config)
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise SMDebugValueError(f"{path}: the config cannot be read ({error.strerror}).") from None
    return {"config": content.decode(json.detect_encoding(content), errors="replace"), "configName": path}


def _match(pattern: str, names: list[str]) -> dict[str, Any]:
    try:
        return {"pattern": pattern, "names": list(filter(compile_pattern(pattern, "A rule").search, names))}
    except SMDebugValueError as error:
        return {"pattern": pattern, "error": str(error)}


def _opened(baseline: Source | PathLike | None) -> Source:
    if isinstance(baseline, Source):
        return baseline
    source = Source(readable_location(baseline, "baseline"))
    source.ask("refresh")
    return source


def run(
    source: Source,
    *,
    baseline: Source | PathLike | None = None,
    config: Mapping[str, Any] | PathLike | None = None,
    after_load: Callable[[], None] = lambda: None,
    **options: Any,
) -> Report:
    """The options are the core's: `rules`, `strict`, `follow` and `running`."""
    options |= _config_options(config) | {"hasBaseline": baseline is not None}
    other, turn = source, source.ask("check", now=time.time(), **options).json
    while need := turn.get("need"):
        reply: object = None
        payload = bytearray()
        if need["kind"] == "matches":
            reply = [_match(pattern, need["names"]) for pattern in need["patterns"]]
        elif need["kind"] == "baseline":
            if "open" in need:
                other = _opened(baseline if need["open"] is True else need["open"])
            reply, payload = other.ask(**need["request"])
        elif need["kind"] == "pause":
            time.sleep(need["seconds"])
        else:
            after_load()
        turn = source.ask("check", payload, state=turn["state"], reply=reply, now=time.time(), **options).json
    return dict(turn["report"])
