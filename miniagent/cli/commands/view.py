"""miniagent view"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import click

from miniagent.cli import options
from miniagent.cli.ui.terminal import console, plain
from miniagent.compaction.registry import make_policy
from miniagent.paths import data_folder, private_folder
from miniagent.report.viewer import is_viewer_page, render
from miniagent.trace.catalog import locate
from miniagent.trace.importers import open_log
from miniagent.trace.importers.log_file import unpacked_name
from miniagent.workspace.outputs import check_output, save_output


@click.command()
@click.argument("traces", metavar="TRACE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    metavar="FILE.html",
    type=click.Path(path_type=Path),
    help="Default: in miniagent's data folder.",
)
@click.option(
    "--budget",
    "budgets",
    type=options.POSITIVE,
    metavar="N",
    multiple=True,
    help="Try the triggers and strategies at this size too. May be repeated.",
)
@click.option(
    "--strategy",
    "strategies",
    metavar="NAME",
    multiple=True,
    help="Try only this strategy. May be repeated. A long history gets what-ifs only with this or --budget.",
)
@options.tokenizer
@options.tuning
@click.option("--redact", is_flag=True, help="Replace home paths and key-like strings, for sharing.")
@click.option("--no-open", is_flag=True, help="Do not open the page in a browser.")
def view(
    traces: tuple[Path, ...],
    output: Path | None,
    budgets: tuple[int, ...],
    strategies: tuple[str, ...],
    tokenizer: str | None,
    tuning: dict[str, str],
    redact: bool,
    no_open: bool,
) -> None:
    """Write traces, or other agents' logs, as one HTML page, and open it. Several are shown side by side."""
    for strategy in strategies:
        make_policy(strategy, tuning)  # a wrong name is refused before the logs are read
    paths = [locate(path) for path in traces]
    stems = [Path(unpacked_name(path.absolute())).stem for path in traces]
    names = [f"{stem} ({at})" if stems.count(stem) > 1 else stem for at, stem in enumerate(stems, 1)]
    output = output or private_folder(data_folder() / "views") / f"{'+'.join(stems)[:60]}.html"
    check_output(output, is_viewer_page, paths)
    with console(stderr=True).status("Writing the page"):
        opened = [(name, open_log(path)) for name, path in zip(names, paths, strict=True)]
        text = render(
            opened, tokenizer=tokenizer, budgets=budgets, strategies=strategies, tuning=tuning, redact=redact
        )
    save_output(output, text, is_viewer_page, paths)
    click.echo(plain(str(output)))
    if not no_open and sys.stdout.isatty():
        open_in_browser(output)


def open_in_browser(path: Path) -> None:
    """Only on a desktop, and away from the terminal, which a text-mode browser would take over."""
    if sys.platform == "darwin":
        opener, desktop = "open", "SSH_CONNECTION" not in os.environ
    else:
        opener, desktop = "xdg-open", bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    if desktop and shutil.which(opener):
        quiet = subprocess.DEVNULL
        subprocess.Popen(
            [opener, path.absolute()], stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
        )
