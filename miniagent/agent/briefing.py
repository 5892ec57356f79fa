"""Reading, for the model, the files that the user names. Each read is a call, so compaction can drop it."""

import json
import os
import re
from pathlib import Path

from miniagent.history.events import Added, Notice
from miniagent.history.messages import Call, Message
from miniagent.session.session import Session
from miniagent.toolbox.tool import MAX_OUTPUT
from miniagent.toolbox.toolbox import Toolbox

MAX_FILES = 4
MAX_WORDS = 2000  # of the request that are looked at
SHARE = 1 / 3  # of the room that is left in the budget

_WORD = re.compile(r"""@"[^"\n]+"|`[^`\n]+`|@?[\w./~-]+""")


def named_files(text: str, root: Path, *, mentions_only: bool) -> list[str]:
    """The files that a text names: as `@path`, in backticks, or by a word that looks like a path."""
    names = []
    for word in _WORD.findall(text)[:MAX_WORDS]:
        if mentions_only and not word.startswith("@"):
            continue
        marked = word.startswith(("@", "`"))
        for name in (word.strip('@`"').rstrip("."), *word.strip("`").split()):
            looks_like_path = marked or "." in name or "/" in name or name.endswith("file")
            if looks_like_path and os.path.isfile(root / name):
                names.append(os.path.normpath(name))
    return list(dict.fromkeys(names))


def show_named_files(session: Session, toolbox: Toolbox) -> None:
    """The first request brings each file that it names, and later ones those marked with `@`, if they fit."""
    history, root = session.context.history, toolbox.access.sandbox.root
    later = any(message.role == "assistant" for message in history)
    room = (session.resources.budget - session.counter.count(session.context.messages)) * SHARE
    calls: list[Call] = []
    results: list[Message] = []
    left_out: list[str] = []
    for name in named_files(history[-1].content, root, mentions_only=later):
        if len(calls) == MAX_FILES or (root / name).stat().st_size > MAX_OUTPUT:
            left_out.append(name)
            continue
        arguments = json.dumps({"path": name}, ensure_ascii=False)
        call = Call(id=f"read_{len(history)}_{len(calls)}", name="read_file", arguments=arguments)
        read = toolbox.run(call, len(history) + 1 + len(calls)).message
        tokens = session.counter.message(read)
        if read.result and read.result.status == "ok" and tokens <= room:
            room -= tokens
            calls.append(call)
            results.append(read.model_copy(update={"origin": "briefing"}))
        else:
            left_out.append(name)
    marked = named_files(history[-1].content, root, mentions_only=True)
    if missed := [name for name in left_out if name in marked]:
        session.record(Notice(text=f"Not sent along, so the model must read it itself: {', '.join(missed)}"))
    if calls:
        asked = Message(role="assistant", calls=tuple(calls), synthetic=True, origin="briefing")
        session.record(*(Added(message=message) for message in (asked, *results)))
