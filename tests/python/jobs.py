"""A training job with no framework, which records as every hook does."""

import time

import numpy as np

from trialscope import modes
from trialscope._arrays import to_native
from trialscope._native import measure
from trialscope._recorder.labels import Label
from trialscope._recorder.recording import Recording
from trialscope._recorder.workers import Worker


class Job:
    """At each step it stores "loss", which is the step plus `offset`, unless told to keep only statistics."""

    def __init__(self, location, rank=0, world_size=1, resume=False, offset=0, **options):
        self.recording, self.offset = Recording(str(location), **options), offset
        self.recording.take_over(Worker(rank, world_size), resume)
        self.recording.open(resume, self.close)

    def train(self, steps, stores=True, name="loss"):
        writer = self.recording.writer
        for step in steps:
            loss = to_native(np.array(step + self.offset, np.float32))
            writer.begin_step(step, modes.TRAIN.value, step)
            if stores:
                writer.write_tensor(Label(name, "loss", "losses"), loss)
            else:
                writer.write_tensor(Label(name, "loss", "losses"), measure(loss))
            self.recording.end_step()
        writer.flush()
        return self

    def close(self):
        self.recording.close(lambda: None)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
