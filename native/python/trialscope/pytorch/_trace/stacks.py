"""Where a call was made."""

from types import FrameType
from typing import Literal

from trialscope._trace.sources import Frame, is_users

_MOST_LIBRARY_FRAMES, _MOST_FILES = 24, 4096
_DETOUR = "handle_torch_function"  # which a function of PyTorch's calls first, if a mode is on
# A mode or a tensor subclass passes on a call that was made elsewhere.
_HANDLERS = frozenset({"__torch_function__", "__torch_dispatch__", _DETOUR})
_PLUMBING = ("trialscope.", "torch._dynamo", "torch._compile", "torch._ops", "torch._tensor", "torch._jit")

Stack = tuple[Frame, ...]
_Kind = Literal["user", "library", "plumbing"]
_kinds: dict[str, _Kind] = {}  # by file


def is_plumbing(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(_PLUMBING)


def _learn(frame: FrameType) -> _Kind:
    if len(_kinds) >= _MOST_FILES:
        _kinds.clear()
    path = frame.f_code.co_filename
    kind: _Kind = "user" if is_users(path) else "plumbing" if is_plumbing(frame) else "library"
    return _kinds.setdefault(path, kind)


def stack_from(frame: FrameType | None, end: FrameType | None = None) -> Stack:
    """Innermost first, up to the first frame of the user's own code, or else up to `end`."""
    frames: list[Frame] = []
    callee = ""
    while frame is not None and frame is not end:
        code = frame.f_code
        path, name = code.co_filename, code.co_name
        try:
            kind = _kinds[path]
        except KeyError:
            kind = _learn(frame)
        if kind != "plumbing" and name not in _HANDLERS and callee != _DETOUR:
            if kind == "user" or len(frames) < _MOST_LIBRARY_FRAMES:
                frames.append(tuple.__new__(Frame, (path, frame.f_lineno or 0, name)))
            if kind == "user":
                break
        callee, frame = name, frame.f_back
    return tuple(frames)
