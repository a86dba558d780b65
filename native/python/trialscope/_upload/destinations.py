"""The stores that a staging folder can be published to."""

from trialscope._stores.writable import WritableStore


def open_destination(address: str, is_hasty: bool = False) -> WritableStore:
    """A hasty one tries each request once, for a few seconds, so that the training thread may use it."""
    from trialscope._stores.s3 import S3Store  # it imports boto3

    return S3Store(address, is_hasty, records=True)
