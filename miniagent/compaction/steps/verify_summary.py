"""Checking what a model wrote against the history, sentence by sentence."""

import re
from collections.abc import Sequence
from functools import cache

from miniagent.history.messages import Message, as_text
from miniagent.text.failures import is_failure

_SENTENCE = re.compile(r"(?<=[.!?;。])\s+")
_HEADING = re.compile(
    r"\W*(?:goal|constraints|progress|exact errors|next(?: step)?|found|ruled out|verified)\W*", re.IGNORECASE
)
_NAME = re.compile(r"\b\w+_\w+\b|\b[Tt]est[A-Z]\w+|(?<=`)[^`\s]+(?=`)")
_TEST = re.compile(r"\b[Tt]est[_A-Z]\w+\b(?!\.\w)")
_CAUSE = re.compile(r"\b(?:because|due to|caused by|cause (?:is|was)|related to|stems from)\b(.*)", re.I)
_WISH = re.compile(r"\buser(?:'s)? (?:\w+ )?(?:want|ask|request|said|say|instruct|requir|told)\w*(.*)", re.I)
_LONG_WORD = re.compile(r"[a-z]{6,}")
# Exact strings that are easy to invent: a path, a file, an error, a commit, an issue or a setting.
_DETAIL = re.compile(
    r"(?<![\w./-])(?:[\w.:~@-]*(?:/[\w.@+-]+){2,}|[\w./~@-]*\w\w\.[a-z]\w{0,4}|[A-Z]\w*(?:Error|Exception)"
    r"|(?=[a-f]*[0-9])[0-9a-f]{7,40}|#\d{2,7}|\w+=[\w./:-]+)\b"
)


def checked(text: str, history: Sequence[Message]) -> str:
    """The text less each sentence that the history does not bear out. Empty when nothing of use is left."""
    if "<tool_call>" in text:
        return ""
    # Gathered only for a sentence that needs checking, since the history may be long.
    everything = cache(lambda: "\n".join(map(as_text, history)))
    lowered = cache(lambda: everything().lower())
    asked = cache(
        lambda: "\n".join(m.content.lower() for m in history if m.role == "user" and not m.synthetic)
    )

    def failed(test: str) -> bool:
        around = re.finditer(rf"\b{test}\b", everything())
        ends = ((everything().rfind("\n", 0, found.start()) + 1, found.end()) for found in around)
        return any(is_failure(everything()[a : b + 200].partition("\n")[0]) for a, b in ends)

    def supported(sentence: str) -> bool:
        if any(name not in everything() for name in [*_DETAIL.findall(sentence), *_NAME.findall(sentence)]):
            return False
        tests = _TEST.findall(sentence)
        if tests and re.search(r"fail|error", sentence, re.IGNORECASE) and not any(map(failed, tests)):
            return False
        for claim, source in ((_CAUSE, lowered), (_WISH, asked)):
            words = _LONG_WORD.findall(found[1].lower()) if (found := claim.search(sentence)) else []
            if any(word[:5] not in source() for word in words):
                return False
        return True

    lines = (" ".join(filter(supported, dict.fromkeys(_SENTENCE.split(line)))) for line in text.split("\n"))
    kept = [line for line in dict.fromkeys(lines) if line.strip()]
    return "\n".join(kept) if any(re.search(r"\w", _HEADING.sub("", line)) for line in kept) else ""
