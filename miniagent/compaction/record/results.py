"""What a tool's result says, inside whichever wrapping its agent gives it."""

import contextlib
import json
import re
from collections.abc import Sequence
from itertools import pairwise

from miniagent.history.messages import clean
from miniagent.structure.actions import Read
from miniagent.text.shorten import uncoloured

_CODE = re.compile(r"(?:\bexit(?:ed with)?[ _]code\W{1,3}|<returncode>)(-?[0-9]{1,4})\b", re.IGNORECASE)
_BEFORE = re.compile(
    r"(?:Command|Chunk ID|Exit code|Wall time): (?s:.{0,20000}?)\nOutput: ?\n?"
    r"|<returncode>.{0,9}</returncode>\n<output>\n?|(?:OBSERVATION:|New Terminal Output:|<file>)\n|Output: "
)
_AFTER = re.compile(
    r"\[(?:exit code|timed out|Command finished|The command|Current working|Python interp)|</output>|</file>"
    r"|(?:Error: \(none\)|Exit Code: |Signal: |Background PIDs: |Process Group PGID: |Shell cwd was reset)"
)
_PAGED = re.compile(r"\[.{0,40}\b(?:lines? [0-9]|more lines|offset=).{0,100}\]$")
_ERROR = (
    r"\W*(?:(?:error|tool_use_error|failed)(?::|>| to | \w+ing )|could not |cannot |unable to |invalid \w+:)"
    r"|(?:[\w/.-]{1,80}: |(?:the )?(?:file|path|directory) ).{0,300}"
    r"(?:no such file|does not exist|not found\b|permission denied|is a directory)"
)
_LOOK_REFUSED = re.compile(_ERROR, re.IGNORECASE)
_CHANGE_REFUSED = re.compile(
    rf"{_ERROR}|\W*(?:error\b|failed\b|invalid |no replacement|no changes|found \d+ (?:match|occurrence))"
    r"|.{0,80}(?:not found|does not exist|\bdenied\b|was rejected|verification failed)"
    r"|.{0,80}(?:has not been read|modified since)",
    re.IGNORECASE,
)
_CHANGE_MADE = re.compile(r"\W*(?:edited|created|applied|success|wrote|updated|file created)", re.IGNORECASE)
_DECLINED = re.compile(
    r"\W*(?:Error: not done: )?the user (?:declined|rejected|doesn't want to proceed)", re.IGNORECASE
)
_REASON = re.compile(
    r"(?:They say|the user said|following reason[^:\n]{0,40}|following feedback):\s*(.*)", re.S
)
_SOURCE_FILE = re.compile(
    r".*(?:\.(?:py[ix]?|[cm]?[jt]sx?|rs|go|[ch]|cc|[ch]pp|java|kt|swift|rb|exs?|php|cs|sh|sql|html|css|md"
    r"|json|ya?ml|toml)|Makefile|Dockerfile)"
)
_RUNNING = re.compile(r"^(?:Process running with session|Command running in background)", re.MULTILINE)
_PACKED = re.compile(r'\{\s*"(?:output|stdout|returncode|exit_code|type": "text)"')
_OUTPUTS = ("output", "output_head", "output_tail", "stdout", "stderr", "exception_info", "text")
# A terminal shows the tab after a number in six columns as two spaces.
NUMBERED = re.compile(r" {0,8}([0-9]{1,7})(?:→|\t|\| ?|$|(?<=^ [ 0-9]{5})  )")


def unpacked(result: str) -> str:
    """Output that an agent packed into a JSON object, as plain lines with its exit code last."""
    with contextlib.suppress(ValueError, RecursionError, AttributeError):
        fields = clean(json.loads(result)) if _PACKED.match(result) else {}
        if texts := [fields.pop(key) for key in _OUTPUTS if isinstance(fields.get(key), str)]:
            code = fields.get("returncode", fields.get("metadata", fields).get("exit_code"))
            ending = [] if code is None else [f"[exit code {code}]"]
            return "\n".join([*(text.rstrip("\n") for text in texts), *ending])
    return result


def unwrapped(result: str) -> str:
    """The text that the command printed or the file holds."""
    text = uncoloured(unpacked(result))
    if before := _BEFORE.match(text):
        text = text[before.end() :]
    lines = text.partition("\n<system-reminder>")[0].rstrip("\n").split("\n")
    while lines and _AFTER.match(lines[-1]):
        lines.pop()
    return "\n".join(lines)


def exit_code(result: str) -> int | None:
    result = unpacked(result)
    codes = _CODE.findall(result[-120:]) or _CODE.findall(result[:40])
    if not codes and (before := _BEFORE.match(result)):
        codes = _CODE.findall(before[0])
    return int(codes[-1]) if codes else None


def timed_out(result: str) -> bool:
    return "\n[timed out" in "\n" + result[-200:] or result.startswith("Command timed out")


def still_running(result: str) -> bool:
    return _RUNNING.search(result[:600]) is not None


def look_refused(text: str) -> bool:
    """Whether a result is only a tool's complaint. A file's own text may begin like one, and runs longer."""
    return len(text) < 400 and text.strip().count("\n") < 2 and _LOOK_REFUSED.match(text.lstrip()) is not None


def change_refused(text: str, paths: Sequence[str]) -> bool:
    """Whether a result says that a change was not made. A file's name says nothing of that."""
    start = text[:600].lstrip()
    for path in filter(None, paths):
        start = start.replace(path, "the file")
    return not _CHANGE_MADE.match(start) and _CHANGE_REFUSED.match(start) is not None


def declined(text: str) -> str | None:
    """What the user said in declining a call, which may be nothing. None when they did not decline it."""
    if not _DECLINED.match(text):
        return None
    reason = _REASON.search(text)
    return reason[1].strip() if reason else ""


def file_lines(text: str) -> tuple[list[str], bool]:
    """A read's lines, and whether the tool said that they are only part of the file."""
    lines = text.split("\n")
    paged = bool(_PAGED.match(lines[-1]))
    return lines[:-1] if paged else lines, paged


def listing(lines: Sequence[str], reads: Sequence[Read]) -> list[tuple[int, str]]:
    """The lines of a listing such as `cat -n` prints, with their numbers; none for any other text."""
    if all(read.numbered is False for read in reads):
        return []
    matches = [match for line in lines if (match := NUMBERED.match(line))]
    found = [(int(match[1]), match.string[match.end() :]) for match in matches]
    rising = sum(after[0] == before[0] + 1 for before, after in pairwise(found))
    if not rising or rising * 2 < len(lines) - 3 or not any(text for _, text in found):
        return []
    # A table whose first column counts its rows looks the same, unless the numbers are padded or marked.
    marked = any(match[0].startswith((" ", "0")) or match[0].endswith("→") for match in matches)
    expected = any(read.numbered or _SOURCE_FILE.fullmatch(read.path) for read in reads)
    return found if marked or expected else []


def without_numbers(lines: Sequence[str]) -> list[str]:
    """A listing with one line number at the start of each stretch, in place of one on every line."""
    plain, following = [], 0
    for line in lines:
        found = NUMBERED.match(line)
        if found and int(found[1]) != following:
            plain.append(f"[from line {int(found[1])}]")
        plain.append(line[found.end() :] if found else line)
        following = int(found[1]) + 1 if found else 0
    return plain
