"""Healthy runs with something that a naive rule would take for a fault."""

import digits
import torch
from loop import STEPS, train, watch
from models import Apply, Net, optimizer_for
from torch import nn
from torch.nn import functional


class Attention(nn.Module):
    """Over an image's rows, each of which sees only those above it."""

    def __init__(self, variant):
        super().__init__()
        future = torch.ones(8, 8, dtype=torch.bool).triu(1)
        self.embed = nn.Linear(8, variant.width)
        self.positions = nn.Parameter(torch.zeros(8, variant.width))
        self.query, self.key, self.value = (nn.Linear(variant.width, 8) for _ in range(3))
        self.mask = Apply(lambda scores: scores.masked_fill(future, -torch.inf))
        self.softmax = nn.Softmax(-1)
        self.top = Net(variant)

    def forward(self, images):
        rows = images.view(-1, 8, 8)
        tokens = self.embed(rows) + self.positions
        weights = self.softmax(self.mask(self.query(tokens) @ self.key(tokens).mT / 8**0.5))
        return self.top((rows + weights @ self.value(tokens)).flatten(1))


def masks(folder, variant):
    """Minus infinity at every step."""
    train(folder, variant, Attention(variant))


def frozen_layers(folder, variant):
    """Weights that never change, though the optimizer has them."""
    model = Net(variant)
    model.fc1.requires_grad_(False)
    model.fc2.requires_grad_(False)
    train(folder, variant, model)


class Adapted(nn.Module):
    def __init__(self, base):
        super().__init__()
        self.base = base
        self.down = nn.Linear(base.in_features, 4, bias=False)
        self.up = nn.Linear(4, base.out_features, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, inputs):
        return self.base(inputs) + self.up(self.down(inputs))


def zero_adapters(folder, variant):
    """LoRA takes a trained model to mirrored digits. At first half its weights and gradients are zeros."""
    model = Net(variant)
    optimizer = optimizer_for(variant, model.parameters())
    images, labels = digits.normalised()
    for _, (x, y) in zip(range(100), digits.batches((images, labels), variant.batch), strict=False):
        functional.cross_entropy(model(x), y).backward()
        optimizer.step()
        optimizer.zero_grad()
    model.requires_grad_(False)
    model.fc1, model.fc2 = Adapted(model.fc1), Adapted(model.fc2)
    mirrored = images.view(-1, 8, 8).flip(2).flatten(1)
    train(folder, variant, model, batches=digits.batches((mirrored, labels), variant.batch), clip=1)


def warm_up(folder, variant):
    """The rate starts at zero, and the loss is flat for a good while."""
    train(folder, variant, Net(variant), schedule=lambda step: min(step / 100, 1) ** 2, steps=160)


def gan(folder, variant):
    """Two losses, neither of which need fall."""
    plain = variant._replace(stem="dense", norm=None)
    model = nn.ModuleDict({"generator": Net(plain, 64), "critic": Net(plain, 1, lambda: nn.LeakyReLU(0.2))})
    optimizers = [torch.optim.Adam(part.parameters(), 5e-4, betas=(0.5, 0.999)) for part in model.values()]

    def loss_of(images, sign):
        return functional.softplus(-sign * model.critic(images)).mean()

    batches = digits.batches(digits.normalised(), variant.batch)
    with watch(model, folder, optimizers) as run:
        for _, (real, _) in zip(range(STEPS), batches, strict=False):
            fake = model.generator(torch.randn(variant.batch, 64))
            critic_loss = loss_of(real, 1) + loss_of(fake.detach(), -1)
            optimizers[1].zero_grad()
            critic_loss.backward()
            optimizers[1].step()
            generator_loss = loss_of(fake, 1)
            optimizers[0].zero_grad()
            generator_loss.backward()
            optimizers[0].step()
            run.log(critic_loss=critic_loss, generator_loss=generator_loss)


def sparse_embeddings(folder, variant):
    """Each pixel's place and grey level is a token. Most rows of the table are never used."""
    images, labels = digits.pixels()
    tokens = (torch.arange(64) * 4 + (images / 64).long()) * 8
    model = nn.Sequential(nn.EmbeddingBag(2048, variant.width, mode="sum", sparse=True), nn.Tanh())
    model.append(nn.Linear(variant.width, 10))
    nn.init.normal_(model[0].weight, std=0.02)
    optimizer = torch.optim.SGD(model.parameters(), 0.05)
    train(
        folder, variant, model, batches=digits.batches((tokens, labels), variant.batch), optimizer=optimizer
    )


def loss_scaling(folder, variant):
    """The scaler grows until the gradients overflow, skips that step, and backs off."""
    train(folder, variant, Net(variant), half=True, steps=200)


def converged_plateau(folder, variant):
    """Three digits are soon learnt. For most of the run the loss is flat and the gradients are tiny."""
    images, labels = digits.normalised()
    batches = digits.batches((images[labels < 3], labels[labels < 3]), variant.batch)
    train(folder, variant, Net(variant, outputs=3), batches=batches, steps=400)
