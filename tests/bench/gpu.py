"""Prints what `watch` costs on a GPU: gpu.py [MODEL...]

Each side has its own copy of the model, and they take turns in one process. A turn ends when the device is
idle and what was recorded is on disk.
"""

import statistics
import sys
import tempfile
import time

import torch
import torchvision
from torch import nn

import trialscope

STEPS, ROUNDS = 10, 5


class Transformer(nn.Module):
    """Of GPT-2's smallest size."""

    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(50304, 768), nn.Embedding(1024, 768)
        layer = nn.TransformerEncoderLayer(768, 12, 3072, 0.0, "gelu", batch_first=True, norm_first=True)
        self.encoder = nn.TransformerEncoder(layer, 12, nn.LayerNorm(768), enable_nested_tensor=False)
        self.head = nn.Linear(768, 50304, bias=False)
        self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(1024))

    def forward(self, tokens):
        embedded = self.tokens(tokens) + self.places.weight
        return self.head(self.encoder(embedded, self.mask, is_causal=True)).flatten(0, 1)


def resnet():
    images = torch.randn(256, 3, 224, 224).to(memory_format=torch.channels_last)
    model = torchvision.models.resnet50().to(memory_format=torch.channels_last)
    return model, images, torch.randint(1000, (256,))


def transformer():
    return Transformer(), torch.randint(50304, (16, 1024)), torch.randint(50304, (16 * 1024,))


MODELS = {"ResNet-50": resnet, "transformer": transformer}
WATCHED = {"watch": {}, "activations=False": {"activations": False}, "every=10": {"every": 10}}
PEER = "plain hooks"


def measure_with_torch(tensor):
    """Fewer figures than `watch` takes, and no histogram."""
    tensor = tensor.detach().float()
    figures = *tensor.aminmax(), *torch.std_mean(tensor), tensor.isnan().sum(), tensor.count_nonzero()
    return torch.stack([each.float() for each in figures]).tolist()


class Side:
    def __init__(self, model_name, name, folder):
        torch.manual_seed(0)
        with torch.device("cuda"):
            self.model, self.inputs, self.targets = MODELS[model_name]()
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 1e-4, fused=True)
        self.name, self.run, self.seconds, self.peak_bytes = name, None, [], 0
        if name in WATCHED:
            options = {"optimizer": self.optimizer, "on_error": "raise", **WATCHED[name]}
            self.run = trialscope.watch(self.model, f"{folder}/{name}", **options)
        for module in self.model.modules() if name == PEER else ():
            if not list(module.children()):
                module.register_forward_hook(lambda _, __, output: measure_with_torch(output) and None)

    def step(self):
        with torch.autocast("cuda", torch.bfloat16):
            loss = nn.functional.cross_entropy(self.model(self.inputs), self.targets)
        loss.backward()
        for parameter in self.model.parameters() if self.name == PEER else ():
            measure_with_torch(parameter), measure_with_torch(parameter.grad)
        self.optimizer.step()
        self.optimizer.zero_grad()
        if self.run:
            self.run.log(loss=loss)

    def take_turn(self):
        torch.cuda.reset_peak_memory_stats()
        resting, start = torch.cuda.memory_allocated(), time.perf_counter()
        for _ in range(STEPS):
            self.step()
        if self.run:
            self.run.flush()
        torch.cuda.synchronize()
        self.seconds.append((time.perf_counter() - start) / STEPS)
        self.peak_bytes = torch.cuda.max_memory_allocated() - resting


def compare(model_name):
    with tempfile.TemporaryDirectory() as folder:
        bare, *others = sides = [Side(model_name, name, folder) for name in ("bare", *WATCHED, PEER)]
        for _ in range(ROUNDS + 1):  # the first warms up
            for side in sides:
                side.take_turn()
        step = statistics.median(bare.seconds[1:])
        for side in others:
            added = sorted(own - other for own, other in zip(side.seconds[1:], bare.seconds[1:], strict=True))
            middle = statistics.median(added)
            print(
                f"| {model_name}, {1000 * step:.1f} ms | {side.name} | {1000 * middle:.1f} ms "
                f"| {middle / step:.0%} ({added[0] / step:.0%} to {added[-1] / step:.0%}) "
                f"| {(side.peak_bytes - bare.peak_bytes) / 2**20:.0f} MiB |",
                flush=True,
            )
            if side.run:
                side.run.close()


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| Bare step | Recorder | Adds | Share (range) | More memory at the peak |\n|-|-|-|-|-|")
    for name in sys.argv[1:] or MODELS:
        compare(name)
