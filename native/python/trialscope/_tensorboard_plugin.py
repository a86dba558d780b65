"""The trialscope tab of TensorBoard, found by an entry point. web/hosts/tensorboard.ts fills it."""

import os
from typing import Any
from urllib.parse import quote

from tensorboard.plugins import base_plugin

from trialscope._paths import readable_location
from trialscope._server import HOST_SCRIPTS, SITE, Mount, ViewerApp, data_mount, is_loopback
from trialscope._source import find_runs
from trialscope._stores import open_store
from trialscope._typing import WSGIApplication
from trialscope.exceptions import SMDebugError

_ROUTE = "/data/plugin/trialscope"
_LOOPBACK_ADDRESSES = (None, "localhost", "127.0.0.1", "::1")
_HOST_ADVICE = "Use localhost, or start TensorBoard with this host's name in TRIALSCOPE_ALLOWED_HOSTS."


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
        self._store = open_store(readable_location(flags.logdir, "--logdir"))
        self._trials = data_mount(self._store)
        self._has_runs = False
        # Whoever opens TensorBoard to the network reaches it by names that cannot be known here.
        self._is_public = flags.bind_all or flags.host not in _LOOPBACK_ADDRESSES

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
        # The script goes to any host, so that it can say why the rest does not.
        scripts = ViewerApp([Mount("/hosts/", HOST_SCRIPTS, False)], lambda _: True)
        viewer = ViewerApp([self._trials, Mount("/", SITE, False)], self._allows_host, _HOST_ADVICE)
        return {"/hosts/*": _routed(scripts), "/*": _routed(viewer)}

    def _allows_host(self, host: str) -> bool:
        names = os.environ.get("TRIALSCOPE_ALLOWED_HOSTS", "").lower().replace(",", " ").split()
        return self._is_public or is_loopback(host) or host.lower().partition(":")[0] in names


def _routed(app: ViewerApp) -> WSGIApplication:
    return lambda request, start_response: app(
        request | {"PATH_INFO": request["PATH_INFO"].removeprefix(_ROUTE)}, start_response
    )
