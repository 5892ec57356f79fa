"""A chat server's reply, mended and written in the client's format as it arrives."""

import json
import re
import secrets
from typing import Any

from miniagent.history.messages import Call, Json, Message, Usage
from miniagent.model.call_syntaxes import SYNTAXES
from miniagent.model.lenient_json import loads_leniently
from miniagent.model.repair import has_cut_value, is_parsed_by_tags, repair, spills_from_a_call
from miniagent.proxy.exchange import Exchange
from miniagent.proxy.unmask import split_at_open_mask, unmasked
from miniagent.wire.formats import TRANSLATIONS

LOST_CALL = "the model wrote a call that the server could not read"
_THINK, _END_THINK = "<think>", "</think>"
_CALL_OPENING = re.compile("|".join(syntax.opening for syntax in SYNTAXES))
_MAYBE_OPENING = re.compile(r"[<\[][^<\[\s]{0,24}\Z")
_WRAPPED_CALL_STARTS = ("{", "[", "<", "`")  # a reply that is nothing but a call may begin so
_CALL_ID = re.compile(r"[\w-]+", re.ASCII)


class TextGate:
    """Lets a reply's text through as it comes, until it may be a call that the server did not see."""

    def __init__(self, *, has_tools: bool) -> None:
        self.passed: list[str] = []
        self._has_tools = has_tools
        self._held = ""
        self._shut: list[str] | None = None  # all the text from a possible call on
        self._thinking = False

    @property
    def held(self) -> str:
        return self._held if self._shut is None else "".join(self._shut)

    def feed(self, text: str) -> list[tuple[str, bool]]:
        """The pieces that may go to the client, each with whether it is thinking."""
        if self._shut is not None:
            self._shut.append(text)
            return []
        self._held += text
        if not self.passed and not self._thinking and self._held.lstrip().startswith(_THINK):
            self._held, self._thinking = self._held.lstrip().removeprefix(_THINK).lstrip("\n"), True
        pieces = [(self._thought(), True)] if self._thinking else []
        if not self._thinking:
            pieces.append((self._answer(), False))
        return [piece for piece in pieces if piece[0]]

    def unfinished_thought(self) -> str:
        thought = self._held if self._thinking else ""
        self._held = self._held.removeprefix(thought)
        return thought

    def _thought(self) -> str:
        thought, closed, answer = self._held.partition(_END_THINK)
        if closed:
            self._held, self._thinking = answer, False
            return thought
        return self._release(self._safe_length())

    def _answer(self) -> str:
        if not self.passed:
            start = self._held.lstrip()
            if _THINK.startswith(start):
                return ""
            self._held = self._held.lstrip("\n")
            if self._has_tools and start.startswith(_WRAPPED_CALL_STARTS):
                self._shut = [self._held]
                return ""
        opening = _CALL_OPENING.search(self._held) if self._has_tools else None
        text = self._release(opening.start() if opening else self._safe_length())
        if opening:
            self._shut = [self._held]
        if text:
            self.passed.append(text)
        return text

    def _safe_length(self) -> int:
        """How much of the held text cannot be the start of a tag or of a mask."""
        opening = _MAYBE_OPENING.search(self._held)
        return min(opening.start() if opening else len(self._held), len(split_at_open_mask(self._held)[0]))

    def _release(self, length: int) -> str:
        text, self._held = self._held[:length], self._held[length:]
        return text


class Translator:
    def __init__(self, exchange: Exchange) -> None:
        incoming = exchange.incoming
        self.writer = TRANSLATIONS[incoming.wire.NAME].reply_writer(incoming.parsed)
        self._exchange, self._secrets = exchange, incoming.secrets
        self._schemas = {
            tool["function"]["name"]: tool["function"]["parameters"] for tool in exchange.setup.tools
        }
        self._gate = TextGate(has_tools=bool(self._schemas))
        self._events = self.writer.start(exchange.tokens)
        exchange.on_text = self._on_text

    def take_events(self) -> list[Json]:
        events, self._events = self._events, []
        return events

    def end(self) -> str:
        """Write the rest of a complete reply. Returns what is wrong with it, if it is of no use."""
        exchange = self._exchange
        message = exchange.reply.result("").message
        assert message
        self._write(self._gate.unfinished_thought(), thinking=True)
        finish, calls = exchange.reply.finish, list(message.calls)
        if calls:
            self._write_rest(self._gate.held)
            was_cut = is_parsed_by_tags(exchange.setup) and any(map(has_cut_value, calls))
            if was_cut or spills_from_a_call(message.content):
                return LOST_CALL
        else:
            calls = self._write_rest_or_find_calls()
        if finish == "length" and calls and not _is_object(calls[-1].arguments):
            calls.pop()  # it was cut off, and must not be completed and run
        if finish == "tool_calls" and not calls:
            return LOST_CALL
        used_ids = {call.id for earlier in exchange.incoming.parsed.messages for call in earlier.calls}
        for call in calls:
            mended = self._mended(call, used_ids)
            used_ids.add(mended.id)
            self._events += self.writer.call(mended)
        if calls and finish != "length":
            finish = "tool_calls"
        reasoning_tokens = exchange.count_text(message.reasoning)
        usage = exchange.reply.usage or self._estimated_usage(message, reasoning_tokens)
        self._events += self.writer.end(usage, min(reasoning_tokens, usage.completion_tokens), finish=finish)
        return ""

    def _on_text(self, text: str, thinking: bool) -> None:
        for piece, is_thought in [(text, True)] if thinking else self._gate.feed(text):
            self._write(piece, thinking=is_thought)

    def _write(self, text: str, *, thinking: bool) -> None:
        if text:
            self._events += self.writer.text(
                text if thinking else self._secrets.unmask(text), thinking=thinking
            )

    def _write_rest(self, text: str) -> None:
        if self._gate.passed or text.strip():  # Messages refuses a text block that is blank
            self._write(text, thinking=False)

    def _write_rest_or_find_calls(self) -> list[Call]:
        passed, held = "".join(self._gate.passed), self._gate.held
        sent = self._exchange.incoming.parsed.messages
        seen = "\n".join(message.content for message in sent if message.role == "tool")
        found = repair(Message(role="assistant", content=passed + held), self._schemas, 0, seen=seen).message
        all_known = all(call.name in self._schemas for call in found.calls)
        if not (found.calls and all_known):
            self._write_rest(held)
            return []
        if not passed:
            self._write(found.reasoning, thinking=True)
        if found.content.startswith(passed.strip()):
            self._write_rest(found.content.removeprefix(passed.strip()))
        return [call.model_copy(update={"id": ""}) for call in found.calls]

    def _mended(self, call: Call, used_ids: set[str]) -> Call:
        """Clients match results to calls by id, and check arguments against the tool's schema."""
        name = call.name if call.name in self._schemas else call.name.partition("<|")[0].strip()
        arguments = loads_leniently(call.arguments or "{}")
        if isinstance(arguments, str):  # encoded twice
            arguments = loads_leniently(arguments)
        if not isinstance(arguments, dict):
            arguments = {"input": call.arguments}
        typed = unmasked(_typed(arguments, self._schemas.get(name)), self._secrets)
        unchanged = _is_object(call.arguments) and typed == arguments
        usable_id = _CALL_ID.fullmatch(call.id) and call.id not in used_ids
        return Call(
            id=call.id if usable_id else f"call_{secrets.token_hex(8)}",
            name=name,
            arguments=call.arguments if unchanged else json.dumps(typed, ensure_ascii=False),
        )

    def _estimated_usage(self, message: Message, reasoning_tokens: int) -> Usage:
        """Both formats demand usage. The trace has only what a server reported."""
        written = [message.content, *(call.arguments for call in message.calls)]
        tokens = reasoning_tokens + sum(map(self._exchange.count_text, written))
        return Usage(prompt_tokens=self._exchange.tokens, completion_tokens=tokens)


def _is_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def _typed(arguments: Json, schema: Any) -> Json:
    """A call written in tags has only strings, also where its tool wants a number, a flag or a list."""
    properties = schema.get("properties") if isinstance(schema, dict) else None
    typed = dict(arguments)
    for name, wanted in properties.items() if isinstance(properties, dict) else ():
        kind = wanted.get("type") if isinstance(wanted, dict) else None
        if isinstance(typed.get(name), str) and kind in ("integer", "number", "boolean", "array", "object"):
            value = loads_leniently(typed[name])
            typed[name] = typed[name] if value is None else value
    return typed
