"""The page's messages. Each is stored once, and everything else refers to it by number."""

from typing import Any

from miniagent.history.events import Added
from miniagent.history.messages import Call, Json, Message, arguments_of, media_in
from miniagent.lab.sampled import SampledRuler
from miniagent.tokens.counter import RequestCounter

ABOUT_CHARACTERS = 160
OUTPUTS_COUNTED_WHOLE = 500_000  # characters of the outputs that were clipped. Later ones are sampled


class Stored:
    def __init__(self, counter: RequestCounter) -> None:
        self.counter = counter
        self.messages: list[Json] = []
        self.history: list[int] = []  # the numbers of the history's messages
        self.by_text: dict[str, int] = {}
        self._calls: dict[str | None, Call] = {}
        self._rewritten: dict[tuple[Any, ...], int] = {}
        self._outputs_counted = 0
        ruler = counter.ruler
        self._sampled = ruler if isinstance(ruler, SampledRuler) else SampledRuler(ruler)

    def add(self, message: Message, **more: Any) -> int:
        for call in message.calls:
            self._calls[call.id] = call
        answered = self._calls.get(message.call_id)
        fields = {
            "calls": [{"name": call.name, "arguments": call.arguments} for call in message.calls],
            "about": answered and _about(answered, message),
            "reasoning": message.reasoning,
            "synthetic": message.synthetic,
            "origin": message.origin,
            "typed": message.typed,
            "restarts": message.supersedes is not None,
            "result": message.result
            and message.result.model_dump(include={"status", "exit_code", "check_passed"}),
            "images": len(media_in(message)),
        }
        stored = {"role": message.role, "text": message.content, "tokens": self.counter.message(message)}
        self.messages.append(stored | {name: value for name, value in (fields | more).items() if value})
        self.by_text.setdefault(message.content, len(self.messages) - 1)
        return len(self.messages) - 1

    def rewritten(self, message: Message, source: int | None) -> int:
        """The number of a message that a compaction wrote, or cut from the history's message `source`."""
        images, original = len(media_in(message)), self.original(source)
        key = (message.role, message.content, message.calls, message.reasoning, images, original)
        if key not in self._rewritten:
            number = self._rewritten[key] = self.add(message)
            if original is not None:
                self.messages[number] |= {"original": original, "about": self.messages[original].get("about")}
        return self._rewritten[key]

    def original(self, source: int | None) -> int | None:
        """The number of the history's message `source`, if there is one."""
        return self.history[source] if source is not None and 0 <= source < len(self.history) else None

    def whole_output(self, added: Added) -> Json:
        if added.output is None:
            return {}
        self._outputs_counted += len(added.output)
        if self._outputs_counted <= OUTPUTS_COUNTED_WHOLE:
            return {"output": added.output, "output_tokens": self.counter.text(added.output)}
        tokens = self._sampled.text(added.output)
        return {"output": added.output, "output_tokens": tokens, "output_sampled": True}


def _about(call: Call, answer: Message) -> str:
    """A call in a few words, to head its result."""
    arguments, result = arguments_of(call), answer.result
    first = next((value for value in arguments.values() if isinstance(value, str)), "")
    if result and result.lines and not result.wrote:
        first = f"{result.path}:{result.lines[0]}-{result.lines[1]} {arguments.get('symbol') or ''}"
    return " ".join([call.name, *first[:ABOUT_CHARACTERS].split()])
