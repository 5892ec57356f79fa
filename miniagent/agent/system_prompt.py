"""The system prompt. It holds no clock, and is written once, so every request starts the same."""

from collections.abc import Callable
from pathlib import Path

from miniagent.agent.listing import MAX_TOKENS, describe_folder, describe_system

SYSTEM = (
    "You are a coding agent. Do what the user asks by working in their project folder with the tools. "
    "Edit only text that you have seen, and run your change if nothing else checks it. "
    "When all of it is done, reply without a tool call and list every change you made."
)


def system_prompt(workspace: Path, rules: str, count: Callable[[str], int], budget: int) -> str:
    """`rules` is the project's rules under their heading, and `count` gives a text's tokens."""
    listing = describe_folder(workspace, count, min(MAX_TOKENS, max(30, budget // 16)))
    return "\n\n".join(part for part in (SYSTEM, f"{describe_system()} {listing}", rules) if part)
