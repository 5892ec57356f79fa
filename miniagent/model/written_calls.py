"""Finding the calls in a reply's text, and telling them from calls that it only speaks of."""

import re
from collections.abc import Collection
from typing import NamedTuple

from miniagent.history.messages import Call
from miniagent.model.call_syntaxes import SYNTAXES, Parsed, calls_from_json
from miniagent.model.lenient_json import loads_leniently

MAX_CALLS = 32
MAX_OPENINGS = 200  # that are looked at in one reply

_OPENING = re.compile("|".join(f"({syntax.opening})" for syntax in SYNTAXES))
_INVENTED_RESULT = re.compile(r"<tool_response>|<\|start\|>functions|\[TOOL_RESULTS\]")
# Only words that introduce an example: "I would like to look" introduces a call.
_EXAMPLE = re.compile(
    r"(?:\b(?:for example|an example|e\.g\.|for instance|looks? like(?: this)?|would (?:be|write)|such as"
    r"|(?:format|syntax) is)|例如)\W{0,3}$|\bexample\b[^.\n]{0,40}:$",
    re.IGNORECASE,
)
_CALL_LIKE = re.compile(
    r"""^[ \t]*(?:
        <[|｜]?(?:[\w:]{0,20}:)?(?:tool|function|invoke)[\w▁ -]{0,20}(?:calls?|use|code|name=|begin)
      | <(?:invoke|function|tool)\ name= | <\|python_tag\|> | \[(?:TOOL|FUNCTION)_\w+\] | <(?:old|new)>
      | [<\[][|｜\w:=" -]{1,40}[>\]]\s*\{\s*"(?:name|command|tool|function)"
      | \[?\{\s*"(?:name|tool|function)"\s*:\s*"(?:bash|read_file|edit_file)"
      | \[?(?:bash|read_file|edit_file)\s*(?:\(\s*(?:\w+\s*=|["'{])|\{\s*")
    )""",
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)


class Written(NamedTuple):
    prose: str  # what comes before the first call
    calls: list[Call]
    broken: bool = False  # a call was attempted, and cannot be run


def calls_in_text(text: str, tools: Collection[str], *, fences_quote: bool = True) -> Written:
    """`fences_quote` is false for a model that was told to write its calls, since it often fences them."""
    # A reply that is nothing but a call is one, in whatever fence or tag the model put it.
    wrapped = re.fullmatch(r"(?:```\w*\n|<\w+>)(.*)(?:\n```|</\w+>)", text, re.DOTALL)
    bare = wrapped[1].strip() if wrapped else text
    calls = calls_from_json(loads_leniently(bare)) if bare.startswith(("{", "[")) else []
    if calls and all(call.name in tools for call in calls):
        return Written("", calls)
    for _, opening in zip(range(MAX_OPENINGS), _OPENING.finditer(text), strict=False):
        if not _is_quoted(text[: opening.start()], fences_quote):
            return _from_opening(text, opening)
    unknown = _CALL_LIKE.search(text)
    return Written(text, [], broken=bool(unknown and not _is_quoted(text[: unknown.start()], fences_quote)))


def _from_opening(text: str, opening: re.Match[str]) -> Written:
    prose = text[: opening.start()]
    mid_line = bool(prose.rpartition("\n")[2].strip())
    calls, rest = _parse(opening)
    if not calls:
        attempted = text[opening.end() :].lstrip().startswith(("{", "[", "<"))
        return Written(text, [], broken=attempted or not mid_line)
    if mid_line and re.match(r" ?[\w,.]", rest):  # the sentence goes on, so it explains the call
        return Written(text, [])
    while len(calls) < MAX_CALLS and (following := _next_call(rest, calls[-1])):
        more, rest = _parse(following)
        if not more:
            return Written(text, [], broken=True)
        calls += more
    return Written(re.sub(r"```\w*\s*\Z", "", prose), calls)


def _parse(opening: re.Match[str]) -> Parsed:
    assert opening.lastindex
    return SYNTAXES[opening.lastindex - 1].parse(opening.string[opening.start() :])


def _next_call(rest: str, last: Call) -> re.Match[str] | None:
    """Words after a command or a read are an invented result, so the calls after them rest on nothing."""
    opening = _OPENING.search(rest)
    if opening is None:
        return None
    between = rest[: opening.start()]
    if _INVENTED_RESULT.search(between):
        return None
    has_words = bool(re.sub(r"```\w*|<\|\w+\|>", "", between).strip())
    if has_words and (last.name != "edit_file" or _is_quoted(between, fences_quote=False)):
        return None
    return opening


def _is_quoted(before: str, fences_quote: bool) -> bool:
    """Whether a call that follows this text is being shown and not made."""
    line = before.rpartition("\n")[2]
    if line.count("`") % 2 or line.startswith(">") or line.endswith(("'", '"')):
        return True
    if before.rfind("<tool_call>") > before.rfind("</tool_call>"):  # inside one that was quoted
        return True
    fenced = len(re.findall(r"^ {0,3}(?:```|~~~)", before, re.MULTILINE)) % 2 == 1
    if fences_quote and (fenced or line.startswith("    ")):
        return True
    introduction = re.sub(r"```\w*\s*\Z", "", before[-200:]).rstrip()
    return bool(_EXAMPLE.search(introduction))
