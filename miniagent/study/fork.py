"""A real run, up to one of its turns, as the phase A of a paired study."""

import contextlib
import json
from pathlib import Path

from miniagent.errors import MiniagentError
from miniagent.history.archive import Archive
from miniagent.history.events import Added, End, Event, Request, Snapshot
from miniagent.history.fold import fold
from miniagent.history.messages import Message
from miniagent.study import cell_folder
from miniagent.study.cell import Cell, Delivery
from miniagent.task.prepare import lay_over, prepare, remove
from miniagent.toolbox.access import Access
from miniagent.toolbox.toolbox import Toolbox
from miniagent.trace.store import Trace, new_header, write_trace
from miniagent.workspace.sandbox import Sandbox
from miniagent.workspace.snapshots import Snapshots


def position_of(trace: Trace, turn: int) -> int:
    requests = [at for at, event in enumerate(trace.events) if isinstance(event, Request)]
    if not 1 <= turn <= len(requests):
        raise MiniagentError(f"there is no turn {turn}: the trace has {len(requests)} turns")
    return requests[turn - 1]


def lead_from(trace: Trace, turn: int, cell: Cell, *, own: bool) -> Delivery:
    """The history and files as they were before the request of `turn`, moved to the cell's room."""
    position, header = position_of(trace, turn), trace.header
    work, cut, path = cell.room / cell_folder.WORK, cell.room / cell_folder.CUT, cell.room / "trace.jsonl"
    history, tree = fold(trace.events[:position]).history, _tree(trace.events, position)
    with cell_folder.occupied(cell.room):
        work.mkdir()
        if own and (tree or Path(header.workspace).is_dir()):
            _restore(Path(header.workspace), tree, work)
            if Path(trace.setup.archive).is_dir():
                _copy_archive(Path(trace.setup.archive), cut, len(history))
        elif header.task:
            _rebuild(cell, history, tree)
        else:
            raise MiniagentError("the files of this run are not on this machine, so it cannot be forked")
        numbers = {id(message): at for at, message in enumerate(history)}
        for event in trace.events[:position]:  # the archive may be elsewhere, or pruned
            if isinstance(event, Added) and event.output and id(event.message) in numbers:
                Archive(cut).keep(f"out-{numbers[id(event.message)]}.txt", event.output)
        moves = {header.workspace: str(work.resolve()), trace.setup.archive: str(cut)}
        events: list[Event] = [new_header("fork", workspace=str(work), notes={"turn": turn}), trace.setup]
        events += [Added(message=_moved(message, moves)) for message in history]
        write_trace(path, [*events, End(status="unfinished", reason=f"Forked before turn {turn}")])
        return Delivery(path.read_bytes(), cell_folder.pack(**{cell_folder.WORK: work, cell_folder.CUT: cut}))


def _tree(events: list[Event], position: int) -> str:
    """The next step's `before`, which has the user's changes too; failing that, the last `after`."""
    ahead = (event.tree for event in events[position:] if isinstance(event, Snapshot))
    behind = (event.tree for event in reversed(events[:position]) if isinstance(event, Snapshot))
    return next(ahead, "") or next(behind, "")


def _restore(original: Path, tree: str, work: Path) -> None:
    snapshots = Snapshots(original)
    tree = tree or snapshots.take()
    snapshots.export(tree, work)
    # Snapshots hold neither git's state nor ignored folders, so those come as they are now.
    for name in (".git/", *snapshots.tree(tree).skipped):
        if (original / name).exists() and (name != ".git/" or (original / name).is_dir()):
            (work / name).parent.mkdir(parents=True, exist_ok=True)
            lay_over(original / name, work / name)


def _copy_archive(archive: Path, cut: Path, length: int) -> None:
    """Without the outputs of later turns, which would tell an arm what happened next."""
    for name in ("input.txt", *(f"out-{number}.txt" for number in range(length))):
        if (archive / name).is_file():
            lay_over(archive / name, cut / name)


def _rebuild(cell: Cell, history: list[Message], tree: str) -> None:
    """A task run from elsewhere: make its edits again, and accept the result only if its hash agrees."""
    work = cell.room / cell_folder.WORK
    prepare(cell.task, work)
    with contextlib.closing(Sandbox(work)) as sandbox:
        toolbox = Toolbox(Access(sandbox, Archive(cell.room / cell_folder.CUT)))
        for call in (call for message in history for call in message.calls if call.name == "edit_file"):
            with contextlib.suppress(ValueError, TypeError):
                toolbox.run(call, 0)
    snapshots = Snapshots(work)
    rebuilt = snapshots.take()
    remove(snapshots.folder)
    if tree and rebuilt != tree:
        raise MiniagentError(
            "this run's snapshots are not on this machine, and its edits alone do not rebuild them"
        )


def _moved(message: Message, moves: dict[str, str]) -> Message:
    text = message.model_dump_json()
    for old, new in sorted(moves.items(), key=lambda move: -len(move[0])):
        if len(Path(old).parts) > 1:
            text = text.replace(json.dumps(old, ensure_ascii=False)[1:-1], new)
    return Message.model_validate_json(text)
