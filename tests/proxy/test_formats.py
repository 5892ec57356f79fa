"""What holds for any history in Messages or Responses."""

import contextlib
import copy
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from miniagent.compaction.boundaries import NO_REPLY
from miniagent.errors import TooLarge
from miniagent.history.events import Setup
from miniagent.history.profile import Profile
from miniagent.history.rules import paired, well_ordered
from miniagent.proxy.conversations import Conversations
from miniagent.proxy.exchange import Shared
from miniagent.proxy.incoming import read_request
from miniagent.proxy.outgoing import open_exchange
from miniagent.proxy.translate import Translator
from miniagent.proxy.upstream import Upstream
from miniagent.secrets.masks import Secrets
from miniagent.tokens.estimate import Estimate
from miniagent.wire.formats import FORMATS
from miniagent.wire.pieces import with_native
from miniagent.wire.protocol import BadRequest
from tests.fake_server import FakeServer
from tests.proxy.samples import FIELDS, IMAGE, INPUT_IMAGE, MARKER, TURNS, request
from tests.support import prose, says, user

each_route = pytest.mark.parametrize("route", ["messages", "responses"])
ROUNDS = 60
BETWEEN_TURNS = {
    "messages": [
        {"role": "user", "content": "More."},
        {"role": "user", "content": [IMAGE, {"type": "text", "text": "This.", "cache_control": MARKER}]},
        {"role": "user", "content": "<system-reminder>Be brief.</system-reminder>"},
        {"role": "system", "content": [{"type": "tool_addition", "tool": {"type": "novel"}}]},
        {"role": "assistant", "content": "Done."},
    ],
    "responses": [
        {"role": "user", "content": "More."},
        {"role": "user", "content": [INPUT_IMAGE, {"type": "input_file", "file_id": "f"}]},
        {"role": "developer", "content": "Be brief."},
        {"type": "web_search_call", "id": "ws", "action": {"query": "q"}},
        {"role": "assistant", "content": "Done."},
    ],
}


@each_route
@given(kinds=st.lists(st.integers(0, 7), max_size=8))
def test_a_history_is_read_in_strict_order_and_written_back_as_it_came(route, kinds):
    others = BETWEEN_TURNS[route]
    turns = [[others[kind]] if kind < len(others) else TURNS[route](at) for at, kind in enumerate(kinds)]
    body, wire = json.loads(json.dumps(request(route, *turns))), FORMATS[route]
    parsed = wire.parse(copy.deepcopy(body))
    assert well_ordered(parsed.messages)
    assert paired(parsed.messages)
    messages = list(map(with_native, parsed.messages, parsed.originals))
    assert wire.body(Setup(native_tools=parsed.native_tools), messages, parsed.options) == body


@each_route
@pytest.mark.parametrize("between", [NO_REPLY.message, says("")])
def test_a_reply_that_says_nothing_is_left_out_and_its_neighbours_are_joined(route, between):
    setup = Setup(profile=Profile(fillers="left_out"))
    body = FORMATS[route].body(setup, [user("One."), between, user("Two.")], {})
    (sent,) = body.get("messages") or body["input"]
    assert [part["text"] for part in sent["content"]] == ["One.", "Two."]


@each_route
def test_a_history_with_no_originals_is_written_so_that_it_reads_the_same(route):
    wire, pictured = FORMATS[route], [IMAGE if route == "messages" else INPUT_IMAGE]
    parsed = wire.parse(request(route, TURNS[route](1), TURNS[route](2, pictured)))
    again = wire.parse(wire.body(Setup(), parsed.messages, {}))
    assert again.messages == [message.model_copy(update={"reasoning": ""}) for message in parsed.messages]


def test_reasoning_that_is_shed_takes_with_it_the_ids_that_depend_on_it():
    wire = FORMATS["responses"]
    parsed = wire.parse(request("responses", TURNS["responses"](1)))
    messages = list(map(with_native, parsed.messages, parsed.originals))
    messages[-2] = messages[-2].model_copy(update={"reasoning": ""})
    items = wire.body(Setup(), messages, {})["input"]
    assert "sealed1" not in json.dumps(items)
    assert [item.get("id") for item in items[-3:]] == [None, None, "o_1"]
    assert items[-2]["call_id"] == items[-1]["call_id"]


def places(value):
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


@each_route
@pytest.mark.parametrize("translate", [False, True], ids=["native", "translated"])
def test_any_field_of_the_wrong_type_is_either_served_or_named(route, translate):
    chance, secrets, served = random.Random(0), Secrets(), 0
    pictured = [{"type": "text", "text": prose(150)}, IMAGE if route == "messages" else INPUT_IMAGE]
    options = {
        "tool_choice": {"type": "tool", "name": "run"},
        "thinking": {"type": "x"},
        "text": {"format": {}},
    }
    with FakeServer() as server:
        upstream = Upstream(Setup(base_url=server.url, strategy="ledger", budget=2000), print)
        shared = Shared(upstream, Conversations(lambda setup: Estimate()), print)
        for _ in range(ROUNDS):
            body = request(route, TURNS[route](1, pictured), BETWEEN_TURNS[route]) | copy.deepcopy(options)
            body[FIELDS[route]][0]["content"] = f"Task {chance.random()}"
            holder, key = chance.choice(list(places(body)))
            holder[key] = chance.choice([None, 3, "", "x", [], [3], [{}], {}, {"type": "x"}, "\ud800"])
            with contextlib.suppress(BadRequest, TooLarge):
                incoming = read_request(json.dumps(body).encode(), FORMATS[route], "", secrets)
                if not incoming.parsed.stored_history:
                    exchange = open_exchange(shared, incoming, translate=translate)
                    if translate:
                        Translator(exchange).end()
                    exchange.finish()
                    served += 1
    assert 0 < served < ROUNDS
