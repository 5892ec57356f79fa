"""Fresh attempts: after edits that leave the check failing, a small model starts from the present state.

With its own failed reply before it, such a model says the same again, and quotes the file as it was.
So the next request holds the task, the files as they are now, a line for each edit, and the check's failure.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from miniagent.agent.briefing import show_files
from miniagent.agent.check import FINISH, Checked, Checker
from miniagent.history.events import End, Notice
from miniagent.history.messages import Call, arguments_of
from miniagent.session.session import Session
from miniagent.text.shorten import shorten
from miniagent.toolbox.edit_file import take_back_writes
from miniagent.toolbox.toolbox import Toolbox

MOST_FRUITLESS = 8  # attempts in a row
SHORT_OUTPUT = 400  # characters. The check says what a longer one would
QUOTED_LINES = 4  # of an edit's old text, and of its new

_ERROR = re.compile(r"(?:E )?\s*[\w.]*(?:Error|Exception|panic):")
_FATES = {
    "moved_on": "That helped, and stays.",
    "same": "That stays, but made no difference to the check.",
    "same_place": "That stays, but did not cure the failure.",
}


@dataclass
class Attempts:
    """One job's."""

    session: Session
    toolbox: Toolbox
    checker: Checker
    since: int  # the place in the history from which there has been nothing but attempts
    fruitless: int = 0
    _account: list[str] = field(default_factory=list)  # of the edits since then
    _taken_back: set[int] = field(default_factory=set)  # hashes of what those edits had made of the files

    def keep_history(self) -> None:
        """Something has been said or found out that no later attempt may drop."""
        self.since, self._account = len(self.session.context.history), []

    def has_failed(self, calls: Sequence[Call], before: Checked) -> bool:
        """Whether the last reply edited, perhaps tried the result, and left the check failing as `before`."""
        results = [message.result for message in self.session.context.history[-len(calls) :]]
        # An edit that the user declined is no attempt, and what they said must stay.
        all_made = all(result and result.status in ("ok", "failed", "refused") for result in results)
        is_attempt = (
            calls[0].name == "edit_file" and all(call.name != "read_file" for call in calls) and all_made
        )
        now = self.checker.last
        return is_attempt and self.checker.guides_the_work and not before.passed and not (now and now.passed)

    def start_afresh(self, calls: Sequence[Call], before: Checked) -> End | None:
        """`calls` are the last reply's, and `before` is how the check stood until then."""
        session, checked = self.session, self.checker.last
        assert checked
        results = session.context.history[-len(calls) :]
        trend = "unknown" if checked is before else checked.trend  # with no edit made, it has not run again
        fate = _FATES.get(trend, "That stays.")
        if trend == "worse" and self._take_back():
            fate = f"That was taken back, because it made the check worse{_cause(checked)}."
            self.checker.run(len(session.context.history))
        self.fruitless = 0 if trend == "moved_on" else self.fruitless + 1
        if self.fruitless >= MOST_FRUITLESS:
            return End(status="unfinished", reason=f"{self.fruitless} attempts in a row brought no progress")
        latest = []
        for call, message in zip(calls, results, strict=True):
            text = message.content.removesuffix(checked.words).strip()
            if message.result and message.result.wrote:
                self._account.append(f"- {_change(call, message.result.path)} {fate}")
            elif call.name == "edit_file":
                latest.append(f"- One of your last edits was refused: {text.removeprefix('Error: ')}")
            else:
                latest.append(f"- {_command(call, text)}")
        self._brief(calls, list(dict.fromkeys(latest)))
        return None

    def redirect(self) -> None:
        """A model that makes the same call again has lost sight of what is left, which the check knows."""
        session = self.session
        checked = self.checker.run(len(session.context.history))
        next_step = (
            f"{self.checker.name} passes. {FINISH}" if checked.passed else self.checker.standing(session)
        )
        session.record(Notice(text="The model is repeating itself"))
        text = f"[miniagent] You already had that result, so do not make that call again. {next_step}"
        session.tell(text, origin="nudge" if checked.passed else "check")

    def _take_back(self) -> bool:
        """Edits that the model makes a second time stay, since they may be the first of several."""
        result = hash(tuple((write.target, write.after) for write in self.toolbox.access.writes))
        if result in self._taken_back or not (names := take_back_writes(self.toolbox.access)):
            return False
        self._taken_back.add(result)
        text = f"These edits made the check worse, and were taken back: {', '.join(names)}"
        self.session.record(Notice(text=text))
        self.session.tell(f"[miniagent] {text}", origin="taken_back", paths=names)
        return True

    def _brief(self, calls: Sequence[Call], latest: Sequence[str]) -> None:
        """`latest` tells of refusals and commands. Those of older attempts are out of date."""
        context = self.session.context
        history, stop = context.history, len(context.history)
        start = next(at for at in range(self.since, stop) if history[at].role == "assistant")
        paths = [message.result.path for message in history[start:] if message.result]
        paths += [str(arguments_of(call).get("path", "")) for call in calls]
        staying = [entry.message for entry in context.entries if entry.source is None or entry.source < start]
        show_files(self.session, self.toolbox, list(dict.fromkeys(filter(None, paths))), staying)
        account = "\n".join([*self._account, *latest])
        text = f"[miniagent] Your edits so far:\n{account}\n\n{self.checker.standing(self.session)}"
        self.session.tell(text, origin="check", supersedes=(start, stop))


def _cause(checked: Checked) -> str:
    errors = [line for line in checked.shown.split("\n") if _ERROR.match(line)]
    return f" ({shorten(errors[-1].strip())})" if errors else ""


def _change(call: Call, path: str) -> str:
    arguments = arguments_of(call)
    old, new = (_lines(arguments.get(key, "")) for key in ("old_string", "new_string"))
    if not old:
        return f"You wrote {path}."
    removed, added = [line for line in old if line not in new], [line for line in new if line not in old]
    if removed and added:
        return f"In {path}, you replaced {_quoted(removed)} with {_quoted(added)}."
    if removed or added:
        return f"In {path}, you {'removed' if removed else 'added'} {_quoted(removed or added)}."
    return f"In {path}, you moved or indented {_quoted(new)}."


def _command(call: Call, output: str) -> str:
    ran = f"Then you ran `{shorten(str(arguments_of(call).get('command', '')))}`"
    return f"{ran}, which gave:\n{output}" if len(output) <= SHORT_OUTPUT else f"{ran}."


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _quoted(lines: Sequence[str]) -> str:
    quoted = ", ".join(f"`{shorten(line)}`" for line in lines[:QUOTED_LINES])
    return f"{quoted} and more" if len(lines) > QUOTED_LINES else quoted
