"""Whether trials look for new steps, for the length of a `with` block."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, TypeVar

from trialscope._values import flattened

if TYPE_CHECKING:
    from trialscope.trials import Trial

_Trials = TypeVar("_Trials", bound="Trial | list[Trial]")


@contextmanager
def _refreshing(trials: _Trials, refreshes: bool) -> Iterator[_Trials]:
    before = [(trial, trial.dynamic_refresh) for trial in flattened(trials)]
    for trial, _ in before:
        trial.dynamic_refresh = refreshes
    try:
        yield trials
    finally:
        for trial, refreshed in before:
            trial.dynamic_refresh = refreshed


def refresh(trials: _Trials) -> AbstractContextManager[_Trials]:
    return _refreshing(trials, True)


def no_refresh(trials: _Trials) -> AbstractContextManager[_Trials]:
    return _refreshing(trials, False)
