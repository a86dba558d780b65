"""Which of a script's modules are the models that it trains, and what it calls them."""

import dis
import itertools
import sys
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType

from torch import nn

from trialscope._recorder.folders import numbered
from trialscope._trace.sources import is_users, users_frames
from trialscope.pytorch._heap import instances_of
from trialscope.pytorch._names import model_name, unwrapped, without_replication

_MOST_ITEMS = 64  # of a list, a dict or an object, among which a model is looked for


def trainable_ids(module: nn.Module) -> set[int]:
    return {id(each) for each in module.parameters() if each.requires_grad}


def ids_in(module: nn.Module) -> set[int]:
    return set(map(id, module.parameters()))


def _roots() -> list[nn.Module]:
    modules = [each for each in instances_of(nn.Module) if "_modules" in vars(each)]
    inner = {id(child) for each in modules for child in each._modules.values()}
    return [each for each in modules if id(each) not in inner]


def choose_models(held: dict[int, int], called: nn.Module | None, taken: set[int]) -> list[nn.Module]:
    """The one that is being called, and each outermost module with a parameter that an optimizer holds.

    `held` gives the place of each such parameter, by id. Teachers and targets have none, and a criterion
    has no parameters at all. No two share a parameter, and none has one that is `taken`.
    """
    roots = [(each, ids_in(each)) for each in _roots()]
    roots = [(each, ids) for each, ids in roots if ids.isdisjoint(taken)]
    roots.sort(key=lambda root: -len(root[1]))
    chosen: list[nn.Module] = []
    if called is not None:
        own = trainable_ids(called)
        wholes = (each for each, _ in roots if trainable_ids(each) > own and called in each.modules())
        chosen.append(next(wholes, called))
    covered = set().union(*map(ids_in, chosen))
    for root, ids in roots:
        # Two models may share a trunk, but a part that was cut out of one is no model.
        if (ids & held.keys()) - covered and not (covered and covered <= ids):
            chosen.append(root)
            covered |= ids
    return sorted(chosen, key=lambda each: min(held.get(key, len(held)) for key in ids_in(each)))


@lru_cache(1024)
def _is_looped(code: CodeType, offset: int) -> bool:
    instructions: Iterator[dis.Instruction] = dis.get_instructions(code)
    if sys.version_info >= (3, 12):  # handlers of exceptions come last, and jump back without being loops
        instructions = itertools.takewhile(lambda each: each.opname != "PUSH_EXC_INFO", instructions)
    jumps = (each for each in instructions if each.opcode in dis.hasjrel + dis.hasjabs)
    return any(each.argval <= offset < each.offset for each in jumps)


def is_called_from_loop() -> bool:
    """Of the script's own. A call that only finds out a shape seldom is, other than in a constructor."""
    frames = list(users_frames())
    is_constructing = any(each.f_code.co_name == "__init__" for each in frames)
    return not is_constructing and any(_is_looped(each.f_code, each.f_lasti) for each in frames)


def _contents(name: str, value: object) -> Iterator[tuple[str, object]]:
    if type(value) is list or type(value) is tuple:
        yield from ((f"{name}_{at}", each) for at, each in enumerate(value))
    elif type(value) is dict:
        yield from value.items()
    elif name == "self" or is_users(
        getattr(sys.modules.get(type(value).__module__), "__file__", "<>") or "<>"
    ):
        yield from getattr(value, "__dict__", {}).items()


def _variables() -> Iterator[tuple[str, object]]:
    """The outermost frame's first, since a function's argument has a vaguer name."""
    frames = list(users_frames())[::-1]
    scopes = [*(each.f_locals for each in frames), *(each.f_globals for each in frames)]
    named = [(name, value) for scope in scopes for name, value in list(scope.items())]
    yield from named
    for name, value in named:
        yield from itertools.islice(_contents(name, value), _MOST_ITEMS)


def _bare(model: nn.Module) -> nn.Module:
    return unwrapped(without_replication(model))


def as_one(models: list[nn.Module]) -> nn.Module:
    """Several go into a ModuleDict, under the names of the script's variables."""
    if len(models) == 1:
        return models[0]
    names: dict[int, str] = {}
    for name, value in _variables():
        is_telling = isinstance(name, str) and name.isidentifier() and name not in ("self", "_")
        if is_telling and issubclass(type(value), nn.Module):
            names.setdefault(id(_bare(value)), name)  # type: ignore[arg-type]
    whole = nn.ModuleDict()
    for model in models:
        keys = numbered(names.get(id(_bare(model))) or model_name(_bare(model)))
        # Not by `add_module`, which refuses a name such as "values".
        whole._modules[next(key for key in keys if key not in whole)] = without_replication(model)
    return whole
