"""Reading calls that a model wrote in its text, in each syntax that models use."""

import ast
import json
import re
import warnings
from collections.abc import Collection
from typing import Any

from miniagent.history.messages import Call, clean

MAX_CALLS = 32
MAX_NESTING = 32

_OPENING = re.compile(r"<tool_call>|<function=")
_CLOSING = {"<tool_call>": "</tool_call>", "<function=": "</function>"}
_EXAMPLE = re.compile(
    r"\b(?:example|e\.g\.|for instance|would|looks? like|such as|format is)[^.\n]*\s*$|例如", re.I
)


def loads_leniently(text: str) -> Any:
    """JSON, also with raw line breaks, single quotes or a trailing comma. None when it is neither."""
    try:
        try:
            value = json.loads(text, strict=False)
        except ValueError:
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(text.strip())
        return clean(json.loads(json.dumps(value, allow_nan=False))) if _shallow(value, MAX_NESTING) else None
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _shallow(value: Any, depth: int) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return depth > 0 and all(_shallow(item, depth - 1) for item in items)


def calls_in_text(text: str, tools: Collection[str]) -> tuple[str, list[Call], bool]:
    """The prose, the calls written after it, and whether a call was attempted but cannot be run."""
    # A reply that is nothing but a call is one, in whatever fence or tag the model put it.
    bare = re.fullmatch(r"(?:```\w*\n|<\w+>)(.*)(?:\n```|</\w+>)", text, re.DOTALL)
    if (calls := _from_json(bare[1].strip() if bare else text)) and all(call.name in tools for call in calls):
        return "", calls, False
    start = next(
        (match.start() for match in _OPENING.finditer(text[:50_000]) if not _quoted(text, match.start())),
        None,
    )
    if start is None:
        return text, [], False
    prose, rest, calls = text[:start], text[start:], []
    while (opening := _OPENING.match(rest)) and len(calls) < MAX_CALLS:
        block, _, rest = rest.partition(_CLOSING[opening[0]])
        rest = rest.removeprefix("\n</tool_call>").lstrip()
        block = block.removeprefix("<tool_call>").strip()
        if not (found := _from_json(block) or _from_tags(block)):
            mention = bool(prose.rpartition("\n")[2].strip()) and not block.startswith(("{", "[", "<"))
            return text, [], not mention
        calls += found
    if prose.strip() and rest and not _OPENING.match(rest):
        # Inside a sentence it is an explanation. Between paragraphs it may be either, so ask.
        return text, [], prose.endswith("\n")
    return prose, calls, False


def _quoted(text: str, position: int) -> bool:
    before = text[:position]
    line = before.rpartition("\n")[2]
    fenced = len(re.findall(r"^ {0,3}(?:```|~~~)", before, re.MULTILINE)) % 2
    marked = line.count("`") % 2 or line.startswith((">", "    ")) or line.endswith(("'", '"'))
    inside_another = before.rfind("<tool_call>") > before.rfind("</tool_call>") and text.startswith(
        "<f", position
    )
    return bool(
        fenced or marked or inside_another or _EXAMPLE.search(before.rstrip()[-100:].rpartition("\n")[2])
    )


def _from_json(text: str) -> list[Call]:
    value = loads_leniently(text) if text.startswith(("{", "[")) else None
    calls = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict) and isinstance(item.get("function"), dict):
            item = item["function"]
        if not isinstance(item, dict) or not isinstance(item.get("name"), str):
            return []
        flat = {key: item[key] for key in item if key != "name"}
        arguments = item.get("arguments", item.get("parameters", flat))
        calls.append(Call(id="", name=item["name"], arguments=json.dumps(arguments)))
    return calls


def _from_tags(text: str) -> list[Call]:
    """Qwen3.5's function and parameter tags, or GLM's keys and values."""
    if name := re.match(r"<function=([\w.-]+)>", text):
        opening, middle, closing = "<parameter=", ">", "</parameter>"
    elif name := re.match(r"([\w.-]+)\s*(?=<arg_key>)", text):
        opening, middle, closing = "<arg_key>", r"</arg_key>\s*<arg_value>", "</arg_value>"
    else:
        return []
    arguments = {}
    for piece in text.split(opening)[1:]:
        key, value = re.match(rf"([\w-]+){middle}", piece), piece.rpartition(closing)[0]
        if not key or closing not in piece:
            return []
        value = value[key.end() :]
        arguments[key[1]] = value.removeprefix("\n").removesuffix("\n") if middle == ">" else value
    return [Call(id="", name=name[1], arguments=json.dumps(arguments))]
