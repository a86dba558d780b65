"""The kit's parts that train under `watch`."""

import contextlib
import importlib.metadata
import io
import platform
import shutil
import statistics
import tempfile
import time
import warnings
from collections import Counter

import torch
from torch import nn

import trialscope
from trialscope.exceptions import TrialscopeWarning
from trialscope.pytorch import _measurer
from trialscope.pytorch._measure import device, streams
from trialscope.pytorch._watch import moments

SPARE_BY = 150  # seconds, after which a model is not compiled a second time
KERNELS = "measure_kernel", "scan_kernel", "pack_kernel"
WAITS = "cudaDeviceSynchronize", "cudaStreamSynchronize", "cudaEventSynchronize", "a simulated wait"


class SimulatedEvent:
    """It has come once the loop has called `finish`."""

    finished = 0

    def __init__(self, _stream):
        self._made_at = self.finished

    def query(self):
        return self._made_at < self.finished

    def synchronize(self):
        with torch.profiler.record_function(WAITS[-1]):
            self._made_at = -1


def prepare(part):
    warnings.filterwarnings("error", "Triton failed", TrialscopeWarning)
    if part.is_small:
        _measurer.is_asynchronous, streams.mark = lambda _: True, SimulatedEvent
        moments.room_on = lambda _: 1 << 30
        device._triton_kernel = lambda: None  # the interpreter would take minutes


def finish(part):
    if part.is_small:
        SimulatedEvent.finished += 1
    else:
        torch.cuda.synchronize()


def machine(part):
    versions = [f"{name} {importlib.metadata.version(name)}" for name in ("torch", "triton", "transformers")]
    part.say(
        f"trialscope {trialscope.__version__}, Python {platform.python_version()}, {', '.join(versions)}"
    )
    if not part.is_small:
        properties = torch.cuda.get_device_properties(0)
        part.say(f"{properties.name}, with {properties.total_memory / 2**30:.0f} GiB")
        if not (shutil.which("gcc") or shutil.which("clang")):
            part.say("there is no C compiler, which Triton needs")


def small_network(part, *middle):
    torch.manual_seed(0)
    layers = nn.Linear(64, 512), nn.BatchNorm1d(512), nn.ReLU(), *middle, nn.Linear(512, 64)
    model = nn.Sequential(*layers).to(part.device)
    return model, torch.optim.AdamW(model.parameters(), 1e-4, fused=True)


def small_step(model, optimizer, run, inputs, after_forward=lambda: None):
    loss = (model(inputs) - inputs).square().mean()
    after_forward()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if run is not None:
        run.log(loss=loss)


def fall_behind(part):
    """The device ends the step before, but this one only long after the host has."""
    if part.is_small:
        finish(part)
    else:
        time.sleep(0.02)
        torch.cuda._sleep(400_000_000)


def calls_in_a_step(part, is_watched):
    """What the profiler counts in each of some steps."""
    model, optimizer = small_network(part)
    activities = [
        torch.profiler.ProfilerActivity.CPU,
        *([] if part.is_small else [torch.profiler.ProfilerActivity.CUDA]),
    ]
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        options = {"optimizer": optimizer, "on_error": "raise"}
        run = stack.enter_context(trialscope.watch(model, folder, **options)) if is_watched else None
        batches = torch.randn(40 + 5, 128, 64, device=part.device)
        for inputs in batches[:40]:  # past the first looks at the loop, which do wait
            small_step(model, optimizer, run, inputs)
            finish(part)
        if is_watched:  # another process's work would make the device lag by more than a step
            part.wait_for_turn()
        counts = []
        for inputs in batches[40:]:
            with torch.profiler.profile(activities=activities) as profile:
                if not part.is_small:
                    torch.cuda.set_sync_debug_mode("error")
                small_step(model, optimizer, run, inputs, lambda: fall_behind(part))
                if not part.is_small:
                    torch.cuda.set_sync_debug_mode("default")
            finish(part)
            counts.append(Counter(each.name for each in profile.events()))
    return counts


def waits(part):
    prepare(part)
    bare, watched = (calls_in_a_step(part, is_watched) for is_watched in (False, True))

    def added(*words):
        def total(counts):
            return sum(count for name, count in counts.items() if any(word in name for word in words))

        return [total(own) - total(other) for own, other in zip(watched, bare, strict=True)]

    (part.fail if any(added(*WAITS)) else part.say)(
        f"healthy steps add these waits of the host: {added(*WAITS)}"
    )
    if not part.is_small:
        part.say(f"they add launches {added('LaunchKernel')}, and copies {added('cudaMemcpy')}")
        if not any("LaunchKernel" in name for name in bare[0]):
            part.fail("the profiler sees no calls of CUDA, so only torch's own check for waits counts")


class Root(nn.Module):
    shift = 1.0

    def forward(self, inputs):
        return torch.sqrt(inputs + self.shift)


def planted_nan(part):
    prepare(part)
    model, optimizer = small_network(part, root := Root())
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()) as printed:
        with trialscope.watch(model, folder, optimizer=optimizer, on_error="raise") as run:
            for step, inputs in enumerate(torch.randn(44, 128, 64, device=part.device)):
                root.shift = 1.0 if step < 40 else -1.0
                small_step(model, optimizer, run, inputs)
        (finding, *_) = trialscope.create_trial(folder).check(["FirstNonFinite"])["results"][0]["findings"]
    line, text = f"whole_runs.py:{Root.forward.__code__.co_firstlineno + 1}", printed.getvalue()
    if finding["step"] == 40 and "step 40" in text and line in text and "sqrt" in text:
        part.say(f"a NaN that was planted at step 40 is found there, in {finding['tensor']}, at {line}")
    else:
        part.fail(
            f"a NaN was planted at step 40, at {line}, but it reports {finding}, and printed:\n\n{text}"
        )


def model_and_batches(part, name):
    import transformers

    share = 1 if part.is_small else min(torch.cuda.get_device_properties(0).total_memory / 70e9, 1)
    if name == "GPT-2":
        small = {
            "n_layer": 1,
            "n_embd": 32,
            "n_head": 2,
            "vocab_size": 64,
            "bos_token_id": 0,
            "eos_token_id": 0,
        }
        config = transformers.GPT2Config(use_cache=False, **(small if part.is_small else {}))
        shape = (2, 16) if part.is_small else (max(int(8 * share), 1), 1024)
        tokens = [torch.randint(config.vocab_size, shape, device=part.device) for _ in range(4)]
        return transformers.GPT2LMHeadModel(config), [{"input_ids": each, "labels": each} for each in tokens]
    small = {"depths": [1], "hidden_sizes": [16], "embedding_size": 8}
    config = transformers.ResNetConfig(num_labels=1000, **(small if part.is_small else {}))
    size, side = (2, 32) if part.is_small else (max(int(128 * share), 2), 224)
    batches = [
        {
            "pixel_values": torch.randn(size, 3, side, side, device=part.device).to(
                memory_format=torch.channels_last
            ),
            "labels": torch.randint(1000, (size,), device=part.device),
        }
        for _ in range(4)
    ]
    return transformers.ResNetForImageClassification(config).to(memory_format=torch.channels_last), batches


class Side:
    """Each has its own copy of the model. A turn ends when the device is idle and all is on the disk."""

    def __init__(self, part, name, compiles, folder, options):
        torch.manual_seed(0)
        with torch.device(part.device):
            model, self._batches = model_and_batches(part, name)
        self._part, self._model = part, torch.compile(model.train()) if compiles else model.train()
        self._optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
        self.run, self.peak_bytes = None, 0
        if options is not None:
            self.run = trialscope.watch(
                self._model, folder, optimizer=self._optimizer, on_error="raise", **options
            )

    def enlarge(self, times):
        self._batches = [
            {key: torch.cat([each] * times) for key, each in batch.items()} for batch in self._batches
        ]
        self.take_turn(2)

    def take_turn(self, steps):
        if not self._part.is_small:
            torch.cuda.reset_peak_memory_stats()
        resting, began = torch.cuda.memory_allocated(), time.perf_counter()
        for step in range(steps):
            with torch.autocast(self._part.device, torch.bfloat16, enabled=not self._part.is_small):
                loss = self._model(**self._batches[step % len(self._batches)]).loss
            loss.backward()
            self._optimizer.step()
            self._optimizer.zero_grad()
            if self.run is not None:
                self.run.log(loss=loss)
        if self.run is not None:
            self.run.flush()
        finish(self._part)
        self.peak_bytes = torch.cuda.max_memory_allocated() - resting
        return (time.perf_counter() - began) / steps


def kernel_seconds(side, steps=3):
    """In a step: of all that the GPU ran, and of trialscope's kernels among that."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        side.take_turn(steps)
    kernels = [each for each in profile.key_averages() if each.device_type is torch.autograd.DeviceType.CUDA]
    own = [each for each in kernels if each.key in KERNELS]
    return [sum(each.device_time_total for each in some) / 1e6 / steps for some in (kernels, own)]


def compare(part, sides, steps, seconds, remark=""):
    """The first side is the bare one. They take turns for about that long."""
    times, end = {kind: [] for kind in sides}, time.monotonic() + seconds
    while not times["bare"] or time.monotonic() < end:
        for kind, side in sides.items():
            times[kind].append(side.take_turn(steps))
    step = statistics.median(bare := times.pop("bare"))
    for kind, own in times.items():
        added = sorted(watched - other for watched, other in zip(own, bare, strict=True))
        middle, more_bytes = statistics.median(added), sides[kind].peak_bytes - sides["bare"].peak_bytes
        part.say(
            f"{remark}{kind} adds {1000 * middle:.1f} ms to a step of {1000 * step:.1f} ms, "
            f"which is {middle / step:.1%} "
            f"({added[0] / step:.1%} to {added[-1] / step:.1%} in {len(added)} turns), and "
            f"{more_bytes / 2**20:.0f} MiB at the peak"
        )
    if not part.is_small:
        busy, own = kernel_seconds(sides["watch"])
        part.say(
            f"{remark}the GPU works {1000 * busy:.1f} ms of a watched step, {1000 * own:.1f} of them for us"
        )


def overhead(part, name, compiles):
    prepare(part)
    other = {"activations": compiles}  # which is not the default
    kinds = {"bare": None, "watch": {}, "every=10": {"every": 10}, f"activations={compiles}": other}
    warming, steps = (2, 1) if part.is_small else (36, 20)
    with tempfile.TemporaryDirectory() as folder:
        sides, began = {}, time.monotonic()
        for kind, options in kinds.items():
            if options is other and time.monotonic() - began > SPARE_BY:
                part.say(f"{kind} is left out, for lack of time to compile it")
                break
            sides[kind] = Side(part, name, compiles, f"{folder}/{kind}", options)
            sides[kind].take_turn(warming)
        torch.cuda.empty_cache()
        seconds = part.wait_for_turn() * (not part.is_small)
        sides["bare"].take_turn(1)  # takes the memory back
        compare(part, sides, steps, 0.6 * seconds)
        if not compiles:  # now the GPU is the slower, and hides the host's work
            larger = {kind: sides[kind] for kind in ("bare", "watch")}
            for side in larger.values():
                side.enlarge(4)
            compare(part, larger, max(steps // 4, 1), 0.25 * seconds, "with four times the batch, ")
        for side in sides.values():
            if side.run is not None:
                side.run.close()
