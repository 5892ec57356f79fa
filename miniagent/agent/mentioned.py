"""Giving the model what a request names. The user is told of whatever they marked that is not sent."""

import os
from collections.abc import Sequence
from itertools import islice

from miniagent.agent.briefing import (
    FIRST_LINES,
    ONLY_THE_START,
    Read,
    named_files,
    read_unasked,
    record_reads,
    show_files,
)
from miniagent.agent.listing import describe_folder
from miniagent.agent.mentions import Mention, mentions_in
from miniagent.agent.own_words.skills import Skill, suggest_skills
from miniagent.history.events import Notice
from miniagent.session.session import Session
from miniagent.tokens.estimate import PER_CALL
from miniagent.toolbox.near_names import offer_near
from miniagent.toolbox.tool import ToolError
from miniagent.toolbox.toolbox import Toolbox

SHARE = 1 / 2  # of the room that is left in the budget
MAX_MENTIONS = 12
BYTES_A_TOKEN = 6  # at most, in code
FOLDER_TOKENS = 300
NO_ROOM = "there is no room for it in the budget. The model can read it itself"
TOO_LARGE = "@{} is too large to send whole, so the model gets {}"
PROSE_ENDINGS = (".md", ".rst")  # whose start is worth more than a few lines, as a skill's is


def show_named_files(session: Session, toolbox: Toolbox) -> None:
    history, root = session.context.history, toolbox.access.sandbox.root
    mentions = mentions_in(history[-1].content, root)
    marked = {mention.name for mention in mentions}
    unmarked = [name for name in named_files(history, root) if name not in marked]
    sender = _Sender(session, toolbox)
    for mention in mentions[:MAX_MENTIONS]:
        try:
            sender.take(mention)
        except (ToolError, OSError) as error:
            sender.remarks.append(f"@{mention} is not sent: {error}")
    if mentions[MAX_MENTIONS:]:
        sender.remarks.append(f"Only the first {MAX_MENTIONS} of the paths with @ are sent")
    record_reads(session, sender.reads, "named-files")
    show_files(session, toolbox, unmarked, session.context.messages)
    if sender.listings:
        text = "\n".join(["[miniagent] The folders hold:", *sender.listings])
        session.tell(text, origin="briefing", rule="named-files")
    session.record(*(Notice(text=toolbox.masked(remark)) for remark in sender.remarks))


def show_skills(session: Session, toolbox: Toolbox, skills: Sequence[Skill], request: str) -> None:
    """The system prompt has room for only a few skills' lines, so the others come when they may fit."""
    in_view = "\n".join(message.content for message in session.context.messages)
    if text := suggest_skills(skills, request, in_view):
        session.tell(toolbox.masked(text), origin="briefing", rule="skills")


class _Sender:
    def __init__(self, session: Session, toolbox: Toolbox) -> None:
        self.counter, self.toolbox = session.counter, toolbox
        self.room = (session.resources.budget - self.counter.count(session.context.messages)) * SHARE
        self.reads: list[Read] = []
        self.listings: list[str] = []
        self.remarks: list[str] = []

    def take(self, mention: Mention) -> None:
        access = self.toolbox.access
        path = mention.path(access.sandbox.root)
        if mention.is_image and os.path.isfile(path):  # it is part of the request
            return
        try:
            target = access.resolve(mention.name, write=False)
        except ToolError:
            raise ToolError("it is outside the project. Copy it in, or show it with `!cat`") from None
        if not os.path.exists(path):
            raise ToolError(f"it does not exist.{offer_near(access, target)}")
        if target.is_dir():
            listing = describe_folder(target, self.counter.text, FOLDER_TOKENS, mention.name)
            if not self._spend(self.counter.text(listing)):
                raise ToolError(NO_ROOM)
            self.listings.append(self.toolbox.masked(listing))
            self.remarks.append(f"@{mention}/ is sent as a list of its files")
        elif mention.lines or mention.name.lower().endswith(PROSE_ENDINGS):
            start = mention.lines[0] if mention.lines else 1
            unsent = self._take_lines(mention)
            if unsent == start:
                raise ToolError(NO_ROOM)
            if unsent:
                self.remarks.append(TOO_LARGE.format(mention, f"lines {start}-{unsent - 1}"))
        else:
            self._take_file(mention)

    def _take_file(self, mention: Mention) -> None:
        """Of a large one its outline, or the first lines, which show its form well enough for a command."""
        read = self._read(mention.name)
        if self._is_whole(mention, read) and self._add(read):
            return
        reads, room = list(self.reads), self.room
        may_fit = mention.path(self.toolbox.access.sandbox.root).stat().st_size < room * BYTES_A_TOKEN
        if may_fit and not self._take_lines(mention):
            return
        self.reads, self.room = reads, room
        if not read.lines and self._add(read):
            self.remarks.append(TOO_LARGE.format(mention, "its outline"))
            return
        call, result = self._read(mention.name, limit=FIRST_LINES)
        if not self._add(Read(call, result.with_content(f"{result.content}\n{ONLY_THE_START}"))):
            raise ToolError(NO_ROOM)
        self.remarks.append(TOO_LARGE.format(mention, "its first lines"))

    def _take_lines(self, mention: Mention) -> int | None:
        """As many as there is room for, in several reads if need be. Returns the first that is left out."""
        first, last = mention.lines or (1, 0)
        limit = last - first + 1 if last else 0  # 0: to the file's end
        while True:
            part = {"offset": first, "limit": limit} if limit else {"offset": first}
            read = self._read(mention.name, **part)
            end = read.lines[1] if read.lines else first
            if self._add(read):
                if not read.lines or end == last or not self._has_line(mention, end + 1):
                    return None
                first, limit = end + 1, last - end if last else 0
            else:
                limit = (end - first + 1) * 3 // 4
                if not limit:
                    return first

    def _add(self, read: Read) -> bool:
        tokens = self.counter.message(read.result) + self.counter.text(read.call.arguments) + PER_CALL
        if not self._spend(tokens):
            return False
        self.reads.append(read)
        return True

    def _spend(self, tokens: int) -> bool:
        if tokens > self.room:
            return False
        self.room -= tokens
        return True

    def _is_whole(self, mention: Mention, read: Read) -> bool:
        if read.lines:
            return not self._has_line(mention, read.lines[1] + 1)
        return mention.name.lower().endswith(".ipynb") or not self._has_line(mention, 1)

    def _has_line(self, mention: Mention, number: int) -> bool:
        with mention.path(self.toolbox.access.sandbox.root).open("rb") as file:
            return next(islice(file, number - 1, None), None) is not None

    def _read(self, name: str, **part: int) -> Read:
        read = read_unasked(self.toolbox, path=name, **part)
        if not read.result.result or read.result.result.status != "ok":
            raise ToolError(read.result.content.removeprefix("Error: "))
        return read
