"""Counting a llama-server run's requests again with no server: its template, then its model's tokenizer."""

import json
import os
from collections.abc import Container, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from miniagent.errors import MiniagentError
from miniagent.history.events import RulerSpec
from miniagent.history.messages import Json
from miniagent.tokens import tokenizer_files
from miniagent.tokens.gguf_vocabulary import read_vocabulary
from miniagent.tokens.llama_server import SAMPLE, fingerprint, key_of_rendered
from miniagent.tokens.template import TemplateRuler
from miniagent.tokens.tokenizer_files import Vocabulary

REMEDY = "give the model's GGUF file, folder or Hugging Face name with --tokenizer"
LONGEST_PAUSE_DAYS = 14  # between two requests of one sitting


class Recount(NamedTuple):
    tokens: int
    same_text: bool  # the server is known to have counted the very text that was rendered here


class Recounter:
    def __init__(self, spec: RulerSpec, tokenizer: str | None, started: str) -> None:
        """`tokenizer` stands in for the server's own file. `started` is the date of the trace."""
        if not spec.template:
            raise MiniagentError("the server did not give its chat template")
        words = _vocabulary(tokenizer, spec.model_file)
        if spec.sample and fingerprint(words.ids(SAMPLE)) != spec.sample:
            raise MiniagentError(
                f"{tokenizer or spec.model_file} does not split text as the server did: {REMEDY}"
            )
        self._spec, self._ruler = spec, TemplateRuler(spec, words.count, words.markers)
        try:
            self._day = datetime.fromisoformat(spec.now or started)
        except ValueError:
            self._day = datetime.now()

    def count(self, request: Json, counted: Container[str]) -> Recount:
        """`counted` has the keys of the texts that the server counted. Its figures are not looked at."""
        request = _as_llama_server_reads(request)
        texts = []
        for day, text in self._renderings(request):
            if key_of_rendered(text) in counted:
                self._day = day
                return Recount(self._tokens(text), same_text=True)
            texts.append(text)
        return Recount(self._tokens(texts[0]), same_text=False)

    def _tokens(self, text: str) -> int:
        return self._ruler.rendered(text) + self._spec.added_tokens

    def _renderings(self, request: Json) -> Iterator[tuple[datetime, str]]:
        """The server's own clock sets the date, and its own flags whether the model thinks by default."""
        later = [*range(LONGEST_PAUSE_DAYS + 1), -1] if "strftime_now" in self._spec.template else [0]
        for day in (self._day + timedelta(days=days) for days in later):
            for thinks in (True, False):
                switches = {"enable_thinking": thinks} | request.get("chat_template_kwargs", {})
                text = self._ruler.render(request | {"chat_template_kwargs": switches}, day)
                if self._spec.added_tokens:  # the server then takes the template's own first token away
                    text = text.removeprefix(self._spec.variables.get("bos_token", ""))
                yield day, text


def _vocabulary(tokenizer: str | None, model_file: str) -> Vocabulary:
    if tokenizer and not os.path.isfile(os.path.expanduser(tokenizer)):
        folder = tokenizer_files.locate(tokenizer, download=True)
        return tokenizer_files.vocabulary(folder, tokenizer_files.AS_LLAMA_CPP)
    if tokenizer:
        return read_vocabulary(Path(tokenizer).expanduser())
    if not os.path.isfile(model_file):
        raise MiniagentError(f"{model_file or 'the model that was served'} is not on this machine: {REMEDY}")
    try:
        return read_vocabulary(Path(model_file))
    except MiniagentError as error:
        raise MiniagentError(f"{error}: give the model's Hugging Face name with --tokenizer") from None


def _as_llama_server_reads(request: Json) -> Json:
    """It keeps only these fields of a tool."""
    tools = [
        {
            "type": "function",
            "function": {
                "name": tool["function"]["name"],
                "description": tool["function"].get("description", ""),
                "parameters": tool["function"].get("parameters", {}),
            },
        }
        for tool in request.get("tools", ())
    ]
    return request | {
        "tools": tools,
        "messages": [_message_as_read(message) for message in request["messages"]],
    }


def _message_as_read(message: Json) -> Json:
    """It knows reasoning only as `reasoning_content`, and prints a call's numbers to six digits."""
    read = {key: value for key, value in message.items() if key not in ("reasoning", "thinking")}
    if read.get("tool_calls"):
        read["tool_calls"] = [_with_short_numbers(call) for call in read["tool_calls"]]
    return read


def _with_short_numbers(call: Json) -> Json:
    try:
        text = call["function"]["arguments"]
        arguments = json.loads(text, parse_float=lambda number: json.loads(f"{float(number):g}"))
    except (ValueError, TypeError, KeyError, RecursionError):
        return call
    return call | {"function": call["function"] | {"arguments": json.dumps(arguments)}}
