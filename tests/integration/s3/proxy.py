"""A proxy on loopback that notes each request to the server, and may change it or its answer."""

import contextlib
import http.client
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

_SIGNER = S3SigV4Auth(Credentials("trialscope", "trialscope-secret"), "s3", "us-east-1")
_NOT_PASSED_ON = (
    "authorization",
    "connection",
    "expect",
    "host",
    "transfer-encoding",
    "x-amz-security-token",
)


class Request(NamedTuple):
    method: str
    path: str
    headers: dict  # in lower case
    body: bytes

    @property
    def key(self):
        found = re.search(r"Credential=([^/]+)", self.headers.get("authorization", ""))
        return found and found[1]


def refusal(status, code):
    return status, {}, f"<Error><Code>{code}</Code><Message>No</Message></Error>".encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(
            self.command, self.path, headers, self.rfile.read(int(headers.get("content-length", 0)))
        )
        self.server.seen.append((request.method, request.path, len(request.body)))
        status, headers, body = self.server.answer(request)
        self.send_response_only(status)
        is_head = self.command == "HEAD"
        size = headers.get("content-length", 0) if is_head else len(body)
        for name, value in (headers | {"content-length": size}).items():
            if name not in _NOT_PASSED_ON:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if is_head else body)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET


class Proxy(ThreadingHTTPServer):
    """Set `answer` to a function of a Request that gives a status, headers and a body, as `forward` does."""

    request_queue_size = 64

    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address, self._endpoint = f"http://127.0.0.1:{self.server_port}", endpoint
        self.answer, self.seen = self.forward, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def forward(self, request):
        """With the server's own keys, whichever the request had."""
        headers = {name: value for name, value in request.headers.items() if name not in _NOT_PASSED_ON}
        _SIGNER.add_auth(
            signed := AWSRequest(request.method, self._endpoint + request.path, headers, request.body)
        )
        with contextlib.closing(http.client.HTTPConnection(self._endpoint.removeprefix("http://"))) as server:
            server.request(request.method, request.path, request.body, dict(signed.headers))
            reply = server.getresponse()
            return reply.status, {name.lower(): value for name, value in reply.getheaders()}, reply.read()

    def bytes_put(self):
        return sum(size for method, _, size in self.seen if method == "PUT")

    def handle_error(self, *_):
        """A client may hang up on what it does not need."""
