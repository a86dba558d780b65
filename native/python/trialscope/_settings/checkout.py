"""The git commit that the script runs from, and whether its files have changed since."""

import os
import re
import select
import subprocess
import sys
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path
from subprocess import DEVNULL

# It takes no lock that the user's own git would meet, and starts no daemon. The shell ends at once, so the
# program has no child that its own os.wait could get. A dot ends the list of changed files.
# It runs no filter, such as LFS's: where it needs one it gives no answer.
_STATUS = r"""(
    set -f; IFS='
'
    for name in $(git config --name-only --get-regexp '^filter\.'); do
        set -- "$@" -c "${name%.*}.clean=" -c "${name%.*}.process=" -c "${name%.*}.required=true"
    done
    git --no-optional-locks -c core.fsmonitor= "$@" status --porcelain -uno --no-renames && echo .
) &"""
_OF_ANOTHER_TREE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # as in one of git's hooks


def _commit_at(root: Path) -> str | None:
    """From the files, so that it is known at once, and also in a container that has no git."""
    folder = root / ".git"
    if folder.is_file():  # a worktree or a submodule
        folder = root / folder.read_text().removeprefix("gitdir:").strip()
    head = (folder / "HEAD").read_text().strip()
    if (folder / "commondir").exists():
        folder /= (folder / "commondir").read_text().strip()
    if head.startswith("ref: "):
        branch = head.removeprefix("ref: ")
        if (folder / branch).exists():
            head = (folder / branch).read_text().strip()
        else:
            head = (folder / "packed-refs").read_text().partition(f" {branch}\n")[0].rpartition("\n")[2]
    return head if re.fullmatch("[0-9a-f]{40,64}", head) else None


class Checkout:
    """git takes seconds in a large tree, so it runs beside the training."""

    def __init__(self, start: Path) -> None:
        self.facts: dict[str, str] = {}
        self._answer: int | None = None  # a pipe
        with suppress(OSError, ValueError):
            root = next((each for each in (start, *start.parents) if (each / ".git").exists()), None)
            if root is not None and (commit := _commit_at(root)) is not None:
                self.facts["commit"] = commit
                self._ask_git(root)

    @property
    def is_pending(self) -> bool:
        return self._answer is not None

    def look(self, last_wait: float | None = None) -> None:
        """With `last_wait`, it gives git so many seconds more, and then gives up."""
        if self._answer is None:
            return
        poll = select.poll()
        poll.register(self._answer, select.POLLIN)
        has_answer = bool(poll.poll(1000 * (last_wait or 0)))
        if has_answer and (first := os.read(self._answer, 1)):
            self.facts["dirty"] = "false" if first == b"." else "true"
        if has_answer or last_wait is not None:
            self._answer = None
            self._close_pipe()

    def _ask_git(self, root: Path) -> None:
        self._answer, output = os.pipe()
        self._close_pipe = weakref.finalize(self, os.close, self._answer)
        self._close_pipe.atexit = False  # a run may be closed later than that
        variables = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_TREE}
        try:
            subprocess.call(
                _STATUS, shell=True, cwd=root, env=variables, stdin=DEVNULL, stdout=output, stderr=DEVNULL
            )
        finally:
            os.close(output)


@cache
def _checkout_of(start: Path, _process: int) -> Checkout:
    return Checkout(start)


def find_checkout() -> Checkout:
    """A script's code is loaded once, so its runs share the answer. A notebook's may change between them."""
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    if script is None:
        return Checkout(Path.cwd())
    folder = Path(os.path.realpath(script)).parent
    is_installed = "site-packages" in folder.parts or "dist-packages" in folder.parts
    return _checkout_of(Path.cwd() if is_installed else folder, os.getpid())
