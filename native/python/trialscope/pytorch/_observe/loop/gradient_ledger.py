"""Which backward passes each gradient holds, and which updates have used it.

It goes by the gradients' values, so it does not matter how a loop clears, assigns or averages them.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from trialscope._observations.log import Observation
from trialscope.pytorch._dtensors import local
from trialscope.pytorch._tensors import is_ordinary, plain

BY_HAND = -1  # in place of an optimizer's number


@dataclass(eq=False)
class Pass:
    line: Observation
    has_other_use: bool  # it kept its graph or reached other leaves, or the loop replaced its gradients
    reached: set[int] = field(default_factory=set)  # parameters, by id
    left: set[int] = field(default_factory=set)  # those whose gradients still hold it
    users: set[int] = field(default_factory=set)  # optimizers
    is_finite: bool = True
    clearing: Observation | None = None
    added_to: "Pass | None" = None  # one that an update had used

    @property
    def is_idle(self) -> bool:
        return self.is_finite and not self.users and not self.has_other_use


@dataclass(eq=False)
class Account:
    parameter: torch.Tensor
    size: float = 0.0  # the gradient's norm, or infinity
    size_after_pass: float = 0.0
    memory: StorageWeakRef | None = None  # the gradient's
    passes: list[Pass] = field(default_factory=list)
    users: set[int] = field(default_factory=set)
    stale_for: set[int] = field(default_factory=set)  # users since whose update a pass has been added

    def use(self, user: int) -> None:
        self.users.add(user)
        for each in self.passes:
            each.users.add(user)

    def reset(self) -> None:
        self.passes, self.users, self.stale_for = [], set(), set()


def _sizes(accounts: list[Account]) -> list[float]:
    """With one wait for each device."""
    sizes = [0.0] * len(accounts)
    by_kind: dict[object, dict[int, torch.Tensor]] = {}
    for at, account in enumerate(accounts):
        if (gradient := account.parameter.grad) is None:
            continue
        if (tensor := plain(local(gradient))) is None or tensor.element_size() == 1:
            sizes[at] = math.inf
        elif (tensor := tensor.values() if tensor.is_sparse else tensor).numel():
            by_kind.setdefault((tensor.device, tensor.dtype), {})[at] = tensor
    for found in by_kind.values():
        tensors = list(found.values())
        widened = torch.float32 if tensors[0].element_size() == 2 else None
        for at, size in zip(
            found, torch.stack(torch._foreach_norm(tensors, 2, widened)).tolist(), strict=True
        ):
            sizes[at] = size if math.isfinite(size) else math.inf
    return sizes


class GradientLedger:
    def __init__(self) -> None:
        self.accounts: dict[int, Account] = {}

    def open(self, parameters: Iterable[torch.Tensor]) -> list[Account]:
        """Gives the accounts of those that can have a gradient."""
        found = []
        for each in parameters:
            if each.requires_grad and each.is_leaf:
                found.append(self.accounts.get(id(each)) or self.accounts.setdefault(id(each), Account(each)))
        return found

    def catch_up(self, accounts: list[Account], clearing: Observation | None) -> None:
        """With what the loop has done to their gradients. `clearing` is its last call of zero_grad."""
        for account, size in zip(accounts, _sizes(accounts), strict=True):
            # FSDP takes gradients away during a pass, and brings them back.
            is_hidden = clearing is None and not size and _is_flattened(account.parameter)
            is_replaced = size and size != account.size and not _has_same_gradient(account)
            if is_hidden or is_replaced:
                for each in account.passes:
                    each.has_other_use = True
                account.reset()
            elif not size and (account.passes or account.users):
                for each in account.passes:
                    each.left.discard(id(account.parameter))
                    each.clearing = clearing
                account.reset()
            _set_size(account, size)

    def add(self, made: Pass) -> None:
        """At its end. One that added only zeros to a gradient has not reached it."""
        accounts = list(self.accounts.values())
        for account, size in zip(accounts, _sizes(accounts), strict=True):
            if size and (size != account.size or size == math.inf):
                made.reached.add(id(account.parameter))
                made.is_finite &= size != math.inf
                if account.passes and account.passes[-1].users:
                    made.added_to = account.passes[-1]
                account.passes.append(made)
                account.stale_for |= account.users
                account.size_after_pass = size
            _set_size(account, size)
        made.left = set(made.reached)


def were_edited(accounts: list[Account]) -> bool:
    """Since their last pass, and by more than a common factor, as when saved gradients are added."""
    if any(each.size and not each.passes for each in accounts):
        return True
    factors = [each.size / each.size_after_pass for each in accounts if each.passes]
    return bool(factors) and not max(factors) <= 1.02 * min(factors)


def _is_flattened(parameter: torch.Tensor) -> bool:
    return hasattr(parameter, "_fsdp_flattened") or hasattr(parameter, "_is_flat_param")


def _memory_of(gradient: torch.Tensor | None) -> StorageWeakRef | None:
    """A weak reference to the tensor itself would keep PyTorch from swapping it for a converted one."""
    if gradient is None:
        return None
    values = gradient._values() if gradient.is_sparse else local(gradient)
    return StorageWeakRef(values.untyped_storage()) if is_ordinary(values) else None


def _has_same_gradient(account: Account) -> bool:
    now = _memory_of(account.parameter.grad)
    return now is not None and account.memory is not None and now == account.memory


def _set_size(account: Account, size: float) -> None:
    account.size, account.memory = size, _memory_of(account.parameter.grad) if size else None
