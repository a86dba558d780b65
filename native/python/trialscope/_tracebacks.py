"""Keeps the frames of our wrappers out of the tracebacks of the user's errors."""

import ctypes
import sys


def drop_frames(error: BaseException, count: int = 1) -> None:
    """The outermost ones, of the error that is being handled. Follow it with a bare `raise`."""
    for _ in range(count):
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
    if sys.version_info < (3, 11):  # whose `raise` takes the traceback from the thread, not from the error
        parts = [ctypes.py_object(each) for each in (type(error), error, error.__traceback__)]
        for each in parts:
            ctypes.pythonapi.Py_IncRef(each)  # since the next call takes them
        ctypes.pythonapi.PyErr_SetExcInfo(*parts)
