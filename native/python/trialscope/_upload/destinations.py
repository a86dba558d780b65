"""The stores that a staging folder can be published to."""

from trialscope._paths import is_on_s3
from trialscope._stores.writable import WritableStore
from trialscope._upload.mounted import MountedStore


def open_destination(address: str, is_hasty: bool = False) -> WritableStore:
    """A hasty one tries each request once, for a few seconds, so that the training thread may use it."""
    if not is_on_s3(address):
        return MountedStore(address)
    from trialscope._stores.s3 import S3Store  # it imports boto3

    return S3Store(address, is_hasty, records=True)
