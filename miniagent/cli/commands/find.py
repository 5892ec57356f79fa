"""`miniagent find`: what the finder would show, for a person or for the model."""

import functools
import os
import sys
from pathlib import Path

import click

from miniagent.cli.ui.escaping import plain
from miniagent.errors import MiniagentError
from miniagent.finder import Index, Unit
from miniagent.finder.choosing import choose, runners_up
from miniagent.finder.words import search
from miniagent.secrets import MAX_KEY_LINES, WorkspaceSecrets
from miniagent.workspace.own_command import BORROWED_INDEX

ROOM = 7000  # characters, so that the model's `bash` gets all of it
NOT_SURE = "These words point to no code clearly, so a request with them would bring none."


@click.command(context_settings={"ignore_unknown_options": True})  # the words may be about a --flag
@click.argument("words", nargs=-1, required=True)
@click.option(
    "--cwd", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Search this folder."
)
def find(words: tuple[str, ...], cwd: Path | None) -> None:
    """Show the code that WORDS point to: a name, an error message, a traceback or a bug report.

    With - in their place, the words are read from standard input.
    """
    text = " ".join(words)
    if text == "-":
        text = sys.stdin.buffer.read().decode(errors="replace")
    borrowed = os.environ.get(BORROWED_INDEX)
    index = Index(cwd or Path(), borrowed=Path(borrowed) if borrowed else None)
    found, is_sure = search(index, text, patience=None)
    if index.refusal:
        raise MiniagentError(
            f"{index.root} is not searched, since {index.refusal}. Name a project with --cwd"
        )
    # What the model's commands print is masked afterwards, with masks that it can use in an edit.
    mask = str if borrowed else WorkspaceSecrets(index.root).mask

    @functools.cache
    def shown(span: Unit) -> str:
        heading = mask(f"==> {span.path}:{span.first}-{span.last} {span.name}".rstrip())
        start = max(0, span.first - 1 - MAX_KEY_LINES)  # the lines above tell whether these are in a key
        lines = mask("\n".join(index.lines(span.path)[start : span.last])).split("\n")
        return "\n".join([heading, *lines[span.first - 1 - start :], ""])

    spans = choose(index.root, found.units, lambda span: len(shown(span)), ROOM) if is_sure else []
    parts = [*map(shown, spans)] if is_sure else [NOT_SURE]
    if others := runners_up(found, {span.path for span in spans}):
        parts.append(mask(f"{'Other' if spans else 'The nearest'} files: {', '.join(others)}"))
    click.echo(plain("\n".join(parts)))
