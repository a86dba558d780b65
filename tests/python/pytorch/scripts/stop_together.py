"""One of two workers, of which only the second meets a fault: stop_together.py FOLDER"""

import os
import sys

import torch
from torch import distributed, nn
from training import Net, loss_of, sgd

import trialscope
from trialscope.exceptions import RunStopped

rank, folder = int(os.environ["RANK"]), sys.argv[1]
distributed.init_process_group("gloo", f"file://{folder}.store", rank=rank, world_size=2)
model = nn.parallel.DistributedDataParallel(Net())
optimizer = sgd(model)
run = trialscope.watch(model, folder, optimizer=optimizer, stop_on="FirstNonFinite")
try:
    for step in range(20):
        loss_of(model).backward()
        optimizer.step()
        run.log(loss=torch.nan if (rank, step) == (1, 4) else 1.0)
except RunStopped as stopped:
    distributed.barrier()
    print(step, stopped)
