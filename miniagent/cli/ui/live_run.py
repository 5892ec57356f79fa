"""A run as it happens, drawn from its events."""

import json
import time
from pathlib import Path

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from miniagent.cli.ui.terminal import plain
from miniagent.history.events import Added, Compaction, Event, Notice, Reply, Request, Setup, Summary
from miniagent.history.messages import Call, arguments_of
from miniagent.text.failures import is_failure
from miniagent.toolbox.permissions import Action
from miniagent.trace.totals import Totals

RESULT_LINES = 6
VERDICTS = {"done": "green", "accepted": "green", "interrupted": "yellow", "unfinished": "yellow"}


def diff_text(diff: str) -> Text:
    styles = {"+": "green", "-": "red", "@": "cyan"}
    return Text("\n").join(Text(line, styles.get(line[:1], "")) for line in plain(diff).split("\n"))


def meter(tokens: int, setup: Setup, *, bar: bool) -> Text:
    share = tokens / setup.budget if setup.budget else 0
    filled = min(20, round(20 * share))
    colour = "red" if share > 1 else "yellow" if share > 0.8 else "green"
    drawn = Text.assemble(("━" * filled, colour), ("─" * (20 - filled), "dim"), " ") if bar else ""
    estimate = "" if setup.ruler.exact else " (estimate)"
    return Text.assemble(drawn, f"{tokens:,} / {setup.budget or 0:,} tokens, {share:.0%}{estimate}")


class Screen:
    def __init__(self, console: Console) -> None:
        self.console, self.styled = console, console.is_terminal and not console.is_dumb_terminal
        self.events: list[Event] = []
        self.setup, self.turn = Setup(), 0
        self._calls: dict[str, Call] = {}
        self._live: Live | None = None
        self._streamed: dict[bool, str] = {}
        self._label, self._since, self._announced = "", 0.0, False
        self._spinner = Spinner("dots" if console.encoding.startswith("utf") else "line")

    def say(self, text: str, style: str = "yellow") -> None:
        self.pause()
        self.console.print(Text(plain(text), style))

    def event(self, event: Event) -> None:
        self.events.append(event)
        if isinstance(event, Setup):
            self.introduce(event)
        elif isinstance(event, Request):
            self.pause()
            self.turn += 1
            label = f"\nturn {self.turn}{' (scripted)' if self.setup.scripted else ''}  "
            self.console.print(
                Text.assemble((label, "bold"), meter(event.tokens or 0, self.setup, bar=self.styled))
            )
            self.wait("reading the prompt")
        elif isinstance(event, Reply):
            self._reply(event)
        elif isinstance(event, Added) and (call := self._calls.pop(event.message.call_id or "", None)):
            self._result(call, event.message.content)
        elif isinstance(event, Summary) and not event.usable:
            self.say(f"No usable summary came ({event.error or event.finish or 'empty'})")
        elif isinstance(event, Compaction):
            self.say(f"compacted [{event.layer}] {event.before:,} → {event.after:,}: {event.what}", "magenta")
        elif isinstance(event, Notice):
            self.say(event.text)

    def text(self, piece: str, thinking: bool) -> None:
        if piece:
            self._label = "thinking" if thinking else "writing"
            self._streamed[thinking] = (self._streamed.get(thinking, "") + piece)[-4000:]
            if not (self.styled or thinking):
                self.console.print(plain(piece), end="")

    def call_started(self, call: Call) -> None:
        if call.name == "bash" and (command := arguments_of(call).get("command")):
            self.preview(call, Action("command", str(command)))
            self.wait("running")

    def preview(self, call: Call, action: Action) -> None:
        """Show a command or an edit before it happens."""
        self.pause()
        self._announced = True
        command = action.kind == "command"
        self.console.print(
            Text(f"$ {plain(action.text)}", "bold cyan") if command else diff_text(action.text)
        )

    def wait(self, label: str) -> None:
        self.pause()
        self._label, self._since = label, time.monotonic()
        if self.styled:
            self._live = Live(
                get_renderable=self._progress, console=self.console, transient=True, refresh_per_second=8
            )
            self._live.start()

    def pause(self) -> None:
        if self._live:
            self._live.stop()
        elif self._streamed.get(False):
            self.console.print()
        self._live, self._streamed = None, {}

    def _progress(self) -> RenderableType:
        self._spinner.text = Text(f"{self._label} {time.monotonic() - self._since:.0f} s", "dim")
        answer = self._streamed.get(False, "")
        text = Text(plain(answer or self._streamed.get(True, "")).strip(), "" if answer else "dim italic")
        lines = list(text.wrap(self.console, self.console.width)) if text else []
        return Group(*lines[-(min(12, self.console.height - 3) if answer else 2) :], self._spinner)

    def introduce(self, setup: Setup) -> None:
        if not self.setup.model:
            model = (
                "scripted replies, not a model" if setup.scripted else f"{setup.model} at {setup.base_url}"
            )
            counts = "exact" if setup.ruler.exact else "estimated"
            self.say(f"{model} · {setup.strategy} · budget {setup.budget:,} · {counts} counts", "dim")
        self.setup = setup

    def _reply(self, reply: Reply) -> None:
        self.pause()
        if (message := reply.message) is None:
            return
        if message.reasoning:
            self.say(
                f"thought ({len(message.reasoning):,} characters): {_gist(message.reasoning, 48)}",
                "dim italic",
            )
        if message.content and self.styled:
            from rich.markdown import Markdown

            # Markdown would hide what looks like HTML, such as a broken call.
            tags = "<" in message.content and "`" not in message.content
            text = plain(message.content)
            self.console.print(Text(text) if tags or not reply.kept else Markdown(text, hyperlinks=False))
        self._calls = {call.id: call for call in message.calls} if reply.kept else {}

    def _result(self, call: Call, content: str) -> None:
        self.pause()
        if not self._announced:
            values = " ".join(_gist(str(value), 60) for value in json.loads(call.arguments).values())
            self.say(f"{call.name} {values}", "bold cyan")
        self._announced, lines = False, plain(content).rstrip().split("\n")
        if call.name == "read_file" and not content.startswith("Error:"):
            lines = [lines[-1] if lines[-1].startswith("[lines ") else f"{len(lines)} lines"]
        elif len(lines) > RESULT_LINES:
            failures = [line for line in lines[:-1] if is_failure(line) and ":" in line[:-1]]
            shown = [*failures[: RESULT_LINES - 2], lines[-1]] if failures else [*lines[:2], *lines[-3:]]
            lines = [f"({len(lines) - len(shown)} of {len(lines)} lines not shown)", *shown]
        for line in lines:
            if content.startswith("Error:"):
                self.say(f"  {line[:300]}", "red")
            else:
                self.say(f"  {line[: self.console.width - 2]}", "dim")

    def close(self, totals: Totals, trace: Path, workspace: str = "") -> None:
        self.pause()
        verdict = Text(totals.status, f"bold {VERDICTS.get(totals.status, 'red')}")
        verdict.append(" (scripted: no evidence of a model's ability)" * totals.scripted, "not bold default")
        served = f"{totals.prompt_tokens or 0:,} prompt + {totals.completion_tokens or 0:,} reply"
        served += f" ({totals.cached_tokens:,} cached)" if totals.cached_tokens is not None else ""
        summaries = f"{totals.summary_tokens or 0:,} in {totals.summary_calls} calls"
        rows: dict[str, str | Text] = {
            "verdict": verdict,
            "turns": str(totals.turns),
            "server tokens": "none reported" if totals.prompt_tokens is None else served,
            "summary tokens": summaries if totals.summary_calls else "none",
            "compactions": ", ".join(f"{name} × {n}" for name, n in totals.compactions.items()) or "none",
            "largest request": f"{totals.largest_request:,} of {totals.budget:,}"
            + " (estimate)" * totals.estimated,
            "workspace": plain(workspace),
            "trace": plain(str(trace)),
        }
        self.console.print()
        for name, value in rows.items():
            if value:  # printed line by line, so that a long path is never broken
                self.console.print(Text.assemble((f"{name:<17}", "dim"), value), soft_wrap=True)


def _gist(text: str, length: int) -> str:
    line = " ".join(text[: 4 * length].split())
    return line if len(line) <= length else f"{line[:length]}…"
