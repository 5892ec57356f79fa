"""What has really been done since the user last spoke, by the snapshots and the typed results."""

from collections.abc import Iterable, Sequence

from miniagent.errors import MiniagentError
from miniagent.history.events import Added, Baseline, Event, Reply, Rewind, Snapshot
from miniagent.history.messages import Message
from miniagent.toolbox.tool import Kind
from miniagent.toolbox.tools import Tools
from miniagent.workspace.snapshots import entries
from miniagent.workspace.snapshots.entries import FileKind, TreeEntry
from miniagent.workspace.undo import Changes, diffs
from miniagent.workspace.undo.jobs import Change, RecordedJob, SnapshotPair
from miniagent.workspace.undo.planning import changes_that_matter


class Work:
    def __init__(self, changes: Changes, tools: Tools, events: Iterable[Event]) -> None:
        self.changes, self._tools = changes, tools
        self._open: Snapshot | None = None
        self._kinds: dict[str | None, Kind | None] = {}  # of the last reply's calls, by id
        self._gap_start: str | None = None  # the last step's tree, if a background command went on after it
        self.last_check: SnapshotPair | None = None
        self._earlier_requests: list[list[str]] = []
        self._begin()
        for event in events:
            self.apply(event)
        # A study's cell or a fork inherits a history, and no snapshot of what its commands did.
        self._is_known &= self._has_snapshots or not self.ran_a_command
        self.lacked_approval = False  # a resumed job may have been given --yes since

    def _begin(self) -> None:
        self.request: list[str] = []  # the user's words
        self.baseline: Baseline | None = None
        self.steps: list[SnapshotPair] = []  # that changed anything. The check's own are none of them
        self._check_steps: list[SnapshotPair] = []
        self.taken_back: set[str] = set()
        self.edit_refused = self.ran_a_command = False
        self.lacked_approval = False  # a step needed approval, and there was nobody to ask
        self._is_known: bool = True
        self._has_snapshots: bool = False

    def apply(self, event: Event) -> None:
        if isinstance(event, Baseline):
            self.baseline = event
        elif isinstance(event, Snapshot):
            self._note_snapshot(event)
        elif isinstance(event, Rewind):  # `resume` may go on with the request before
            self._begin()
            self.request, self._is_known = (
                self._earlier_requests.pop() if self._earlier_requests else [],
                False,
            )
        elif isinstance(event, Added | Reply) and event.message:
            self._note_message(event.message)

    def changed_by(self, steps: Sequence[SnapshotPair]) -> dict[str, Change]:
        """The net change of some steps, to files and to git."""
        return changes_that_matter(self.changes.snapshots, RecordedJob(0, "", list(steps)))

    def files_changed_by(self, steps: Sequence[SnapshotPair]) -> dict[str, Change]:
        return {
            path: change
            for path, change in self.changed_by(steps).items()
            if not change.repository and diffs.is_shown(change.before, change.after)
        }

    def changed_between(self, earlier: SnapshotPair | None, later: SnapshotPair | None) -> set[str]:
        """The files that anybody changed between two steps."""
        if not (earlier and later) or earlier.error or later.error:
            return set()
        pairs = self.changes.snapshots.compare(earlier.after.tree, later.before.tree)
        return {path for path, pair in pairs.items() if diffs.is_shown(*pair)}

    def files(self) -> dict[str, Change] | None:
        """Those that the job has left changed. None: that cannot be known."""
        try:
            files = self.files_changed_by(self.steps)
        except (MiniagentError, OSError):  # a resumed job's snapshots have been pruned
            return None
        # A background command may have written since the last snapshot, unless the check has just taken one.
        is_unseen = self._gap_start is not None and not (self.last_check and self.last_check.after.background)
        return files if files or (self._is_known and not is_unseen) else None

    @property
    def changed_nothing(self) -> bool:
        """Whether that is certain, of git too."""
        return self.files() == {} and not self.changed_by(self.steps)

    def contents(self, entry: TreeEntry) -> bytes:
        return self.changes.snapshots.store.read(entry.id) if entry.kind == FileKind.FILE else b""

    def text(self, entry: TreeEntry) -> str:
        return self.contents(entry).decode(errors="surrogateescape")

    def was_changed_by_others(self, path: str, change: Change) -> bool:
        """Whether a file that the model changed has changed again outside its steps and the check's."""
        target = str(self.changes.snapshots.root / path)
        differs = bool(change.shared) or not entries.is_on_disk(change.after, target)
        return differs and not any(path in self.changed_by([step]) for step in self._check_steps)

    def _note_snapshot(self, snapshot: Snapshot) -> None:
        before, self._open = self._open, None
        if snapshot.moment == "before":
            self._open = snapshot
            self._is_known &= self._gap_start in (None, snapshot.tree)
        elif snapshot.moment in ("undo", "redo"):
            self.steps, self._is_known = [], snapshot.moment == "undo" and not snapshot.left
        elif before:
            step = SnapshotPair(before, snapshot)
            self._gap_start = snapshot.tree if snapshot.background else None
            self.last_check = step if before.by_check else self.last_check
            self._has_snapshots |= not before.by_check
            self._is_known &= not step.error
            if (before.tree, before.git) != (snapshot.tree, snapshot.git):
                (self._check_steps if before.by_check else self.steps).append(step)

    def _note_message(self, message: Message) -> None:
        if message.role == "user" and not message.synthetic:
            if message.origin != "steer":
                self._earlier_requests.append(self.request)
                self._begin()
            self.request.append(message.content)
        elif message.origin == "taken_back":
            self.taken_back.update(message.paths)
        elif message.calls:
            self._kinds = {call.id: self._tools.kind_of(call) for call in message.calls}
        elif message.role == "tool":
            self._note_result(message)

    def _note_result(self, message: Message) -> None:
        result, kind = message.result, self._kinds.get(message.call_id)
        if result is None:  # another agent's, or of format 1
            self._is_known = False
            return
        self.lacked_approval |= result.status == "unasked"
        self.edit_refused |= result.status == "refused" and kind == "edit"
        self.ran_a_command |= result.exit_code is not None
        self._is_known &= self._has_snapshots or not result.wrote
