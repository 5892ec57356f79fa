"""What run, chat and resume share: the screen, one job, and how it is reported."""

import dataclasses
import signal
import sys
from pathlib import Path

import click

from miniagent.cli.ui import terminal
from miniagent.cli.ui.approval import AskingScreen
from miniagent.history.events import End, Header
from miniagent.text.failures import is_failure
from miniagent.trace.totals import totals

EXIT_CODES = {"done": 0, "accepted": 0, "rejected": 1, "unfinished": 1, "error": 2, "interrupted": 130}


class Job:
    def __init__(self, *, as_json: bool = False, answer_only: bool = False) -> None:
        """With `answer_only`, piped standard output gets the final answer and nothing else."""
        self.as_json = as_json
        self.answer_only = answer_only and not as_json and not terminal.console().is_terminal
        self.screen = AskingScreen(terminal.console(stderr=as_json or self.answer_only))
        # Being told to stop ends the running command and the server, as Ctrl-C does.
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda number, frame: sys.exit(128 + number))

    def finish(self, end: End, header: Header, path: Path) -> None:
        """Report a job that ends the program, and exit with its code."""
        self.screen.pause()
        figures = totals(self.screen.events)
        if end.check_output and end.status != "accepted":
            self.screen.say("\nThe check printed:", "bold")
            lines = end.check_output.strip().splitlines()
            shown = [line for line in lines if is_failure(line)][:12] or lines[-12:]
            self.screen.say("\n".join(line[:200] for line in shown), "dim")
        self.screen.close(figures, path, header.workspace if header.task else "")
        if end.reason:
            click.echo(f"miniagent: {terminal.plain(end.reason)}", err=True)
        if self.as_json:
            extra = {
                "accepted": end.status == "accepted" if end.check_passed is not None or header.task else None,
                "workspace": header.workspace,
            }
            terminal.print_json(dataclasses.asdict(figures) | extra | {"trace": str(path)})
        elif self.answer_only and figures.answer:
            click.echo(terminal.plain(figures.answer))
        click.get_current_context().exit(EXIT_CODES[end.status])
