"""One parser for each syntax in which models write calls."""

import json
import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from miniagent.history.messages import Call, Json
from miniagent.model.lenient_json import loads_leniently, split_leading_json
from miniagent.model.tags import AmbiguousTags, opening_tag, split_at_closing, without_framing
from miniagent.wire.text_calls import BODY_ARGUMENT

MAX_CALLS = 256  # in one reply
MAX_ARGUMENTS = 256  # in one call

# For nudges, by a family's `syntax`. Those made of control tokens are left out: a prompt must not hold them.
EXAMPLES = {
    "json": '<tool_call>\n{"name": "bash", "arguments": {"command": "ls"}}\n</tool_call>',
    "tags": "<tool_call>\n<function=bash>\n<parameter=command>\nls\n</parameter>\n</function>\n</tool_call>",
    "keys": "<tool_call>bash\n<arg_key>command</arg_key>\n<arg_value>ls</arg_value>\n</tool_call>",
}
_PLAIN_OPENING = r"<(?:bash|(?:read|edit|write|create)_file)(?=[\s>])"


class ParsedCalls(NamedTuple):
    calls: list[Call]  # none, when what is there cannot be read
    rest: str = ""  # the text after them


class Syntax(NamedTuple):
    opening: str  # a pattern
    parse: Callable[[str], ParsedCalls]  # takes the text from the opening on; may raise AmbiguousTags
    is_plain: bool = False


def _call(name: str, arguments: Any) -> Call:
    return Call(id="", name=name, arguments=json.dumps(arguments))


def calls_from_json(value: Any) -> list[Call]:
    """An object with a name and arguments, or a list of them."""
    calls = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict) and isinstance(item.get("function"), dict):
            item = item["function"]
        if not isinstance(item, dict) or not isinstance(item.get("name"), str):
            return []
        flat = {key: item[key] for key in item if key != "name"}
        calls.append(_call(item["name"], item.get("arguments", item.get("parameters", flat))))
    return calls


def _tool_call(text: str) -> ParsedCalls:
    """`<tool_call>` around JSON (Qwen3), function tags (Qwen3.5) or keys and values (GLM)."""
    inside = text.removeprefix("<tool_call>").lstrip()
    value, rest = split_leading_json(inside)
    if isinstance(value, dict | list) and (end := re.match(r"(?:\s*</tool_call>)+|\s*\Z", rest)):
        return ParsedCalls(calls_from_json(value), rest[end.end() :])
    if inside.startswith("<function="):
        return _function_tags(inside)
    if name := re.match(r"([\w.-]+)\s*(?=<arg_key>)", inside):
        key = r"\s*<arg_key>(?P<key>[\w.-]+)</arg_key>\s*<(?P<tag>arg_value)>"
        arguments, rest = _pairs(inside[name.end() :], key, r"\s*</tool_call>|\s*\Z")
        return ParsedCalls([] if arguments is None else [_call(name[1], arguments)], rest)
    block, _, rest = inside.partition("</tool_call>")
    value = loads_leniently(block.strip()) if block.startswith(("{", "[")) else None
    return ParsedCalls(calls_from_json(value), rest)


def _function_tags(text: str) -> ParsedCalls:
    name = re.match(r"<function=([\w.-]+)>", text)
    if not name:
        return ParsedCalls([])
    inside = text[name.end() :]
    ending = r"\s*</function>(?:\s*</tool_call>)?|\s*</tool_call>|\s*\Z"
    if inside.lstrip().startswith("{"):  # Llama puts JSON between the tags
        value, rest = split_leading_json(inside)
        end = re.match(ending, rest)
        return ParsedCalls([_call(name[1], value)], rest[end.end() :]) if end else ParsedCalls([])
    arguments, rest = _pairs(inside, r"\s*<(?P<tag>parameter)=(?P<key>[\w.-]+)>", ending)
    if arguments is None:
        return ParsedCalls([])
    arguments = {key: without_framing(value) for key, value in arguments.items()}
    return ParsedCalls([_call(name[1], arguments)], rest)


def _pairs(text: str, opening: str, ending: str) -> tuple[Json | None, str]:
    """The arguments, if they reach to `ending`, and the rest. `opening` finds each `key` and `tag`."""
    arguments: Json = {}
    closing = ""
    while found := re.match(opening, text):
        element = split_at_closing(text[found.end() :], found["tag"])
        if element is None:
            return None, ""
        if found["key"] in arguments or len(arguments) == MAX_ARGUMENTS:
            raise AmbiguousTags
        arguments[found["key"]], text = element
        closing = f"</{found['tag']}>"
    if end := re.match(ending, text):
        return arguments, text[end.end() :]
    if closing and closing in text:
        raise AmbiguousTags
    return None, ""


def _mistral(text: str) -> ParsedCalls:
    """`[TOOL_CALLS]` and a JSON list, or a name, `[ARGS]` and a JSON object."""
    text = text.removeprefix("[TOOL_CALLS]")
    name = re.match(r"\s*([\w.-]+)\s*(?:\[CALL_ID\]\w+)?(?:\[ARGS\])?", text)
    value, rest = split_leading_json(text[name.end() :] if name else text)
    if name:
        return ParsedCalls([_call(name[1], value)] if isinstance(value, dict) else [], rest)
    return ParsedCalls(calls_from_json(value), rest)


def _harmony(text: str) -> ParsedCalls:
    """gpt-oss names the recipient in a header, before or after the channel."""
    header, _, body = text.partition("<|message|>")
    name = re.search(r"to=(?:functions\.)?([\w.-]+)", header)
    value, rest = split_leading_json(body)
    rest = rest.removeprefix("<|call|>")
    return ParsedCalls([_call(name[1], value)] if name and isinstance(value, dict) else [], rest)


def _gemma(text: str) -> ParsedCalls:
    """`call:NAME{key:value}`, with a token of its own around each string."""
    block, _, rest = text.partition("<tool_call|>")
    found = re.fullmatch(r"<\|tool_call>\s*call:([\w.-]+)(\{.*\})\s*", block, re.DOTALL)
    if not found:
        return ParsedCalls([])
    pieces = found[2].split('<|"|>')
    pieces[0::2] = [re.sub(r"(\w+)\s*:", r'"\1":', piece) for piece in pieces[0::2]]
    pieces[1::2] = [json.dumps(piece) for piece in pieces[1::2]]
    value = loads_leniently("".join(pieces))
    return ParsedCalls([_call(found[1], value)] if isinstance(value, dict) else [], rest)


def _plain(text: str) -> ParsedCalls:
    """miniagent's own form, in which code needs no escapes."""
    tag = opening_tag(text)
    if not tag:
        return ParsedCalls([])
    name, arguments = tag.name, tag.attributes
    path = arguments.get("path", "")
    is_whole_file = name in ("write_file", "create_file")
    if is_whole_file and not _may_hold_markup(path) and tag.rest.lstrip().startswith("<old"):
        is_whole_file = tag.is_empty
    if name not in BODY_ARGUMENT and not is_whole_file and not tag.is_empty:
        return _edits(name, arguments, tag.rest)
    element = ("", tag.rest) if tag.is_empty else split_at_closing(tag.rest, name)
    if element is None:
        return ParsedCalls([])
    body, rest = element
    if is_whole_file:
        if body.strip() or "content" not in arguments:
            arguments["content"] = _whole_file(body, path)
        return ParsedCalls([_call("write_file", arguments)], rest)
    key = BODY_ARGUMENT.get(name, "")
    wrapped = re.fullmatch(f"(?s)<{key}>(.*)</{key}>", body.strip())
    if value := (wrapped[1] if wrapped else body).strip():
        arguments[key] = value
    return ParsedCalls([_call(name, arguments)], rest)


def _further_tool(text: str) -> ParsedCalls:
    """A plain call to a tool that has no short form: each argument in a tag, or as an attribute."""
    tag = opening_tag(text)
    if not tag:
        return ParsedCalls([])
    if tag.is_empty:
        return ParsedCalls([_call(tag.name, tag.attributes)], tag.rest)
    tagged, rest = _pairs(tag.rest, r"\s*<(?P<key>(?P<tag>[\w.-]+))>", rf"\s*</{re.escape(tag.name)}>")
    if tagged is None:
        return ParsedCalls([])
    arguments = tag.attributes | {key: without_framing(value) for key, value in tagged.items()}
    return ParsedCalls([_call(tag.name, arguments)], rest)


def _may_hold_markup(path: str) -> bool:
    return path.lower().endswith((".md", ".xml", ".html"))


def _whole_file(body: str, path: str) -> str:
    """Less a tag or a fence that a model puts around the whole of it, where the file cannot mean that."""
    text = without_framing(body)
    if not _may_hold_markup(path):
        tagged = re.fullmatch(r"\s*<(new|content)>(.*)</\1>\s*", text, re.DOTALL)
        text = without_framing(tagged[2]) if tagged else text
        fenced = re.fullmatch(r"\s*```\w*\n(.*)\n```\s*", text, re.DOTALL)
        text = fenced[1] if fenced and "```" not in fenced[1] else text
    return _with_last_line_break(text)


def _with_last_line_break(text: str) -> str:
    return text.removesuffix("\n") + "\n" if text else ""


def _edits(name: str, arguments: Json, text: str) -> ParsedCalls:
    """A call for each old and new text. None at all if one cannot be read, or it would be lost in silence."""
    text = re.sub(r"\A\s*(?:<old/>|(?=<new>))", "<old></old>", text)
    calls: list[Call] = []
    while len(calls) <= MAX_CALLS:
        old, text = _next_element(text, "old")
        new, text = _next_element(text, "new")
        if old is None or new is None:
            break
        if not old.strip():
            old, new = "", _with_last_line_break(new)
        calls.append(_call("edit_file", arguments | {"old_string": old, "new_string": new}))
        # Models put remarks between the tags, and leave out the last tag.
        following = re.search(rf"</?(?:old|new)>|</{re.escape(name)}>|{_PLAIN_OPENING}", text)
        if following and following[0] == f"</{name}>":
            return ParsedCalls(calls, text[following.end() :])
        if not following or not following[0].endswith(">"):
            return ParsedCalls(calls, text)
        if following[0] != "<old>":
            break
        text = text[following.start() :]
    if len(calls) > MAX_CALLS:
        return ParsedCalls(calls)
    if any(text.count(f"</{tag}>") > text.count(f"<{tag}>") for tag in ("old", "new")):
        raise AmbiguousTags
    return ParsedCalls([])


def _next_element(text: str, name: str) -> tuple[str | None, str]:
    """The text of the element that comes next, if it has this name, and the rest."""
    opening = re.match(rf"\s*<{name}>", text)
    element = split_at_closing(text[opening.end() :], name) if opening else None
    return (without_framing(element[0]), element[1]) if element else (None, text)


SYNTAXES = (
    Syntax(r"<tool_call>", _tool_call),
    Syntax(r"<function=", _function_tags),
    Syntax(r"\[TOOL_CALLS\]", _mistral),
    Syntax(r"(?:<\|start\|>assistant)?(?:<\|channel\|>\w+ to=| ?to=[\w.-]+\s*<\|channel\|>)", _harmony),
    Syntax(r"<\|tool_call>", _gemma),
    Syntax(_PLAIN_OPENING, _plain, is_plain=True),
    # An edit under a name of the model's own.
    Syntax(r"<\w+ (?=path=[^<>]{1,300}>\s*<(?:old|new)>)", _plain, is_plain=True),
)


def syntaxes_for(tools: Collection[str]) -> tuple[Syntax, ...]:
    """What a plain caller with these tools may write."""
    further = [
        Syntax(rf"<{re.escape(name)}(?=[\s/>])", _further_tool, is_plain=True)
        for name in tools
        if name not in (*BODY_ARGUMENT, "edit_file", "write_file")
    ]
    return (*further, *SYNTAXES)
