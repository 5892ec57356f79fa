"""What the scorer counts as a detail or a failure.

No strategy may import these: one that searched as its judge does would agree with itself.
Every repetition is bounded or anchored, so that a search stays linear on minified or binary output.
"""

import re
from collections.abc import Iterator

Detail = tuple[str, str]  # (type, value)

_SUFFIXES = (
    "py|pyi|pyx|js|jsx|mjs|ts|tsx|rs|go|c|h|cc|cpp|hpp|java|kt|swift|rb|ex|exs|php|cs|sh|sql|"
    "html|css|md|rst|txt|json|jsonl|toml|yaml|yml|cfg|ini|lock|xml|csv|log"
)
_URL = re.compile(r"https?://[^\s\"'`<>()\[\]{}\\|]{3,300}")
_DETAILS = {
    "path": re.compile(
        r"(?<![\w./~@-])(?:"
        r"[~.]{0,2}/?(?:[\w.@-]{1,80}/){1,20}[\w.-]{0,80}\w\.[A-Za-z]\w{0,7}"
        r"|[~.]{0,2}/(?:[\w.@-]{1,80}/){1,20}[\w-]{1,80}"
        rf"|\w[\w.-]{{1,80}}\.(?:{_SUFFIXES})"
        r")(?![\w(])",
        re.ASCII,
    ),
    "hash": re.compile(r"(?<![\w-])(?=[a-f]{0,39}\d)(?=\d{0,39}[a-f])[0-9a-f]{7,40}(?![\w-])"),
    "issue": re.compile(r"(?<![\w&])#[1-9]\d{1,5}\b(?!;)|\b(?:PR|GH|gh)-\d{1,6}\b"),
    "error": re.compile(r"\b[A-Z][A-Za-z]{1,60}(?:Error|Exception)\b"),
    "pair": re.compile(r"(?<![\w.])[A-Za-z_]\w{1,40}=[\w./:-]{0,79}\w(?![\w(\[])", re.ASCII),
    "address": re.compile(r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?!\.?\d)"),
}

_FAILURE = re.compile(
    r"(?:FAIL|ERROR): \w+ \("  # unittest, then pytest
    r"|(?:FAILED|ERROR) \S+(?:::|\.py)|\S+::\S+ FAILED|E {2,}(?:assert |[\w.]*(?:Error|Exception)\b)"
    r"|(?:\w+\.)*[A-Z]\w*(?:Error|Exception)(?:: |$)"  # the end of a traceback
    r"|FAIL\s+\S|[✕×] \S|● .* › "  # jest and vitest
    r"|--- FAIL: |panic: |\S+\.go:\d+:\d+: "  # go
    r"|test \S+ \.\.\. FAILED|thread '.*panicked at|error(?:\[E\d+\])?: |assertion .*failed"  # cargo
    r"|\S+:\d+(?::\d+)?: (?:fatal )?error\b|\S+(?:\(\d+,\d+\):|:\d+:\d+ -) error "  # compilers
    r"|\d+\) test |\*\* \(\w+Error\) "  # ExUnit
)
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
LONGEST_LINE = 200  # a failure line is known by its start


def uncoloured(text: str) -> str:
    return _COLOUR.sub("", text)


def details(text: str) -> Iterator[Detail]:
    """Each occurrence, type by type."""
    for url in _URL.findall(text):
        yield "url", url.rstrip(".,;:*")
    text = _URL.sub(" ", text)
    for kind, pattern in _DETAILS.items():
        for value in pattern.findall(text):
            yield kind, value


def failure_lines(output: str) -> list[str]:
    lines = (line.strip()[:LONGEST_LINE] for line in output.splitlines())
    return [line for line in lines if _FAILURE.match(line)]
