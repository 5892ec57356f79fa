"""A reply's text as it streams. An editor cannot take text back, so what may be a call is held."""

import re
from collections.abc import Callable

_THINK, _END_THINK = "<think>", "</think>"
# Some models write their calls in the text. From such a mark on, the text waits until the reply is mended.
_MARK = re.compile(
    r"(?:```\w{0,12}\s{0,2})?"
    r"(?:<[|｜]|</?(?:tool|function|invoke|think|bash|read_file|edit_file)|<\w{1,20} path=|\[(?:TOOL|THINK))"
)
_MAY_BECOME_MARK = re.compile(r"(?:`{1,3}\w{0,12}\s{0,2})?(?:[<\[][\w/ ]{0,26})?\Z")
_BARE_CALL = ("{", "[{", "```json")


class StreamedReply:
    def __init__(self, show: Callable[[str, bool], None]) -> None:
        """`show` takes a piece of text, and whether it is thinking."""
        self._show = show
        self._waiting = ""
        self._shown: list[str] = []
        self._holding = self._in_thought = self._has_thought = False

    def add(self, piece: str, thinking: bool) -> None:
        if thinking:
            self._think(piece)
            return
        if self._holding:
            return
        self._waiting += piece
        if not self._shown and not self._in_thought:
            self._waiting = self._waiting.lstrip()
            if self._waiting.startswith(_THINK):  # the server leaves the thinking in the text
                self._in_thought, self._waiting = True, self._waiting.removeprefix(_THINK)
        if self._in_thought:
            self._pass_thought()
        if not self._in_thought:
            self._pass_answer()

    def finish(self, content: str, reasoning: str) -> None:
        """Show what the mended reply has beyond what was streamed."""
        if not self._has_thought:
            self._think(reasoning)
        shown = "".join(self._shown)
        if content.startswith(shown):
            self._say(content[len(shown) :])
        elif content not in shown:
            self._say(f"\n\n{content}")

    def _pass_thought(self) -> None:
        thought, closed, rest = self._waiting.partition(_END_THINK)
        if closed:
            self._think(thought)
            self._in_thought, self._waiting = False, rest.lstrip()
        else:
            self._think(self._take_certain())

    def _pass_answer(self) -> None:
        if not self._shown and self._waiting.startswith(_BARE_CALL):
            self._holding = True
        elif mark := _MARK.search(self._waiting):
            self._say(self._waiting[: mark.start()])
            self._holding = True
        else:
            self._say(self._take_certain())

    def _take_certain(self) -> str:
        """The waiting text, up to where a mark may be beginning."""
        unsure = _MAY_BECOME_MARK.search(self._waiting)
        stop = unsure.start() if unsure else len(self._waiting)
        certain, self._waiting = self._waiting[:stop], self._waiting[stop:]
        return certain

    def _think(self, text: str) -> None:
        if text:
            self._has_thought = True
            self._show(text, True)

    def _say(self, text: str) -> None:
        if text:
            self._shown.append(text)
            self._show(text, False)
