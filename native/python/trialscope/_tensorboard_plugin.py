"""The trialscope tab of TensorBoard, found by an entry point. web/hosts/tensorboard.ts fills it."""

import os
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from tensorboard.plugins import base_plugin

from trialscope._paths import location_of
from trialscope._server import HOST_SCRIPTS, SITE, Mount, ViewerApp, data_mount, is_loopback
from trialscope._source import find_runs
from trialscope._stores import open_store
from trialscope.exceptions import SMDebugError

_ROUTE = "/data/plugin/trialscope"
_LOOPBACK_ADDRESSES = (None, "localhost", "127.0.0.1", "::1")


class Loader(base_plugin.TBLoader):
    def load(self, context: Any) -> "Plugin | None":
        """There is no tab for --logdir_spec, or for a kind of address that trialscope does not read."""
        try:
            return Plugin(context)
        except SMDebugError:
            return None


class Plugin(base_plugin.TBPlugin):
    plugin_name = "trialscope"

    def __init__(self, context: Any) -> None:
        flags = context.flags
        self._store = open_store(location_of(flags.logdir, "--logdir"))
        self._trials = data_mount(self._store)
        self._has_runs = False
        # Whoever opens TensorBoard to the network, or puts it behind a proxy, reaches it by other names.
        is_private = flags.host in _LOOPBACK_ADDRESSES and not flags.bind_all
        names = os.environ.get("TRIALSCOPE_ALLOWED_HOSTS", "").lower().replace(",", " ").split()
        self._app = ViewerApp(
            [self._trials, Mount("/hosts/", HOST_SCRIPTS, False), Mount("/", SITE, False)],
            lambda host: not is_private or is_loopback(host) or host.lower().partition(":")[0] in names,
        )

    def is_active(self) -> bool:
        try:
            self._has_runs = self._has_runs or bool(find_runs(self._store))
        except SMDebugError:
            return False
        return self._has_runs

    def frontend_metadata(self) -> Any:
        src = quote(quote(os.fsencode(self._trials.prefix.removeprefix("/"))))
        return base_plugin.FrontendMetadata(
            es_module_path=f"/hosts/tensorboard.js?src={src}", tab_name="trialscope", disable_reload=True
        )

    def get_plugin_apps(self) -> dict[str, WSGIApplication]:
        return {"/*": self._serve}

    def _serve(self, request: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return self._app(request | {"PATH_INFO": request["PATH_INFO"].removeprefix(_ROUTE)}, start_response)
