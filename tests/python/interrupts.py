"""Ctrl-C at a chosen line."""

import sys


class Interrupter:
    """A tracer. It counts the lines of the functions whose code `is_counted`."""

    def __init__(self, line, is_counted):
        self._lines_left, self._is_counted = line, is_counted

    @property
    def has_come(self):
        return self._lines_left <= 0

    def __call__(self, frame, event, _):
        self._lines_left -= event == "line"
        if self.has_come:
            sys.settrace(None)
            raise KeyboardInterrupt
        return self if self._is_counted(frame.f_code) else None
