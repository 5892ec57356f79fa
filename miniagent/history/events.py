"""The events that a trace is made of. docs/traces.md describes the stored form."""

from typing import Annotated, Literal

from pydantic import Field

from miniagent.history.messages import CleanJson, Entry, Frozen, Message, Text, Usage
from miniagent.history.profile import Profile

FORMAT = 3
"""Raise it once in a release that stores what the last release cannot read: see trace/upgrade.py."""
REPEATED = "repeated"  # the `finish` of a reply that miniagent closed because it only repeated itself
CUT_SHORT = ("length", REPEATED)


class Replacement(Frozen):
    """The view's entries from `start` up to `stop` become `entries`."""

    start: int
    stop: int
    entries: tuple[Entry, ...] = ()


class RulerSpec(Frozen):
    """How tokens were counted: enough to count the same way again."""

    kind: Literal["template", "server", "tokenizer", "tiktoken", "estimate"] = "estimate"
    name: Text = ""
    sha256: str = ""  # of tokenizer.json
    template: Text = ""
    variables: CleanJson = {}
    rebuild: str = ""
    """The transformers class whose pre-tokenizer replaces the one in tokenizer.json."""
    now: str = ""  # some templates print the date
    model_file: Text = ""  # where llama-server said that its model is, which holds its tokenizer
    sample: str = ""  # a digest of the tokens that llama-server made of a fixed text
    added_tokens: int = 0  # that llama-server adds to every prompt

    @property
    def exact(self) -> bool:
        return self.kind in ("template", "server")


class Header(Frozen):
    type: Literal["trace"] = "trace"
    format: int
    created: str = ""
    version: str = ""
    source: Text = "run"  # run, chat, proxy, bench, fork, or import:FORMAT
    task: Text = ""  # the task folder, for a task run
    workspace: Text = ""
    check: Text = ""  # the command given with --check
    notes: CleanJson = {}  # what else its maker knows: a study's cell, an import's skipped records


class Setup(Frozen):
    """The settings in force from here on."""

    type: Literal["setup"] = "setup"
    model: Text = ""
    served_as: Text = ""  # the name sent to the server, when it is another
    base_url: Text = ""
    embedded: bool = False  # miniagent started the server
    server: Text = ""
    scripted: bool = False
    budget: int | None = None
    window: int | None = None
    max_reply: int = 4096
    seed: int | None = None
    profile: Profile = Field(default_factory=Profile)
    strategy: Text = "none"
    revision: int = 1  # of the strategy: replay cannot check another revision's decisions
    tuning: CleanJson = {}
    without: tuple[Text, ...] = ()  # the coach's rules that the user has switched off
    tools: tuple[CleanJson, ...] = ()
    wire: str = "chat"  # the format of the requests that were sent
    native_tools: tuple[CleanJson, ...] = ()  # `tools` as they are sent, in a format other than chat
    translated_from: str = ""  # the format that a proxy's client spoke, when it is not `wire`
    text_only: bool = False  # the server refused images, so each is sent as a line that says so
    ruler: RulerSpec = Field(default_factory=RulerSpec)
    archive: Text = ""
    confinement: Text = ""


class Added(Frozen):
    """A message joins the history without being the reply to one of this trace's requests."""

    type: Literal["message"] = "message"
    message: Message
    output: Text | None = None  # a tool's whole output, when the message holds less
    seconds: float | None = None
    rule: Text = ""  # the coach's rule that added it, such as `finder`
    back_to: str = ""  # of a take-back: the snapshot's tree from before the first step that it undid


class Summary(Frozen):
    """One call to the summariser. It is no turn, and its tokens are reported apart."""

    type: Literal["summary"] = "summary"
    messages: tuple[Message, ...]
    max_tokens: int
    model: Text = ""
    text: Text = ""
    finish: Text = ""
    error: Text = ""
    usage: Usage | None = None
    seconds: float | None = None

    @property
    def usable(self) -> str | None:
        return None if self.error or self.finish in CUT_SHORT else self.text or None


class Compaction(Frozen):
    type: Literal["compaction"] = "compaction"
    layer: Text
    before: int | None
    after: int | None
    what: Text
    replacements: tuple[Replacement, ...]  # ascending, by positions in the view before any is applied
    forced: bool = False


class Rewind(Frozen):
    """The user took back a request: the history and the context are again as they were before it."""

    type: Literal["rewind"] = "rewind"
    length: int = Field(ge=1)  # of the history that stays
    replacement: Replacement  # it also brings back what compactions have taken since


class Measured(Frozen):
    """Counts that llama-server's endpoints gave, by a digest of the text or the request."""

    type: Literal["measured"] = "measured"
    counts: dict[str, int]


class Observed(Frozen):
    """What a compaction learned from outside the history, so that replay needs no workspace."""

    type: Literal["observed"] = "observed"
    kind: Text
    question: CleanJson = {}
    answer: CleanJson | None = None


class Request(Frozen):
    """A turn: the view is sent. An imported turn has no digest."""

    type: Literal["request"] = "request"
    digest: str | None = None
    tokens: int | None = None
    parts: dict[str, int] = {}
    options: CleanJson = {}  # the body apart from messages and tools


class Failure(Frozen):
    """Why no whole reply came. `Reply.error` has the words."""

    kind: Literal["http", "unreachable", "cut_off", "empty", "reported", "malformed", "died"]
    status: int | None = None
    retry_after: float | None = None  # seconds


class Reply(Frozen):
    type: Literal["reply"] = "reply"
    message: Message | None = None
    kept: bool = True  # false: recorded, but neither acted on nor added to the history
    received: Message | None = None
    """The reply as it came. `message` is its repaired form, or None in a proxy, whose client resends it."""
    finish: Text = ""
    error: Text = ""
    failure: Failure | None = None
    usage: Usage | None = None
    counted_tokens: int | None = None  # miniagent's own count of the reply, when no usage came
    outgrown: bool = False  # the request was too large for the server, under a strategy that lets it be
    unread_call: bool = False  # its text seems to hold a call, which did not run
    partial_usage: bool = False  # the server left the cached tokens out of its prompt count
    seconds: float | None = None
    first_token_seconds: float | None = None
    # Two parts of `seconds`, whose rest is the answer and its calls. None: the reply was not streamed.
    prompt_seconds: float | None = None  # until the server had read the prompt, or else its first token
    thinking_seconds: float | None = None


class Sidechain(Frozen):
    """A subagent's conversation in an imported log. It is no part of the main context."""

    type: Literal["sidechain"] = "sidechain"
    name: Text
    messages: tuple[Message, ...]
    usage: tuple[Usage, ...] = ()


class Snapshot(Frozen):
    """The workspace before or after a step, as found after a kill, or the mark of an undo or a redo."""

    type: Literal["snapshot"] = "snapshot"
    tree: str  # "" when it could not be stored
    moment: Literal["before", "after", "recovered", "undo", "redo"]
    git: str = ""  # the state of its repositories, kept apart because even `git status` changes that
    time: float | None = None  # seconds since 1970, which order the jobs of several conversations
    edited: Text = ""  # the one file that the step could change. A command may change any
    by_check: bool = False  # the step is the job's check, so what it changes is none of the model's work
    left: dict[Text, Text] = {}  # paths that are not the job's, or that an undo left, each with the reason
    error: Text = ""  # why the tree was not stored, or why an undo or a redo must be tried again
    job: int | None = None  # which of the trace's jobs was undone or redone, counted from 0
    background: tuple[int, ...] = ()  # the process ids of the background commands that go on after a step
    kept_in: Text = ""  # the folder, inside the data folder's `undone`, with what that removed


class Baseline(Frozen):
    """How a job's check stood before the job began. A resumed job is held against it too."""

    type: Literal["baseline"] = "baseline"
    check: Text  # the user's command, or "" for a task's
    passed: bool
    seconds: float
    failed: tuple[Text, ...] = ()  # the names of the tests
    ran: int | None = None  # tests that passed or failed, when the runner said so


class Notice(Frozen):
    type: Literal["notice"] = "notice"
    text: Text


class End(Frozen):
    """A job ended. A conversation has one for each thing the user asked."""

    type: Literal["end"] = "end"
    status: Literal["done", "accepted", "rejected", "unfinished", "interrupted", "error"]
    reason: Text = ""
    outgrown: bool = False  # a history that is not compacted no longer fits the window
    check_passed: bool | None = None  # also for a job that ran out of turns
    check_output: Text | None = None
    changed: tuple[Text, ...] | None = None  # the files that the model changed. None: that is not known
    taken_back: tuple[Text, ...] = ()  # the files in which miniagent took back an edit


Event = Annotated[
    Header
    | Setup
    | Added
    | Summary
    | Compaction
    | Rewind
    | Measured
    | Observed
    | Request
    | Reply
    | Sidechain
    | Snapshot
    | Baseline
    | Notice
    | End,
    Field(discriminator="type"),
]
