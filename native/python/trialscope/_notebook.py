"""The viewer as a widget. Its bytes pass over the kernel's comm, so the kernel may be anywhere.

web/hosts/notebook.ts is the other end.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from trialscope._paths import PathLike, readable_location
from trialscope._server import HOST_SCRIPTS, SITE
from trialscope._stores import open_store
from trialscope._values import mode_of, whole_number
from trialscope.exceptions import SMDebugRuntimeError
from trialscope.modes import ModeKeys

try:
    import anywidget
    import traitlets
except ImportError:
    raise SMDebugRuntimeError('trialscope.show needs anywidget. Run "%pip install anywidget".') from None

# So that a slow store holds up no cell.
_servers = ThreadPoolExecutor(8, "trialscope")


class Viewer(anywidget.AnyWidget):
    """Its traits follow the selection in the viewer, and setting one moves that."""

    _esm = HOST_SCRIPTS.read("notebook.js").decode()
    _own_id = traitlets.Unicode().tag(sync=True)
    name = traitlets.Unicode().tag(sync=True)
    height = traitlets.Int().tag(sync=True)
    tensor = traitlets.Unicode(allow_none=True).tag(sync=True)
    step = traitlets.Int(allow_none=True).tag(sync=True)
    mode = traitlets.Unicode(allow_none=True).tag(sync=True)

    def __init__(
        self,
        path: PathLike,
        *,
        tensor: str | None,
        step: int | None,
        mode: ModeKeys | str | None,
        height: int,
    ) -> None:
        self._store = open_store(readable_location(path, "path"))
        super().__init__(
            name=os.path.basename(self._store.name),
            height=whole_number(height, "height", 1),
            tensor=tensor,
            step=None if step is None else whole_number(step, "step"),
            mode=None if mode is None else mode_of(mode).name,
        )
        self._own_id = self.model_id
        if hasattr(self.comm, "_reply_subshell_for"):
            # ipykernel would send requests to the shell that made the widget, which may be training.
            self.comm._reply_subshell_for = lambda _message, asked_for: asked_for
        self.on_msg(lambda _widget, request, _buffers: _servers.submit(self._reply_to, request))

    def __repr__(self) -> str:
        return f"<trialscope's viewer on {self._store.name!r}, for a notebook that shows widgets>"

    def _reply_to(self, request: dict[str, Any]) -> None:
        reply, buffers = {"ticket": request["ticket"]}, []
        try:
            found = self._serve(request)
        except (FileNotFoundError, NotADirectoryError):
            reply["value"] = None
        except Exception as error:  # the page waits for a reply, whatever has happened
            reply["error"] = str(error)
        else:
            if isinstance(found, bytes):
                buffers.append(found)
            else:
                reply["value"] = found
        self.send(reply, buffers)

    def _serve(self, request: dict[str, Any]) -> object:
        match request["kind"]:
            case "script":
                return SITE.read("elements.inline.js")
            case "list":
                return self._store.names(request["path"])
            case "size":
                return self._store.size(request["path"])
            case _:
                return self._store.read(request["path"], request.get("offset", 0), request.get("size"))
