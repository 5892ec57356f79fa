"""A reply as Markdown, with nothing taken for markup that may be code."""

from markdown_it import MarkdownIt
from markdown_it.rules_block.table import escapedSplit
from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown, TableElement
from rich.table import Table

# Each of these would change `a[0](x)`, `<T>`, `\\d` or `&amp;`, or eat a line of dashes.
_OFF = ["html_block", "html_inline", "link", "image", "autolink", "escape", "entity", "reference", "lheading"]


LEAST_COLUMN = 8  # characters. A table that cannot give each column that many is shown as it was written


class _WholeTable(TableElement):
    """A word that is too long for its cell goes on in the next line, where rich would cut it."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            for column in table.columns:
                column.overflow = "fold"
            yield table


class _Reply(Markdown):
    elements = Markdown.elements | {"table_open": _WholeTable}


def reply_markdown(text: str, width: int = 80) -> Markdown:
    shown = _Reply("", hyperlinks=False)
    shown.parsed = MarkdownIt().enable("table").disable(_OFF).parse(text)
    if not _tables_hold_all(shown.parsed, text.split("\n"), width):
        shown.parsed = MarkdownIt().disable(_OFF).parse(text)
    for block in shown.parsed:
        _keep_as_written(block.children or [])
    return shown


def _tables_hold_all(tokens: list[Token], lines: list[str], width: int) -> bool:
    """Markdown drops the cells beyond the heading's, as a `|` in a cell's code makes them."""
    for token in tokens:
        if token.type == "table_open" and token.map:
            rows = [len(escapedSplit(line.strip("> \t").strip("|"))) for line in lines[slice(*token.map)]]
            if max(rows) > rows[0] or rows[0] * LEAST_COLUMN > width:
                return False
    return True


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
