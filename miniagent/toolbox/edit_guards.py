"""Edits that would do harm which the model does not mean. Each refusal says what to do instead."""

import ast
import json
import re
import tomllib
import warnings
from collections.abc import Callable
from pathlib import PurePath
from typing import NamedTuple

from miniagent.toolbox.tool import ToolError

MAX_PARSED_CHARACTERS = 2**20
LINES_AROUND = 2

_COMMENT = re.compile(r"\s*(?:#+|//+|/\*+|\{/\*|<!--|--|;+|%+|\"\"\"|\(|\[|(?=\.\.\.|…))\s*(.*)")
_ELISION = re.compile(
    r"""
      \b(?:rest|remainder|remaining|other|existing|previous|original|everything\ else|all\ else)\b.{0,60}
        \b(?:unchanged|the\ same|as\ before|as\ is|omitted|here|untouched|as\ above|not\ shown|remains?)\b
    | ^\W*(?:the\ )?(?:rest|remainder)\ of\ (?:the\ |your\ )?(?:code|file|function|class|method|module|impl)
    | (?:\.\.\.|…).{0,40}\b(?:existing|rest|remaining|other|unchanged|previous|same|more)\b
    | \b(?:existing|remaining|other|unchanged|previous|rest)\b.{0,40}(?:\.\.\.|…)
    | ^\W*(?:unchanged|same\ as\ before|no\ changes?(?:\ \w+)?)\W*$ | \b(?:omitted|truncated)\ for\ brevity
    | ^\W*keep\ (?:the\ )?(?:rest|existing|other) | ^(?:\.\.\.|…)\W*$ | 其[余他].{0,10}(?:不变|省略)
    """,
    re.VERBOSE | re.IGNORECASE,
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
    for line in new_lines - old_lines:
        comment = _COMMENT.match(line[:300])
        if comment and _ELISION.search(comment[1]):
            raise ToolError(
                f"the new text has `{line[:80]}` in place of code, so {len(lost)} lines would be lost. "
                "Nothing changed. Quote only the lines that change, and write their replacement in full"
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
    shown = "".join(f"\n{line.rstrip()[:200]}" for line in lines)
    if shown:
        shown = f" It would have read:{shown}"
    raise ToolError(
        f"this edit would break the syntax of {path} ({fault.words}), so nothing changed. "
        f"Make it again, with whole statements and the file's indentation.{shown}"
    )


def syntax_fault(path: str, text: str) -> SyntaxFault | None:
    """For the kinds of file that Python itself can parse."""
    parse = _PARSERS.get(PurePath(path).suffix.lower())
    if parse is None or len(text) > MAX_PARSED_CHARACTERS:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            parse(text.removeprefix("\ufeff"))
    except (SyntaxError, json.JSONDecodeError) as error:
        return SyntaxFault(f"line {error.lineno}: {error.msg}", error.lineno or 0)
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxFault(str(error))
    return None


_PARSERS: dict[str, Callable[[str], object]] = {
    ".py": ast.parse,
    ".pyi": ast.parse,
    ".json": json.loads,
    ".ipynb": json.loads,
    ".toml": tomllib.loads,
}
