"""A run as it happens, drawn from its events."""

import time
from collections.abc import Sequence
from typing import Literal

from rich.console import Console
from rich.text import Text

from miniagent.cli.ui.activity import Activity
from miniagent.cli.ui.escaping import plain
from miniagent.cli.ui.waits import progress_label, reply_times
from miniagent.history.events import Added, Compaction, End, Event, Notice, Reply, Request, Setup, Summary
from miniagent.history.messages import Call, Message, Result, arguments_of
from miniagent.text.failures import is_failure
from miniagent.toolbox.permissions import Action
from miniagent.trace.totals import facts_of
from miniagent.wire.stopwatch import Progress

RESULT_LINES = 6
BAR_CELLS = 20
MAX_NOTE_CHARACTERS = 300
LONG_SECONDS = 10  # after which the user may have looked away


def diff_text(diff: str) -> Text:
    styles = {"+": "green", "-": "red", "@": "cyan"}
    return Text("\n").join(Text(line, styles.get(line[:1], "")) for line in plain(diff).split("\n"))


def meter(tokens: int, setup: Setup, *, bar: bool) -> Text:
    share = tokens / setup.budget if setup.budget else 0
    filled = min(BAR_CELLS, round(BAR_CELLS * share))
    colour = "red" if share > 1 else "yellow" if share > 0.8 else "green"
    drawn = Text.assemble(("━" * filled, colour), ("─" * (BAR_CELLS - filled), "dim"), " ") if bar else ""
    estimate = "" if setup.ruler.exact else " (estimate)"
    return Text.assemble(drawn, f"{tokens:,} / {setup.budget or 0:,} tokens, {share:.0%}{estimate}")


class Screen:
    """All of a Frontend but `approve`. What lasts is printed, and what passes goes to `activity`."""

    def __init__(self, console: Console, activity: Activity) -> None:
        self.console, self.activity = console, activity
        self.styled = console.is_terminal and not console.is_dumb_terminal
        self.setup, self.turn = Setup(), 0
        self.reasoning: Literal["brief", "shown", "hidden"] = "brief"
        self.attended_at = time.monotonic()  # when the user last asked or answered
        self._calls: dict[str, Call] = {}
        self._announced = False  # the current call has been shown
        self._in_line = False  # a reply is being streamed as plain text
        self._cached_tokens = 0  # of the last request, which the next one extends

    def say(self, text: str, style: str = "yellow") -> None:
        self.end_line()
        self.console.print(Text(plain(text), style))

    def wait(self, label: str) -> None:
        """Say what is being waited for. An empty label says that nothing is."""
        self.end_line()
        self.activity.begin(label)

    def ring_if_long(self) -> None:
        if time.monotonic() - self.attended_at >= LONG_SECONDS:
            self.ring()

    def ring(self) -> None:
        if self.console.is_terminal:
            self.console.bell()

    def end_line(self) -> None:
        if self._in_line:
            self.console.print()
        self._in_line = False

    def event(self, event: Event) -> None:
        if isinstance(event, Setup):
            self.introduce(event)
        elif isinstance(event, Request):
            self._request(event.tokens or 0)
        elif isinstance(event, Reply):
            self._reply(event)
        elif isinstance(event, Added):
            self._message(event.message)
        elif isinstance(event, Summary) and not event.usable:
            self.say(f"No usable summary came ({event.error or event.finish or 'empty'})")
        elif isinstance(event, Compaction):
            self._cached_tokens = 0
            self.say(f"compacted [{event.layer}] {event.before:,} → {event.after:,}: {event.what}", "magenta")
        elif isinstance(event, Notice):
            self.say(event.text)
        elif isinstance(event, End):
            self.wait("")
            for fact in facts_of(event):
                self.say(fact, "dim")

    def text(self, piece: str, thinking: bool) -> None:
        if not piece:
            return
        if not thinking:
            self.activity.add(piece, "answer")
        elif self.reasoning != "hidden":
            self.activity.add(piece, "reasoning" if self.reasoning == "shown" else "thinking")
        if not (self.styled or thinking):
            self._in_line = True
            self.console.print(plain(piece), end="")

    def progress(self, progress: Progress) -> None:
        self.activity.label = progress_label(progress)

    def call_started(self, call: Call) -> None:
        command = arguments_of(call).get("command")
        self._announced = call.name == "bash" and bool(command)
        if self._announced:
            self.say(f"$ {command}", "bold cyan")
            self.wait("running")

    def preview(self, call: Call, action: Action) -> None:
        self._announced = True
        self.console.print(diff_text(action.text))

    def output(self, call: Call, piece: str) -> None:
        self.activity.add(piece, "output")

    def introduce(self, setup: Setup) -> None:
        if setup.model != self.setup.model:
            model = (
                "scripted replies, not a model" if setup.scripted else f"{setup.model} at {setup.base_url}"
            )
            counts = "exact" if setup.ruler.exact else "estimated"
            self.say(f"{model} · {setup.strategy} · budget {setup.budget:,} · {counts} counts", "dim")
            self._cached_tokens = 0
        self.setup = setup

    def show_answer(self, text: str) -> None:
        if self.styled:
            from miniagent.cli.ui.markdown import reply_markdown  # slow to import

            self.console.print(reply_markdown(plain(text), self.console.width))
        else:
            self.say(text, "")

    def show_reasoning(self, text: str) -> None:
        forms = {"brief": f": {_gist(text, 48)}", "shown": f":\n{text.strip()}", "hidden": ""}
        self.say(f"thought ({len(text):,} characters){forms[self.reasoning]}", "dim italic")

    def recap(self, history: Sequence[Message], changed: Sequence[str]) -> None:
        """Where a resumed conversation had got to."""
        said = [message for message in history if message.role != "tool" and not message.synthetic]
        asked = [number for number, message in enumerate(said) if message.role == "user"]
        if asked:
            self.say(
                f"> {_gist(said[asked[-1]].typed or said[asked[-1]].content, MAX_NOTE_CHARACTERS)}", "bold"
            )
            answers = [message.content for message in said[asked[-1] + 1 :] if message.content]
            self.show_answer(answers[-1] if answers else "(There was no answer yet.)")
        more = f" and {len(changed) - 20} more" if len(changed) > 20 else ""
        self.say(
            f"Files changed: {', '.join(changed[:20])}{more}" if changed else "No file is changed.", "dim"
        )

    def _request(self, tokens: int) -> None:
        self.turn += 1
        new = f", {tokens - self._cached_tokens:,} of them new" if 0 < self._cached_tokens < tokens else ""
        self.wait(f"waiting for the model, which is reading the prompt: {tokens:,} tokens{new}")
        self._cached_tokens = tokens if self.setup.ruler.exact else 0  # an estimate shifts as it learns
        label = f"\nturn {self.turn}{' (scripted)' if self.setup.scripted else ''}  "
        self.console.print(Text.assemble((label, "bold"), meter(tokens, self.setup, bar=self.styled)))

    def _reply(self, reply: Reply) -> None:
        self.wait("working")
        message = reply.message
        if message is None:
            return
        if spent := reply_times(reply):
            self.say(spent, "dim")
        if message.reasoning:
            self.show_reasoning(message.reasoning)
        if message.content and self.styled and reply.kept:
            self.show_answer(message.content)
        elif message.content and self.styled:
            self.say(message.content, "")
        self._calls = {call.id: call for call in message.calls} if reply.kept else {}

    def _message(self, message: Message) -> None:
        self._calls |= {call.id: call for call in message.calls}
        if message.call_id in self._calls:
            self._result(self._calls.pop(message.call_id), message.content, message.result or Result())
        elif message.origin == "steer":
            self.say(f"\n> {message.content}", "bold")
        elif message.origin == "background":
            self.say(message.content.removeprefix("[miniagent] "))

    def _result(self, call: Call, content: str, result: Result) -> None:
        self.wait("working")
        if call.name == "read_file" and result.status == "ok":
            part = (
                "lines {}-{}".format(*result.lines) if result.lines else _gist(content.partition("\n")[0], 50)
            )
            symbol = str(arguments_of(call).get("symbol") or "")
            about = f"  {_gist(symbol, 60)}, {part}" if symbol else f"  {part}"
            self.end_line()
            self.console.print(
                Text.assemble((plain(f"read_file {result.path}"), "bold cyan"), (plain(about), "dim"))
            )
            return
        if not self._announced:
            values = " ".join(_gist(str(value), 60) for value in arguments_of(call).values())
            self.say(f"{call.name} {values}", "bold cyan")
        self._announced = False
        if result.status in ("refused", "declined", "unasked"):
            for line in content.split("\n")[:RESULT_LINES]:
                self.say(f"  {line[:MAX_NOTE_CHARACTERS]}", "red")
        else:
            self._printed(plain(content).rstrip().split("\n"))

    def _printed(self, lines: list[str]) -> None:
        """A few lines of output, and whole the notes that miniagent put after it."""
        notes: list[str] = []
        while lines and len(notes) < RESULT_LINES and lines[-1].startswith("[") and lines[-1].endswith("]"):
            notes.insert(0, lines.pop())
        if len(lines) > RESULT_LINES:
            failures = [line for line in lines[:-1] if is_failure(line) and ":" in line[:-1]]
            shown = [*failures[: RESULT_LINES - 2], lines[-1]] if failures else [*lines[:2], *lines[-3:]]
            lines = [f"({len(lines) - len(shown)} of {len(lines)} lines not shown)", *shown]
        for line in lines:
            self.say(f"  {line[: self.console.width - 2]}", "dim")
        for note in notes:
            self.say(f"  {note[:MAX_NOTE_CHARACTERS]}", "dim")


def _gist(text: str, length: int) -> str:
    line = " ".join(text[: 4 * length].split())
    return line if len(line) <= length else f"{line[:length]}…"
