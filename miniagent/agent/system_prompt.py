"""The system prompt. It holds no clock, and is written once, so every request starts the same."""

from collections.abc import Callable, Sequence
from pathlib import Path

from miniagent.agent.listing import MAX_TOKENS, describe_folder, describe_system
from miniagent.mcp.describing import prompt_line
from miniagent.structure.runners import detect_test_command

SYSTEM = (
    "You are a coding agent working in a project folder. Use the tools to do what the user asks: "
    "only a tool call changes anything. Read a file before you edit it, unless you have been shown it. "
    'To locate code, run `miniagent find "WORDS"` in bash. '
    "Check your change by running it. Once the results show that the work is done, say what you changed."
)


def system_prompt(
    workspace: Path, rules: str, count: Callable[[str], int], budget: int, mcp: Sequence[str] = ()
) -> str:
    """`rules` holds the skills and the rules under their headings, and `count` gives a text's tokens."""
    listing = describe_folder(workspace, count, min(MAX_TOKENS, max(30, budget // 16)))
    command = detect_test_command(workspace)
    tests = f"\nThe tests run with `{command}`." if command else ""
    parts = (SYSTEM, prompt_line(mcp, count), f"{describe_system()} {listing}{tests}", rules)
    return "\n\n".join(part for part in parts if part)
