"""A training loop made of features that a seed chooses, which notes for itself what each update did."""

import contextlib
import copy
import itertools
import random
from dataclasses import dataclass, field

import torch
from torch import nn
from torch.utils.checkpoint import CheckpointPolicy, checkpoint, create_selective_checkpoint_contexts

UPDATES = 8
CHOICES = {
    "accumulation": [1, 1, 2, 3],
    "checkpointing": [None, "reentrant", "plain", "selective", "whole reentrant", "whole plain"],
    "precision": [None, None, "bfloat16", "scaled"],
    "optimizers": ["one", "one", "together", "in turn", "closure"],
    "gradients": ["backward", "backward", "backward", "autograd.grad", "torch.func"],
    "skipping": [None, "sound", "NaN forward", "NaN backward"],
    "evaluation": [None, "no_grad", "inference_mode", "with gradients"],
    "evaluates": ["after log", "before log", "between batches"],
    "look": [None, "before", "before backward", "before update", "before log", "rollouts"],
    "eval_mode_from": [UPDATES, UPDATES, 3, 0],
    "logs": ["before backward", "after update", "nothing"],
    "logs_numbers": [False, True],
    "clips": [False, True],
    "keeps_average": [False, True],
    "is_lazy": [False, False, True],
    "every": [1, 1, 2, 3],
}


def choose(seed):
    chance = random.Random(seed)
    features = {name: chance.choice(options) for name, options in CHOICES.items()}
    # What PyTorch itself does not allow
    if features["gradients"] == "torch.func":
        features |= {"checkpointing": None, "is_lazy": False}
    if features["gradients"] != "backward" and "reentrant" in str(features["checkpointing"]):
        features["checkpointing"] = "plain"
    if features["optimizers"] == "closure" and features["precision"] == "scaled":
        features["precision"] = None
    if features["is_lazy"]:
        features["keeps_average"] = False
        features["checkpointing"] = features["checkpointing"] and "plain"
    # Where no observer could tell what was meant
    if features["eval_mode_from"] < UPDATES:
        features |= {"look": None, "skipping": None}  # either would be an evaluation
        features["evaluates"] = "after log" if features["logs_numbers"] else features["evaluates"]
    if features["optimizers"] == "closure" and features["evaluation"] == "with gradients":
        features["evaluates"] = "after log"  # within a closure it would be training
    return features


def seeds_for_every_pair(features_of, among=150):
    """A few seeds that have between them every pair of features that any of the first so many has.

    Each adds no more pairs than the one before.
    """
    pairs = {seed: set(itertools.combinations(features_of(seed).items(), 2)) for seed in range(among)}
    missing, seeds = set().union(*pairs.values()), []
    while missing:
        seeds.append(max(pairs, key=lambda seed: len(pairs[seed] & missing)))
        missing -= pairs[seeds[-1]]
    return seeds


def _keeps_reductions(_context, op, *_args, **_kwargs):
    is_kept = op.overloadpacket in (torch.ops.aten.amax, torch.ops.aten.mean)
    return CheckpointPolicy.MUST_SAVE if is_kept else CheckpointPolicy.PREFER_RECOMPUTE


class Model(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.checkpointing = features["checkpointing"]
        self.body = nn.Sequential(nn.Linear(6, 8), nn.ReLU(), nn.Dropout(0.1), nn.LayerNorm(8))
        self.register_buffer("passes", torch.zeros(1))
        self.head = nn.LazyLinear(2) if features["is_lazy"] else nn.Linear(8, 2)

    def block(self, x):
        hidden = self.body(x)
        return (hidden - hidden.amax(0)) * hidden.mean().exp()

    def forward(self, x):
        if self.checkpointing not in ("reentrant", "plain", "selective") or not torch.is_grad_enabled():
            return self.head(self.block(x))
        options = {"use_reentrant": self.checkpointing == "reentrant"}
        if self.checkpointing == "selective":
            options["context_fn"] = lambda: create_selective_checkpoint_contexts(_keeps_reductions)
        return self.head(checkpoint(self.block, x, **options))


@dataclass
class Update:
    losses: list = field(default_factory=list)
    weights: dict = field(default_factory=dict)  # norms, by name
    gradients: dict = field(default_factory=dict)
    momenta: dict = field(default_factory=dict)
    passes: float = 0
    had_fault: bool = False


class Loop:
    def __init__(self, features):
        torch.manual_seed(0)
        self.features, self.model = features, Model(features)
        parts = [self.model.body, self.model.head]
        parts = parts if features["optimizers"] in ("together", "in turn") else [self.model]
        self.optimizers = [torch.optim.SGD(each.parameters(), 0.05, momentum=0.5) for each in parts]
        self.scaler = torch.amp.GradScaler("cpu", 2.0**17, enabled=features["precision"] == "scaled")
        self.updates, self.evaluations, self.results = [], [], []

    def train(self, log):
        self.log = log
        average = copy.deepcopy(self.model) if self.features["keeps_average"] else None
        for number in range(UPDATES):
            self.model.train(number < self.features["eval_mode_from"])
            self.update(number)
            if average is not None:
                with torch.no_grad():
                    for mean, weight in zip(average.parameters(), self.model.parameters(), strict=True):
                        mean.lerp_(weight, 0.5)
                self.results.append(average(self.batch()).detach())
        return [*self.results, *self.model.state_dict().values(), torch.get_rng_state()]

    def update(self, number):
        features, update = self.features, Update()
        self.updates.append(update)
        stepping = [self.optimizers[number % 2]] if features["optimizers"] == "in turn" else self.optimizers
        if features["optimizers"] == "closure":
            stepping[0].step(lambda: self.compute_gradients(number, stepping, update))
        else:
            self.compute_gradients(number, stepping, update)
            for optimizer in stepping:
                self.scaler.step(optimizer)
            self.scaler.update()
        for name, weight in self.model.named_parameters():
            for state in (each.state[weight] for each in stepping if weight in each.state):
                update.momenta[name] = state["momentum_buffer"].double().norm().item()
        self.look("before log")
        self.evaluate(number, "before log")
        for loss in update.losses if features["logs"] == "after update" else ():
            self.log(loss=loss.item() if features["logs_numbers"] else loss)
            if features["evaluates"] == "before log" and features["logs_numbers"]:
                update.losses = [loss]
                break
        self.evaluate(number, "after log")

    def compute_gradients(self, number, stepping, update):
        features = self.features
        for optimizer in stepping:
            optimizer.zero_grad()
        if number in (2, 5):
            self.skip_a_batch(update)
        for at in range(features["accumulation"]):
            if at > 0:
                self.evaluate(number, "between batches")
            self.look("before")
            self.look("rollouts")
            self.model.passes = self.model.passes + 1
            update.losses.append(self.learn_from(self.batch()))
        update.passes = self.model.passes.item()
        owned = {id(each) for optimizer in stepping for each in optimizer.param_groups[0]["params"]}
        for name, weight in self.model.named_parameters():
            update.weights[name] = weight.detach().double().norm().item()
            if id(weight) in owned:
                update.gradients[name] = weight.grad.double().norm().item() / self.scaler.get_scale()
        self.look("before update")
        if features["clips"] and features["gradients"] == "backward":
            for optimizer in stepping:
                self.scaler.unscale_(optimizer)
                nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 0.01)

    def learn_from(self, batch):
        how, weights = self.features["gradients"], dict(self.model.named_parameters())
        if how == "torch.func":
            scale = self.scaler.scale(torch.ones(()))

            def scaled_loss(values):
                loss = self.loss_of(lambda x: torch.func.functional_call(self.model, values, x), batch)
                return loss * scale, loss

            gradients, loss = torch.func.grad(scaled_loss, has_aux=True)(weights)
            gradients = gradients.values()
        else:
            loss = self.loss_of(self.call, batch)
        if self.features["logs"] == "before backward":
            self.log(loss=loss.item() if self.features["logs_numbers"] else loss)
        self.look("before backward")
        if how == "backward":
            self.scaler.scale(loss).backward()
            return loss
        if how == "autograd.grad":
            gradients = torch.autograd.grad(self.scaler.scale(loss), list(weights.values()))
        for weight, gradient in zip(weights.values(), gradients, strict=True):
            weight.grad = gradient.detach() + (0 if weight.grad is None else weight.grad)
        return loss

    def skip_a_batch(self, update):
        how = self.features["skipping"]
        if how is not None:
            loss = self.loss_of(self.call, self.batch() * (torch.nan if how == "NaN forward" else 1))
            update.had_fault = how != "sound"
        if how == "NaN backward":
            self.scaler.scale((loss * 0).sqrt()).backward()
            self.model.zero_grad()

    def look(self, when):
        if self.features["look"] == when:
            with torch.set_grad_enabled(when == "rollouts"):
                self.results += [self.model(self.batch(9)).detach() for _ in range(3)]

    def evaluate(self, number, when):
        how, was_training = self.features["evaluation"], self.model.training
        if how is None or when != self.features["evaluates"] or number % 3 != 1:
            return
        self.model.eval()
        with contextlib.nullcontext() if how == "with gradients" else getattr(torch, how)():
            for _ in range(2):
                self.evaluations.append(self.model(self.batch(7)).square().mean().item())
                self.log(val_loss=self.evaluations[-1])
        self.model.train(was_training)

    def call(self, x):
        kind = self.features["checkpointing"] or ""
        if kind.startswith("whole"):
            return checkpoint(self.model, x, use_reentrant=kind == "whole reentrant")
        return self.model(x)

    def loss_of(self, call, batch):
        dtype = {"bfloat16": torch.bfloat16, "scaled": torch.float16}.get(self.features["precision"])
        with torch.autocast("cpu", dtype, enabled=dtype is not None):
            return call(batch).float().square().mean()

    @staticmethod
    def batch(size=5):
        return torch.randn(size, 6).requires_grad_()
