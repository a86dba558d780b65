"""One of two workers, of which the second meets a NaN: blow_up_together.py FOLDER"""

import contextlib
import itertools
import os
import sys

import torch
from torch import distributed, nn
from torch.distributed import fsdp
from tracing import batches, distance_loss, distances, mlp, plain_loop, repeat_a_row
from training import Apply

import trialscope


class Gathering(nn.Module):
    def forward(self, x):
        distributed.all_reduce(x.detach().nan_to_num().sum())
        return x


WRAPPERS = {
    "ddp": nn.parallel.DistributedDataParallel,
    "unused": lambda model: nn.parallel.DistributedDataParallel(model, find_unused_parameters=True),
    "collective": lambda model: nn.parallel.DistributedDataParallel(model.insert(0, Gathering())),
    "fsdp": lambda model: fsdp.FullyShardedDataParallel(
        model, device_id=torch.device("cpu"), use_orig_params=True
    ),
    "fsdp2": lambda model: fsdp.fully_shard(model, mesh=distributed.init_device_mesh("cpu", (2,))),
}
if not hasattr(fsdp, "fully_shard"):  # before PyTorch 2.6 it ran only on a GPU
    del WRAPPERS["fsdp2"]


def losses_with(wrap, place, folder):
    torch.manual_seed(0)
    model = wrap(mlp() if place == "loss" else mlp().append(Apply(distances)))
    optimizer, losses = torch.optim.SGD(model.parameters(), 0.01), []
    torch.manual_seed(1 + distributed.get_rank())

    def loss_of(model, x, y):
        losses.append(distance_loss(model, x, y) if place == "loss" else model(x).mean())
        return losses[-1]

    data = batches(repeat_a_row if distributed.get_rank() else lambda x, y: None)
    watching = folder and trialscope.watch(model, folder, optimizer=optimizer, on_error="raise")
    with watching or contextlib.nullcontext():
        plain_loop(model, optimizer, data, loss_of, None)
    return str([each.item() for each in losses])


def main(folder):
    distributed.init_process_group(
        "gloo", f"file://{folder}.store", rank=int(os.environ["RANK"]), world_size=2
    )
    for (name, wrap), place in itertools.product(WRAPPERS.items(), ("loss", "model")):
        assert losses_with(wrap, place, None) == losses_with(wrap, place, f"{folder}/{name}-{place}")
    distributed.destroy_process_group()


main(*sys.argv[1:])
