"""What each request of a history should hold, judged by what the recorded agent did next."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from miniagent.history.messages import Json, Message
from miniagent.lab.judge import edits, patterns

AHEAD = 5  # messages of the agent's that say which details it needed
FRESH = 5  # turns for which a failure matters
USER_MESSAGES, USER_LENGTHS = 10, range(15, 401)
SHORTEST_LINE = 8


class Need(NamedTuple):
    """One piece of evidence. It is kept when all its texts are in the request."""

    measure: str
    texts: tuple[str, ...]
    about: str = ""  # the file, the type of detail, the command
    seen: int | None = None  # the turn whose reply or results last held it; 0 is before the first


def readable(message: Message) -> str:
    """All that a model can read in a message, with the JSON escapes of its calls undone."""
    arguments = (text for call in message.calls for text in edits.strings(edits.decoded(call)))
    return patterns.uncoloured("\n".join([message.content, *arguments]))


class RequestText:
    """The text of a request. Each message is decoded once, however many requests hold it."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Message, str]] = {}  # holding the message keeps its id unique

    def one(self, message: Message) -> str:
        if id(message) not in self._known:
            self._known[id(message)] = message, readable(message)
        return self._known[id(message)][1]

    def __call__(self, messages: Sequence[Message]) -> str:
        return "\n".join(map(self.one, messages))


def lines_of(old: str) -> tuple[str, ...]:
    stripped = (line.strip() for line in old.splitlines())
    return tuple(dict.fromkeys(line for line in stripped if len(line) >= SHORTEST_LINE))


def spoken(message: Message) -> bool:
    return message.role == "user" and not message.synthetic and bool(message.content.strip())


@dataclass
class Needs:
    history: Sequence[Message]

    def __post_init__(self) -> None:
        self.read = RequestText()
        self.texts = [self.read.one(message) for message in self.history]
        self.replies = [index for index, message in enumerate(self.history) if message.role == "assistant"]
        """Turn N is the request that holds the history before `replies[N - 1]`."""
        self.calls: dict[int, Json] = {}
        """The arguments that each tool result answers, by the result's index."""
        self.turn_of: list[int] = []
        turn, asked = 0, {}
        for index, message in enumerate(self.history):
            if message.role == "assistant":
                turn, asked = turn + 1, {call.id: edits.decoded(call) for call in message.calls}
            elif message.role == "tool":
                self.calls[index] = asked.get(message.call_id or "", {})
            self.turn_of.append(turn)

    @cached_property
    def details(self) -> list[dict[patterns.Detail, None]]:
        return [dict.fromkeys(patterns.details(text)) for text in self.texts]

    def edits(self, index: int) -> list[edits.ScoredEdit]:
        return [edit for call in self.history[index].calls for edit in edits.edits(edits.decoded(call))]

    def failure(self, index: int) -> Need | None:
        """The first and last failure line that the message prints, if it is a command's output."""
        if (command := edits.command_of(self.calls.get(index, {}))) is None:
            return None
        lines = patterns.failure_lines(self.texts[index])
        texts = tuple(dict.fromkeys(lines[:1] + lines[-1:]))
        return Need("failure", texts, command.strip()[:80], self.turn_of[index]) if texts else None

    def last_seen(self, texts: Sequence[str], before: int) -> int | None:
        """The turn since which the history has shown every text, or None when it never did."""
        waiting = set(texts)
        for index in reversed(range(before)):
            waiting = {text for text in waiting if text not in self.texts[index]}
            if not waiting:
                return self.turn_of[index]
        return None

    @cached_property
    def needs(self) -> list[list[Need]]:
        """For each turn."""
        return list(self._needs())

    def _needs(self) -> Iterator[list[Need]]:
        task: list[Need] = []
        words: deque[Need] = deque(maxlen=USER_MESSAGES)
        files: dict[str, Need] = {}
        known: dict[patterns.Detail, int] = {}
        failure = None
        for index, message in enumerate(self.history):
            turn = self.turn_of[index]
            if message.role == "assistant":
                needs = [*task, *files.values()]
                needs += [need for need in words if len(need.texts[0]) in USER_LENGTHS]
                if failure and turn - (failure.seen or 0) <= FRESH:
                    needs.append(failure)
                for path, old, _ in self.edits(index):
                    if (lines := lines_of(old)) and (seen := self.last_seen(lines, index)) is not None:
                        needs.append(Need("edit", lines, path, seen))
                    if name := PurePosixPath(path).name:
                        files[name] = Need("files", (name,), path, turn)
                ahead = self.replies[turn - 1 : turn - 1 + AHEAD]
                used = dict.fromkeys(detail for reply in ahead for detail in self.details[reply])
                yield needs + [Need("details", (d[1],), d[0], known[d]) for d in used if d in known]
            elif spoken(message):
                said = (self.texts[index].strip(),)
                (words if task else task).append(Need("user" if task else "task", said, seen=turn))
            failure = self.failure(index) or failure
            known.update(dict.fromkeys(self.details[index], turn))
