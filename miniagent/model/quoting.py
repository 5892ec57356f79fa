"""Signs that a reply is showing some text, and not saying it."""

import re

PLACE = "\ue000"  # marks a place of interest in a text

# English proves nothing, so these only decide whether the model is asked what it means.
_SPECIMEN = re.compile(r"\blooks? like this:$", re.IGNORECASE)
_INTRODUCTION = re.compile(
    r"(?:\bfor example|\ban example|\be\.g\.|\bfor instance|\bsuch as|例如)[:：,，]?$"
    r"|\b(?:contains?|contents? of|says|reads|shows|holds|quotes?)(?:[^.\n]|\.\w){0,45}:$"
    r"|\b(?:(?:did|will|do|would|must) ?n[o']t (?:run|execute|use)|(?:shall|should|may) I"
    r"|you (?:can|could|may|should)|I could|would be|(?:format|syntax) is|looks? like)\b[^.\n]*(?<![.!])$",
    re.IGNORECASE,
)
_INTENDS = r"\b(?:let me|let['’]s|(?:I|we)(?:['’]ll| will| need to| can)) (?:\w+ )?"
_WANTS_TO_KNOW = re.compile(
    rf"{_INTENDS}(?:(?:see|check|look at|find out|verify)|\w.*\bto (?:see|check)) (?:what|if|whether|how)\b",
    re.IGNORECASE,
)
_ANNOUNCEMENT = re.compile(
    rf"{_INTENDS}(?:read|look|check|fix|correct|edit|change|update|replace|add|create|write|make|use)\b"
    r"|\b(?:to|the|my) (?:fix|correct(?:ion|ed)?)\b|^\W*(?:\d\. )?fix\b",
    re.IGNORECASE,
)


def is_quoted_in_line(before: str) -> bool:
    """Whether what follows this text is in a code span, quotation marks or a block quote."""
    line = before[before.rfind("\n") + 1 :]
    ticks = re.findall("`+", line)
    in_marks = line.count('"') % 2 or line.count("“") > line.count("”") or line.endswith("'")
    return bool(len(ticks) % 2 or in_marks or line.lstrip().startswith(">"))


def fenced_places(markdown: str) -> list[bool]:
    """For each PLACE in a block of code, whether other text comes before it in that block."""
    from markdown_it import MarkdownIt

    places = []
    for token in MarkdownIt("zero").enable(["code", "fence", "list", "blockquote"]).parse(markdown):
        if token.type in ("fence", "code_block"):
            places += [bool(before.strip()) for before in token.content.split(PLACE)[:-1]]
    return places


def may_introduce_a_quotation(before: str) -> bool:
    """Words such as "Let me see what it contains:" introduce a look, and not the contents."""
    wants_to_know = _WANTS_TO_KNOW.search(_last_sentence(before))
    return bool(_INTRODUCTION.search(_last_words(before))) and not wants_to_know


def announces_a_step(before: str) -> bool:
    return bool(_ANNOUNCEMENT.search(_last_sentence(before)))


def introduces_a_specimen(before: str) -> bool:
    return bool(_SPECIMEN.search(_last_words(before)))


def _last_words(before: str) -> str:
    return re.sub(r"[`~]{3,}\w*\s*\Z", "", before[-200:]).rstrip("* \t\r\n")


def _last_sentence(before: str) -> str:
    return re.split(r"[.!?]\s|\n", _last_words(before))[-1]
