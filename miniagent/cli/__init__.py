"""The command line. Commands load on use, so `--help` imports click alone."""

import importlib
import os
import sys
from typing import Any

import click

from miniagent import __version__
from miniagent.errors import MiniagentError

# Each is the function of that name in its module under commands/.
COMMANDS = {
    "chat": "Work with the agent in the current folder (the default).",
    "run": "Run a task folder, or one job given with -p.",
    "resume": "Continue the last conversation, or a named trace.",
    "undo": "Take back the agent's last changes in this folder.",
    "traces": "List recorded runs.",
    "doctor": "Check the server, tool calls, counts and confinement.",
    "replay": "Check a trace's requests, compactions and counts, with no server.",
    "show": "Print one turn's exact request.",
    "view": "Write traces or other agents' logs as one HTML page.",
    "compare": "Try every trigger and strategy on one history.",
    "import": "Convert another agent's log to a trace.",
    "export": "Write a trace as JSON, chat messages or ATIF.",
    "bench": "Measure strategies: retention, chain, paired, run.",
    "fork": "Continue a run from one turn, with and without compaction.",
    "proxy": "Compact another agent's requests on their way to a server.",
}


class Lazy(click.Group):
    def __init__(self, *, summaries: dict[str, str], package: str, **settings: Any) -> None:
        super().__init__(**settings)
        self.summaries, self.package = summaries, package

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.summaries)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in self.summaries:
            return None
        name = "import_" if name == "import" else name
        command: click.Command = getattr(importlib.import_module(f"{self.package}.{name}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self.summaries.items()))


class Commands(Lazy):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] not in ("-h", "--help", "--version")):
            args = ["chat", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(1)
        except (MiniagentError, OSError) as error:
            from miniagent.cli.ui.terminal import plain

            click.echo(f"miniagent: {plain(str(error))}", err=True)
            ctx.exit(2)
        except (KeyboardInterrupt, click.Abort):
            click.echo("miniagent: interrupted", err=True)
            ctx.exit(130)


@click.group(
    cls=Commands,
    summaries=COMMANDS,
    package="miniagent.cli.commands",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="miniagent")
def main() -> None:
    """A minimal coding agent for local models, with context compaction built in."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
