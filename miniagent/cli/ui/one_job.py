"""The frontend of a job that ends the program, and its report."""

import contextlib
import dataclasses
import signal
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import click
from rich.console import Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from miniagent.agent.own_words.commands import find_commands
from miniagent.cli.ui import terminal
from miniagent.cli.ui.activity import Activity
from miniagent.cli.ui.approval import answer_from, ask_at_terminal, question_for
from miniagent.cli.ui.desk import COMMANDS
from miniagent.cli.ui.escaping import plain
from miniagent.cli.ui.live_run import Screen
from miniagent.cli.ui.signals import Stop, on_termination
from miniagent.cli.ui.waits import where_time_went
from miniagent.errors import MiniagentError
from miniagent.history.events import End, Event, Header
from miniagent.history.messages import Call
from miniagent.text.failures import is_failure
from miniagent.text.words import for_shell, plural
from miniagent.toolbox.permissions import Action, Answer
from miniagent.trace.totals import Totals, totals

EXIT_CODES = {"done": 0, "accepted": 0, "rejected": 1, "unfinished": 1, "error": 2}
VERDICTS = {"done": "green", "accepted": "green", "interrupted": "yellow", "unfinished": "yellow"}
CHECK_LINES = 12


@contextlib.contextmanager
def one_job(*, yes: bool, as_json: bool, answer_only: bool) -> Iterator["OneJob"]:
    """With `answer_only`, piped standard output gets the final answer and nothing else."""

    def interrupt() -> None:
        raise KeyboardInterrupt

    with on_termination(interrupt) as stop:
        job = OneJob(stop, yes=yes, as_json=as_json, answer_only=answer_only)
        try:
            yield job
        except KeyboardInterrupt:  # outside the agent's loop, which would have ended the job itself
            job.finish(End(status="interrupted"), None, None)
        finally:
            job.wait("")


def refuse_commands(text: str, workspace: Path) -> None:
    """A model would take `/undo` for a request. A sentence such as `/jobs returns 500` is one."""
    name, *rest = text.lower().split() or [""]
    if name in COMMANDS and len(rest) < 2 and name not in find_commands(workspace):
        outside = f", or as `miniagent {name[1:]}`" if name in ("/diff", "/undo", "/redo") else ""
        raise MiniagentError(f"{name} was not sent: it works in a conversation{outside}")


class OneJob(Screen):
    def __init__(self, stop: Stop, *, yes: bool, as_json: bool, answer_only: bool) -> None:
        self._stop, self._yes, self._as_json = stop, yes, as_json
        self._answer_only = answer_only and not as_json and not terminal.console().is_terminal
        super().__init__(terminal.console(stderr=as_json or self._answer_only), Activity())
        self.events: list[Event] = []
        self._spinner = Spinner("dots" if self.console.encoding.startswith("utf") else "line")
        self._live = Live(
            get_renderable=self._progress, console=self.console, transient=True, refresh_per_second=8
        )

    def event(self, event: Event) -> None:
        self.events.append(event)
        super().event(event)

    def wait(self, label: str) -> None:
        super().wait(label)
        if label and self.styled:
            self._live.start()
        else:
            self._live.stop()

    def approve(self, call: Call, action: Action) -> Answer:
        self.wait("")
        # Whoever said --yes may have walked away, so not even the network is offered.
        words = self._ask(question_for(action))
        self.wait("running")
        return Answer("unasked") if words is None else answer_from(words)

    def offer_check(self, command: str) -> bool:
        """Whether the user wants a finished job held to its project's tests. With --yes it is only named."""
        question = f"No check was given. Run `{command}`, and have the model go on if it fails? [y]es, [n]o:"
        words = self._ask(question)
        if words is None:
            self.say(
                f"No check was given. --check {for_shell(command)} holds a job to this project's tests.",
                "dim",
            )
        return words is not None and answer_from(words).allows

    def finish(self, end: End, header: Header | None, path: Path | None) -> NoReturn:
        """Report the job, and exit with its code."""
        self.wait("")
        if end.status != "interrupted":
            self.ring_if_long()
        if end.status == "interrupted":
            end = end.model_copy(update={"reason": f"stopped by {signal.Signals(self._stop.number).name}"})
        figures = dataclasses.replace(totals([*self.events]), status=end.status) if self.events else None
        if end.check_output and not end.check_passed:
            self.say("\nThe check printed:", "bold")
            lines = end.check_output.strip().splitlines()
            shown = [line for line in lines if is_failure(line)][:CHECK_LINES] or lines[-CHECK_LINES:]
            self.say("\n".join(line[:200] for line in shown), "dim")
        if figures and header:
            self._show_totals(figures, str(path), header.workspace if header.task else "")
        if end.reason:
            click.echo(f"miniagent: {plain(end.reason)}", err=True)
        if self._as_json:
            checked = end.status != "done" and (end.check_passed is not None or bool(header and header.task))
            terminal.print_json(
                (dataclasses.asdict(figures) if figures else {"status": end.status})
                | {"reason": end.reason, "accepted": end.status == "accepted" if checked else None}
                | {"workspace": header and header.workspace, "trace": path and str(path)}
            )
        elif self._answer_only and figures and figures.answer:
            click.echo(plain(figures.answer))
        click.get_current_context().exit(EXIT_CODES.get(end.status, self._stop.exit_code))

    def _ask(self, question: str) -> str | None:
        if self._yes:
            return None
        self.ring_if_long()
        words = ask_at_terminal(plain(question))
        self.attended_at = time.monotonic()
        return words

    def _progress(self) -> Group:
        self._spinner.text = Text(plain(self.activity.heading()), "dim")
        style = "" if self.activity.kind == "answer" else "dim"
        lines = self.activity.last_lines(self.console.width, self.console.height - 3)
        return Group(*(Text(line, style) for line in lines), self._spinner)

    def _show_totals(self, figures: Totals, trace: str, workspace: str) -> None:
        verdict = Text(figures.status, f"bold {VERDICTS.get(figures.status, 'red')}")
        if figures.scripted:
            verdict.append(" (scripted: no evidence of a model's ability)", "not bold default")
        served = f"{figures.prompt_tokens or 0:,} prompt + {figures.completion_tokens or 0:,} reply"
        if figures.cached_tokens is not None:
            served += f" ({figures.cached_tokens:,} cached)"
        own = figures.unreported
        counted = f"{own.prompt_tokens:,} prompt + {own.completion_tokens:,} reply"
        summaries = f"{figures.summary_tokens or 0:,} in {figures.summary_calls} calls"
        estimate = " (estimate)" if figures.estimated else ""
        rows: dict[str, str | Text] = {
            "verdict": verdict,
            "turns": str(figures.turns),
            "server tokens": "none reported" if figures.prompt_tokens is None else served,
            "counted here": f"{counted}, in {plural(own.turns, 'turn')} with no usage" if own.turns else "",
            "summary tokens": summaries if figures.summary_calls else "none",
            "compactions": ", ".join(f"{name} × {n}" for name, n in figures.compactions.items()) or "none",
            "largest request": f"{figures.largest_request:,} of {figures.budget:,}{estimate}",
            "time": where_time_went(figures.seconds),
            "workspace": plain(workspace),
            "trace": plain(trace),
        }
        self.console.print()
        for name, value in rows.items():
            if value:  # printed line by line, so that a long path is never broken
                self.console.print(Text.assemble((f"{name:<17}", "dim"), value), soft_wrap=True)
