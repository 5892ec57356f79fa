"""`/model`, `/thinking` and `/resume`, which change what the conversation goes on with."""

import contextlib
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from miniagent.agent.conversation import Conversation
from miniagent.agent.thinking import describe_thinking
from miniagent.cli.ui.desk import Desk
from miniagent.cli.ui.live_run import Screen
from miniagent.errors import MiniagentError
from miniagent.text.words import plural
from miniagent.trace import catalog

MAX_CONVERSATIONS = 50
HOW_TO_PICK = "Type its number, or use ↑↓ and Enter. Esc goes back."


class Switching:
    def __init__(self, conversation: Conversation, screen: Screen, desk: Desk) -> None:
        self.conversation, self.screen, self.desk = conversation, screen, desk

    def model(self, name: str) -> None:
        earlier = self.conversation.setup
        if not name:
            self.screen.say(
                f"The model is {earlier.model} at {earlier.base_url}. `/model NAME` switches.", ""
            )
            names = self.conversation.models()
            rows = [f"{each} (in use)" if each == earlier.model else each for each in names]
            place = self._pick("Which model?", rows) if set(names) - {earlier.model} else None
            if place is None:
                return
            name = names[place]
        else:
            name = self._model_meant(name)
        if name != earlier.model:
            self.screen.wait(f"switching to {name}")
            self.conversation.switch_model(name)
        if self.conversation.setup.model == earlier.model:
            self.screen.say(f"The model is still {earlier.model}.", "")
        self.screen.introduce(self.conversation.setup)

    def _model_meant(self, name: str) -> str:
        """A number or another letter case will do. A server may also take names that it does not list."""
        names = self.conversation.models()
        for number, listed in enumerate(names, 1):
            if name not in names and name.lower() in (listed.lower(), str(number)):
                return listed
        if names and name not in names and not self.conversation.setup.embedded:
            self.screen.say(f"The server does not list {name}. `/model` shows those that it does.")
        return name

    def show_or_hide(self, line: str) -> bool:
        """Act on a line that only changes how reasoning is shown. A job may be running."""
        if line.lower().split() not in (["/thinking"], ["/thinking", "show"], ["/thinking", "hide"]):
            return False
        word = line.lower().split()[-1]
        shows = word == "show" or (word != "hide" and self.screen.reasoning != "shown")
        self.screen.reasoning = "shown" if shows else "hidden"
        self.screen.say(
            f"Reasoning is {self.screen.reasoning}. {describe_thinking(self.conversation.setup)}", ""
        )
        return True

    def thinking(self, words: str) -> None:
        if not self.show_or_hide(f"/thinking {words}"):
            self.conversation.set_thinking(words)
            self.screen.say(describe_thinking(self.conversation.setup), "")
        elif self.screen.reasoning == "shown" and self.conversation.agent:
            history = self.conversation.agent.session.context.history
            if last := next((message.reasoning for message in reversed(history) if message.reasoning), ""):
                self.screen.show_reasoning(last)

    def resume(self, words: str) -> None:
        conversation, found = self.conversation, self._earlier_conversations()
        paths, rows = list(found), list(found.values())
        if not paths:
            self.screen.say("This folder has no other conversation.")
            return
        named = [
            place for place, path in enumerate(paths) if path.stem == Path(words).name.removesuffix(".jsonl")
        ]
        place = named[0] if named else _place_of(words, rows) if words else self._pick("Which one?", rows)
        if place is None:
            if words:
                self.screen.say("That is not one of this folder's conversations. `/resume` lists them.")
            return
        conversation.resume(paths[place])
        show_resumed(conversation, self.screen)

    def _earlier_conversations(self) -> dict[Path, str]:
        found = {}
        for path, _ in catalog.conversations(str(self.conversation.place.workspace))[:MAX_CONVERSATIONS]:
            if path != self.conversation.path.resolve():
                with contextlib.suppress(
                    MiniagentError, OSError
                ):  # one damaged trace must not hide the others
                    found[path] = (
                        f"{datetime.fromtimestamp(path.stat().st_mtime):%b %d %H:%M}  {catalog.title(path)}"
                    )
        return found

    def _pick(self, question: str, rows: Sequence[str]) -> int | None:
        words = self.desk.ask(f"{question} {HOW_TO_PICK}", rows, optional=True)
        place = _place_of(words, rows) if words else None
        if words and place is None:
            self.screen.say("That names no single one of them, so it is back at the prompt.")
            self.desk.give_back(words)
        return place


def show_resumed(conversation: Conversation, screen: Screen) -> None:
    assert conversation.agent
    session = conversation.agent.session
    screen.turn = session.turn
    screen.say(f"Resumed in {conversation.place.workspace} after {plural(session.turn, 'turn')}", "dim")
    screen.recap(session.context.history, conversation.agent.changes.paths())


def _place_of(words: str, rows: Sequence[str]) -> int | None:
    """By its number, or by a word that only one row has."""
    if words.isdecimal():
        return int(words) - 1 if len(words) < 6 and 1 <= int(words) <= len(rows) else None
    found = [place for place, row in enumerate(rows) if words.lower() in row.lower() and " " not in words]
    return rows.index(words) if words in rows else found[0] if len(found) == 1 else None
