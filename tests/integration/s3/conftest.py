import contextlib
import os
import socket
import subprocess
import threading
import uuid

import pytest
import support
from proxy import Proxy
from support import ROOT

from trialscope._upload import uploader


class Link:
    """The network between the product and the server. It is "up", "down" (which resets) or "silent"."""

    def __init__(self, port):
        self.state, self._port, self._connections = "up", port, []
        self.listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=self._accept, daemon=True).start()

    def set(self, state):
        self.state = state
        connections, self._connections = self._connections, []
        for each in connections:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self.listener.accept()
                self._connections.append(near)
                if self.state == "down":
                    near.shutdown(socket.SHUT_RDWR)
                elif self.state == "up":
                    far = socket.create_connection(("127.0.0.1", self._port))
                    for ends in ((near, far), (far, near)):
                        threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    @staticmethod
    def _pass_on(origin, target):
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := origin.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


@pytest.fixture(scope="session")
def endpoint(tmp_path_factory):
    command = [ROOT / "scripts/s3-server.sh", tmp_path_factory.mktemp("s3")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=support.ENVIRONMENT) as server:
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            yield address
        finally:
            server.kill()


@pytest.fixture(autouse=True)
def link(endpoint, tmp_path, monkeypatch):
    """Also gives this process and its children the server's keys, and no others."""
    link = Link(int(endpoint.rpartition(":")[2]))
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
        monkeypatch.delitem(support.ENVIRONMENT, name, raising=False)
    settings = {name: value for name, value in support.ENVIRONMENT.items() if name.startswith("AWS_")} | {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": "http://127.0.0.1:9",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{link.listener.getsockname()[1]}",
        "AWS_ACCESS_KEY_ID": "trialscope",
        "AWS_SECRET_ACCESS_KEY": "trialscope-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
        "TRIALSCOPE_SPOOL": str(tmp_path / "staging_folders"),
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
        monkeypatch.setitem(support.ENVIRONMENT, name, value)
    yield link
    # Closing alone leaves its thread in accept, which a signal restarts on whatever next has that descriptor.
    link.listener.shutdown(socket.SHUT_RDWR)
    link.listener.close()
    link.set("down")


@pytest.fixture
def proxy(endpoint, link, monkeypatch):
    """In place of the link."""
    with Proxy(endpoint) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.address)
        monkeypatch.setitem(support.ENVIRONMENT, "AWS_ENDPOINT_URL", proxy.address)
        yield proxy
        proxy.shutdown()


@pytest.fixture
def quick_rounds(monkeypatch):
    monkeypatch.setattr(uploader, "_PAUSE_SECONDS", 0.05)
    monkeypatch.setattr(uploader, "_LONGEST_PAUSE_SECONDS", 0.2)
    monkeypatch.setattr(uploader, "_OPENING_SECONDS", 0)


@pytest.fixture
def address():
    return f"s3://trials/{uuid.uuid4().hex}/run é+1"


@pytest.fixture
def staging_folders(tmp_path):
    return lambda: list(tmp_path.glob("staging_folders/*/spool.json"))
