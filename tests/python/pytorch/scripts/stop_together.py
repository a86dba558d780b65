"""One of two workers: stop_together.py FOLDER

Only the second meets a NaN. The first records, cannot open its recording, or loses it on the way.
"""

import itertools
import os
import sys

import torch
from torch import distributed, nn
from training import Net, loss_of, sgd

import trialscope
from trialscope.exceptions import RunStopped

rank, folder = int(os.environ["RANK"]), sys.argv[1]
distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
for trouble, optimizer_count in itertools.product(["none", "opening", "later"], [1, 0]):
    model = nn.parallel.DistributedDataParallel(Net())
    optimizer = sgd(model)
    place = f"{folder}/store" if (rank, trouble) == (0, "opening") else folder  # which is a file
    options = {"optimizer": [optimizer][:optimizer_count], "stop_on": "FirstNonFinite"}
    run = trialscope.watch(model, f"{place}/{trouble}-{optimizer_count}", **options)
    try:
        for step in range(20):
            if (rank, trouble, step) == (0, "later", 2):
                run._recording.writer.finish()
            loss_of(model).backward()
            optimizer.step()
            run.log(loss=torch.nan if (rank, step) == (1, 4) else 1.0)
    except RunStopped as stopped:
        distributed.barrier()
        print(step, stopped)
