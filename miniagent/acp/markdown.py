"""Editors draw what they are sent as Markdown. These keep other text as it is."""

import re

_SPECIAL = re.compile(r"[\\`*\[\]<~&]|(?<![^\W_])_|_(?![^\W_])")  # an underscore inside a word is no markup


def fenced(text: str, language: str = "") -> str:
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    body = text.removesuffix("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def escaped(text: str) -> str:
    return _SPECIAL.sub(lambda special: f"\\{special[0]}", text)


def visible(text: str) -> str:
    """With its control characters spelled out, so that the user sees the command that they approve."""
    return "".join(char if char.isprintable() or char in "\n\t" else ascii(char)[1:-1] for char in text)
