"""What keeps a digest safe while the command writes it."""

import errno
import fcntl
import os

# How each kind is opened, which NFS requires to match, and locked.
_LOCKS = {
    "folder": (os.O_RDONLY | os.O_DIRECTORY, fcntl.LOCK_EX),
    "file": (os.O_RDWR | os.O_CREAT, fcntl.LOCK_EX),
    "sharedFile": (os.O_RDONLY, fcntl.LOCK_SH),
}


def lock(path: str, kind: str) -> bool:
    """Until the process ends. False only if another has it: opening the trial explains other faults."""
    flags, operation = _LOCKS[kind]
    try:
        fcntl.flock(os.open(path, flags, 0o666), operation | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


def whereabouts() -> object:
    import socket

    space = os.stat("/proc/self/ns/pid").st_ino if os.path.exists("/proc/self/ns/pid") else 0
    return {"host": socket.gethostname(), "user": os.getuid(), "processSpace": space}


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
