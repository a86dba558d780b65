"""A step's loss under a trainer, which knows better than the model what it comes to."""

from dataclasses import dataclass

from trialscope._arrays import measure_number
from trialscope._recorder.labels import LOSS, Label
from trialscope._watcher.entries import Entry

# No losses to the rules, which would tell of everything twice.
TRAINER_LOSS = Label("trainer_loss", "metric", "metrics")
TOKEN_SHARE = Label("token_share", "metric", "metrics")
_WORKER_LOSS = Label("worker_loss", "metric", "metrics")


@dataclass(slots=True)
class TrainerLoss:
    term: Entry | None = None  # this worker's, of the mean over the workers. None until the last batch
    share: Entry | None = None  # of the step's tokens, if the term is weighted by it
    workers: int = 1
    logged: Entry | None = None  # the trainer's mean over the workers, and over the steps since its last log
    is_logged_alone: bool = False  # as every step of the run is, so that the log can be the loss

    def entries(self, has_fault: bool) -> list[Entry]:
        """A trainer may count any worker's NaN as zero, so its log is not taken for a step with a fault."""
        own, logged = self._own(), None if has_fault else self.logged
        if not self.is_logged_alone:
            labelled = [(LOSS, own), (TRAINER_LOSS, logged)]
        elif self.workers == 1:
            labelled = [(LOSS, own)]
        else:
            has_failed = own is not None and not own.measurement.is_finite
            labelled = [(LOSS, own if has_failed else logged), (_WORKER_LOSS, own)]
        labelled.append((TOKEN_SHARE, self.share))
        return [Entry(label, entry.measurement) for label, entry in labelled if entry is not None]

    def _own(self) -> Entry | None:
        """The mean over the worker's own tokens, if it had any."""
        if self.term is None or self.share is None or not self.term.measurement.is_finite:
            return self.term
        weight = (self.share.measurement.number or 0) * self.workers
        return Entry(LOSS, measure_number((self.term.measurement.number or 0) / weight)) if weight else None
