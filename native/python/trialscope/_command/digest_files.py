"""What keeps a digest safe while the command writes it."""

import errno
import fcntl
import os


def lock_folder(path: str) -> bool:
    """Until the process ends. False only if another has it: opening the trial explains other faults."""
    try:
        fcntl.flock(os.open(path, os.O_RDONLY | os.O_DIRECTORY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.EPERM, errno.ENOTSUP):  # some file systems cannot
            raise
    finally:
        os.close(descriptor)


def rename_durably(source: str, target: str) -> None:
    _sync(source)
    os.replace(source, target)
    _sync(os.path.dirname(target))
