"""Noticing an answer that says files were changed."""

import re

_VERBS = (
    "fixed|changed|updated|modified|edited|added|removed|deleted|replaced|renamed|corrected|created|"
    "implemented|refactored|rewrote|rewritten|adjusted|patched|applied|moved|written|swapped"
)
_CLAIM = re.compile(
    rf"""
      \b(?:I|we)(?:'ve|’ve|\ have)?(?:\ (?:now|also|just|successfully|then))?\ (?:{_VERBS})\b
    | \b(?:has|have)\ (?:now\ )?been\ (?:{_VERBS})\b
    | \b(?:is|are)\ now\ (?:{_VERBS})\b
    | ^[\s\d.)*#>-]{{0,12}}(?:{_VERBS})\**\ (?!(?:in|by|on|at|files?)\b)\S
    | \b(?:changes|edits|modifications)\ (?:I\ )?made\b
    | \bmade\ (?:the\ following|these|two|three)\ (?:change|edit)s
    | (?:我|已)经?(?:修改|修复|更新|添加|删除|创建|替换)
    """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_DENIAL = re.compile(
    r"\bno (?:files?|changes?|edits?|code)\b[^.\n]{0,30}\b(?:made|changed|modified|needed)\b"
    r"|\b(?:changed|modified|edited) (?:nothing|no files?)\b"
    r"|\bnothing (?:was|has been) (?:changed|modified)\b",
    re.IGNORECASE,
)
CHALLENGE = (
    "You describe changes, but no file has changed since the user's last message. "
    "Make the changes with tool calls, or say plainly that you changed nothing."
)


def claims_changes(answer: str) -> bool:
    return bool(_CLAIM.search(answer)) and not _DENIAL.search(answer)
