"""edit_file's matching: find the one place meant, and put new text there with the file's line endings."""

import difflib
import re
from typing import NamedTuple

from miniagent.structure.code import docstrings
from miniagent.toolbox.tool import ToolError, quote_lines

LEAST_TELLING_CHARACTERS = 12  # a shorter new text, such as `pass`, may be in the file by chance

_HEADING = re.compile(r"(?:.*\n)*?.*:\n")  # of a Python definition, with its decorators


class Match(NamedTuple):
    """Where a quotation is in a file. It is taken from the start of its first line."""

    text: str  # of the whole file
    start: int
    stop: int
    line: int
    old: str  # as many lines as the span has, though their white space may differ
    new: str

    @property
    def real(self) -> str:
        return self.text[self.start : self.stop].replace("\r\n", "\n")

    def replaced(self, new: str) -> str:
        """The whole file with `new` in the span. A line that was there before keeps its own ending."""
        text = self.text
        ending = text.find("\n", self.start)
        ending = ending if ending >= 0 else text.rfind("\n")
        usual = "\r\n" if ending > 0 and text[ending - 1] == "\r" else "\n"
        endings = {
            line.removesuffix("\r"): "\r\n" if line.endswith("\r") else "\n"
            for line in text[self.start : self.stop].split("\n")[:-1]
        }
        *lines, last = new.split("\n")
        written = "".join(line + endings.get(line, usual) for line in lines) + last
        return text[: self.start] + written + text[self.stop :]


def find_quotation(text: str, old: str, new: str) -> Match:
    old, new = (part.removeprefix("\ufeff").replace("\r\n", "\n") for part in (old, new))
    if old == new:
        raise ToolError("old_string and new_string are the same, so nothing would change")
    exact = _pattern_of(old)
    if found := exact.search(text):
        line = text.count("\n", 0, found.start()) + 1
        if other := exact.search(text, found.start() + 1):
            raise _ambiguous(text, line, text.count("\n", 0, other.start()) + 1)
        if old.strip() and old[0] == new[:1] == "\n":  # the line above is no part of the edit
            return Match(text, text.index("\n", found.start()) + 1, found.end(), line + 1, old[1:], new[1:])
        start = text.rfind("\n", 0, found.start()) + 1 or int(text.startswith("\ufeff"))
        before = text[start : found.start()]
        if old.partition("\n")[0].strip():
            before = before.lstrip(" \t")  # the indentation was not quoted, and is yet to be judged
        return Match(text, start, found.end(), line, before + old, before + new)
    start, stop, line = _loose_match(text, old, new)
    # Whole lines matched, so the line breaks around the quotation are not part of it.
    lead, trail = len(old) - len(old.lstrip("\n")), len(old) - len(old.rstrip("\n"))
    old, new = old.strip("\n"), re.sub(rf"\A\n{{0,{lead}}}|\n{{0,{trail}}}\Z", "", new)
    if trail and not new and (ending := text.find("\n", stop)) >= 0:
        return Match(text, start, ending + 1, line, f"{old}\n", "")
    return Match(text, start, stop, line, old, new)


def find_past_docstring(path: str, text: str, old: str, new: str) -> Match | None:
    """The finder leaves a long docstring out, so a model may quote the heading and the body as one."""
    heading = _HEADING.match(old)
    if not (heading and new.startswith(heading[0])) or " ".join(old.split()) in " ".join(text.split()):
        return None
    old, new = old[heading.end() :], new[heading.end() :]
    try:
        match = find_quotation(text, old, new)
    except ToolError:
        return None
    if any(docstrings(path, heading[0] + new)):
        return None  # the file might then have two
    above = text[: match.start].removeprefix("\ufeff").rstrip().split("\n")
    for docstring in docstrings(path, text):
        if docstring[-1] == len(above):
            real, quoted = " ".join(above[: docstring.start - 1]).split(), heading[0].split()
            return match if real[-len(quoted) :] == quoted else None
    return None


def _pattern_of(old: str) -> re.Pattern[str]:
    """It matches either line ending. `x = 1` is not found in `max_x = 10`, though part of one word may be."""
    pattern = re.escape(old).replace(re.escape("\n"), r"(?:\r\n|(?<!\r)\n)")
    if len(old.split()) > 1:
        start = r"\b" if re.match(r"\w", old[0], re.ASCII) else ""
        end = r"\b" if re.match(r"\w", old[-1], re.ASCII) else ""
        pattern = f"{start}{pattern}{end}"
    return re.compile(pattern, re.ASCII)


def _ambiguous(text: str, first: int, second: int) -> ToolError:
    """It shows both places, with the line above each where that is what tells them apart."""
    lines = text.split("\n")
    cause = f"old_string occurs more than once (lines {first} and {second}), so nothing changed."
    if first == second:
        return ToolError(f"{cause} Quote the whole line:\n{quote_lines([lines[first - 1]])}")
    above = 1 if lines[first - 1] == lines[second - 1] else 0
    one, other = (quote_lines(lines[max(0, at - 1 - above) : at]) for at in (first, second))
    return ToolError(f"{cause} Quote the whole of the place that you mean. It is either\n{one}\nor\n{other}")


def _spaced_lines(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.split("\n")]


def _whole_lines(lines: list[str]) -> str:
    return "\n".join(["", *lines, ""])


def _loose_match(text: str, old: str, new: str) -> tuple[int, int, int]:
    """The span of the only run of lines that differs from `old` in white space alone, and its line."""
    mark = len(text) - len(text.removeprefix("\ufeff"))
    lines = text[mark:].split("\n")
    keys, wanted = _spaced_lines(text[mark:]), _spaced_lines(old.strip("\n"))
    haystack, needle = _whole_lines(keys), _whole_lines(wanted)
    if not any(wanted) or (found := haystack.find(needle)) < 0:
        cause = "old_string is not in the file. Nothing changed."
        replacement = _whole_lines(_spaced_lines(new.strip("\n")))
        if len(replacement.strip()) >= LEAST_TELLING_CHARACTERS and replacement in haystack:
            cause += " The file already has the new text: if you made this edit before, it stands."
        raise ToolError(cause + _nearest(lines, keys, wanted))
    first = haystack.count("\n", 0, found)
    if (other := haystack.find(needle, found + 1)) >= 0:
        raise _ambiguous(text, first + 1, haystack.count("\n", 0, other) + 1)
    start = mark + sum(len(line) + 1 for line in lines[:first])
    return start, start + len("\n".join(lines[first : first + len(wanted)]).removesuffix("\r")), first + 1


def _nearest(lines: list[str], keys: list[str], wanted: list[str]) -> str:
    anchor = max(wanted, key=len)
    short = [key[:200] for key in keys[:50_000]]
    if not anchor or not (close := difflib.get_close_matches(anchor[:200], set(short) - {""}, 1, 0.3)):
        return " Read the file again."
    first = max(0, short.index(close[0]) - min(wanted.index(anchor), 8) - 1)
    shown = quote_lines(lines[first : first + min(len(wanted), 10) + 2])
    return f" The nearest lines, from line {first + 1}:\n{shown}"
