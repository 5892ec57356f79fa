"""What the model reads of servers, their tools and a call's result."""

import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from miniagent.text.shorten import shorten
from miniagent.text.words import listed, plural

if TYPE_CHECKING:
    from mcp import types

PROMPT_TOKENS = 72  # with the line breaks around it, and an estimate's error, it adds at most 80
SUMMARY_CHARACTERS = 100  # of a tool's description, in a list


def prompt_line(names: Sequence[str], count: Callable[[str], int]) -> str:
    """All that the servers add to the prompt. It names as many of them as fit."""
    for most in range(min(len(names), 20), -1, -1):
        line = (
            f"MCP servers{f' ({listed(names, most)})' if most else ''} have more tools. In bash: `mcp list`, "
            "`mcp show SERVER TOOL`, `mcp call SERVER TOOL 'JSON'`."
        )
        if count(line) <= PROMPT_TOKENS:
            break
    return line if names else ""


def tool_list(server: str, tools: Sequence["types.Tool"]) -> str:
    lines = [f"{server} has {plural(len(tools), 'tool')}{':' if tools else '.'}"]
    for tool in tools:
        first = (tool.description or "").strip().partition("\n")[0].partition(". ")[0]
        summary = f": {shorten(first, SUMMARY_CHARACTERS)}" if first else ""
        required = tool.input_schema.get("required") or ()
        names = [
            name if name in required else f"{name}?" for name in tool.input_schema.get("properties") or ()
        ]
        lines.append(f"  {tool.name}({listed(names)}){summary}")
    return "\n".join(lines)


def tool_names(server: str, tools: Sequence["types.Tool"]) -> str:
    return f"{server} has {plural(len(tools), 'tool')}: {', '.join(tool.name for tool in tools)}"


def tool_page(server: str, tool: "types.Tool") -> str:
    schema = json.dumps(_without_titles(tool.input_schema), ensure_ascii=False, separators=(",", ":"))
    lines = [f"mcp call {server} {tool.name} 'JSON'", (tool.description or "").strip(), f"Its JSON: {schema}"]
    return "\n".join(filter(None, lines))


def result_text(result: "types.CallToolResult") -> str:
    parts = []
    for block in result.content:
        if block.type == "text":
            parts.append(block.text)
        elif block.type == "resource_link":
            parts.append(f"[a link to {block.uri}]")
        elif block.type == "resource":
            parts.append(
                getattr(block.resource, "text", f"[{block.resource.uri} is binary, and is not shown]")
            )
        else:
            parts.append(f"[{block.type} of the type {block.mime_type}, which is not shown]")
    # A server should repeat its structured result as text, so that is shown only when there is none.
    if result.structured_content is not None and not any(block.type == "text" for block in result.content):
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return "\n".join(parts) or "[the tool gave nothing back]"


def _without_titles(schema: Any) -> Any:
    """A schema's titles only repeat its names. An argument may be called `title`, and a value have one."""
    if isinstance(schema, list):
        return [_without_titles(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value if key in ("default", "const", "enum", "examples") else _without_titles(value)
        for key, value in schema.items()
        if not (key in ("title", "$schema") and isinstance(value, str))
    }
