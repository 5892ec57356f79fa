"""Fresh attempts: after edits that leave the check failing, a small model starts from the present state.

With its own failed reply before it, such a model says the same again, and quotes the file as it was.
So the next request holds the task, the files as they are now, a line for each edit, and the check's failure.
"""

import os
import re
from collections.abc import Sequence

from miniagent.agent.acting import Acted, Made
from miniagent.agent.briefing import show_files
from miniagent.agent.check import FINISH, Checked, Checker
from miniagent.history.events import End, Notice
from miniagent.history.messages import arguments_of
from miniagent.session.session import Session
from miniagent.text.shorten import shorten
from miniagent.toolbox.access import Access
from miniagent.toolbox.permissions import Action
from miniagent.toolbox.toolbox import Toolbox
from miniagent.workspace import files

MOST_FRUITLESS = 8  # attempts in a row
SHORT_OUTPUT = 400  # characters. The check says what a longer one would
QUOTED_LINES = 4  # of an edit's old text, and of its new
REPORT = "If nothing else was asked for, tell the user in plain sentences all that you changed."

# What is raised when a name or a signature has changed in one place, and not yet in another.
_HALF_DONE = re.compile(r"\b(?:Name|Import|ModuleNotFound|Attribute|Type|Key|Reference)Error\b")
_FATES = {
    "moved_on": "cured a failure, so leave it as it is. What fails now has another cause",
    "same": "stays, but made no difference to the check",
    "same_place": "stays, but did not cure the failure",
}


class Attempts:
    """One job's."""

    def __init__(self, session: Session, toolbox: Toolbox, checker: Checker) -> None:
        self.session, self.toolbox, self.checker = session, toolbox, checker
        self._since = len(session.context.history)  # from here on there has been nothing but attempts
        self._account: list[str] = []  # of their edits. It quotes none, or the model would copy them
        self._unreported: list[str] = []  # the edits that stand, in full, for the model's last answer
        self._fruitless = 0
        self._worked_on: set[str] = set()  # files
        self._taken_back: set[int] = set()  # hashes of what such edits had made of the files

    def keep_history(self) -> None:
        """Something has been said or found out that no later attempt may drop."""
        self._since, self._account = len(self.session.context.history), []

    def has_failed(self, acted: Acted, before: Checked) -> bool:
        """Whether the reply was an attempt, and the check fails as it did `before`."""
        now = self.checker.last
        return (
            _is_attempt(acted)
            and self.checker.guides_the_work
            and not (before.passed or (now and now.passed))
        )

    def start_afresh(self, acted: Acted) -> End | None:
        checked = self.checker.last
        assert checked
        trend = checked.trend if acted.edits else "same"
        if trend == "worse" and self._take_back(checked):
            # Nothing is said of it: told of an error that is gone, the model sets about curing that.
            self.checker.run(len(self.session.context.history))
        else:
            fate = _FATES.get(trend, "stays")
            self._account += [f"- Your edit of {_place(made)} {fate}." for made in acted.edits]
            self._unreported += [f"- {_change(made)}" for made in acted.edits]
        # A job that needs many files may fail its check in one way until the last is written.
        new_ground = {made.result.path for made in acted.edits} - self._worked_on
        self._worked_on |= new_ground
        self._fruitless = 0 if trend == "moved_on" or new_ground else self._fruitless + 1
        if self._fruitless >= MOST_FRUITLESS:
            return End(status="unfinished", reason=f"{self._fruitless} attempts in a row brought no progress")
        self._brief(acted)
        return None

    def recall_edits(self) -> None:
        """Once the check passes, the model must know what it changed in the attempts that were dropped."""
        if self._unreported and self.checker.last and self.checker.last.passed:
            edits, self._unreported = "\n".join(self._unreported), []
            text = f"[miniagent] These earlier changes of yours stand too:\n{edits}\n{REPORT}"
            self.session.tell(text, origin="nudge")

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

    def _take_back(self, checked: Checked) -> bool:
        """Edits that the model insists on stay, if they look like the first of several."""
        result = hash(tuple((write.target, write.after) for write in self.toolbox.access.writes))
        if result in self._taken_back and _HALF_DONE.search(checked.shown):
            return False
        if not (names := take_back_writes(self.toolbox.access)):
            return False
        self._taken_back.add(result)
        text = f"These edits made the check worse, and were taken back: {', '.join(names)}"
        self.session.record(Notice(text=text))
        self.session.tell(f"[miniagent] {text}", origin="taken_back", paths=names)
        return True

    def _brief(self, acted: Acted) -> None:
        context = self.session.context
        history, stop = context.history, len(context.history)
        start = next(at for at in range(self._since, stop) if history[at].role == "assistant")
        aimed_at = [_path(made) for made in acted.calls if made.call.name == "edit_file"]
        results = [message.result for message in history[start:] if message.result]
        shown_before = [result.path for result in results]
        paths = list(dict.fromkeys(filter(None, [*aimed_at, *shown_before])))
        staying = [entry.message for entry in context.entries if entry.source is None or entry.source < start]
        # Where it was last edited, or else the middle of what was last shown of it.
        edited_at = {result.path: sum(result.lines) // 2 for result in results if result.lines}
        show_files(self.session, self.toolbox, paths, staying, edited_at)
        # Refusals and outputs are passed on once, since they are soon out of date.
        latest = dict.fromkeys(f"- {_outcome(made)}" for made in acted.calls if not made.result.wrote)
        account = "\n".join([*self._account, *latest])
        so_far = f"So far:\n{account}\n\n" if account else ""
        text = f"[miniagent] {so_far}{self.checker.standing(self.session)}"
        self.session.tell(text, origin="check", supersedes=(start, stop))


def _is_attempt(acted: Acted) -> bool:
    """Edits, and perhaps commands that try them. Dropping it, or taking it back, must lose nothing."""
    if acted.calls[0].call.name != "edit_file" or acted.command_changed_files:
        return False
    return all(
        call.name != "read_file" and result.status in ("ok", "failed", "refused") and not result.user_words
        for call, result, _ in acted.calls
    )


def _path(made: Made) -> str:
    return made.result.path or os.path.normpath(str(arguments_of(made.call).get("path", "")))


def _place(made: Made) -> str:
    lines = made.result.lines
    return f"{made.result.path} near line {lines[0]}" if lines else made.result.path


def _change(made: Made) -> str:
    arguments, path = arguments_of(made.call), made.result.path
    old, new = (_lines(arguments.get(key, "")) for key in ("old_string", "new_string"))
    if not old:
        return f"You wrote {path}."
    removed, added = [line for line in old if line not in new], [line for line in new if line not in old]
    if removed and added:
        return f"In {path}, you replaced {_quoted(removed)} with {_quoted(added)}."
    if removed or added:
        return f"In {path}, you {'removed' if removed else 'added'} {_quoted(removed or added)}."
    return f"In {path}, you moved or indented {_quoted(new)}."


def _outcome(made: Made) -> str:
    if made.call.name == "edit_file":
        return f"One of your last edits was refused: {made.text.removeprefix('Error: ')}"
    ran = f"Then you ran `{shorten(str(arguments_of(made.call).get('command', '')))}`"
    return f"{ran}, which gave:\n{made.text}" if len(made.text) <= SHORT_OUTPUT else f"{ran}."


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _quoted(lines: Sequence[str]) -> str:
    quoted = ", ".join(f"`{shorten(line)}`" for line in lines[:QUOTED_LINES])
    return f"{quoted} and more" if len(lines) > QUOTED_LINES else quoted


def take_back_writes(access: Access) -> list[str]:
    """Put back what the last reply's edits replaced, and name the files.

    Nothing is touched when the user approves each edit, or when a file has changed again since.
    """
    first = {write.target: write.before for write in reversed(access.writes)}
    last = {write.target: write.after for write in access.writes}
    if access.permissions.would_ask(Action("edit", "")):
        return []
    if any(
        path.is_symlink() or not path.is_file() or path.read_bytes() != data for path, data in last.items()
    ):
        return []
    for target, before in first.items():
        with access.track(target):
            if before is None:
                target.unlink()
            else:
                files.write_keeping_links(target, before)
    return [access.name_of(target) for target in last]
