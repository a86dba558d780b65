"""Gathers a job's settings, and tells when there are more: an optimizer or git's answer may come late."""

import json
import platform
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from trialscope import _native
from trialscope._settings import command
from trialscope._settings.checkout import Checkout, find_checkout
from trialscope._settings.config import Flattener, Settings

_PACKAGES = (
    *("numpy", "torch", "torchvision", "triton", "tensorflow", "keras", "jax", "jaxlib", "flax", "optax"),
    *("lightning", "pytorch_lightning", "transformers", "accelerate", "deepspeed", "peft", "trl", "timm"),
    *("diffusers", "datasets", "xgboost", "mxnet"),
)
# Meta-learning may make an optimizer at every step.
_MOST_OPTIMIZERS, _MOST_LOOKS = 8, 64
_SECONDS_FOR_GIT = 0.25  # at the end of a run that was shorter than git's


class Setup(NamedTuple):
    """What a framework's adapter can tell."""

    optimizers: Callable[[], Sequence[Any]] = tuple  # it is asked at every step
    describe_optimizer: Callable[[Any], Mapping[str, object]] = vars
    seed: Callable[[], int | None] = lambda: None


def _versions() -> dict[str, str]:
    """Of what the program has imported."""
    found = {"python": platform.python_version(), "trialscope": _native.VERSION}
    for name in _PACKAGES:
        if isinstance(version := getattr(sys.modules.get(name), "__version__", None), str):
            found[name] = str(version)
    if isinstance(cuda := getattr(sys.modules.get("torch.version"), "cuda", None), str):
        found["cuda"] = cuda
    return found


def _flat(config: object) -> Flattener:
    flattener = Flattener()
    flattener.add(config)
    return flattener


def _extent(optimizer: object) -> tuple[int, int]:
    """It changes with a new group of parameters, or a scheduler."""
    return id(optimizer), sum(map(len, getattr(optimizer, "param_groups", ())))


class JobSettings:
    def __init__(self, config: object, setup: Setup) -> None:
        flat, arguments = _flat(config), command.arguments()
        self.is_cut_short, self._setup = flat.is_cut_short, setup
        self._given = flat.settings | {
            name: value
            for name, value in command.options_in(arguments).items()
            if not command.repeats_config(name, value, flat.settings)
        }
        self._environment: Settings = ({"command": arguments} if arguments else {}) | _versions()
        self._checkout: Checkout | None = None
        with suppress(OSError):  # the working folder may be gone
            self._checkout = find_checkout()
        self._optimizers: list[Settings] = []
        self._places: dict[int, int] = {}  # in that list, of the present optimizers by id
        self._extents: list[tuple[int, int]] = []
        self._seed: int | None = None
        self._looks = 0
        self._awaits_git = True
        self._told: tuple[str, str] | None = None

    def news(self, is_last: bool = False) -> tuple[str, str] | None:
        """The hyperparameters and the environment as JSON, if they have changed. It is cheap if not."""
        has_changed = False
        try:
            if self._awaits_git and self._checkout is not None:
                self._checkout.look(_SECONDS_FOR_GIT if is_last else None)
                self._awaits_git = self._checkout.is_pending
                has_changed = not self._awaits_git
            if self._looks < _MOST_LOOKS:
                has_changed |= self._look()
        except Exception:  # of an optimizer that is unlike any other
            self._looks, self.is_cut_short, has_changed = _MOST_LOOKS, True, True
        if not has_changed:
            return None
        facts = self._checkout.facts if self._checkout is not None else {}
        earlier, self._told = self._told, (json.dumps(self._all()), json.dumps(self._environment | facts))
        return self._told if self._told != earlier else None

    def _look(self) -> bool:
        optimizers = self._setup.optimizers()
        extents = list(map(_extent, optimizers))
        if extents == self._extents and self._looks >= 2:
            return False
        if self._seed is None and self._looks < 2:  # as watching begins, and at the first step
            self._seed = self._setup.seed()
        self._looks += 1
        self._places = {key: self._places[key] for key, _ in extents if key in self._places}
        for optimizer, extent in zip(optimizers, extents, strict=True):
            if extent not in self._extents:
                self._take_optimizer(optimizer)
        self._extents = extents
        return True

    def _take_optimizer(self, optimizer: object) -> None:
        """One that only replaces its like is not told again."""
        described = _flat(self._setup.describe_optimizer(optimizer)).settings
        taken = self._places.values()
        alike = (at for at, each in enumerate(self._optimizers) if each == described and at not in taken)
        place = self._places.get(id(optimizer), next(alike, len(self._optimizers)))
        if place < _MOST_OPTIMIZERS:
            self._places[id(optimizer)] = place
            self._optimizers[place : place + 1] = [described]

    def _all(self) -> Settings:
        settings = dict(self._given)
        found = {f"optimizer{at + 1 if at else ''}": each for at, each in enumerate(self._optimizers)}
        if not any(key.lower().endswith("seed") and value == self._seed for key, value in settings.items()):
            found |= {} if self._seed is None else {"seed": self._seed}  # type: ignore[dict-item]
        for name, value in _flat(found).settings.items():
            if settings.setdefault(name, value) != value:
                settings[f"{name}.actual"] = value
        return settings
