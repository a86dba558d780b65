"""Prints each recorder's seconds per step, round by round: training.py MODEL FOLDER STEPS ROUNDS SIDE...

Each side is a process of its own, since a recorder's global hooks and its use of memory would also touch a
bare model beside it. They take turns, since the machine's speed drifts by more than the differences that are
measured. A turn ends when what it recorded is on disk.
"""

import json
import multiprocessing
import shutil
import sys
import time
from pathlib import Path

import torch
from models import Training

import trialscope
import trialscope.pytorch


def bare(training, folder):
    return lambda: None


def attach_hook(package, training, folder, interval):
    hook = package.Hook(str(folder), save_all=True, save_config=package.SaveConfig(save_interval=interval))
    hook.register_module(training.model)
    hook.register_loss(training.criterion)
    return hook


def smdebug(training, folder):
    import smdebug.pytorch

    hook = attach_hook(smdebug.pytorch, training, folder, 1)
    return lambda: hook.writer.flush()


def save_all(training, folder, interval=1):
    return attach_hook(trialscope.pytorch, training, folder, interval)._recording.writer.flush


def watch(training, folder, **options):
    run = trialscope.watch(training.model, folder, optimizer=training.optimizer, on_error="raise", **options)
    training.after_step = lambda loss: run.log(loss=loss)
    return run.flush


def plain_hooks(training, folder):
    def measure(tensor):
        tensor = tensor.detach()
        counts = [test.sum() for test in (tensor == 0, tensor.isnan(), tensor.isinf())]
        finite = tensor[tensor.isfinite()].double()
        figures = finite.min(), finite.max(), finite.mean(), finite.var(), finite.abs().sum(), finite.norm()
        return [each.item() for each in (*counts, *figures)], finite.histc(64)

    def measure_parameters(_):
        return [(measure(each), measure(each.grad)) for each in training.model.parameters()]

    for module in training.model.modules():
        if not list(module.children()):
            module.register_forward_hook(lambda _, __, output: measure(output) and None)
    training.after_step = measure_parameters
    return lambda: None


def compiled(attach):
    def attach_to_compiled(training, folder):
        training.model = torch.compile(training.model)
        return attach(training, folder)

    return attach_to_compiled


NEVER = 10**9
SIDES = {
    "bare": bare,
    "smdebug": smdebug,
    "save_all": save_all,
    "watch": watch,
    "plain hooks": plain_hooks,
    "idle hook": lambda *given: save_all(*given, interval=NEVER),
    "idle watch": lambda *given: watch(*given, every=NEVER),
    "no tape": lambda *given: watch(*given, every=NEVER, trace=False),
    "tape": lambda *given: watch(*given, every=NEVER),
    "compiled": compiled(bare),
    "compiled watch": compiled(watch),
    "compiled activations": compiled(lambda *given: watch(*given, activations=True)),
}


def take_turns(name, side, folder, steps, turns):
    torch.set_num_threads(1)
    training = Training(name)
    flush = SIDES[side](training, folder)
    while turns.recv():
        batches = [next(training.batches) for _ in range(steps)]
        start = time.perf_counter()
        for batch in batches:
            training.step(*batch)
        flush()
        seconds = (time.perf_counter() - start) / steps
        for events in sorted(folder.glob("events/*"))[:-1]:  # or they would fill the page cache
            shutil.rmtree(events)
        turns.send(seconds)


def main(name, folder, steps, rounds, *sides):
    forking, pipes, processes = multiprocessing.get_context("fork"), {}, []
    for side in sides:
        pipes[side], turns = forking.Pipe()
        processes.append(
            forking.Process(target=take_turns, args=(name, side, Path(folder, side), int(steps), turns))
        )
        processes[-1].start()
        turns.close()
    seconds = {side: [] for side in sides}
    try:
        for turn in range(int(rounds) + 1):
            for side in sides[turn % len(sides) :] + sides[: turn % len(sides)]:
                pipes[side].send(True)
                seconds[side].append(pipes[side].recv())
    finally:
        for pipe, process in zip(pipes.values(), processes, strict=True):
            if process.is_alive():
                pipe.send(False)
            process.join()
    print(json.dumps({side: times[1:] for side, times in seconds.items()}))  # the first round warms up


main(*sys.argv[1:])
