"""Finding the calls in a reply's text, and telling them from calls that it only speaks of."""

import re
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from miniagent.history.messages import Call
from miniagent.model.call_syntaxes import SYNTAXES, ParsedCalls, Syntax, calls_from_json, syntaxes_for
from miniagent.model.lenient_json import loads_leniently

MAX_CALLS = 32
MAX_OPENINGS = 200  # that are looked at in one reply

Trouble = Literal["broken", "doubtful"]
"""`broken`: a call was attempted, and cannot be read. `doubtful`: it may be meant, or only be shown."""

_INVENTED_RESULT = re.compile(r"<tool_response>|<\|start\|>functions|\[TOOL_RESULTS\]")
_FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,})", re.MULTILINE)
# The last words before a call. The first kind plainly introduces an example, and the second leaves it open.
_EXAMPLE = re.compile(
    r"(?:\bfor example|\ban example|\be\.g\.|\bfor instance|\blooks? like this|\bsuch as|例如)[:：,，]?$",
    re.I,
)
_DISCLAIMER = re.compile(
    r"\b(?:(?:did|will|do|would|must) ?n[o']t (?:run|execute|use)"
    r"|(?:shall|should|may) I|you (?:can|could|may|should)"
    r"|I could|would be|says this|(?:format|syntax) is|looks like)\b[^.\n]*(?<![.!])$",
    re.I,
)
_CALL_LIKE = re.compile(
    r"""
      <[|｜](?:tool|python_tag)
    | ^[ \t]*(?:
        <(?:[\w:]{0,20}:)?(?:tool|function|invoke)[\w -]{0,20}(?:calls?|use|code|name=)
      | <(?:\w{0,12}_(?:file|command)|shell|terminal|old|new)\b[^<>]{0,300}>
      | \[(?:TOOL|FUNCTION)_\w+\] | ```tool_(?:code|call) | Action:\ *\w+\s+Action\ Input:
      | [<\[][|｜\w:=" -]{1,40}[>\]]\s*\{\s*"(?:name|command|tool|function)"
      | \[?\{\s*"(?:name|tool|function)"\s*:\s*"[\w.-]+"\s*,\s*"(?:arguments|parameters|input|command|path)"
      | \{\s*"command"\s*: | \[?(?:bash|read_file|edit_file)\s*(?:\(\s*(?:\w+\s*=|["'{])|\{\s*")
    )""",
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)


class WrittenCalls(NamedTuple):
    prose: str  # what comes before the first call
    calls: list[Call]
    trouble: Trouble | None = None
    rest: str = ""  # what comes after the last


def calls_in_text(text: str, tools: Collection[str], *, plain: bool = False) -> WrittenCalls:
    """`plain`: the model was told to write its calls as miniagent's tags, and often fences them."""
    if plain:
        text = _in_plain_tags(text)
    # A reply that is nothing but a call is one, in whatever fence or tag the model put it.
    wrapped = re.fullmatch(r"(?:```\w*\n|<\w+>)(.*)(?:\n```|</\w+>)", text, re.DOTALL)
    bare = wrapped[1].strip() if wrapped else text
    calls = calls_from_json(loads_leniently(bare)) if bare.startswith(("{", "[")) else []
    if calls and all(call.name in tools for call in calls):
        return WrittenCalls("", calls)
    syntaxes = syntaxes_for(tools) if plain else SYNTAXES
    openings = re.compile("|".join(f"({syntax.opening})" for syntax in syntaxes))
    for opening in islice(openings.finditer(text), MAX_OPENINGS):
        if not _is_quoted(text[: opening.start()]):
            return _from_opening(text, opening, syntaxes, plain)
    for unknown in islice(_CALL_LIKE.finditer(text), MAX_OPENINGS):
        before = text[: unknown.start()]
        if not _is_quoted(before):
            return WrittenCalls(text, [], "doubtful" if _is_fenced(before) else "broken")
    return WrittenCalls(text, [])


def _in_plain_tags(text: str) -> str:
    """Mend an opening tag that has run into a fence, and tags that are all set in bold."""
    text = re.sub(r'^```(?=edit_file path="[^"\n]+">\s*<old>)', "```\n<", text, flags=re.MULTILINE)
    if re.search(r"^\*\*<edit_file ", text, re.MULTILINE):
        return re.sub(r"^\*\*(</?(?:edit_file|old|new)\b[^<>\n]*>)\*\* *$", r"\1", text, flags=re.MULTILINE)
    return text


def _from_opening(text: str, opening: re.Match[str], syntaxes: Sequence[Syntax], plain: bool) -> WrittenCalls:
    prose = text[: opening.start()]
    mid_line = bool(prose.rpartition("\n")[2].strip())
    calls, rest = _parse(opening, syntaxes)
    goes_on = bool(rest.strip(" \t\n`~"))
    set_off = not plain and (_is_fenced(prose) or prose.endswith(("\n    ", "\n\t")))
    if set_off and (goes_on or not calls):  # an illustration in the middle of an answer
        return WrittenCalls(text, [])
    if not calls:
        attempted = re.match(r"\s*[{\[<]|\w+\(", text[opening.end() :])
        return WrittenCalls(text, [], "broken" if attempted or not mid_line else None)
    if mid_line and re.match(r" ?[\w,.]", rest):  # the sentence goes on, so it explains the call
        return WrittenCalls(text, [])
    untaught = _syntax(opening, syntaxes).is_plain and not plain
    if set_off or untaught or _DISCLAIMER.search(_last_words(prose)):
        return WrittenCalls(text, [], "doubtful")
    while len(calls) < MAX_CALLS and (following := _next_call(rest, calls[-1], opening.re)):
        more, rest = _parse(following, syntaxes)
        if not more:
            return WrittenCalls(text, [], "broken")
        calls += more
    return WrittenCalls(re.sub(r"```\w*\s*\Z", "", prose), calls, None, rest)


def _syntax(opening: re.Match[str], syntaxes: Sequence[Syntax]) -> Syntax:
    assert opening.lastindex
    return syntaxes[opening.lastindex - 1]


def _parse(opening: re.Match[str], syntaxes: Sequence[Syntax]) -> ParsedCalls:
    return _syntax(opening, syntaxes).parse(opening.string[opening.start() :])


def _next_call(rest: str, last: Call, openings: re.Pattern[str]) -> re.Match[str] | None:
    """Words after a command or a read are an invented result, so the calls after them rest on nothing."""
    opening = openings.search(rest)
    if opening is None:
        return None
    between = rest[: opening.start()]
    if _INVENTED_RESULT.search(between):
        return None
    has_words = bool(re.sub(r"```\w*|<\|\w+\|>", "", between).strip())
    only_shown = _is_quoted(between) or _DISCLAIMER.search(_last_words(between))
    if has_words and (last.name not in ("edit_file", "write_file") or only_shown):
        return None
    return opening


def _is_quoted(before: str) -> bool:
    """Whether a call that follows this text is plainly being shown and not made."""
    line = before.rpartition("\n")[2]
    if line.count("`") % 2 or line.count('"') % 2 or line.startswith(">") or line.endswith("'"):
        return True
    if before.rfind("<tool_call>") > before.rfind("</tool_call>"):  # inside one that was quoted
        return True
    return bool(_EXAMPLE.search(_last_words(before)))


def _is_fenced(before: str) -> bool:
    opened = ""
    for fence in _FENCE.findall(before):
        if not opened:
            opened = fence
        elif fence.startswith(opened):
            opened = ""
    return bool(opened)


def _last_words(before: str) -> str:
    return re.sub(r"`{3,}\w*\s*\Z", "", before[-200:]).rstrip()
