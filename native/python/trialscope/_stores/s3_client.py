"""A boto3 client that suits other stores than AWS's, and lasts longer than its keys."""

import base64
import functools
import hashlib
import math
import os
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from trialscope._stores.base import CHUNK_SIZE
from trialscope.exceptions import SMDebugRuntimeError, StoreRefused

try:
    import boto3
    import botocore.session
    from botocore.config import Config
    from botocore.exceptions import ClientError, NoCredentialsError
except ImportError:
    raise SMDebugRuntimeError('An s3:// address needs boto3. Run "pip install boto3".') from None

Result = TypeVar("Result")

CONNECTIONS = 16
_SHARED_SETTINGS = Config(max_pool_connections=CONNECTIONS, connect_timeout=10)
_PATIENT = _SHARED_SETTINGS.merge(Config(retries={"mode": "standard"}))
_HASTY = _SHARED_SETTINGS.merge(Config(connect_timeout=3, read_timeout=3, retries={"total_max_attempts": 1}))
# GCS, R2 and older MinIO and Ceph reject the checksums that boto3 has added since 1.36.
_NO_NEW_CHECKSUMS = (
    Config(request_checksum_calculation="when_required", response_checksum_validation="when_required")
    if "request_checksum_calculation" in Config.OPTION_DEFAULTS
    else Config()
)
_DIRECTORY_BUCKET_SUFFIX = "--x-s3"  # AWS's one kind that has only the new checksums
_STATUSES_OF_BAD_KEYS = (400, 401, 403)
_SLOW_SEARCH_SECONDS = 0.5
_PAUSE_PER_SEARCH = 100


@functools.cache
def _models() -> Any:
    """Reading botocore's description of S3 is most of the cost of a client."""
    return botocore.session.get_session().get_component("data_loader")


def _add_md5(params: dict[str, Any], **_: object) -> None:
    """So that the store refuses a body that has changed on its way."""
    body, md5 = params["body"], hashlib.md5(usedforsecurity=False)
    if isinstance(body, bytes):
        md5.update(body)
    else:
        start = body.tell()
        while chunk := body.read(CHUNK_SIZE):
            md5.update(chunk)
        body.seek(start)
    params["headers"]["Content-MD5"] = base64.b64encode(md5.digest()).decode()


class _Connection(NamedTuple):
    client: Any
    keys: object  # with which it began; None if it signs nothing


class S3Client:
    # A search that finds no keys has waited for a metadata service, so readers share its outcome.
    _next_search = -math.inf

    def __init__(self, address: str, bucket: str, is_hasty: bool, needs_keys: bool) -> None:
        self._address, self._needs_keys = address, needs_keys
        self._settings = _HASTY if is_hasty else _PATIENT
        self._uses_md5 = not bucket.endswith(_DIRECTORY_BUCKET_SUFFIX)
        self._connections: dict[int, _Connection] = {}  # by process, since a forked child must not share one
        self._lock = threading.Lock()

    @property
    def is_anonymous(self) -> bool:
        connection = self._connections.get(os.getpid())
        return connection is not None and connection.keys is None

    def ask(self, request: Callable[[Any], Result]) -> Result:
        """boto3 reads a credentials file once. If the keys are refused, this looks for newer ones."""
        connection = self._connections.get(os.getpid()) or self._connect(None)
        try:
            return request(connection.client)
        except ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status not in _STATUSES_OF_BAD_KEYS or (renewed := self._connect(connection)) is connection:
                raise
        return request(renewed.client)

    def _connect(self, refused: _Connection | None) -> _Connection:
        with self._lock:
            current = self._connections.get(os.getpid())
            if current is not None and current is not refused:
                return current
            session = botocore.session.get_session()
            session.register_component("data_loader", _models())
            keys = self._find_keys(session)
            if current is None or keys not in (None, current.keys):
                current = self._connections[os.getpid()] = _Connection(self._new_client(session, keys), keys)
            return current

    def _find_keys(self, session: Any) -> object:
        start = time.monotonic()
        if start < S3Client._next_search and not self._needs_keys:
            session.get_component("credential_provider").remove("iam-role")
        if (credentials := session.get_credentials()) is not None:
            return credentials.get_frozen_credentials()
        if (spent := time.monotonic() - start) > _SLOW_SEARCH_SECONDS:
            S3Client._next_search = start + _PAUSE_PER_SEARCH * spent
        if self._needs_keys:
            raise NoCredentialsError
        return None

    def _new_client(self, session: Any, keys: object) -> Any:
        settings = self._settings.merge(_NO_NEW_CHECKSUMS) if self._uses_md5 else self._settings
        if keys is None:
            settings = settings.merge(Config(signature_version=botocore.UNSIGNED))
        try:
            client = boto3.Session(botocore_session=session).client("s3", config=settings)
        except ValueError as error:  # an endpoint that is no URL
            raise StoreRefused(f"{self._address}: {error}. Check AWS_ENDPOINT_URL.") from None
        for operation in ("PutObject", "UploadPart") if self._uses_md5 else ():
            client.meta.events.register(f"before-call.s3.{operation}", _add_md5)
        return client
