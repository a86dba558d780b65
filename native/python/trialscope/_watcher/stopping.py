"""`stop_on`: checks the trial as it grows, and ends the run on every worker at the same update."""

import itertools
import json
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

from trialscope import _checks
from trialscope._checks import RuleChoice
from trialscope._recorder.recording import Recording
from trialscope._recorder.workers import Worker, store_key
from trialscope._source import Source
from trialscope.exceptions import MissingCollectionFiles, RunStopped, StoreUnavailable

# A check runs on the training thread, so it waits this many times as long as the last one took.
_PAUSE_PER_WORK = 50
# No worker can finish its next backward pass before this one has joined it, so all hear by the update after.
_NOTICE = 2
# Workers may spell their folder differently, or fail to read it, so they match their runs by order.
_shared_runs = itertools.count()


class Stopper:
    def __init__(self, rules: list[RuleChoice], recording: Recording, worker: Worker, store: Any) -> None:
        """`store` is a key-value store that the workers share, if they have one."""
        self._recording = recording
        self.first_step = 0  # so that a resumed run is not stopped for what an earlier attempt did
        planned = _checks.checklist(recording.place.new_source(), rules)
        at_once = [each for each in planned if each["rule"] == "FirstNonFinite" and not each["parameters"]]
        self.stops_at_evidence = bool(at_once)
        others = [each["parameters"] | {"rule": each["rule"]} for each in planned if each not in at_once]
        self._rules = others if worker.rank == 0 else []
        self._store = store
        self.is_shared = self._store is not None
        self._key = store_key("stop", next(_shared_runs) if self.is_shared else 0)
        self._updates = 0
        self._next_check = 0.0
        self._verdict: dict[str, Any] | None = None

    @cached_property
    def _source(self) -> Source:
        """Not before the recording is open, which settles its folder."""
        return self._recording.place.new_source()

    def note_evidence(self, step: int, message: str) -> None:
        if self.stops_at_evidence:
            self._decide("FirstNonFinite", step, message)

    def check_soon(self) -> None:
        self._next_check = 0.0

    def at_update(self, end_run: Callable[[], None], begins_round: bool = True) -> None:
        """Raises nothing but RunStopped. A worker that cannot record must still stop.

        Workers count rounds of updates, with a backward pass between one and the next. A lone one may stop
        within a round too.
        """
        if begins_round:
            if self._rules and self._verdict is None and time.monotonic() >= self._next_check:
                self._recording.guard(self._check)()
            if self._store is not None and self._verdict is None:
                self._consult(lambda store: store.get(self._key) if store.check([self._key]) else None)
            self._updates += 1
        verdict = self._verdict
        if verdict is not None and (self._store is None or self._updates > verdict["update"]):
            end_run()
            raise RunStopped(verdict["rule"], verdict["step"], verdict["message"])

    def _consult(self, ask: Callable[[Any], bytes | None]) -> None:
        try:
            if (answer := ask(self._store)) is not None:
                self._verdict = json.loads(answer)
        except Exception as error:
            self._store = None
            self._recording.warn_once(
                f"The workers' store has failed ({error!r:.200}), so stop_on will stop only this worker."
            )

    def _check(self) -> None:
        if self._recording.place.is_cut_off:
            return
        start = time.monotonic()
        self._recording.writer.flush()
        rules: list[RuleChoice] = [{"start_step": self.first_step} | each for each in self._rules]
        try:
            self._source.ask("refresh")
            results = _checks.run(self._source, rules=rules, running=True)["results"]
        except (MissingCollectionFiles, StoreUnavailable):
            results = []
        for result in results:
            for finding in result["findings"][:1]:
                self._decide(result["rule"], finding["step"] or 0, finding["message"])
        self._next_check = start + _PAUSE_PER_WORK * (time.monotonic() - start)

    def _decide(self, rule: str, step: int, message: str) -> None:
        if self._verdict is not None:
            return
        self._verdict = {"rule": rule, "step": step, "message": message, "update": self._updates + _NOTICE}
        if self._store is not None:  # the first worker's verdict stands
            proposal = json.dumps(self._verdict)
            self._consult(lambda store: store.compare_set(self._key, "", proposal))
