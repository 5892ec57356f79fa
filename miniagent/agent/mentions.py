"""`@PATH`, `@PATH:FIRST-LAST` and `@FOLDER/` in what the user says."""

import os
import re
from pathlib import Path
from typing import NamedTuple

MAX_MENTIONS = 200
IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp")

# Not after a letter, as in an address. A terminal puts a backslash before each space of a dropped file.
_MENTION = re.compile(
    r"""(?<![A-Za-z0-9_@])@(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\.|[^ \t\r\n:#"`\\])+))"""
    r"(?:(?::|#L?)(\d{1,9})(?:[-–]L?(\d{1,9}))?)?"
)
_PUNCTUATION = re.compile(r"[^\w/]|(?<=[A-Za-z0-9/])[^\x00-\x7f]")
_LIKE_A_PATH = re.compile(r"[\w./~-]+/|[\w./~-]*\w\.[a-z]{1,4}")


class Mention(NamedTuple):
    name: str
    lines: tuple[int, int] | None = None  # the first and the last

    def __str__(self) -> str:
        return f"{self.name}:{self.lines[0]}-{self.lines[1]}" if self.lines else self.name

    def path(self, root: Path) -> Path:
        return root / os.path.expanduser(self.name)

    @property
    def is_image(self) -> bool:
        return self.name.lower().endswith(IMAGE_ENDINGS)


def mention_of(name: str) -> str:
    return f"@{name}" if re.fullmatch(r"[\w./~-]+", name) else f'@"{name}"'


def mentions_in(text: str, root: Path) -> list[Mention]:
    """Those that exist, and those that look like a path. `@property` and `@types/node` are neither."""
    found = []
    for double, single, bare, first, last in _MENTION.findall(text)[:MAX_MENTIONS]:
        word = re.sub(r"\\(.)", r"\1", bare[:1000])
        # The sentence may go on with no space, as in `@a.py, and`, so the longest name that exists counts.
        ends = [len(word), *reversed([mark.start() for mark in _PUNCTUATION.finditer(word)])]
        names = [double or single] if not bare else [word[:end] for end in ends if _may_end_at(word, end)]
        name = next((name for name in names if os.path.exists(Mention(name).path(root))), None)
        word = word.rstrip(".,;!?)")
        is_in_a_folder = "/" in word and os.path.isdir(root / word.partition("/")[0])
        if name is None and (not bare or first or is_in_a_folder or _LIKE_A_PATH.fullmatch(word)):
            name = double or single or word
        if name:
            numbers = sorted(max(1, int(number)) for number in (first, last or first) if number)
            found.append(Mention(os.path.normpath(name), (numbers[0], numbers[1]) if numbers else None))
    return list(dict.fromkeys(found))


def _may_end_at(word: str, end: int) -> bool:
    """Not inside a name: `@pytest.fixture` does not mean the folder `pytest`."""
    return end > 0 and not re.match(r"[.~-]+[A-Za-z0-9_/]", word[end:])
