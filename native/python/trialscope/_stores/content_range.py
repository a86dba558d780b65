"""Which bytes an answer holds. A server or a proxy may send others than those that were asked for.

wasm/src/sources/content-range.ts does the same.
"""

import math
import re

from trialscope.exceptions import StoreRefused

_FORM = re.compile(r"bytes[ =]([0-9]{1,18})-([0-9]{1,18})/([0-9]{1,18}|\*)", re.IGNORECASE)


def start_of_body(
    name: str, status: int, content_range: str | None, body_size: int | None, offset: int, size: int | None
) -> int:
    """Its offset in the file. Raises unless it has all of the range that the file has."""
    wanted_end = math.inf if size is None else offset + size
    if content_range is None:
        if status != 206:
            return 0
        if body_size is None or offset + body_size <= wanted_end:
            return offset
    elif found := _FORM.fullmatch(content_range.strip()):
        start, end = int(found[1]), int(found[2]) + 1
        file_size = end if found[3] == "*" else int(found[3])
        if start <= offset and end >= min(wanted_end, file_size) and body_size in (None, end - start):
            return start
    length = "" if body_size is None else f" in {body_size} bytes"
    last = "" if size is None else offset + size - 1
    raise StoreRefused(
        f"{name}: the server was asked for bytes {offset}-{last}, and sent "
        f"{content_range or 'an unnamed range'}{length}. Check it and any proxy before it, or copy the trial."
    )
