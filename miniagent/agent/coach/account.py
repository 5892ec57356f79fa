"""One line for each call of an attempt that has left the model's context."""

import os
from collections.abc import Sequence

from miniagent.agent.acting import Made
from miniagent.agent.coach.checker import Outcome
from miniagent.history.messages import arguments_of
from miniagent.text.shorten import shorten

SHORT_OUTPUT = 400  # characters. The check says what a longer one would
QUOTED_LINES = 4  # of an edit's old text, and of its new
_FATES = {
    "moved_on": "cured a failure, so do not undo it. What fails now may have another cause",
    "same": "stays, but made no difference to the check",
    "same_place": "stays, but did not cure the failure",
}


def path_of(made: Made) -> str:
    return made.result.path or os.path.normpath(str(arguments_of(made.call).get("path", "")))


def stays(made: Made, checked: Outcome) -> str:
    return f"Your edit of {_place(made)} {_FATES.get(checked.trend, 'stays')}."


def taken_back(made: Made, why: str) -> str:
    return f"An edit of {_place(made)} was taken back, since it {why}."


def in_full(made: Made) -> str:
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


def still_stands(made: Made, text: str | None) -> bool:
    """`text` is the file's, if it differs from what it was before the job. Later edits may undo one."""
    return text is not None and all(
        line in text for line in _lines(arguments_of(made.call).get("new_string", ""))
    )


def outcome(made: Made) -> str:
    """Of a call that was no edit, or was refused."""
    if made.kind == "edit":
        # The code that came with a refusal is shown with the other files.
        refusal = made.text.partition("\n")[0] if made.result.path else made.text
        return f"Your last edit of {path_of(made)} was refused: {refusal.removeprefix('Error: ')}"
    ran = f"Then you ran `{shorten(str(arguments_of(made.call).get('command', made.call.name)))}`"
    return f"{ran}, which gave:\n{made.text}" if len(made.text) <= SHORT_OUTPUT else f"{ran}."


def _place(made: Made) -> str:
    lines = made.result.lines
    return f"{made.result.path} near line {lines[0]}" if lines else made.result.path


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _quoted(lines: Sequence[str]) -> str:
    quoted = ", ".join(f"`{shorten(line)}`" for line in lines[:QUOTED_LINES])
    return f"{quoted} and more" if len(lines) > QUOTED_LINES else quoted
