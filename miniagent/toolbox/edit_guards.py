"""Edits that would do harm which the model does not mean. Each refusal says what to do instead."""

import ast
import json
import re
import tomllib
import warnings
from collections.abc import Callable
from pathlib import PurePath
from typing import NamedTuple

from miniagent.toolbox.tool import ToolError, quote_lines

MAX_PARSED_CHARACTERS = 2**20
LINES_AROUND = 2
MANY_LINES = 6  # an edit that loses as many is held to the looser test
LEAST_REWRITTEN_SHARE = 0.75  # of its lines, that a file which is written anew must still have

# A comment, on a line of its own or after code, or a line that is only a remark in brackets or after dots.
_COMMENT = re.compile(
    r"(?:^|\s)(?:#+|//+|\{?/\*+|<!--|--\s|;;)(.*)|^((?:\.\.\.|…)(?:\s.*)?|[(\[][a-z. ]+[)\]])$"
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
# Python 3.12 and later, which an older parser takes for errors.
_NEWER_PYTHON = re.compile(
    r"""^\s*(?:type \w+.*=|(?:async )?def \w+\[|class \w+\[|except \w+,)|\b(?:f|t|rf|fr)["']"""
)
_LASTING_FAULT = re.compile(r"never closed|unterminated|^closing parenthesis|^unmatched")
_JSON_WITH_COMMENTS = re.compile(
    r"[tj]sconfig.*|devcontainer\.json|.*\.vscode/.*|\.eslintrc\.json|deno\.json"
)


class SyntaxFault(NamedTuple):
    words: str
    line: int = 0


def refuse_elision(old: str, new: str) -> None:
    """A model that tires of copying writes a comment for the rest, and the rest would be lost."""
    old_lines, new_lines = (_stripped_lines(text) for text in (old, new))
    lost = old_lines - new_lines
    if len(lost) < 2 or len(new_lines) >= len(old_lines):
        return
    large = len(lost) >= MANY_LINES and len(new_lines) <= len(old_lines) / 2
    elides = _MAY_ELIDE if large else _PLAINLY_ELIDES
    for line in sorted(new_lines - old_lines):
        comment = _COMMENT.search(line[:300])
        if comment and elides.search(comment[0]):
            raise ToolError(
                f"the new text has `{quote_lines([line])}` in place of code, "
                f"so {len(lost)} lines would be lost. "
                "Nothing changed. Quote only the lines that change, and write their replacement in full"
            )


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


def refuse_broken_syntax(path: str, before: str, after: str) -> None:
    """Only a file that parsed before is held to parse after, so that a broken one can be mended in steps."""
    fault = syntax_fault(path, after)
    if fault is None or not before.strip() or syntax_fault(path, before):
        return
    first = max(0, fault.line - 1 - LINES_AROUND)
    lines = after.split("\n")[first : fault.line + LINES_AROUND] if fault.line else []
    shown = f" It would have read:\n{quote_lines(lines)}" if lines else ""
    raise ToolError(
        f"this edit would break the syntax of {path} ({fault.words}), so nothing changed. "
        f"Make it again, with whole statements and the file's indentation.{shown}"
    )


def syntax_fault(path: str, text: str) -> SyntaxFault | None:
    """For the kinds of file that Python itself can parse."""
    parse = _PARSERS.get(PurePath(path).suffix.lower())
    if _JSON_WITH_COMMENTS.fullmatch(path) or _JSON_WITH_COMMENTS.fullmatch(PurePath(path).name):
        return None
    if parse is None or len(text) > MAX_PARSED_CHARACTERS:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            parse(text.removeprefix("\ufeff"))
    except (SyntaxError, json.JSONDecodeError) as error:
        if isinstance(error, SyntaxError) and _may_be_newer_python(error):
            return None
        return SyntaxFault(f"line {error.lineno}: {error.msg}", error.lineno or 0)
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxFault(str(error))
    return None


def _may_be_newer_python(error: SyntaxError) -> bool:
    lasting_fault = isinstance(error, IndentationError) or _LASTING_FAULT.search(error.msg)
    return not lasting_fault and bool(_NEWER_PYTHON.search(error.text or ""))


_PARSERS: dict[str, Callable[[str], object]] = {
    ".py": ast.parse,
    ".pyi": ast.parse,
    ".json": json.loads,
    ".ipynb": json.loads,
    ".toml": tomllib.loads,
}
