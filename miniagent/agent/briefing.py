"""What the model is shown unasked: files, each as a call that compaction can drop."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from miniagent.agent.mentions import mentions_in
from miniagent.history.events import Added
from miniagent.history.messages import Call, Json, Message
from miniagent.session.session import Session
from miniagent.toolbox.tool import MAX_OUTPUT
from miniagent.toolbox.toolbox import Toolbox

MAX_FILES = 4
FIRST_LINES = 5  # of a file that does not fit
LINES_AROUND = 15  # an edit in such a file
MAX_WORDS = 2000  # of the request that are looked at
SHARE = 1 / 3  # of the room that is left in the budget
# Without this, a small model takes the lines that it sees for the whole file.
ONLY_THE_START = "[This is only the start of a long file. A shell command can search or process all of it.]"
NOT_IN_THE_HISTORY = 0  # a call's place names the archive of its cut result, and a read is never cut

_WORD = re.compile(r"`[^`\n]+`|[\w./~-]+")


class Read(NamedTuple):
    call: Call
    result: Message

    @property
    def lines(self) -> tuple[int, int] | None:
        """The first and the last that it shows."""
        return self.result.result.lines if self.result.result else None


def named_files(history: Sequence[Message], root: Path) -> list[str]:
    """The first request brings each file that it names, and later ones those that are marked with `@`."""
    text = history[-1].content
    names = [mention.name for mention in mentions_in(text, root)]
    if not any(message.role == "assistant" for message in history):
        for word in _WORD.findall(text)[:MAX_WORDS]:
            for name in (word.strip("`").rstrip("."), *word.strip("`").split()):
                if word.startswith("`") or "." in name or "/" in name or name.endswith("file"):
                    names.append(os.path.normpath(name))
    return [name for name in dict.fromkeys(names) if os.path.isfile(root / os.path.expanduser(name))]


def show_files(
    session: Session,
    toolbox: Toolbox,
    names: Sequence[str],
    staying: Sequence[Message],
    edited_at: Mapping[str, int] | None = None,
    rule: str = "named-files",
) -> None:
    """Those that fit beside the `staying` messages.

    Of a larger one the start is shown, or the lines around the one that it was `edited_at`.
    """
    room = (session.resources.budget - session.counter.count(staying)) * SHARE
    reads: list[Read] = []
    for name in names:
        if len(reads) == MAX_FILES:
            break
        for arguments in _ways_to_read(toolbox.access.sandbox.root, name, (edited_at or {}).get(name)):
            call, result = read_unasked(toolbox, **arguments)
            if "limit" in arguments and "offset" not in arguments:
                result = result.with_content(f"{result.content}\n{ONLY_THE_START}")
            tokens = session.counter.message(result)
            if result.result and result.result.status == "ok" and tokens <= room:
                room -= tokens
                reads.append(Read(call, result))
                break
    record_reads(session, reads, rule)


def read_unasked(toolbox: Toolbox, **arguments: str | int) -> Read:
    """Through the tool, so that the text is masked and counts as seen. Nothing is recorded yet."""
    call = Call(id="", name="read_file", arguments=json.dumps(arguments, ensure_ascii=False))
    return Read(call, toolbox.run(call, NOT_IN_THE_HISTORY).message)


def record_reads(session: Session, reads: Sequence[Read], rule: str) -> None:
    number = len(session.context.history)
    calls, results = [], []
    for place, (call, result) in enumerate(reads):
        calls.append(call.model_copy(update={"id": f"read_{number}_{place}"}))
        results.append(result.model_copy(update={"call_id": calls[-1].id, "origin": "briefing"}))
    if calls:
        asked = Message(role="assistant", calls=tuple(calls), synthetic=True, origin="briefing")
        session.record(*(Added(message=message, rule=rule) for message in (asked, *results)))


def _ways_to_read(root: Path, name: str, edited_at: int | None) -> list[Json]:
    """A large file's first lines show its form, so that the model can use a command on it."""
    if not os.path.isfile(root / name):
        return []
    part = {"path": name, "limit": FIRST_LINES}
    if edited_at:
        part = {"path": name, "offset": max(1, edited_at - LINES_AROUND), "limit": 2 * LINES_AROUND + 1}
    return [{"path": name}, part] if (root / name).stat().st_size <= MAX_OUTPUT else [part]
