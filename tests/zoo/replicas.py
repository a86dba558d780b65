"""Two real processes, on gloo."""

import multiprocessing
import os
import tempfile

import digits
import torch
from loop import train
from models import Net
from torch import distributed, nn


def work(rank, store, folder, variant, faulty):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    torch.manual_seed(2 * variant.seed + rank)
    model = nn.parallel.DistributedDataParallel(Net(variant))

    def batches():
        for step, batch in enumerate(digits.batches(digits.normalised(), variant.batch)):
            if faulty and step % 30 == 29:
                with model.no_sync():
                    yield batch
            else:
                yield batch

    train(folder, variant, model, batches=batches())
    distributed.destroy_process_group()


def drifting_replicas(folder, variant, faulty):
    """At the end of each epoch the optimizer steps on gradients that were not averaged."""
    # A fork server imports torch once, where each spawned process would take seconds to.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch", "torch._dynamo", "sklearn.datasets"])
    with tempfile.TemporaryDirectory() as scratch:
        arguments = f"{scratch}/store", folder, variant, faulty
        workers = [context.Process(target=work, args=(rank, *arguments), daemon=True) for rank in range(2)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join(120)
            worker.kill()
    assert [worker.exitcode for worker in workers] == [0, 0]
    return {"modeStep": 30}
