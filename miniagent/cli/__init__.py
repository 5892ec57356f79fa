"""The command line. Commands load on use, so `--help` imports click alone."""

import atexit
import gc
import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

import click

from miniagent import __version__
from miniagent.cli.ui.escaping import plain
from miniagent.errors import MiniagentError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

OBJECTS_BETWEEN_COLLECTIONS = 50_000  # at Python's own figure, a tenth of the launch goes to collecting
# Each is the function of that name in its module under commands/.
COMMANDS = {
    "chat": "Work with the agent in the current folder (the default).",
    "run": "Run a task folder, or one job given with -p.",
    "resume": "Continue the last conversation, or a named trace.",
    "undo": "Take back the agent's last changes in this folder.",
    "redo": "Bring back what the last undo took.",
    "diff": "Show what the agent changed in this folder.",
    "find": "Show the code that some words point to, with no model.",
    "skills": "List or search the skills that the model can open here.",
    "traces": "List recorded runs.",
    "doctor": "Check the server, tool calls, counts and confinement.",
    "replay": "Check a trace's requests, compactions and counts, with no server.",
    "show": "Print one turn's exact request.",
    "view": "Write traces or other agents' logs as one HTML page.",
    "compare": "Try every trigger and strategy on one history.",
    "import": "Convert another agent's log to a trace.",
    "export": "Write a trace as JSON, chat messages or ATIF.",
    "bench": "Measure strategies: retention, paired, run.",
    "fork": "Continue a run from one turn, with and without compaction.",
    "proxy": "Compact another agent's requests on their way to a server.",
    "acp": "Serve an editor, such as Zed, by the Agent Client Protocol.",
    "completion": "Print the script that completes these commands in a shell.",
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

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        """Without importing every command for its summary."""
        from click.shell_completion import CompletionItem

        names = [name for name in self.summaries if name.startswith(incomplete)]
        items = [CompletionItem(name, help=self.summaries[name]) for name in names]
        return items + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self.summaries.items()))


def _with_command(args: list[str]) -> list[str]:
    """`miniagent "TEXT"` is a conversation and `-p` a job, but a mistyped command is neither."""
    if args and args[0] in (*COMMANDS, "-h", "--help", "--version"):
        return args
    if any(word.startswith(("-p", "-yp", "--prompt")) for word in args) and args[0].startswith("-"):
        return ["run", *args]
    if args and args[0] == "help":
        return [*args[1:2], "--help"]
    if args and not args[0].startswith("-") and len(args[0].split()) == 1:
        import difflib

        close = difflib.get_close_matches(args[0].lower(), COMMANDS, n=1, cutoff=0.7)
        if close:
            raise click.UsageError(f"No such command {args[0]!r}. Did you mean {close[0]!r}?")
    return ["chat", *args]


class Commands(Lazy):
    def main(self, *arguments: Any, **options: Any) -> Any:
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)  # or the exit would spend a third of a second on collecting classes
        return super().main(*arguments, **options)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args or not ctx.resilient_parsing:  # a shell that completes wants the commands' names
            args = _with_command(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(1)
        except (MiniagentError, OSError) as error:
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
    """A minimal coding agent for local models, with context compaction built in.

    `miniagent "TEXT"` starts a conversation with TEXT, and `miniagent -p "TEXT"` does one job.
    """
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
