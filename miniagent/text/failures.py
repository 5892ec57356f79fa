"""Finding the lines of an output that say what failed."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain

WIDTH = 400  # of a line, as far as it is matched and shown
BARE = 8  # characters of a line that holds only a verdict
CHATTER = re.compile(r".{0,60}?\b(?:DEBUG|INFO|TRACE)\b|\W{0,2}(?:debug|info|trace)[:\]]")
_FAILURE = re.compile(
    r"""
      \s*(?:---\ )?FAIL(?:ED)?\b | ERROR:?\ \S+(?:\ \(|::|\.py\b)     # a test's name: unittest, pytest, go
    | .*(?:\.\.\.|::\S{1,200})\ (?:FAIL|FAILED|ERROR)\b               # the same in a verbose run
    | E\ {2,}\S | _{3,}\ \S.*\ _{3,}$                                 # pytest
    | \s*(?:[●✕✗✖×]\ |not\ ok\ |\d+\)\ test\ )                        # jest, vitest, TAP, ExUnit
    | \s*(?:Expected|Received)(?:\ \w+)?: | \s*(?:left|right):\ | assertion\b.*failed
    | panic: | thread\ .*\ panicked | \s*\S+(?:_test\.go:\d+|\.go:\d+:\d+):\ # go, cargo
    | \s*(?:fatal\ )?(?:[Ee]rror(?:\[\w+\])?|fatal): | \S+(?:\ -)?\ (?:fatal\ )?error(?:\ \w+)?:
    | .*(?:undefined\ reference\ to|Segmentation\ fault|:\ command\ not\ found) | \S+:\ \*\*\*\ # compilers
    | Traceback\ \( | \s*(?:\*\*\ \(|Caused\ by:\ |Uncaught\ |Exception\ in\ thread\ \S+\ )?
      [\w.]*(?:Error|Exception)(?:\ \[\w+\])?(?::|\)\ |$)
    """,
    re.VERBOSE,
)
_PLACE = re.compile(r'\s*(?:File ".*", line \d|--> |> +\S|❯ \S+:\d|[-+] (?:Expected|Received))|\S+:\d+: ')
_SUSPECT = re.compile(r"\b(?:error|exception|failed|failures?|fatal)\b|Error\b|ERR!|No such file", re.I)
PASSED = re.compile(
    r".*(?:\.\.\. ok$|::\S{1,200} PASSED\b)|\s*(?:[✓✔√] |PASS(?:ED)? |--- PASS|=== RUN|ok \d+ )"
    r"|\s*(?:Compiling|Downloading|Downloaded|Collecting|Requirement already|Unpacking|Setting up|Get:\d+) "
    r"|\s*(?:Selecting previously|Preparing to unpack|Using cached) |.*(?:[█━]{4}|\d%\||\[=*> *\])"
    r"|(?:\S+ )?[.sx]+ +\[ *\d+%\]$"
)
_COUNTS = re.compile(r"\b[1-9][0-9]* (?:passed|failed|passing|failing|tests?|examples?|errors?|failures?)\b")
_NUMBER = re.compile(r"0x[0-9a-f]+|\d+")


def is_failure(line: str) -> bool:
    """Whether a line names a failed test, an assertion, an exception or a compiler's error."""
    return _FAILURE.match(line[:WIDTH].rstrip()) is not None


def counting_lines(lines: Sequence[str]) -> list[int]:
    """Positions of the last lines that count tests or errors. Warnings or an empty suite may follow them."""
    return [position for position, line in enumerate(lines) if _COUNTS.search(line[:160])][-2:]


def from_both_ends(items: Sequence[int]) -> list[int]:
    return [items[-1 - n // 2] if n % 2 else items[n // 2] for n in range(len(items))]


def failure_lines(lines: Sequence[str]) -> tuple[list[int], list[int]]:
    """Positions of the failure lines, then of those that explain them, each best first and unrepeated."""
    first: dict[str, int] = {}
    for position, line in enumerate(lines):
        first.setdefault(line, position)
    failures = [position for line, position in first.items() if is_failure(line)]
    if not any("Received" in line for line in first):  # a script may print it for its passes too
        failures = [position for position in failures if not lines[position].lstrip().startswith("Expected")]
    # A verdict on a line of its own is about the lines above it, so its repeats count.
    verdicts = {lines[position] for position in failures if len(lines[position].strip()) <= BARE}
    bare = {position for position, line in enumerate(lines) if line in verdicts}
    failures = sorted({*failures, *bare})
    # One of each kind comes before the hundredth of one kind.
    seen: Counter[str] = Counter()
    repeats = {}
    for position in from_both_ends(failures):
        kind = line_shape(lines[position])
        seen[kind] += 1
        repeats[position] = seen[kind] if position != failures[-1] else 0
    failures = sorted(repeats, key=lambda position: max(1, repeats[position]))
    near = [
        position + step
        for position in failures[:20]
        for step in (1, -1, 2, -2, -3, 3, 4)
        if 0 <= position + step < len(lines)
        and any(map(str.isalnum, line := lines[position + step][:WIDTH]))
        and not (CHATTER.match(line) or PASSED.match(line))
        and (
            -3 < step < 0
            if position in bare
            else step == 1 or _PLACE.match(line) or (step > 0 and line[0] in " \t+-")
        )
    ]
    suspects = {
        line_shape(line): position
        for line, position in first.items()
        if _SUSPECT.search(line) and not (CHATTER.match(line) or PASSED.match(line[:WIDTH]))
    }
    others = dict.fromkeys(chain(near, from_both_ends(list(suspects.values()))))
    return failures, [position for position in others if first[lines[position]] not in repeats]


def line_shape(line: str) -> str:
    return _NUMBER.sub("0", line[:120])
