"""A reply as Markdown, with nothing taken for markup that may be code."""

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.markdown import Markdown

# Each of these would change `a[0](x)`, `<T>`, `\\d` or `&amp;`, or eat a line of dashes.
_OFF = ["html_block", "html_inline", "link", "image", "autolink", "escape", "entity", "reference", "lheading"]


def reply_markdown(text: str) -> Markdown:
    shown = Markdown("", hyperlinks=False)
    shown.parsed = MarkdownIt().enable("table").disable(_OFF).parse(text)
    for block in shown.parsed:
        _keep_as_written(block.children or [])
    return shown


def _keep_as_written(tokens: list[Token]) -> None:
    """Only `**` at the start of a word is emphasis, since `__init__.py`, `*.py` and `2**8` are not."""
    is_literal: list[bool] = []
    before = ""
    for token in tokens:
        if token.type == "softbreak":
            token.type = "hardbreak"
        elif token.nesting == 1:
            is_literal.append(token.markup != "**" or before[-1:] not in ("", " ", "("))
        if token.nesting and (is_literal[-1] if token.nesting == 1 else is_literal.pop()):
            token.type, token.tag, token.content, token.nesting = "text", "", token.markup, 0
        before = token.content
