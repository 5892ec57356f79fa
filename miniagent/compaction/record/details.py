"""Exact strings that are easy to misremember, ranked by the agent's use of them and by recency."""

import re
from dataclasses import dataclass

MOST = 3000
SCANNED = 20_000  # characters at each end of a message

_WORD = re.compile(r"[\w.~@:/#=%&?+-]{3,200}")
_NO_PATH = re.compile(r"[A-Za-z]*/[A-Za-z_]+|[0-9.]+/[0-9.]+")  # and/or, a closing tag, a fraction
_DETAIL = re.compile(
    r"""https?://[^\s]+[\w/]
    | \b[A-Za-z_][\w.-]*=[\w./:-]*\w                      # key=value
    | (?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?::\d+)?          # an address
    | (?<![\w.@~/-])[\w.@~-]*(?:/[\w.@+-]+)+(?<!\.)       # a path
    | (?<![\w.-])[\w.-]+\.(?:py|pyi|pyx|[jt]sx?|mjs|json|md|rst|txt|toml|ya?ml|cfg|ini|rs|go|[ch]|cc
        |[ch]pp|java|rb|exs?|sh|sql|html|css|csv|xml|lock|log|php|kt|swift|cs)\b
    | \b[A-Z]\w*(?:Error|Exception|Warning)\b
    | \b(?=[a-f]*[0-9])(?=[0-9]*[a-f])[0-9a-f]{7,40}\b    # a commit
    | \#\d{2,7}\b | \b[A-Z]{2,10}-\d{2,7}\b               # an issue
    """,
    re.VERBOSE,
)


def details_in(text: str) -> list[str]:
    if len(text) > 2 * SCANNED:
        text = f"{text[:SCANNED]}\n{text[-SCANNED:]}"
    words = (word for word in dict.fromkeys(_WORD.findall(text)) if not word.isalpha() or word[0].isupper())
    found = dict.fromkeys(_DETAIL.findall("\n".join(words)))
    return [detail for detail in found if not _NO_PATH.fullmatch(detail)]


@dataclass(slots=True)
class _Use:
    shown: float = 0  # how prominently results showed it
    shown_at: int = 0
    used: int = 0  # how often the agent or the user wrote it
    used_at: int = 0


class Details:
    def __init__(self) -> None:
        self._uses: dict[str, _Use] = {}

    def add(self, text: str, turn: int, *, written: bool) -> None:
        found = details_in(text)
        for detail in found:
            use = self._uses.setdefault(detail, _Use())
            if written:
                use.used, use.used_at = use.used + 1, turn
            else:
                use.shown, use.shown_at = min(1, use.shown + (len(found) + 3) ** -0.5), turn
        if len(self._uses) > MOST:
            self._uses = {detail: self._uses[detail] for detail in self.ranked(turn)[: MOST // 2]}

    def ranked(self, turn: int) -> list[str]:
        def worth(detail: str) -> float:
            use = self._uses[detail]
            chance = 3 * use.used / (turn - use.used_at + 8) + use.shown / (turn - use.shown_at + 4)
            return float(chance / (len(detail) + 8) ** 0.5)

        return sorted(self._uses, key=worth, reverse=True)
