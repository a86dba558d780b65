"""Writes a log with tensorboardX: write_with_tensorboardx.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
from summary_writer_sweeps import write_all
from tensorboardX import SummaryWriter

random = np.random.default_rng(0)
with SummaryWriter(str(Path(sys.argv[1], "tensorboardx"))) as writer:
    for step in range(20):
        writer.add_scalar("train/loss", 1 / (1 + step), step)
        writer.add_histogram("weights", random.normal(size=200), step)
    writer.add_image("sample", random.random((3, 8, 12)), 5)
    writer.add_text("notes", "from tensorboardX", 5)
    writer.add_hparams({"depth": 4, "name": "small"}, {"accuracy": 0.9}, name="hparams")
write_all(SummaryWriter, Path(sys.argv[1]))
