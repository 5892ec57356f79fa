"""The log's entries: a step's words, and each call on one line with its result."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from miniagent.compaction.record.checks import CommandResult
from miniagent.compaction.record.results import file_lines
from miniagent.history.messages import Call, Message, Result, media_in
from miniagent.structure.actions import Action, Edit, Insert, Read, Search, Touch, Write
from miniagent.structure.commands_actions import without_written_text
from miniagent.text.shorten import shorten
from miniagent.text.words import plural

# All in characters.
CALL_WIDTH = 220
LINE_WIDTH = 160
PATH_WIDTH = 45
MOST_CHANGED = 9  # lines
THOUGHT = 300  # the end of the reasoning stands for the words of a step that has none


@dataclass(eq=False)
class Deed:
    """A call and its result."""

    at: int  # the result's index in the history
    identity: int  # the same for a repeat of the same call with the same result
    line: str
    kind: Literal["change", "run", "search", "look"]
    output: str = ""  # what it printed, or the lines that it changed. A file's text is kept elsewhere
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
    step: int  # the last one before it
    kind: Literal["request", "steer", "refusal", "event"]
    text: str


def words_of(message: Message) -> str:
    words = message.content.strip()
    if words:
        return "\n".join(line for line in words.split("\n") if line.strip())
    thought = " ".join(message.reasoning[-2 * THOUGHT :].split())
    if len(thought) > THOUGHT:
        thought = "…" + thought[-THOUGHT:].partition(" ")[2]
    return f"(thinking) {thought}" if thought else ""


def images_gone(message: Message) -> str:
    count = len(media_in(message))
    return f" ({plural(count, 'image')}, no longer shown)" if count else ""


def command_line(command: str) -> str:
    """Spaces stay as they are, since an indent may be the point of a command."""
    lines = [line for line in without_written_text(command).strip().split("\n") if line.strip()]
    line = " ⏎ ".join(lines)
    if len(line) <= CALL_WIDTH:
        return line
    end = CALL_WIDTH // 3
    # Between words, since half of a path would pass for a path.
    return f"{line[: CALL_WIDTH - end].rpartition(' ')[0]} … {line[-end:].partition(' ')[2]}".strip()


def tool_line(call: Call, actions: Sequence[Action], result: Result | None, text: str) -> str:
    """A call that is not a shell command."""
    parts = []
    for action in actions:
        if isinstance(action, Read):
            parts.append(f"read {_part_read(action, result, text)}{short_path(action.path)}")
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


def _part_read(read: Read, result: Result | None, text: str) -> str:
    if read.symbol:
        return f"{shorten(read.symbol, 60)} in "
    is_outline = result is not None and bool(result.path) and not result.lines
    if read.whole and not (file_lines(text)[1] or is_outline):
        return ""
    if result and result.lines:
        return "lines {}-{} of ".format(*result.lines)
    return f"part, from line {read.start}, of " if read.start and not read.whole else "part of "


def short_path(path: str) -> str:
    return path if len(path) <= PATH_WIDTH else "…/" + "/".join(path.split("/")[-2:])


def changed_lines(edits: Sequence[Edit]) -> str:
    """The first lines that some edits took out, and a few more of those that they put in."""
    rows: list[str] = []
    for edit in edits[:2]:
        old, new = (text.splitlines()[:200] for text in (edit.old, edit.new))
        for tag, *ends in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            if tag != "equal":
                rows += [
                    *_first("-", old[ends[0] : ends[1]], 2),
                    *_first("+", new[ends[2] : ends[3]], 4),
                    "…",
                ]
    is_all = len(rows) <= MOST_CHANGED and len(edits) <= 2
    return "\n".join(rows[:-1] if is_all else [*rows[:MOST_CHANGED], "…"]).replace("…\n…", "…")


def _first(sign: str, lines: Sequence[str], count: int) -> list[str]:
    rows = [shorten(sign + line, LINE_WIDTH) for line in lines if line.strip()]
    return rows if len(rows) <= count + 1 else [*rows[:count], "…"]
