"""The server of `trialscope view`."""

import os
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

from trialscope._command.sources import store_at
from trialscope._server import SITE, Mount, ViewerApp
from trialscope._stores import FolderStore
from trialscope._stores.folder import LoneFileStore


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 128


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


_servers: list[_Server] = []


def listen(location: str, name: str, port: int) -> int:
    store = store_at(location)
    if isinstance(store, FolderStore) and os.path.isfile(location):
        store = LoneFileStore(location)
    app = ViewerApp([Mount(f"/trials/{name}/", store, True), Mount("/", SITE, False)])
    _servers.append(make_server("127.0.0.1", port, app, _Server, _QuietHandler))
    return _servers[-1].server_port


def serve_forever() -> None:
    _servers[-1].serve_forever()
