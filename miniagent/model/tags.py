"""Reading the tags around text that has no escapes, and so may hold the same tags itself."""

import re
from typing import NamedTuple

_OPENING_TAG = re.compile(r"""<([\w.-]+)((?:"[^"\n]*"|'[^'\n]*'|[^<>"'])*+)>""")
_ATTRIBUTE = re.compile(r"""(?<![\w.-])([\w.-]+)=(["'])(.*?)\2""")


class AmbiguousTags(Exception):
    """There is no telling where a text ends."""


class OpeningTag(NamedTuple):
    name: str
    attributes: dict[str, str]
    is_empty: bool  # it ends in `/>`
    rest: str


def opening_tag(text: str) -> OpeningTag | None:
    tag = _OPENING_TAG.match(text)
    if not tag:
        return None
    attributes = {key: value for key, _, value in _ATTRIBUTE.findall(tag[2])}
    return OpeningTag(tag[1], attributes, tag[2].endswith("/"), text[tag.end() :])


def split_at_closing(text: str, name: str) -> tuple[str, str] | None:
    """An element's text and what follows its closing tag. `text` starts after the opening tag."""
    closing = f"</{name}>"
    opening = rf"<{re.escape(name)}(?:>|=|\s[^<>]*+(?<!/)>)"
    depth = 1
    for tag in re.finditer(f"{re.escape(closing)}|{opening}", text):
        depth += -1 if tag[0] == closing else 1
        if depth == 0:
            return text[: tag.start()], text[tag.end() :]
    inside, closed, rest = text.partition(closing)
    if not closed:
        return None
    # An opening tag that is never closed may be a mention, unless it stands where a real one would.
    if re.search(rf"(?:^|>)[ \t]*{opening}", inside, re.MULTILINE):
        raise AmbiguousTags
    return inside, rest


def without_framing(value: str) -> str:
    """Less the line breaks that only set a value off from its tags."""
    if value.startswith("\r\n"):
        value = value.replace("\r\n", "\n")
    first, found, rest = value.partition("\n")
    if found and not first.strip():
        value = rest
    rest, found, last = value.rpartition("\n")
    return rest if found and not last.strip() else value
