"""What takes room beside a message's text."""

import pytest

from miniagent import Compactor
from miniagent.history.profile import Profile
from miniagent.tokens.counter import RequestCounter
from miniagent.tokens.estimate import Estimate
from miniagent.wire.chat import to_wire
from tests.compaction.notes import request_for
from tests.support import prose, says, step, user

guarded = pytest.mark.parametrize("strategy", ["ledger", "layered", "layered-plain", "truncate"])
THINKS = RequestCounter(Estimate(), profile=Profile(reasoning_field="reasoning_content"))


def pictured(message, *names):
    images = [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{name}"}} for name in names]
    return to_wire(message) | {"content": [{"type": "text", "text": message.content}, *images]}


def screenshot(name, text="A screenshot."):
    asked, result = step("screenshot", text)
    return [to_wire(asked), pictured(result, name)]


def images(request):
    parts = [
        part for message in request if isinstance(message["content"], list) for part in message["content"]
    ]
    return [part["image_url"]["url"].rpartition(",")[2] for part in parts if "image_url" in part]


@guarded
def test_shortening_a_result_keeps_its_image(strategy):
    request = Compactor(3000, strategy).fit([to_wire(user("Look.")), *screenshot("A", prose(900))])
    assert images(request) == ["A"]
    assert "all of it is in" in request[-1]["content"][0]["text"]


@guarded
def test_an_image_in_the_current_request_stays(strategy):
    history = [to_wire(user("Hi.")), to_wire(says("Hi.")), pictured(user("Make it look so."), "A")]
    compactor = Compactor(3000, strategy)
    for turn in range(12):
        history += map(to_wire, step("bash", prose(30, turn), command="./try"))
        assert images(compactor.fit(history)) == ["A"]


@guarded
def test_each_screenshot_is_sent_and_the_newest_stay(strategy):
    history, compactor = [to_wire(user("Look."))], Compactor(4800, strategy)
    for name in "ABCDE":
        history += screenshot(name)
        request = compactor.fit(history)
        assert images(request)[-1] == name
    assert "ABCDE".endswith("".join(images(request)))
    assert len(images(request)) < 5


def test_the_note_mentions_an_image_that_went():
    history = [to_wire(user("Look.")), *(message for name in "ABCDE" for message in screenshot(name))]
    request = Compactor(4800).fit(history)
    assert images(request) == ["D", "E"]
    assert "1 image, no longer shown" in request[1]["content"]


@guarded
def test_of_more_new_images_than_fit_the_oldest_go_and_are_mentioned(strategy):
    asked, result = step("screenshot", "Five pages.")
    request = Compactor(2800, strategy).fit(
        [to_wire(user("Look.")), to_wire(asked), pictured(result, *"ABCDE")]
    )
    assert images(request) == ["D", "E"]
    assert "[3 images cut to save room]" in request[-1]["content"][0]["text"]


def thought(lines, seed):
    asked, result = step("bash", f"result {seed}", command=f"./try {seed}")
    return [asked.model_copy(update={"reasoning": prose(lines, seed)}), result]


@guarded
def test_old_reasoning_goes_before_any_turn_does(strategy):
    history = [user("Go."), *(message for seed in range(8) for message in thought(40, seed))]
    request = request_for(history, strategy=strategy, counter=THINKS)
    assert [message.content for message in request] == [message.content for message in history]
    assert not request[1].reasoning
    assert request[-2].reasoning


@guarded
def test_the_newest_reasoning_goes_too_when_it_cannot_fit(strategy):
    request = request_for([user("Go."), *thought(900, 0)], strategy=strategy, counter=THINKS)
    assert THINKS.count(request) <= 3000
    assert request[-1].content == "result 0"
