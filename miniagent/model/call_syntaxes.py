"""One parser for each syntax in which models write calls."""

import json
import re
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

from miniagent.history.messages import Call, Json
from miniagent.model.lenient_json import loads_leniently, split_leading_json
from miniagent.wire.text_calls import BODY_ARGUMENT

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
    parse: Callable[[str], ParsedCalls]  # takes the text from the opening on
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
    if isinstance(value, dict | list) and re.match(r"\s*(?:</tool_call>|$)", rest):
        return ParsedCalls(calls_from_json(value), rest.partition("</tool_call>")[2])
    block, _, rest = inside.partition("</tool_call>")
    if block.startswith("<function="):
        return ParsedCalls(_function_tags(block).calls, rest)
    if name := re.match(r"([\w.-]+)\s*(?=<arg_key>)", block):
        arguments = _pairs(block, "<arg_key>", r"</arg_key>\s*<arg_value>", "</arg_value>")
        return ParsedCalls([] if arguments is None else [_call(name[1], arguments)], rest)
    return ParsedCalls(calls_from_json(loads_leniently(block.strip())), rest)


def _function_tags(text: str) -> ParsedCalls:
    block, _, rest = text.partition("</function>")
    name = re.match(r"<function=([\w.-]+)>", block)
    arguments = _pairs(block, "<parameter=", ">", "</parameter>")
    if not name or arguments is None:
        return ParsedCalls([])
    if not arguments:  # Llama puts JSON between the tags
        return ParsedCalls([_call(name[1], loads_leniently(block[name.end() :]))], rest)
    arguments = {key: _without_framing(value) for key, value in arguments.items()}
    return ParsedCalls([_call(name[1], arguments)], rest.removeprefix("\n</tool_call>"))


def _pairs(text: str, opening: str, middle: str, closing: str) -> Json | None:
    arguments = {}
    for piece in text.split(opening)[1:]:
        key = re.match(rf"([\w-]+){middle}", piece)
        if not key or closing not in piece:
            return None
        arguments[key[1]] = piece.rpartition(closing)[0][key.end() :]
    return arguments


def _without_framing(value: str) -> str:
    """Less the line breaks that only set a value off from its tags."""
    first, found, rest = value.partition("\n")
    if found and not first.strip():
        value = rest
    rest, found, last = value.rpartition("\n")
    return rest if found and not last.strip() else value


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
    tag = re.match(r"<(\w+)([^<>]*)>", text)
    if not tag:
        return ParsedCalls([])
    name = tag[1]
    arguments = {key: value for key, _, value in re.findall(r"""(\w+)=(["'])(.*?)\2""", tag[2])}
    after_tag = text[tag.end() :]
    if tag[2].endswith("/"):
        return ParsedCalls([_call(name, arguments)], after_tag)
    body, closed, rest = after_tag.partition(f"</{name}>")
    if name in BODY_ARGUMENT:
        key = BODY_ARGUMENT[name]
        if value := body.strip().removeprefix(f"<{key}>").removesuffix(f"</{key}>").strip():
            arguments[key] = value
        return ParsedCalls([_call(name, arguments)] if closed else [], rest)
    if name in ("write_file", "create_file") and not body.lstrip().startswith("<old"):
        whole = arguments | {"content": _whole_file(body, arguments.get("path", ""))}
        return ParsedCalls([_call("write_file", whole)] if closed and body.strip() else [], rest)
    if next_call := re.search(rf"</new>\s[^<]*(?={_PLAIN_OPENING})", body):
        body, rest = body[: next_call.end()], after_tag[next_call.end() :]  # its last tag was left out
    changes = _changes(body)
    calls = [_call("edit_file", arguments | {"old_string": old, "new_string": new}) for old, new in changes]
    return ParsedCalls(calls, rest)


def _further_tool(name: str, text: str) -> ParsedCalls:
    """A plain call to a tool that has no short form: each argument in a tag, or as an attribute."""
    tag = re.match(r"""<[\w.-]+((?:\s+[\w.-]+=(?:"[^"]*"|'[^']*'))*)\s*(/?)>""", text)
    if not tag:
        return ParsedCalls([])
    arguments = {key: value for key, _, value in re.findall(r"""(?s)([\w.-]+)=(["'])(.*?)\2""", tag[1])}
    if tag[2]:
        return ParsedCalls([_call(name, arguments)], text[tag.end() :])
    body, closed, rest = text[tag.end() :].partition(f"</{name}>")
    while child := re.match(r"(?s)\s*<([\w.-]+)>(.*?)</\1>", body):
        arguments[child[1]] = _without_framing(child[2])
        body = body[child.end() :]
    return ParsedCalls([_call(name, arguments)] if closed and not body.strip() else [], rest)


def _whole_file(body: str, path: str) -> str:
    """Less a tag or a fence that a model puts around the whole of it, where the file cannot mean that."""
    text = _without_framing(body)
    if not path.lower().endswith((".md", ".xml", ".html")):
        tagged = re.fullmatch(r"\s*<(new|content)>(.*)</\1>\s*", text, re.DOTALL)
        text = _without_framing(tagged[2]) if tagged else text
        fenced = re.fullmatch(r"\s*```\w*\n(.*)\n```\s*", text, re.DOTALL)
        text = fenced[1] if fenced and "```" not in fenced[1] else text
    return text.removesuffix("\n") + "\n"


def _changes(body: str) -> list[tuple[str, str]]:
    """Each old and new text. None at all if one cannot be read, or it would be dropped in silence."""
    body = body.strip().replace("<old/>", "<old></old>", 1)
    if body.startswith("<new>"):
        body = f"<old></old>{body}"
    first, *pieces = body.split("<old>")
    if first:
        return []
    changes = []
    for piece in pieces:
        old, _, rest = piece.partition("</old>")
        new, closed, _ = rest.lstrip().rpartition("</new>")
        if not closed or not new.startswith("<new>"):
            return []
        old, new = _without_framing(old), _without_framing(new.removeprefix("<new>"))
        changes.append((old, new) if old.strip() else ("", new.removesuffix("\n") + "\n"))
    return changes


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
        Syntax(rf"<{re.escape(name)}(?=[\s/>])", partial(_further_tool, name), is_plain=True)
        for name in tools
        if name not in (*BODY_ARGUMENT, "edit_file", "write_file")
    ]
    return (*further, *SYNTAXES)
