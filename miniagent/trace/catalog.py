"""Finding the user's traces."""

import contextlib
import hashlib
import os
import secrets
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from miniagent.errors import MiniagentError
from miniagent.history.events import Event, Header, Rewind
from miniagent.history.fold import fold
from miniagent.paths import bundled_root, data_folder, private_folder
from miniagent.trace.store import read_header, read_trace
from miniagent.workspace.snapshots.pruning import task_copies as task_copies

TITLE_CHARACTERS, EVENTS_TO_TITLE = 80, 6
TASK_TRACES = Path("traces")  # task runs are written under the current folder


def own_traces() -> Path:
    return data_folder() / "traces"


def register(path: Path) -> None:
    """Link a trace written elsewhere from the data folder, so that undo and resume find it."""
    if not is_own(path):
        name = hashlib.sha256(bytes(path.resolve())).hexdigest()[:16]
        (private_folder(own_traces()) / f"{name}.link").symlink_to(path.resolve())
    for link in own_traces().glob("*.link"):
        if link.readlink() == path.resolve():
            os.utime(link, follow_symlinks=False)  # when its run began, should the trace itself be removed


def _paths() -> set[Path]:
    found = (*own_traces().glob("*.jsonl"), *own_traces().glob("*.link"))
    return {path.resolve() for path in found}


def is_own(path: Path) -> bool:
    """Whether a run of this user wrote it. Any other trace may be a stranger's."""
    return path.resolve() in _paths()


def known() -> Iterator[tuple[Path, Header]]:
    """The user's own traces, newest first."""
    for path in sorted(filter(Path.is_file, _paths()), key=lambda path: -path.stat().st_mtime):
        with contextlib.suppress(MiniagentError):  # replaced by something else since
            yield path, read_header(path)


def conversations(workspace: str | None = None) -> list[tuple[Path, Header]]:
    """The user's own, newest first, whether they began in an editor or in a terminal."""
    return [
        (path, header)
        for path, header in known()
        if header.source in ("run", "chat") and not header.task and workspace in (None, header.workspace)
    ]


def title(path: Path) -> str:
    """Parsing whole traces would make a list of them slow, so only one with a rewind is parsed."""
    with path.open("rb") as file:
        is_rewound = any(line.startswith(b'{"type": "rewind"') for line in file)
    return first_request(read_trace(path, None if is_rewound else EVENTS_TO_TITLE).events)[:TITLE_CHARACTERS]


def first_request(events: Sequence[Event]) -> str:
    """The first that has not been rewound, on one line."""
    for message in fold(events).history:
        if message.role == "user":
            return " ".join((message.typed or message.content).split())
    return "(every request was rewound)" if any(isinstance(event, Rewind) for event in events) else ""


def locate(name: str | Path) -> Path:
    """A path, or the name that `miniagent traces` shows, or one of the examples that come with miniagent."""
    path = Path(name).expanduser()
    places = [path]
    if path.parts[:2] == ("traces", "examples"):
        places.append(bundled_root() / path)
    if len(path.parts) == 1:
        file = f"{path.name.removesuffix('.jsonl')}.jsonl"
        places += [known for known in sorted(_paths()) if known.name == file]
    return next((place for place in places if place.exists()), path)


def trace_name(label: str, random_bytes: int = 2) -> str:
    return f"{datetime.now():%Y%m%d-%H%M%S}-{label[:60]}-{secrets.token_hex(random_bytes)}.jsonl"
