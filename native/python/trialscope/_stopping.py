"""`stop_on`: checks the trial as it grows, and ends the run on every worker at the same update."""

import json
import sys
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

from trialscope import _checks
from trialscope._checks import RuleChoice
from trialscope._recording import Recording, Worker
from trialscope._source import Source
from trialscope.exceptions import MissingCollectionFiles, RunStopped, StoreUnavailable

# A check runs on the training thread, so it waits this many times as long as the last one took.
_PAUSE_PER_WORK = 50
# No worker can finish its next backward pass before this one has joined it, so all hear by the update after.
_NOTICE = 2


def _shared_store(worker: Worker) -> Any:
    """Not a collective, which would hang if some workers were not watched."""
    distributed = sys.modules.get("torch.distributed")
    if worker.world_size == 1 or distributed is None or not distributed.is_initialized():
        return None
    return distributed.distributed_c10d._get_default_store()


class Stopper:
    def __init__(
        self, rules: list[RuleChoice], recording: Recording, worker: Worker, first_step: int
    ) -> None:
        self._recording = recording
        planned = _checks.plan(recording.new_source(), rules=rules)["rules"]
        at_once = [each for each in planned if each["rule"] == "FirstNonFinite" and not each["parameters"]]
        self._stops_at_evidence = bool(at_once)
        # A resumed run is not stopped for what an earlier attempt did.
        others = [
            {"start_step": first_step} | each["parameters"] | {"rule": each["rule"]}
            for each in planned
            if each not in at_once
        ]
        self._rules: list[RuleChoice] = list(others) if worker.rank == 0 else []
        self._store = _shared_store(worker)
        self._key = f"trialscope/stop/{recording.folder}/{first_step}"
        self._updates = 0
        self._next_check = 0.0
        self._verdict: dict[str, Any] | None = None

    @cached_property
    def _source(self) -> Source:
        """Not before the recording is open, which settles its folder."""
        return self._recording.new_source()

    def note_evidence(self, step: int, message: str) -> None:
        if self._stops_at_evidence:
            self._decide("FirstNonFinite", step, message)

    def at_update(self, end_run: Callable[[], None]) -> None:
        """Outside the recording's guard, since a worker that can no longer record must still stop."""
        if self._rules and self._verdict is None and time.monotonic() >= self._next_check:
            self._recording.guard(self._check)()
        if self._store is not None and self._verdict is None:
            self._hear_from_others()
        self._updates += 1
        if self._verdict is not None and self._updates > self._verdict["update"]:
            end_run()
            raise RunStopped(self._verdict["rule"], self._verdict["step"], self._verdict["message"])

    def _hear_from_others(self) -> None:
        try:
            if self._store.check([self._key]):
                self._verdict = json.loads(self._store.get(self._key))
        except Exception as error:
            self._store = None
            self._recording.warn_once(
                f"The workers' store has failed ({error!r:.200}), so stop_on will stop only this worker."
            )

    def _check(self) -> None:
        if self._recording.is_cut_off:
            return
        start = time.monotonic()
        self._recording.writer.flush()
        try:
            self._source.ask("refresh")
            results = _checks.run(self._source, rules=self._rules, following=_checks.Following())["results"]
        except (MissingCollectionFiles, StoreUnavailable):
            results = []
        for result in results:
            for finding in result["findings"][:1]:
                self._decide(result["rule"], finding["step"] or 0, finding["message"])
        self._next_check = start + _PAUSE_PER_WORK * (time.monotonic() - start)

    def _decide(self, rule: str, step: int, message: str) -> None:
        if self._verdict is not None:
            return
        self._verdict = {"rule": rule, "step": step, "message": message, "update": self._updates}
        if self._store is not None:  # the first worker's verdict stands
            proposal = json.dumps(self._verdict | {"update": self._updates + _NOTICE})
            self._verdict = json.loads(self._store.compare_set(self._key, "", proposal))
