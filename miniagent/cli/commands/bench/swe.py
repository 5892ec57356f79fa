"""`miniagent bench swe`."""

from pathlib import Path

import click

from miniagent.cli.ui.terminal import plain
from miniagent.errors import MiniagentError
from miniagent.study import swe as records
from miniagent.workspace.files import write_atomically


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("ids", metavar="[INSTANCE]...", nargs=-1)
@click.option(
    "--out", "-o", required=True, type=click.Path(file_okay=False, path_type=Path), help="Write here."
)
@click.option(
    "--repos",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of clones. Default: fetch from GitHub.",
)
@click.option(
    "--setup",
    default=records.SETUP,
    metavar="COMMAND",
    show_default=True,
    help="Run in the checkout, unless the record has a `setup`.",
)
@click.option(
    "--python",
    default=records.PYTHON,
    metavar="PATH",
    show_default=True,
    help="Runs the tests, unless the record has a `python`.",
)
def swe(file: Path, ids: tuple[str, ...], out: Path, repos: Path | None, setup: str, python: str) -> None:
    """Convert SWE-bench instance records, as JSON or JSON Lines, to tasks."""
    instances = {instance.instance_id: instance for instance in records.read_instances(file)}
    if missing := [name for name in ids if name not in instances]:
        raise MiniagentError(f"{file} has no instance {missing[0]}")
    skipped = False
    for name in ids or instances:
        try:
            if (out / name / "task.toml").exists():
                raise MiniagentError(f"{out / name} exists, and is left as it is")
            for path, text in records.task_files(instances[name], repos, setup, python).items():
                write_atomically(out / name / path, text.encode())
            click.echo(plain(str(out / name)))
        except MiniagentError as error:
            skipped = True
            click.echo(plain(f"skipped {name}: {error}"), err=True)
    click.get_current_context().exit(int(skipped))
