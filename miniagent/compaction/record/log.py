"""The log's entries: a step's words, each call on one line, and what is worth showing of its result."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from miniagent.compaction.boundaries import images_in
from miniagent.compaction.record.calls import Action, Edit, Insert, Read, Search, Touch, Write
from miniagent.compaction.record.checks import CommandResult
from miniagent.compaction.record.shell import without_written_text
from miniagent.history.messages import Call, Message
from miniagent.text.rarity import rare_lines
from miniagent.text.shorten import shorten
from miniagent.text.words import plural

# All in characters.
SHORT_RESULT = 500  # up to which a result is shown whole
CALL_WIDTH = 220
LINE_WIDTH = 160
PATH_WIDTH = 45
LONG_CODE = 200  # from which a fenced block in the agent's words is only counted
THOUGHT = 300  # the end of the reasoning stands for the words of a step that has none

ENDING_LINES = 40
_COUNTS_TESTS = re.compile(r"\b[1-9][0-9]* (?:passed|failed|tests?|examples?|errors?|failures?)\b")


@dataclass(eq=False)
class Deed:
    """A call and its result."""

    at: int  # the result's index in the history
    identity: int  # the same for a repeat of the same call with the same result
    line: str
    output: list[str] = field(default_factory=list)
    lines_in_all: int = 0  # of the result, when `output` is only part of it
    only_looks: bool = False  # it reads or searches
    edited: str = ""  # the file, when `output` is the change that it made
    result: CommandResult | None = None


@dataclass(eq=False)
class Step:
    number: int
    at: int  # the reply's index in the history
    words: str
    deeds: list[Deed] = field(default_factory=list)


class Remark(NamedTuple):
    """Something that the user said or did after the task, or that miniagent told the model."""

    at: int
    kind: Literal["request", "steer", "refusal", "event"]
    text: str


def words_of(message: Message) -> str:
    words = message.content.strip()
    if words:
        return "\n".join(line for line in _without_long_code(words).split("\n") if line.strip())
    thought = " ".join(message.reasoning[-2 * THOUGHT :].split())
    if len(thought) > THOUGHT:
        thought = "…" + thought[-THOUGHT:].partition(" ")[2]
    return f"(thinking) {thought}" if thought else ""


def _without_long_code(words: str) -> str:
    parts = re.split(r"^(```.*)$", words, flags=re.MULTILINE)  # text, fence, code, fence, text and so on
    for code_at in range(2, len(parts) - 1, 4):
        if len(parts[code_at]) >= LONG_CODE:
            count = len(parts[code_at].strip().splitlines())
            parts[code_at - 1 : code_at + 2] = ["", f"[{plural(count, 'line')} of code]", ""]
    return "".join(parts)


def images_gone(message: Message) -> str:
    count = len(images_in(message))
    return f" ({plural(count, 'image')}, no longer shown)" if count else ""


def command_line(command: str) -> str:
    """Spaces stay as they are, since an indent may be the point of a command."""
    lines = [line for line in without_written_text(command).strip().split("\n") if line.strip()]
    line = " ⏎ ".join(lines)
    if len(line) <= CALL_WIDTH:
        return line
    end = CALL_WIDTH // 3
    return f"{line[: CALL_WIDTH - end]} … {line[-end:]}"


def tool_line(call: Call, actions: Sequence[Action]) -> str:
    """A call that is not a shell command."""
    parts = []
    for action in actions:
        if isinstance(action, Read):
            start = f" from line {action.start}" if action.start and action.start > 1 else ""
            what = f"{shorten(action.symbol, 60)} in " if action.symbol else ""
            parts.append(f"read {what}{short_path(action.path)}{start}")
        elif isinstance(action, Search):
            place = f" in {short_path(action.path)}" if action.path else ""
            parts.append(f"{call.name} {shorten(action.pattern, 80)}{place}")
        elif isinstance(action, Write):
            parts.append(f"write {short_path(action.path)} ({plural(len(action.text.splitlines()), 'line')})")
        elif isinstance(action, Insert):
            parts.append(f"insert in {short_path(action.path)} after line {action.after_line}")
        elif isinstance(action, Edit | Touch):
            parts.append(f"edit {short_path(action.path)}")
    line = ", ".join(dict.fromkeys(parts)) or f"{call.name} {call.arguments[:400]}"
    return shorten(" ".join(line.split()), LINE_WIDTH)


def short_path(path: str) -> str:
    return path if len(path) <= PATH_WIDTH else "…/" + "/".join(path.split("/")[-2:])


def changed_lines(edits: Sequence[Edit]) -> list[str]:
    """The first lines that some edits took out, and a few more of those that they put in."""
    changed = []
    for edit in edits:
        old, new = (text.splitlines()[:200] for text in (edit.old, edit.new))
        diff = list(difflib.unified_diff(old, new, n=0))[2:]
        changed += [line for line in diff if line[0] != "@" and line[1:].strip()]
    removed = [line for line in changed if line[0] == "-"]
    added = [line for line in changed if line[0] == "+"]
    shown = [shorten(line, LINE_WIDTH) for line in (*removed[:2], *added[:4])]
    if len(changed) > len(shown):
        shown.append(f"({plural(len(changed) - len(shown), 'more changed line')})")
    return shown


def first_lines(lines: Sequence[str]) -> list[str]:
    """Of a long search or listing, where no line matters more than another."""
    return [shorten(line.rstrip(), LINE_WIDTH) for line in lines[:20] if line.strip()][:2]


def excerpt(lines: Sequence[str], failures: Iterable[int]) -> list[str]:
    """Of a long result: its best failure lines or else its rarest, and its end, where a verdict stands."""
    filled = [position for position, line in enumerate(lines) if any(map(str.isalnum, line))]
    telling = list(failures)[:3] or rare_lines(lines)[:2] or filled[:1]
    return [shorten(lines[position].rstrip(), LINE_WIDTH) for position in sorted({*telling, *filled[-2:]})]


def ending(lines: Sequence[str]) -> list[str]:
    """Where a command gives its verdict. Some runners count each suite apart, and the last may be empty."""
    filled = [line.strip() for line in lines[-ENDING_LINES:] if any(map(str.isalnum, line))]
    counts = [line for line in filled if _COUNTS_TESTS.search(line[:LINE_WIDTH])]
    return [shorten(line, LINE_WIDTH) for line in dict.fromkeys([*counts[-2:], *filled[-1:]])]
