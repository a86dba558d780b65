"""Writes a trial's scalars as a TensorBoard log: scalars_to_tensorboard.py TRIAL FOLDER"""

import sys

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from trialscope.trials import create_trial

trial = create_trial(sys.argv[1])
columns = {name: trial.tensor(name).series() for name in trial.tensor_names()}
scalars = {name: series["value"] for name, series in columns.items() if "value" in series}
writer = EventFileWriter(sys.argv[2], max_queue_size=1000)
for step in trial.steps():
    values = [Summary.Value(tag=name, simple_value=column[step]) for name, column in scalars.items()]
    writer.add_event(Event(wall_time=step, step=step, summary=Summary(value=values)))
writer.close()
