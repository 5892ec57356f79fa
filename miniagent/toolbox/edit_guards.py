"""Edits that would do harm which the model does not mean. Each refusal says what to do instead."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import PurePath

from miniagent.structure.code import Definition, definitions, is_in_literal, language_of, new_syntax_fault
from miniagent.toolbox.tool import ToolError, quote_lines

NAMED_DEFINITIONS = 5
LINES_AROUND = 2
MANY_LINES = 6  # an edit that loses as many is held to the looser test
LEAST_REWRITTEN_SHARE = 0.75  # of its lines, that a file which is written anew must still have

# A comment, on a line of its own or after code, or a line that is only a remark in brackets or after dots.
_COMMENT = re.compile(
    r"(?:^|\s)(?:#+|//+|\{?/\*+|<!--|--\s|;;)(.*)"
    r"|^[*_]{0,2}((?:\.\.\.|…)(?:\s.*)?|[(\[][A-Za-z.… ]+[)\]])[*_]{0,2}$"
)
_PLAINLY_ELIDES = re.compile(
    r"(?:\.\.\.|…).{0,40}\b(?:existing|rest|remaining|other|unchanged|previous|same)\b"
    r"|\b(?:existing|remaining|other|unchanged|previous|rest)\b.{0,40}(?:\.\.\.|…)"
    r"|\b(?:rest|remainder)\b.{0,40}\b(?:unchanged|the same|as before|omitted)\b|for brevity",
    re.IGNORECASE,
)
_MAY_ELIDE = re.compile(
    r"\b(?:rest|remainder|remaining|subsequent|existing|unchanged|untouched|unmodified|identical|same|omitted"
    r"|snip|etc|so on|as before|as is|as above|not (?:modified|changed|shown)|no changes?|everything else"
    r"|other \w+s)\b|\.\.\.|…|不变|省略",
    re.IGNORECASE,
)
_QUOTED = re.compile(r""""[^"]*"|`[^`]*`|(?<!\w)'[^']*'|\b[A-Za-z]:\\\S*""")
_ESCAPED_BREAK = re.compile(r"(?<!\\)\\n")
_TEX = (".tex", ".sty", ".cls", ".bib")  # whose commands may begin with an n


def lost_definitions(path: str, before: str, after: str) -> list[Definition]:
    """The outermost ones that are gone. One that was only renamed or moved still has most of its lines."""
    earlier = definitions(path, before)
    missing = Counter(found.qualified for found in earlier)  # counted, since overloads share a name
    missing -= Counter(found.qualified for found in definitions(path, after))
    lines = before.split("\n")
    removed = _counted_lines(before) - _counted_lines(after)
    lost: list[Definition] = []
    for found in earlier:
        if found.qualified in missing and not (lost and found.last <= lost[-1].last):
            body = _code_lines(lines[found.first : found.last])
            if sum(line in removed for line in body) * 2 >= len(body):
                lost.append(found)
    return lost


def names_of(found: list[Definition]) -> str:
    names = ", ".join(f"`{definition.qualified}`" for definition in found[:NAMED_DEFINITIONS])
    return f"{names} and {len(found) - NAMED_DEFINITIONS} more" if len(found) > NAMED_DEFINITIONS else names


def refuse_elision(path: str, before: str, after: str, old: str, new: str, *, is_whole: bool) -> None:
    """A model that tires of copying writes a comment for the rest, and the rest would be lost.

    `old` and `new` are the parts of `before` and `after` that the model quoted and gave. With `is_whole` it
    quoted nothing, so it may not have meant to remove anything.
    """
    old_lines, new_lines = _counted_lines(old), _counted_lines(new)
    lost, added = old_lines - new_lines, new_lines - old_lines
    remarks = [line for line in added if _remark_in(line)]
    if not remarks or not _code_lines(list(lost)):
        return
    gone = lost_definitions(path, before, after)
    loses_much = len(lost) >= MANY_LINES and len(new_lines) <= len(old_lines) / 2
    hollowed = _lines_of_hollowed_definitions(path, before, after)
    alone = _remarks_on_nothing_new(new, added) if is_whole else set()
    for line in remarks:
        remark = _remark_in(line)
        stands_for_code = gone or loses_much or line in hollowed or line in alone
        elides = _PLAINLY_ELIDES.search(remark) or (stands_for_code and _MAY_ELIDE.search(remark))
        if elides or (gone and line in alone):
            loss = names_of(gone) if gone else f"{len(lost)} of the lines"
            raise ToolError(
                f"the new text has `{quote_lines([line])}` in place of code, so {loss} would be lost. "
                "Nothing changed. Quote only the lines that change, and write their replacement in full"
            )


def _remark_in(line: str) -> str:
    if line.startswith(('"""', "'''")) and _PLAINLY_ELIDES.search(line[:300]):
        return line
    remark = _COMMENT.search(line[:300])
    return remark[0].strip() if remark else ""


def _code_lines(lines: list[str]) -> set[str]:
    """Without comments, and without lines such as `}` that are everywhere."""
    stripped = (line.strip() for line in lines)
    return {line for line in stripped if re.search(r"\w", line) and line not in ("end", _remark_in(line))}


def _counted_lines(text: str) -> Counter[str]:
    return Counter(line.strip() for line in text.split("\n") if line.strip())


def _remarks_on_nothing_new(text: str, added: Counter[str]) -> set[str]:
    """Comments that introduce no new code. In whatever words, they stand for what was there."""
    lines = [line.strip() for line in text.split("\n")]
    return {
        line
        for line, below in pairwise([*lines, ""])
        if line == _remark_in(line) and below not in added and not re.match(r"#[a-z!\[]", line)  # directives
    }


def _lines_of_hollowed_definitions(path: str, before: str, after: str) -> set[str]:
    """The lines of the functions that lost code and gained none, or have lost most of it."""
    old_lines, new_lines = before.split("\n"), after.split("\n")
    earlier: dict[str, list[set[str]]] = {}  # overloads share a name
    for found in definitions(path, before):
        earlier.setdefault(found.qualified, []).append(
            _working_lines(old_lines[found.first - 1 : found.last])
        )
    hollowed: set[str] = set()
    for found in definitions(path, after):
        if found.qualified in earlier and found.kind in ("function", "method", "test"):
            lines = new_lines[found.first - 1 : found.last]
            has = _working_lines(lines)
            if all(has < had or len(has) * 2 <= len(had) for had in earlier[found.qualified]):
                hollowed.update(map(str.strip, lines))
    return hollowed


def _working_lines(lines: list[str]) -> set[str]:
    code = _code_lines([line.removesuffix(_remark_in(line)) for line in map(str.strip, lines)])
    return {line for line in code if line != "pass" and not line.startswith("raise NotImplementedError")}


def refuse_fragment(old: str, new: str, *, is_own: bool) -> None:
    """A model may give as a file's whole text only the part that it means to change or add.

    `is_own`: the model wrote all of the file, and may well start it again.
    """
    old_lines, new_lines = (_stripped_lines(text) for text in (old, new))
    lost = old_lines - new_lines
    shrinks = len(new_lines) < len(old_lines) * LEAST_REWRITTEN_SHARE
    loses_much = shrinks and len(lost) >= MANY_LINES
    loses_some = shrinks or len(lost) > len(old_lines) / 2
    if loses_much or (loses_some and not is_own):
        raise ToolError(
            f"this would replace the whole file, and {len(lost)} of its lines would be lost. "
            "Nothing changed. Edit it instead: quote the lines that change"
        )


def _stripped_lines(text: str) -> set[str]:
    return {line.strip() for line in text.split("\n") if line.strip()}


def refuse_escaped_line_breaks(path: str, before: str, after: str, line: int, new: str) -> None:
    """A model may escape its text twice. `new` was written at `line` of `after`."""
    if "\n" in new.strip() or "\\n" not in new or PurePath(path).suffix.lower() in _TEX:
        return
    written = after.removeprefix("\ufeff").split("\n")[line - 1 + len(new) - len(new.lstrip("\n"))]
    if language_of(path):
        columns = [found.start() for found in _ESCAPED_BREAK.finditer(written)]
        breaks = is_in_literal(path, after, line, columns).count(False)
    else:
        written = _QUOTED.sub("_", written)
        breaks = len(_ESCAPED_BREAK.findall(written))
    is_spoken_of = breaks < 3 and not re.search(r"[^\s(]\\n|\\n[^\s.,)]", written)  # as in "ends in \n or \r"
    is_whole_file = after.strip() == new.strip()
    if breaks >= (1 if is_whole_file else 2) and not is_spoken_of and (is_whole_file or "\\n" not in before):
        raise ToolError(
            "the new text is one line, with a backslash and an n where its line breaks should be. "
            "Nothing changed. Send it with real line breaks. If one line is meant, write it with a command"
        )


def refuse_broken_syntax(path: str, before: str, after: str) -> None:
    """Only a new fault counts, so that a broken file can be mended in steps."""
    fault = new_syntax_fault(path, before, after) if before.strip() else None
    if fault is None:
        return
    first = max(0, fault.line - 1 - LINES_AROUND)
    lines = after.split("\n")[first : fault.line + LINES_AROUND] if fault.line else []
    shown = f" It would have read:\n{quote_lines(lines)}" if lines else ""
    way_out = "" if fault.is_certain else " If you are sure that it is valid, make the change with a command."
    raise ToolError(
        f"this edit would break the syntax of {path} ({fault.words}), so nothing changed. "
        f"Make it again, with whole statements and the file's indentation.{way_out}{shown}"
    )
