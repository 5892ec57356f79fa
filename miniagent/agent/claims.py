"""Noticing an answer that says files were changed."""

import re
from typing import Literal

Claim = Literal["own", "implied"]
"""`own`: the model says that it changed something. `implied`: the words could also describe what is there."""

_VERBS = (
    "fixed|changed|updated|modified|edited|added|removed|deleted|replaced|renamed|corrected|created|"
    "implemented|refactored|rewrote|rewritten|adjusted|patched|applied|moved|written|swapped|resolved"
)
_OWN = re.compile(
    rf"""
      \b(?:I|we)(?:'ve|’ve|\ have)?(?:\ (?:now|also|just|successfully|then))?
        \ (?:(?:{_VERBS})\b | made\ (?:\w+\ ){{0,3}}(?:change|edit|fix|modification))
    | \b(?:changes|edits|modifications)\ (?:I\ )?made\b
    | (?:我|已)经?(?:修改|修复|更新|添加|删除|创建|替换)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_IMPLIED = re.compile(
    rf"""
      \b(?:bug|issue|problem|error|file|function|code|test|script|typo)s?
        \ (?:(?:has|have)\ (?:now\ )?been|was|were|is\ now|are\ now)\ (?:{_VERBS})\b
    | \b(?:is|are)\ (?:now\ )?(?:fixed|resolved)\W*$
    | ^\s*(?:[-*]|\d+[.)])\s+\**(?:{_VERBS})\**\ (?!(?:in|by|on|at)\b)
    | ^(?:{_VERBS})(?:\ (?:the|a|an|it)\b|\ `|\ \S+\.\w|\W*$)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_DENIAL = re.compile(r"\b(?:no|nothing|none)\b", re.IGNORECASE)
CHALLENGE = (
    "You describe changes, but no file has changed since the user's last message. "
    "Make the changes with tool calls, or say plainly that you changed nothing."
)
EDITS_FAILED = (
    "Every edit that you tried was refused, so no file has changed. "
    "Make the edit again, or say plainly that you changed nothing."
)


def claim_in(answer: str) -> Claim | None:
    sentences = re.split(r"(?<=[^\d][.!?;])\s+|,\s+(?:so|and|but)\s|\n", answer)
    affirmed = [sentence for sentence in sentences if not _DENIAL.search(sentence)]
    if any(map(_OWN.search, affirmed)):
        return "own"
    return "implied" if any(map(_IMPLIED.search, affirmed)) else None
