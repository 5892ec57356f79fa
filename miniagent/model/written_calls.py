"""Finding the calls in a reply's text, and telling them from calls that it only speaks of."""

import re
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from miniagent.history.messages import Call
from miniagent.model.call_syntaxes import MAX_CALLS, SYNTAXES, Syntax, calls_from_json, syntaxes_for
from miniagent.model.lenient_json import loads_leniently
from miniagent.model.quoting import (
    PLACE,
    announces_a_step,
    fenced_places,
    introduces_a_specimen,
    is_quoted_in_line,
    may_introduce_a_quotation,
)
from miniagent.model.tags import AmbiguousTags

MAX_OPENINGS = 1000  # of calls, made or mentioned, in one reply
MAX_STRAY_OPENINGS = 32  # of those, unquoted and with no call after them, since each costs a search

Trouble = Literal["broken", "doubtful", "ambiguous", "too_many"]
"""Why nothing runs. `broken`: a call cannot be read. `doubtful`: it may be meant, or only be shown.
`ambiguous`: its text may hold its own closing tag. `too_many`: the reply has more than MAX_CALLS."""

_INVENTED_RESULT = re.compile(r"<\|?tool_response>|<\|start\|>functions|\[TOOL_RESULTS\]")
_NOT_WORDS = re.compile(r"[`~]{3,}\w*|<\|\w+\|>|</s>|\s")
_CLOSING_TAG = re.compile(r"</[\w.:-]+>|<\w+\|>|\[/THINK\]")
_CALL_TAGS = ("tool_call", "function", "parameter", "arg_value", "old", "new", "write_file", "create_file")
_OPEN_THINKING = re.compile(
    r"<think(?:ing)?>|\[THINK\]|<\|channel>thought|<\|channel\|>analysis<\|message\|>"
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
    shown: Sequence[Call] = ()  # the calls that are in doubt, where they could be read


class _Block(NamedTuple):
    """One stretch of a reply that reads as a call, or as several."""

    before: str  # the text since the block before it
    source: str
    syntax: Syntax
    calls: list[Call]  # none, when it cannot be read

    @property
    def only_edits(self) -> bool:
        return all(call.name in ("edit_file", "write_file") for call in self.calls)


def calls_in_text(text: str, tools: Collection[str], *, plain: bool = False, seen: str = "") -> WrittenCalls:
    """`plain`: the model was told to write its calls as miniagent's tags, and often fences them.

    `seen` is the text of the files and results that the model was shown, and so may be quoting.
    """
    mended = _in_plain_tags(text) if plain else text
    # A reply that is nothing but a call is one, in whatever fence or tag the model put it.
    wrapped = re.fullmatch(r"(?:```\w*\n|<\w+>)(.*)(?:\n```|</\w+>)", text, re.DOTALL)
    bare = wrapped[1].strip() if wrapped else text
    calls = calls_from_json(loads_leniently(bare)) if bare.startswith(("{", "[")) else []
    if calls and all(call.name in tools for call in calls):
        return WrittenCalls(text, [], "too_many") if len(calls) > MAX_CALLS else WrittenCalls("", calls)
    try:
        blocks, rest = _split_into_blocks(mended, syntaxes_for(tools) if plain else SYNTAXES)
    except AmbiguousTags:
        return WrittenCalls(text, [], "ambiguous")
    if not blocks:
        return WrittenCalls(text, [], _trouble_with_unknown_syntax(text))
    if sum(len(block.calls) for block in blocks) > MAX_CALLS:
        return WrittenCalls(text, [], "too_many")
    fenced = fenced_places(_outline(blocks, rest))
    if not plain and len(fenced) == len(blocks) and (_has_words(rest) or not blocks[-1].calls):
        return WrittenCalls(text, [])  # illustrations in the middle of an answer
    if not plain and len(blocks) == 1 and introduces_a_specimen(blocks[0].before):
        return WrittenCalls(text, [])
    made = _before_any_result(blocks)
    after = "".join(block.before + block.source for block in blocks[len(made) :]) + rest
    if _may_be_cut_short(blocks, rest, len(made), tools):
        return WrittenCalls(text, [], "ambiguous")
    if not made[-1].calls or _trouble_with_unknown_syntax(made[0].before) == "broken":
        return WrittenCalls(text, [], "broken")
    out_of_place = any(fenced) if plain else fenced or any(block.syntax.is_plain for block in made)
    if out_of_place or _may_be_shown(made, after, plain, seen):
        return WrittenCalls(text, [], "doubtful", shown=[call for block in blocks for call in block.calls])
    prose = re.sub(r"```\w*\s*\Z", "", made[0].before)
    return WrittenCalls(prose, [call for block in made for call in block.calls], None, after)


def _in_plain_tags(text: str) -> str:
    """Mend an opening tag that has run into a fence, and tags that are all set in bold."""
    text = re.sub(r'^```(?=edit_file path="[^"\n]+">\s*<old>)', "```\n<", text, flags=re.MULTILINE)
    if re.search(r"^\*\*<edit_file ", text, re.MULTILINE):
        return re.sub(r"^\*\*(</?(?:edit_file|old|new)\b[^<>\n]*>)\*\* *$", r"\1", text, flags=re.MULTILINE)
    return text


def _split_into_blocks(text: str, syntaxes: Sequence[Syntax]) -> tuple[list[_Block], str]:
    """The blocks, up to one that cannot be read, and the text after them. A mention is no block."""
    openings = re.compile("|".join(f"({syntax.opening})" for syntax in syntaxes))
    blocks: list[_Block] = []
    block_end = position = looked_at = strays = 0
    while opening := openings.search(text, position):
        assert opening.lastindex
        syntax, start = syntaxes[opening.lastindex - 1], opening.start()
        before = text[block_end:start]
        looked_at += 1
        if looked_at > MAX_OPENINGS or strays > MAX_STRAY_OPENINGS:
            return [*blocks, _Block(before, text[start:], syntax, [])], ""
        position = opening.end()
        if is_quoted_in_line(before):
            continue
        calls, rest = syntax.parse(text[start:])
        mid_line = bool(before.rpartition("\n")[2].strip())
        if not calls:
            if not mid_line or re.match(r"\s*[{\[<]|\w+\(|\s+\w+=", text[position : position + 200]):
                return [*blocks, _Block(before, text[start:], syntax, [])], ""
            strays += 1
            continue
        position = len(text) - len(rest)
        source = text[start:position]
        if mid_line and "\n" not in source and re.match(r" ?[\w,.]", rest):
            continue  # the sentence goes on, so it explains the call
        if mid_line and syntax.is_plain and source.count(opening[0]) > 1:
            raise AmbiguousTags  # the first may be a mention, and the second the call
        blocks.append(_Block(before, source, syntax, calls))
        block_end = position
    return blocks, text[block_end:]


def _outline(blocks: Sequence[_Block], rest: str) -> str:
    """The reply with a mark for each block, since the fences inside a call are not the reply's."""
    return PLACE.join(text.replace(PLACE, " ") for text in [*(block.before for block in blocks), rest])


def _before_any_result(blocks: Sequence[_Block]) -> list[_Block]:
    """Words after a command or a read are an invented result, so the calls after them rest on nothing.

    A command that is only suggested, as by "You can then run:", does not hold back the edits before it.
    """
    made = [blocks[0]]
    for block in blocks[1:]:
        if _INVENTED_RESULT.search(block.before) or (_has_words(block.before) and not made[-1].only_edits):
            break
        if not block.only_edits and may_introduce_a_quotation(block.before):
            break
        made.append(block)
    return made


def _may_be_cut_short(blocks: Sequence[_Block], rest: str, made: int, tools: Collection[str]) -> bool:
    """Whether a later tag could be the real end of a block, so that what is between them is its text."""
    call_tags = {f"</{name}>" for name in (*_CALL_TAGS, *tools)} | {"<tool_call|>"}
    used: set[str] = set()
    used_by_edits: set[str] = set()
    command_since_edit = False
    for number, block in enumerate(blocks):
        unread = block.before if block.calls or number < made else block.before + block.source
        if used.intersection(_CLOSING_TAG.findall(unread)):
            return True
        own = call_tags.intersection(_CLOSING_TAG.findall(block.source))
        # `write, command, write` is also one file that shows the end of a write, a command and a start.
        if block.calls and own & used_by_edits and (command_since_edit or number >= made):
            return True
        used |= own
        if block.only_edits:
            used_by_edits |= own - {"</tool_call>"}  # JSON needs no tag to show where its text ends
        elif used_by_edits and any(call.name != "read_file" for call in block.calls):
            command_since_edit = True
    return bool(used.intersection(_CLOSING_TAG.findall(rest)))


def _may_be_shown(made: Sequence[_Block], after: str, plain: bool, seen: str) -> bool:
    before = "\n".join(block.before for block in made)
    if _is_inside_something(before, after):
        return True
    if not _has_words(before + after):
        return False
    seen = "".join(seen.split())  # a copy may have other line endings, or another depth
    if any(
        "".join(block.source.split()) in seen or may_introduce_a_quotation(block.before) for block in made
    ):
        return True
    # A real call ends its reply, but for a result that the model may go on to invent.
    if not _has_words(before) or not _has_words(after) or _INVENTED_RESULT.match(after.lstrip()):
        return False
    # Plain callers often explain on both sides of a call. That is let pass for what undo can take back.
    names = {call.name for block in made for call in block.calls}
    is_announced = any(announces_a_step(block.before) for block in made)
    return not (plain and is_announced and names <= {"read_file", "edit_file", "write_file"})


def _is_inside_something(before: str, after: str) -> bool:
    """Whether the calls stand in thinking, or in an element that is no call of a known syntax."""
    for opening in islice(_OPEN_THINKING.finditer(before), MAX_OPENINGS):
        is_closed = re.search(r"</think|\[/THINK\]|<channel\|>|<\|end\|>", before[opening.end() :])
        if not is_closed and not is_quoted_in_line(before[: opening.start()]):
            return True
    for closing in islice(_CLOSING_TAG.finditer(after), MAX_OPENINGS):
        earlier = after[: closing.start()]
        is_opened = f"<{closing[0].strip('</|>')}" in earlier.replace("<|", "<")
        if closing[0] != "</s>" and not is_opened and not is_quoted_in_line(earlier):
            return True
    return False


def _trouble_with_unknown_syntax(text: str) -> Trouble | None:
    for unknown in islice(_CALL_LIKE.finditer(text), MAX_OPENINGS):
        before = text[: unknown.start()]
        if not is_quoted_in_line(before):
            is_fenced = fenced_places(before.replace(PLACE, " ") + PLACE)
            return "doubtful" if is_fenced or may_introduce_a_quotation(before) else "broken"
    return None


def _has_words(text: str) -> bool:
    return bool(_NOT_WORDS.sub("", text))
