"""The two rules that keep the agent's words and let its results go."""

from miniagent.compaction.peers.masking import MASKED
from tests.compaction.notes import request_for, text_in
from tests.support import prose, step, user


def history(turns):
    steps = (step("bash", prose(30, n), f"Thought {n}.", command=f"./try {n}") for n in range(turns))
    first = step("bash", "a short result", "First.", command="./short")
    return [user("Go."), *first, *(message for made in steps for message in made)]


def masked(request):
    return [message.content == MASKED for message in request[3:] if message.role == "tool"]


def test_mask_clears_the_oldest_results_that_the_budget_demands_and_keeps_every_word():
    request = request_for(history(12), strategy="mask")
    assert len(request) == len(history(12))
    assert masked(request) == sorted(masked(request), reverse=True)
    assert 0 < masked(request).count(True) < 8


def test_mask_can_go_by_age_alone():
    request = request_for(history(6), 30000, "mask", mask_turns=2)
    assert masked(request) == [True, True, True, True, False, False]


def test_cliff_digests_all_but_three_turns():
    request = request_for(history(9), strategy="cliff")
    digest = request[1].content
    assert "assistant: First." in digest
    assert "result: a short result" in digest
    assert prose(30, 0) not in digest
    assert request[-1].content == prose(30, 8)


def test_cliff_throws_its_earlier_digest_away():
    assert "First." not in text_in(request_for(history(30), strategy="cliff"))
