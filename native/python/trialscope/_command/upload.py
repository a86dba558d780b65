"""trialscope upload"""

from trialscope._messages import printable, tell
from trialscope._upload.staging import StagingFolder, staged, staging_root
from trialscope._upload.uploader import oldest_first, upload_left_over
from trialscope.exceptions import SMDebugError


def _send(staging: StagingFolder) -> str:
    address, worker = staging.destination[:2]
    if staging.job.state == "alive":
        return f"{worker} of {address} is still being recorded, by {staging.job}."
    if not staging.adopt(waits=False):
        return f"{worker} of {address} is being sent by another process, or its job has just woken."
    upload_left_over(staging)
    told = f"Uploaded the rest of {worker} to {staging.destination.address}."
    if staging.job.state != "silent" or not staging.folder.exists():
        return told
    kept = f"Its {staging.job} may only be suspended, so {staging.folder} is kept."
    return f"{told} {kept} Delete it if that job has ended."


def upload() -> int:
    """Gives the exit status."""
    status, folders = 0, oldest_first(staged())
    for staging in folders:
        try:
            print(printable(_send(staging)))
        except SMDebugError as error:
            tell(str(error))
            status = 2
    if not folders:
        print(printable(f"Nothing is left over in {staging_root()}."))
    return status
