"""What a test finds in a bucket."""

from trialscope import create_trial
from trialscope._stores.s3 import S3Store
from trialscope.exceptions import MissingCollectionFiles


def losses(address, worker=None, **options):
    try:
        trial = create_trial(address, **options)
    except MissingCollectionFiles:
        return []
    return trial.series("loss", worker=worker)["value"].tolist() if trial.has_tensor("loss") else []


def download(address, folder):
    store = S3Store(address)
    for path in store.each_under(""):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(store.read(path))
    return folder
