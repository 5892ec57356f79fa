"""What every command prints with. Text from users, models and tools is never markup or a control code."""

import json
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Table

from miniagent.cli.ui.escaping import plain as plain


def console(*, stderr: bool = False) -> Console:
    """Styled on a terminal; plain and unwrapped in a pipe."""
    out = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not out.file.isatty():
        out = Console(
            stderr=stderr, markup=False, emoji=False, highlight=False, force_terminal=False, width=200
        )
        out.soft_wrap = True
    return out


def table(*columns: str, title: str | None = None) -> Table:
    """A table in the house style. A column whose name starts with ">" is aligned right."""
    result = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in columns:
        result.add_column(
            name.lstrip(">"), justify="right" if name.startswith(">") else "left", overflow="fold"
        )
    return result


def parts_table(parts: dict[str, int]) -> Table:
    result, total = table("part", ">tokens", ">share"), sum(parts.values()) or 1
    for name, tokens in parts.items():
        result.add_row(plain(name), f"{tokens:,}", f"{tokens / total:.0%}")
    return result


def print_json(value: Any) -> None:
    # Escaped to ASCII, so that it is valid JSON whatever the locale.
    click.echo(json.dumps(value, indent=2))
