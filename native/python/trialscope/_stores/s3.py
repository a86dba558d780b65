"""The objects under an s3:// address, through boto3, which finds the credentials and the endpoint."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import IO, Any

from trialscope._native import ROSTER
from trialscope._stores.archive import has_archive_name, open_archive
from trialscope._stores.base import CHUNK_SIZE, NoListing, Part, Store, inside, missing
from trialscope._stores.content_range import start_of_body
from trialscope._stores.ranged_file import ranged_file, replaced
from trialscope._stores.s3_client import CONNECTIONS, Result, S3Client
from trialscope._stores.writable import WritableStore
from trialscope.exceptions import StoreRefused, StoreUnavailable

# isort: split
# After s3_client, which explains their absence.
from boto3.s3.transfer import TransferConfig
from botocore import exceptions as faults

# No pool of threads takes work once the interpreter is exiting, which is when many recordings are closed.
_TRANSFERS = TransferConfig(
    use_threads=False,
    multipart_threshold=64 << 20,
    multipart_chunksize=64 << 20,
    preferred_transfer_client="classic",
)
# One request copies up to 5 GiB, and not every server can copy in parts.
_COPIES = TransferConfig(use_threads=False, multipart_threshold=5 << 30, multipart_chunksize=1 << 30)
_PASSING_FAULTS = ("RequestTimeout", "ConditionalRequestConflict", "BadDigest", "408", "429")
# The answer to a HEAD has only a status for its code.
_EXPIRED = ("ExpiredToken", "TokenRefreshRequired", "400")
_DENIED = ("AccessDenied", "403")
_CHECK_ACCESS = (
    "Check the address, and the credentials (AWS_PROFILE, or AWS_ACCESS_KEY_ID) and what they allow."
)
_CHECK_NETWORK = "Check the network, and AWS_ENDPOINT_URL."


class _PastTheEnd(Exception):
    pass


class _Denied(StoreRefused):
    pass


class _NotImplemented(StoreRefused):
    pass


class S3Store(WritableStore):
    concurrency = CONNECTIONS

    def __init__(self, address: str, is_hasty: bool = False, records: bool = False) -> None:
        """A hasty one tries each request once, for a few seconds.

        Unless it `records`, it does without credentials if there are none, and without listings.
        """
        self.name = address
        self._bucket, _, folder = address.removeprefix("s3://").partition("/")
        self._prefix = f"{folder}/" if folder else ""
        self._client = S3Client(address, self._bucket, is_hasty, needs_keys=records)
        self._must_list = records

    def names(self, folder: str) -> list[str]:
        try:
            names = list(self.each_under(folder, Delimiter="/"))
        except _Denied:
            if self._is_unlisted_trial():
                raise NoListing("the bucket gives no listing of this folder. Allow s3:ListBucket.") from None
            raise
        if not names:
            raise missing()
        return names

    def each_under(self, folder: str, **options: object) -> Iterator[str]:
        prefix = self._prefix + inside(folder)
        wanted = {"Bucket": self._bucket, "Prefix": prefix, **options}
        while True:
            page = self._ask(lambda client: client.list_objects_v2(**wanted))
            self._must_list = True
            keys = [each["Key"] for each in page.get("Contents", ())]
            keys += [each["Prefix"] for each in page.get("CommonPrefixes", ())]
            yield from (key.removeprefix(prefix) for key in keys if key != prefix)
            if not page.get("IsTruncated"):
                return
            wanted["ContinuationToken"] = page["NextContinuationToken"]

    def size(self, path: str) -> int:
        return int(self._fetch("head_object", path)["ContentLength"])

    def part(self, path: str, offset: int = 0, size: int | None = None) -> Part:
        if size == 0:
            return Part(self.size(path), [])
        last = "" if size is None else offset + size - 1
        wanted = {} if offset == 0 and size is None else {"Range": f"bytes={offset}-{last}"}
        try:
            reply = self._fetch("get_object", path, **wanted)
        except _PastTheEnd:
            return Part(min(offset, self.size(path)), [])
        status, stated = reply["ResponseMetadata"]["HTTPStatusCode"], reply.get("ContentRange")
        body_size = reply.get("ContentLength")
        start = start_of_body(f"{self.name}/{path}", status, stated, body_size, offset, size)
        total = (stated or "").rpartition("/")[2]
        is_whole = status == 200 and stated is None and body_size is not None
        file_size = int(total) if total.isdecimal() else body_size if is_whole else self.size(path)
        return Part(file_size, self._chunks(reply["Body"], offset - start, size))

    def metadata(self, path: str) -> dict[str, str] | None:
        with contextlib.suppress(FileNotFoundError):
            return {name.lower(): text for name, text in self._fetch("head_object", path)["Metadata"].items()}
        return None

    def put(
        self, path: str, content: bytes, metadata: dict[str, str] | None = None, is_new: bool = False
    ) -> None:
        wanted = {**self._place(path), "Body": content, "Metadata": metadata or {}}
        if is_new:
            with contextlib.suppress(_NotImplemented):  # by older stores
                self._ask(lambda client: client.put_object(**wanted, IfNoneMatch="*"))
                return
            if self.has(path):
                raise FileExistsError
        self._ask(lambda client: client.put_object(**wanted))

    def upload(self, path: str, file: IO[bytes], on_progress: Callable[[int], None]) -> None:
        def send(client: Any) -> None:
            with open(
                file.fileno(), "rb", closefd=False
            ) as content:  # boto3 closes it, and may need it again
                content.seek(0)
                client.upload_fileobj(content, **self._place(path), Config=_TRANSFERS, Callback=on_progress)

        self._ask(send)

    def copy(self, origin: str, path: str) -> None:
        self._ask(lambda client: client.copy(self._place(origin), **self._place(path), Config=_COPIES))

    def delete(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._ask(lambda client: client.delete_object(**self._place(path)))

    def _place(self, path: str) -> dict[str, str]:
        if not inside(path):
            raise missing()
        return {"Bucket": self._bucket, "Key": self._prefix + path}

    def _fetch(self, operation: str, path: str, **options: str) -> Any:
        try:
            return self._ask(lambda client: getattr(client, operation)(**self._place(path), **options))
        except _Denied:  # which is all that S3 says of a missing file, to those who may not list
            if path != ROSTER and self._is_unlisted_trial():
                raise missing() from None
            raise

    def _is_unlisted_trial(self) -> bool:
        """It is asked each time, so that access that is withdrawn does not pass for files that have gone."""
        with contextlib.suppress(_Denied):
            return not self._must_list and self.has(ROSTER)
        return False

    def _chunks(self, body: Any, skipped: int, size: int | None) -> Iterator[bytes]:
        left = math.inf if size is None else size
        with self._explaining(), contextlib.closing(body):
            for chunk in body.iter_chunks(CHUNK_SIZE):
                if left == 0:
                    return
                if kept := chunk[skipped:][: int(min(left, CHUNK_SIZE))]:
                    yield kept
                skipped, left = max(0, skipped - len(chunk)), left - len(kept)

    def _ask(self, request: Callable[[Any], Result]) -> Result:
        with self._explaining():
            return self._client.ask(request)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except faults.ClientError as error:
            raise self._explain(error.response) from None
        except (faults.NoCredentialsError, faults.ProfileNotFound, faults.ParamValidationError) as error:
            raise StoreRefused(f"{self.name}: {' '.join(str(error).split())}. {_CHECK_ACCESS}") from None
        except faults.BotoCoreError as error:
            if type(error) in (faults.HTTPClientError, faults.CredentialRetrievalError):  # may quote a secret
                cause = f"no request can be made ({type(error).__name__})"
                raise StoreUnavailable(f"{self.name}: {cause}. {_CHECK_ACCESS}") from None
            raise StoreUnavailable(f"{self.name}: S3 cannot be reached ({error}). {_CHECK_NETWORK}") from None
        except RuntimeError as error:
            if "still expired" not in str(error):  # botocore has no class for it
                raise
            raise StoreUnavailable(f"{self.name}: the credentials have expired. Renew them.") from None

    def _explain(self, response: dict[str, Any]) -> Exception:
        code, message = (response["Error"].get(key, "") for key in ("Code", "Message"))
        status = response["ResponseMetadata"]["HTTPStatusCode"]
        if code in ("NoSuchKey", "404"):
            return missing()
        if status == 412:
            return FileExistsError()
        if status == 416:
            return _PastTheEnd()
        if status == 501 or code == "NotImplemented":
            return _NotImplemented(f"{self.name}: the store cannot do what is needed ({code}: {message}).")
        if status >= 500 or code in _PASSING_FAULTS:
            return StoreUnavailable(f"{self.name}: S3 has failed ({code}: {message}). Try again later.")
        refusal = f"{self.name}: S3 refuses ({code}: {message})"
        if code in _EXPIRED:
            return StoreUnavailable(f"{refusal}. If the credentials have expired, renew them.")
        whom = ", and no credentials were found" if self._client.is_anonymous else ""
        return (_Denied if code in _DENIED else StoreRefused)(f"{refusal}{whom}. {_CHECK_ACCESS}")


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
