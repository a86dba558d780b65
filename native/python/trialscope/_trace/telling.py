"""The lines that the terminal gets about a traced step. The core words them, as it will for `check`."""

import contextlib
import json

from trialscope._recorder.recording import Recording
from trialscope._source import Source
from trialscope._trace.facts import Trace


def explain(recording: Recording, step: int, trace: Trace) -> list[str]:
    """For a global step that has been written and flushed. It asks no server, and never raises.

    The first line is the headline, or else says why the trace names no op. The others belong under it.
    """
    # The run's history shows whether it had been diverging. A trial that cannot be read only costs that.
    for reads_history in (True, False):
        with contextlib.suppress(Exception):
            source = Source(recording.place.local_folder)
            if reads_history:
                source.ask("refresh")
            told = source.ask(
                "tell",
                trace=json.loads(trace.to_json()),
                globalStep=step,
                tracedBy=recording.worker.name,
                location=recording.folder,
            )
            return told.elements.decode(errors="replace").splitlines()
    return []
