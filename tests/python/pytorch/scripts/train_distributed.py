"""One of two workers, which trains with and without recording: train_distributed.py STRATEGY FOLDER"""

import os
import sys

import torch
from torch import distributed, nn
from torch.distributed import fsdp
from torch.distributed.fsdp.wrap import ModuleWrapPolicy
from training import Net, train

import trialscope
import trialscope.pytorch as smd

STEPS = 3


def per_parameter(model):
    mesh = distributed.init_device_mesh("cpu", (2,))
    for module in (model.fc1, model.fc2, model):
        fsdp.fully_shard(module, mesh=mesh)
    return model


def flattened(model):
    policy = ModuleWrapPolicy({nn.Linear})
    return fsdp.FullyShardedDataParallel(
        model, device_id=torch.device("cpu"), use_orig_params=True, auto_wrap_policy=policy
    )


def hook(model, optimizer, folder):
    made = smd.Hook(folder, save_all=True, save_config=smd.SaveConfig(save_interval=1), include_workers="all")
    made.register_module(model)
    return made


def watch(model, optimizer, folder):
    return trialscope.watch(model, folder, optimizer=optimizer, on_error="raise")


def losses_with(wrap, record, folder):
    torch.manual_seed(0)
    model = wrap(Net())
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.5)
    torch.manual_seed(1 + distributed.get_rank())
    if record is None:
        return train(model, optimizer, STEPS)
    with record(model, optimizer, f"{folder}/{record.__name__}"):
        return train(model, optimizer, STEPS)


def main(strategy, folder):
    distributed.init_process_group(
        "gloo", f"file://{folder}.store", rank=int(os.environ["RANK"]), world_size=2
    )
    wrap = {"ddp": nn.parallel.DistributedDataParallel, "fsdp": flattened, "fsdp2": per_parameter}[strategy]
    bare, hooked, watched = (losses_with(wrap, record, folder) for record in (None, hook, watch))
    assert bare == hooked == watched
    distributed.destroy_process_group()


main(*sys.argv[1:])
