"""Prints, for each tensor in one of our event files, whether smdebug would have encoded it alike.

This reaches the dtypes that smdebug writes but cannot read back: compare_records.py FILE
"""

import hashlib
import json
import sys

import numpy as np
from smdebug.core.tfevent.event_file_reader import EventsReader
from smdebug.core.tfevent.util import make_tensor_proto

found = {}
for event in EventsReader(sys.argv[1]).read_events(check=True):
    (value,) = event.summary.value
    ours = value.tensor
    # Each tensor is named after its numpy dtype.
    array = np.frombuffer(ours.tensor_content, dtype=value.tag.split()[0])
    theirs = make_tensor_proto(array.reshape([dim.size for dim in ours.tensor_shape.dim]), value.tag)
    for dim in theirs.tensor_shape.dim:
        dim.ClearField("name")
    found[value.tag] = {"alike": theirs == ours, "sha256": hashlib.sha256(ours.tensor_content).hexdigest()}
print(json.dumps(found))
