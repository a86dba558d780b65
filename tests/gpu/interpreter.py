"""Makes Triton's interpreter several times as fast, for the runs of the kernels on the CPU."""

import contextlib
import warnings
from unittest import mock


@contextlib.contextmanager
def quick_interpreter():
    """It patches its whole language at each call, where once for each module and launch will do."""
    from triton.runtime import interpreter

    function, executor, patched = interpreter.InterpretedFunction, interpreter.GridExecutor, set()
    call, launch = function.__call__, executor.__call__

    def quick_call(self, *arguments, **keywords):
        if self.fn.__module__ in patched:
            return self.rewrite()(*arguments, **keywords)
        patched.add(self.fn.__module__)
        return call(self, *arguments, **keywords)

    def fresh_launch(*arguments, **keywords):
        patched.clear()
        return launch(*arguments, **keywords)

    with (
        mock.patch.object(function, "__call__", quick_call),
        mock.patch.object(executor, "__call__", fresh_launch),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", RuntimeWarning)  # its numpy meets NaN
        yield
