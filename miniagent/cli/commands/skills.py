"""`miniagent skills`: the skills that the model can open here."""

from pathlib import Path

import click

from miniagent.agent.own_words.skills import find_skills, matching
from miniagent.cli import options
from miniagent.cli.ui.escaping import plain

MAX_MATCHES = 8


@click.command()
@click.argument("words", metavar="[WORDS]", nargs=-1)
@options.cwd
def skills(words: tuple[str, ...], cwd: Path | None) -> None:
    """List this folder's skills and your own, or those that WORDS are about."""
    faults: list[str] = []
    found = find_skills(cwd or Path(), faults.append, personal=True)
    found = [skill for skill in found if skill.is_for_model]
    if words:
        found = matching(found, " ".join(words))[:MAX_MATCHES]
    elif faults:
        click.echo(plain("\n".join(faults)), err=True)
    click.echo(plain("\n".join(skill.line() for skill in found)) or "No skill was found.")
