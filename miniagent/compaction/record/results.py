"""What a tool's result says, inside whichever wrapping its agent gives it."""

import contextlib
import json
import re
from collections.abc import Sequence
from itertools import pairwise

from miniagent.history.messages import clean
from miniagent.text.shorten import uncoloured

_CODE = re.compile(r"(?:\bexit(?:ed with)?[ _]code\W{1,3}|<returncode>)(-?[0-9]{1,4})\b", re.IGNORECASE)
_BEFORE = re.compile(
    r"(?:Command|Chunk ID|Exit code|Wall time): (?s:.{0,20000}?)\nOutput: ?\n?"
    r"|<returncode>.{0,9}</returncode>\n<output>\n?|(?:OBSERVATION:|New Terminal Output:|<file>)\n|Output: "
)
_AFTER = re.compile(
    r"\[(?:exit code|timed out|Command finished|The command|Current working|Python interp)|</output>|</file>"
    r"|(?:Error: \(none\)|Exit Code: |Signal: |Background PIDs: |Process Group PGID: )"
)
_PAGED = re.compile(r"\[.{0,40}\b(?:lines? [0-9]|more lines|offset=).{0,100}\]$")
_REFUSED = re.compile(
    r"\W*(?:error|tool_use_error|failed|could not|cannot|unable|invalid|no replacement|no changes|found \d+ )"
    r"|.{0,80}(?:not found|no such file|does not exist|doesn't want|was rejected|denied|verification failed)",
    re.IGNORECASE,
)
_PACKED = re.compile(r'\{\s*"(?:output|stdout|returncode|exit_code)"')
_OUTPUTS = ("output", "output_head", "output_tail", "stdout", "stderr", "exception_info")
NUMBERED = re.compile(r" {0,8}([0-9]{1,7})(?:→|\t|\| ?|$)")


def unpacked(result: str) -> str:
    """Output that an agent packed into a JSON object, as plain lines with its exit code last."""
    with contextlib.suppress(ValueError, RecursionError, AttributeError):
        fields = clean(json.loads(result)) if _PACKED.match(result) else {}
        if texts := [fields.pop(key) for key in _OUTPUTS if isinstance(fields.get(key), str)]:
            code = fields.get("returncode", fields.get("metadata", fields).get("exit_code"))
            return "\n".join(
                [*(text.rstrip("\n") for text in texts), *[f"[exit code {code}]"] * (code is not None)]
            )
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
    if "\n[timed out" in "\n" + result[-200:]:
        return 124
    codes = _CODE.findall(result[-120:]) or _CODE.findall(result[:40])
    if not codes and (before := _BEFORE.match(result)):
        codes = _CODE.findall(before[0])
    return int(codes[-1]) if codes else None


def refused(text: str) -> bool:
    """Whether a file tool's result reports that it did nothing."""
    return _REFUSED.match(text[:300].lstrip()) is not None


def file_lines(text: str) -> tuple[list[str], bool]:
    """A read's lines, and whether the tool said that they are only part of the file."""
    lines = text.split("\n")
    paged = bool(_PAGED.match(lines[-1]))
    return lines[:-1] if paged else lines, paged


def numbered(lines: Sequence[str]) -> list[tuple[int, str]]:
    """The lines of a listing such as `cat -n` prints, with their numbers; none for any other text."""
    found = [(int(match[1]), line[match.end() :]) for line in lines if (match := NUMBERED.match(line))]
    rising = sum(after[0] == before[0] + 1 for before, after in pairwise(found))
    return found if rising * 2 >= len(lines) - 3 and rising and any(text for _, text in found) else []
