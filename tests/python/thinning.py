"""A plugin that leaves out some of a test's combinations, unless SLOW is set.

Each `parametrize` and each fixture with parameters is an axis. A test marked `every_value` runs with each
value of each axis, and one marked `every_pair` with each two values of any two axes. One marked
`any_backend` does not rest on Keras's back end, and runs only on the quickest.
"""

import collections
import itertools
import os

import pytest

AXES_AT_ONCE = {"every_value": 1, "every_pair": 2}


def pytest_configure(config):
    for name in *AXES_AT_ONCE, "any_backend":
        config.addinivalue_line("markers", f"{name}: runs all its combinations only under SLOW=1")


def _values(item):
    """One for each axis. Parameters need not be hashable, but the cases share the very objects."""
    given = [mark.args[0] for mark in item.iter_markers("parametrize")]
    axes = [names.replace(",", " ").split() if isinstance(names, str) else names for names in given]
    parameters = item.callspec.params
    axes += [[name] for name in parameters if not any(name in axis for axis in axes)]
    return [tuple((name, id(parameters[name])) for name in axis) for axis in axes]


def _enough_of(cases, at_once):
    """Of those that add as much, it takes the one whose values have had the fewest turns."""
    values = {case: _values(case) for case in cases}
    covers = {case: set(itertools.combinations(own, min(at_once, len(own)))) for case, own in values.items()}
    missing, turns = set().union(*covers.values()), collections.Counter()
    while missing:
        best = max(
            cases, key=lambda case: (len(covers[case] & missing), -sum(turns[v] for v in values[case]))
        )
        missing -= covers[best]
        turns.update(values[best])
        yield best


@pytest.hookimpl(trylast=True)  # after -k, which may have chosen among the cases
def pytest_collection_modifyitems(config, items):
    if os.environ.get("SLOW"):
        return
    tests = collections.defaultdict(list)
    for item, (name, at_once) in itertools.product(items, AXES_AT_ONCE.items()):
        if item.get_closest_marker(name) and hasattr(item, "callspec"):
            tests[item.function, at_once].append(item)
    is_quickest = os.environ.get("KERAS_BACKEND") == "torch"
    spare = {item for item in items if item.get_closest_marker("any_backend") and not is_quickest}
    for (_, at_once), cases in tests.items():
        spare |= set(cases) - set(_enough_of(cases, at_once))
    config.hook.pytest_deselected(items=[item for item in items if item in spare])
    items[:] = [item for item in items if item not in spare]
