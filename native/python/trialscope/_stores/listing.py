"""Folder listings as web servers give them: a page of links, or nginx's JSON."""

import contextlib
import html
import json
import re
from urllib.parse import unquote, urljoin, urlsplit

_TITLE = re.compile(r"<title>[^<]*(index of|listing|files within)", re.IGNORECASE)
_LINK = re.compile(r"""<a\s[^<>]*?href\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""", re.IGNORECASE)
_NAME = re.compile(r"[^/\0]+/?")


def _path_from(folder: str, link: str) -> str:
    """Empty if it leads out of the folder. Servers differ in what they escape, so this compares text."""
    with contextlib.suppress(ValueError):
        parent, target = (
            unquote(urlsplit(each)._replace(query="", fragment="").geturl())
            for each in (folder, urljoin(folder, html.unescape(link)))
        )
        if target.startswith(parent):
            return target.removeprefix(parent)
    return ""


def parse_listing(text: str, folder: str) -> list[str] | None:
    """`folder` is the listing's URL. None for a page that is no listing, such as a login form."""
    if text.lstrip().startswith("["):
        with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
            return [each["name"] + ("/" if each["type"] == "directory" else "") for each in json.loads(text)]
        return None
    paths = (_path_from(folder, "".join(link)) for link in _LINK.findall(text))
    names = list(dict.fromkeys(filter(_NAME.fullmatch, paths)))
    return names if names or _TITLE.search(text) else None
