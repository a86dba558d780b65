"""The manual's Python samples. Each test unpacks all of a page's, so that a new one cannot go unrun."""

import re

from support import ROOT


def samples(page):
    return re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / page).read_text())


def run(sample, **given):
    """Gives the names that it leaves. `given` are those that the page takes the reader to have."""
    exec(sample, given)
    return given
