import copy
import re
from itertools import pairwise

import pytest
from openai.types.chat import ChatCompletionMessage

import miniagent
from miniagent import Compactor
from miniagent.errors import MiniagentError
from miniagent.history.rules import paired, well_ordered
from miniagent.tokens.estimate import cautious
from miniagent.wire import chat
from tests.support import ROOT, SMOL, prose, step, user


def history(turns):
    steps = (step("bash", prose(20, number), command=f"./report {number}") for number in range(turns))
    return [
        chat.to_wire(message) for message in (user("Go."), *(message for pair in steps for message in pair))
    ]


def test_the_public_names():
    assert miniagent.__all__ == ["Compactor", "MiniagentError"]


def test_what_fits_comes_back_as_it_went():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Look."}, image], "name": "a", "extra": [1]},
    ]
    assert Compactor(8000).fit(messages) == messages


def test_the_callers_history_is_left_alone_and_shares_nothing():
    messages, compactor = history(30), Compactor(1800, tokenizer=SMOL)
    before, request = copy.deepcopy(messages), compactor.fit(messages)
    expected = copy.deepcopy(request)
    request[0]["content"] = "changed"
    assert messages == before
    assert compactor.fit(messages) == expected
    assert len(expected) < len(messages)


def test_requests_extend_each_other_between_rebuilds_and_share_one_archive(tmp_path):
    messages, compactor = history(60), Compactor(2400, archive=tmp_path)
    requests = [compactor.fit(messages[:stop]) for stop in range(1, len(messages) + 1, 2)]
    extended = [new for old, new in pairwise(requests) if new[: len(old)] == old]
    assert len(requests) / 2 < len(extended) < len(requests) - 1
    assert len(list(tmp_path.iterdir())) == 1


def test_an_edited_history_is_noticed():
    messages, compactor = history(30), Compactor(2400)
    compactor.fit(messages)
    messages[0]["content"] = "Do something else."
    assert compactor.fit(messages)[0]["content"] == "Do something else."


@pytest.mark.parametrize("role", ["user", "assistant", "tool"])
def test_one_huge_message_is_condensed_with_a_pointer(role):
    messages = history(1)
    next(message for message in messages if message["role"] == role)["content"] = prose(5000)
    text = "\n".join(message["content"] for message in Compactor(1800).fit(messages))
    assert cautious(text) <= 1800
    assert re.search(r"/\S+\.txt", text)


def test_a_disorderly_history_is_made_sendable():
    asked, call, result = history(1)
    request = Compactor(8000).fit([asked, asked, result, {"role": "system", "content": "Late."}, call])
    messages = list(map(chat.from_wire, request))
    assert paired(messages)
    assert well_ordered(messages)
    assert "Late." in str(request)


def test_two_user_messages_come_back_whole_with_no_placeholder_between():
    first, second = ({"role": "user", "content": "Hello.", "name": name} for name in "ab")
    assert Compactor(8000).fit([first, second]) == [first, {"role": "assistant", "content": "Go on."}, second]


def test_the_openai_packages_messages_are_taken():
    reply = ChatCompletionMessage(role="assistant", content="Hello.")
    assert Compactor(500).fit([*history(0), reply])[1] == {"role": "assistant", "content": "Hello."}


@pytest.mark.parametrize(
    ("use", "said"),
    [
        (lambda: Compactor("8000"), "whole number"),
        (lambda: Compactor(8000, "best"), "unknown strategy"),
        (lambda: Compactor(8000).fit("hello"), "must be a list"),
        (lambda: Compactor(8000).fit([{"content": "x"}]), r"messages\[0\] is not an OpenAI chat message"),
        (
            lambda: Compactor(100).fit([{"role": "system", "content": prose(99)}, *history(0)]),
            "system prompt",
        ),
    ],
)
def test_bad_input_is_named(use, said):
    with pytest.raises(MiniagentError, match=said):
        use()


def test_the_example_in_the_docs_runs(monkeypatch):
    from tests.fake_server import FakeServer

    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL)[1]
    with FakeServer() as server:
        exec(code.replace("http://127.0.0.1:8080/v1", server.url).replace("Qwen/Qwen3-8B", SMOL), names := {})
    assert names["history"][-1].content
