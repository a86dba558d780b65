"""Real runs for the viewer's journeys: runs.py FOLDER

Once they are recorded it prints what PyTorch itself measured, and trains "live" for ten steps at each
line of input.
"""

import json
import multiprocessing
import os
import runpy
import sys
from pathlib import Path

import torch
from torch import distributed, nn

import trialscope

EXAMPLE = Path(__file__).parents[3] / "native/examples/watch_pytorch.py"
ODD_RANK, ODD_STEP = 2, 12


def network(depth=1, activation=nn.ReLU):
    hidden = [layer for _ in range(depth) for layer in (nn.Linear(16, 16), activation())]
    return nn.Sequential(*hidden, nn.Linear(16, 2))


def training(folder, model, rate=0.1):
    """Gives each step's loss, after which the run ends when the generator is closed."""
    optimizer = torch.optim.SGD(model.parameters(), lr=rate)
    with trialscope.watch(model, folder, optimizer=optimizer) as run:
        while True:
            inputs = torch.randn(32, 16)
            loss = nn.functional.cross_entropy(model(inputs), (inputs.sum(1) > 0).long())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            run.log(loss=loss)
            if (yield loss.item()):
                run.flush()


def losses_of(folder, steps, model, rate=0.1):
    loop = training(folder, model, rate)
    losses = [next(loop) for _ in range(steps)]
    loop.close()
    return losses


def vanishing(folder):
    torch.manual_seed(0)
    model = network(12, nn.Sigmoid)
    losses_of(folder, 60, model)
    return {name: weight.grad.square().mean().sqrt().item() for name, weight in model.named_parameters()}


def replica(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    distributed.init_process_group("gloo", f"file://{folder}.store", rank=rank, world_size=3)
    torch.manual_seed(rank)
    model = nn.parallel.DistributedDataParallel(network())
    loop = training(folder, model)
    for step in range(30):
        if (rank, step) == (ODD_RANK, ODD_STEP):
            model.module[0].weight.data *= 1.5
        next(loop)
    loop.close()
    distributed.destroy_process_group()


def replicas(folder):
    # Before anything has started a thread, a fork is safe, and saves importing torch three times.
    workers = [
        multiprocessing.get_context("fork").Process(target=replica, args=(rank, folder)) for rank in range(3)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0, 0]


def sweep(folder):
    losses = {}
    for rate in (0.03, 0.3):
        for seed in range(3):
            torch.manual_seed(seed)
            losses[f"lr-{rate}/seed-{seed}"] = losses_of(
                f"{folder}/lr-{rate}/seed-{seed}", 50, network(), rate
            )
    return losses


def main(root):
    torch.set_num_threads(1)
    replicas(f"{root}/replicas")
    runpy.run_path(str(EXAMPLE))["train"](f"{root}/blow-up")
    facts = {"gradients": vanishing(f"{root}/vanishing"), "losses": sweep(f"{root}/sweep")}
    print(json.dumps(facts), flush=True)
    loop = training(f"{root}/live", network())
    losses = [next(loop)]
    for _ in sys.stdin:
        losses += [loop.send(True) for _ in range(10)]
        print(json.dumps(losses), flush=True)
    loop.close()


if __name__ == "__main__":
    main(sys.argv[1])
