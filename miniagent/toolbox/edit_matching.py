"""edit_file's matching: find the one place meant, and change it in the file's own style."""

import difflib
import re

from miniagent.toolbox.tool import ToolError, quote_lines

LEAST_TELLING_CHARACTERS = 12  # a shorter new text, such as `pass`, may be in the file by chance


def edited(text: str, old: str, new: str, *, by_lines: bool = False) -> tuple[str, int]:
    """The text with `old` replaced, and the line where that happened.

    `by_lines` takes `old` for whole lines even when it occurs as it is, so `new` gets their indentation.
    """
    if old == new:
        raise ToolError("old_string and new_string are the same, so nothing would change")
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    exact = _pattern_of(old)
    if not by_lines and (match := exact.search(text)):
        line = text.count("\n", 0, match.start()) + 1
        if other := exact.search(text, match.start() + 1):
            raise _ambiguous(text, line, text.count("\n", 0, other.start()) + 1)
        start, stop = match.span()
    else:
        start, stop, line = _loose_match(text, old, new)
        # Whole lines matched, so the line breaks around the quotation are not part of it.
        lead, trail = len(old) - len(old.lstrip("\n")), len(old) - len(old.rstrip("\n"))
        old, new = old.strip("\n"), re.sub(rf"\A\n{{0,{lead}}}|\n{{0,{trail}}}\Z", "", new)
        if trail and not new:
            return text[:start] + re.sub(r"\A\r?\n", "", text[stop:]), line
        new = _indented(new, old, text[start:stop])
    ending = text.find("\n", start) if "\n" in text[start:] else text.rfind("\n")
    newline = "\r\n" if ending > 0 and text[ending - 1] == "\r" else "\n"
    return text[:start] + _merged(text[start:stop], new, newline) + text[stop:], line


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


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _indented(new: str, quoted: str, real: str) -> str:
    """`new` with the file's indentation where the quotation had another. Lines it repeats stay the file's."""
    pairs = list(zip(quoted.split("\n"), real.replace("\r\n", "\n").split("\n"), strict=True))
    indents = {_indent(theirs): _indent(ours) for theirs, ours in pairs if theirs.strip()}
    if any(indents[_indent(theirs)] != _indent(ours) for theirs, ours in pairs if theirs.strip()):
        shown = quote_lines(real.split("\n"))
        raise ToolError(
            f"old_string is indented differently from the file. Nothing changed. It has:\n{shown}"
        )
    tabs = [(len(theirs), len(ours)) for theirs, ours in indents.items() if "\t" in ours and " " in theirs]
    width = next((spaces // depth for spaces, depth in tabs if spaces % depth == 0), 4)
    uses_tabs = any("\t" in indent for indent in indents.values())

    def convert(line: str) -> str:
        indent = _indent(line)
        base = min(
            indents, key=lambda known: abs(len(known.expandtabs(width)) - len(indent.expandtabs(width)))
        )
        shift = len(indent.expandtabs(width)) - len(base.expandtabs(width))
        columns = max(0, len(indents[base].expandtabs(width)) + shift)
        lead = "\t" * (columns // width) + " " * (columns % width) if uses_tabs else " " * columns
        return indents.get(indent, lead) + line[len(indent) :] if line.strip() else line

    unchanged = dict(pairs)
    return "\n".join(unchanged[line] if line in unchanged else convert(line) for line in new.split("\n"))


def _merged(real: str, new: str, newline: str) -> str:
    """`new` with the file's line endings. A line that was there before keeps its own."""
    endings = {
        line.removesuffix("\r"): "\r\n" if line.endswith("\r") else "\n" for line in real.split("\n")[:-1]
    }
    *lines, last = new.split("\n")
    return "".join(line + endings.get(line, newline) for line in lines) + last
