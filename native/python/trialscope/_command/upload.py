"""trialscope upload"""

from trialscope._messages import printable, tell
from trialscope._upload.staging import left_over, staging_root
from trialscope._upload.uploader import oldest_first, upload_left_over
from trialscope.exceptions import SMDebugError


def upload() -> int:
    """Gives the exit status."""
    status, count = 0, 0
    for staging in oldest_first(left_over()):
        count += 1
        try:
            upload_left_over(staging)
            print(
                printable(
                    f"Uploaded the rest of {staging.destination.worker} to {staging.destination.address}."
                )
            )
        except SMDebugError as error:
            tell(str(error))
            status = 2
    if count == 0:
        print(printable(f"Nothing is left over in {staging_root()}."))
    return status
