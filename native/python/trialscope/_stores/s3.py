"""The objects under an s3:// address, through boto3, which finds the credentials and the endpoint."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from typing import IO, Any

from trialscope._stores.archive import has_archive_name, open_archive
from trialscope._stores.base import CHUNK_SIZE, Part, Store, inside, missing
from trialscope._stores.ranged_file import ranged_file, replaced
from trialscope._stores.writable import WritableStore
from trialscope.exceptions import SMDebugRuntimeError, StoreRefused, StoreUnavailable

try:
    import boto3
    from boto3.s3.transfer import TransferConfig
    from botocore import exceptions as faults
    from botocore.config import Config
except ImportError:
    raise SMDebugRuntimeError('An s3:// address needs boto3. Run "pip install boto3".') from None

_CONNECTIONS = 16
_SHARED_SETTINGS = Config(max_pool_connections=_CONNECTIONS, connect_timeout=10)
_PATIENT = _SHARED_SETTINGS.merge(Config(retries={"mode": "standard"}))
_HASTY = _SHARED_SETTINGS.merge(Config(connect_timeout=3, read_timeout=3, retries={"total_max_attempts": 1}))
# No pool of threads takes work once the interpreter is exiting, which is when many recordings are closed.
_TRANSFERS = TransferConfig(
    use_threads=False,
    multipart_threshold=64 << 20,
    multipart_chunksize=64 << 20,
    preferred_transfer_client="classic",
)
# One request copies up to 5 GiB, and not every server can copy in parts.
_COPIES = TransferConfig(use_threads=False, multipart_threshold=5 << 30, multipart_chunksize=1 << 30)
_PASSING_FAULTS = ("RequestTimeout", "ConditionalRequestConflict", "408", "429")
_CHECK_ACCESS = (
    "Check the address, and the credentials (AWS_PROFILE, or AWS_ACCESS_KEY_ID) and what they allow."
)
_CHECK_NETWORK = "Check the network, and AWS_ENDPOINT_URL."


class _PastTheEnd(Exception):
    pass


class S3Store(WritableStore):
    concurrency = _CONNECTIONS

    def __init__(self, address: str, is_hasty: bool = False) -> None:
        """A hasty one tries each request once, for a few seconds."""
        self.name = address
        self._bucket, _, folder = address.removeprefix("s3://").partition("/")
        self._prefix = f"{folder}/" if folder else ""
        self._settings = _HASTY if is_hasty else _PATIENT
        self._clients: dict[int, Any] = {}  # by process, since a forked child must not share connections
        self._lock = threading.Lock()

    def names(self, folder: str) -> list[str]:
        if not (names := list(self.each_under(folder, Delimiter="/"))):
            raise missing()
        return names

    def each_under(self, folder: str, **options: object) -> Iterator[str]:
        prefix = self._prefix + inside(folder)
        with self._requests() as client:
            for page in client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=prefix, **options
            ):
                keys = [each["Key"] for each in page.get("Contents", ())]
                keys += [each["Prefix"] for each in page.get("CommonPrefixes", ())]
                yield from (key.removeprefix(prefix) for key in keys if key != prefix)

    def size(self, path: str) -> int:
        with self._requests() as client:
            return int(client.head_object(**self._place(path))["ContentLength"])

    def part(self, path: str, offset: int = 0, size: int | None = None) -> Part:
        last = "" if size is None else offset + size - 1
        wanted = {} if offset == 0 and size is None else {"Range": f"bytes={offset}-{last}"}
        with contextlib.suppress(_PastTheEnd), self._requests() as client:
            if size != 0:
                reply = client.get_object(**self._place(path), **wanted)
                file_size = reply.get("ContentRange", "").rpartition("/")[2] or reply["ContentLength"]
                return Part(int(file_size), self._chunks(reply["Body"]))
        return Part(min(offset, self.size(path)) if size != 0 else self.size(path), [])

    def metadata(self, path: str) -> dict[str, str] | None:
        with contextlib.suppress(FileNotFoundError), self._requests() as client:
            return {
                name.lower(): text
                for name, text in client.head_object(**self._place(path))["Metadata"].items()
            }
        return None

    def put(
        self, path: str, content: bytes, metadata: dict[str, str] | None = None, is_new: bool = False
    ) -> None:
        condition = {"IfNoneMatch": "*"} if is_new else {}
        with self._requests() as client:
            client.put_object(**self._place(path), Body=content, Metadata=metadata or {}, **condition)

    def upload(self, path: str, file: IO[bytes], on_progress: Callable[[int], None]) -> None:
        with self._requests() as client:
            client.upload_fileobj(file, **self._place(path), Config=_TRANSFERS, Callback=on_progress)

    def copy(self, origin: str, path: str) -> None:
        with self._requests() as client:
            client.copy(self._place(origin), **self._place(path), Config=_COPIES)

    def delete(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError), self._requests() as client:
            client.delete_object(**self._place(path))

    def _place(self, path: str) -> dict[str, str]:
        if not inside(path):
            raise missing()
        return {"Bucket": self._bucket, "Key": self._prefix + path}

    def _chunks(self, body: Any) -> Iterator[bytes]:
        with self._requests(), contextlib.closing(body):
            yield from body.iter_chunks(CHUNK_SIZE)

    def _client(self) -> Any:
        if os.getpid() not in self._clients:
            with self._lock:
                if os.getpid() not in self._clients:
                    try:
                        self._clients[os.getpid()] = boto3.Session().client("s3", config=self._settings)
                    except ValueError as error:  # an endpoint that is no URL
                        raise StoreRefused(f"{self.name}: {error}. Check AWS_ENDPOINT_URL.") from None
        return self._clients[os.getpid()]

    @contextlib.contextmanager
    def _requests(self) -> Iterator[Any]:
        try:
            yield self._client()
        except faults.ClientError as error:
            raise self._explain(error.response) from None
        except (faults.NoCredentialsError, faults.ProfileNotFound, faults.ParamValidationError) as error:
            raise StoreRefused(f"{self.name}: {' '.join(str(error).split())}. {_CHECK_ACCESS}") from None
        except faults.BotoCoreError as error:
            if type(error) in (faults.HTTPClientError, faults.CredentialRetrievalError):  # may quote a secret
                cause = f"no request can be made ({type(error).__name__})"
                raise StoreUnavailable(f"{self.name}: {cause}. {_CHECK_ACCESS}") from None
            raise StoreUnavailable(f"{self.name}: S3 cannot be reached ({error}). {_CHECK_NETWORK}") from None

    def _explain(self, response: dict[str, Any]) -> Exception:
        code, message = (response["Error"].get(key, "") for key in ("Code", "Message"))
        status = response["ResponseMetadata"]["HTTPStatusCode"]
        if code in ("NoSuchKey", "404"):
            return missing()
        if status == 412:
            return FileExistsError()
        if status == 416:
            return _PastTheEnd()
        if status >= 500 or code in _PASSING_FAULTS:
            return StoreUnavailable(f"{self.name}: S3 has failed ({code}: {message}). Try again later.")
        return StoreRefused(f"{self.name}: S3 refuses ({code}: {message}). {_CHECK_ACCESS}")


def open_address(address: str) -> Store:
    """An archive, if there is an object of such a name; and otherwise a folder."""
    folder, _, key = address.removeprefix("s3://").rpartition("/")
    if not (folder and has_archive_name(key) and (store := S3Store(f"s3://{folder}")).has(key)):
        return S3Store(address)
    file_size = store.size(key)

    def read_range(offset: int, size: int) -> bytes:
        if (part := store.part(key, offset, size)).file_size != file_size:
            raise replaced(address)
        return b"".join(part.chunks)

    return open_archive(address, lambda: ranged_file(key, file_size, read_range))
