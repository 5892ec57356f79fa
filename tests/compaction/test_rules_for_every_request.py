"""The rules for every request, on random histories, for each of miniagent's own strategies."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from miniagent.compaction.engine import Resources
from miniagent.compaction.registry import is_guarded, make_policy, strategies
from miniagent.history.events import RulerSpec, Setup
from miniagent.history.messages import Message
from miniagent.history.profile import Profile
from miniagent.history.rules import paired, well_ordered
from miniagent.lab.simulate import ARCHIVE, feed
from miniagent.tokens.budget import ANSWER_TOKENS, budget_for, reply_room, with_room_to_think
from miniagent.tokens.counter import RequestCounter
from miniagent.tokens.estimate import Estimate
from tests.support import TOOLS, call, prose, says, user

OPENING = [
    Message(role="system", content="You are a coding agent."),
    user("Fix a.py, and leave `vendor/` alone."),
]
texts = st.one_of(
    st.text(max_size=30),
    st.builds(prose, st.integers(1, 150), st.integers(0, 3)),
    st.integers(1, 400).map(
        lambda n: "DEBUG x\n" * n + "FAIL: test_a (t.T)\nAssertionError: 1 != 2\n[exit code 1]"
    ),
    st.integers(1, 500).map(lambda n: "日期🎉解析" * n),
    st.integers(1, 200).map(lambda n: "\n".join(f"def f{i}():\n    return {i}" for i in range(n))),
)
paths = st.sampled_from(["a.py", "src/b.py", "文.txt"])
calls = st.one_of(
    st.builds(
        call, st.just("bash"), command=st.sampled_from(["pytest", "cat a.py", "sed -n 1,9p src/b.py", "ls"])
    ),
    st.builds(call, st.just("read_file"), path=paths),
    st.builds(
        call, st.just("edit_file"), path=paths, old_string=st.sampled_from(["", "return 1"]), new_string=texts
    ),
)


@st.composite
def histories(draw):
    history, stops = list(OPENING), [2]
    for _ in range(draw(st.integers(3, 14))):
        made = draw(st.lists(calls, max_size=3))
        reasoning = draw(st.just("") | texts)
        history.append(says(draw(st.text(max_size=20)), *made).model_copy(update={"reasoning": reasoning}))
        history += [Message(role="tool", call_id=one.id, content=draw(texts)) for one in made]
        history += [] if made else [user(draw(st.text(min_size=1, max_size=60)))]
        stops.append(len(history))
    return history, stops


def check_request(fed, counter, budget):
    messages = fed.context.messages
    spoken = [message for message in messages if message.role == "user" and not message.synthetic]
    current = next(message for message in reversed(fed.context.history) if message.role == "user")
    assert counter.count(messages) <= budget
    assert paired(messages)
    assert well_ordered(messages)
    assert messages[:2] == OPENING
    assert spoken[-1] == current or not current.content.strip()


@pytest.mark.parametrize("strategy", [name for name in strategies() if is_guarded(name)])
def test_every_request_keeps_the_rules(smol, strategy):
    reached = Counter()

    @settings(max_examples=25)
    @given(histories(), st.integers(1000, 6000), st.booleans(), st.none() | texts, st.booleans())
    def check(drawn, budget, exact, summary, thinks):
        profile = Profile(calls="json" if exact else "native", reasoning_field="reasoning" if thinks else "")
        counter = RequestCounter(smol if exact else Estimate(), TOOLS, profile)
        resources = Resources(budget, counter, ARCHIVE, lambda prompt, limit: summary, budget + 512)
        earlier = []
        for fed in feed(*drawn, make_policy(strategy, {"model_note": thinks}), resources):
            assert all(counter.count(prompt, tools=False) <= budget for prompt in fed.summaries)
            if fed.refusal:  # only the baselines, which do not shorten a model's own calls
                assert strategy not in ("layered", "ledger")
                assert "the largest message is" in fed.refusal
                return
            check_request(fed, counter, budget)
            layers = {done.layer for done in fed.compactions} - {"arrival"}
            if not layers:
                assert fed.context.messages[: len(earlier)] == earlier
            reached.update(["compacted" if layers else "extended", *layers])
            earlier = fed.context.messages

    check()
    assert reached["compacted"] >= 10
    assert reached["extended"] >= 10


@given(st.integers(1024, 200_000), st.none() | st.integers(1, 300_000), st.integers(64, 8192), st.booleans())
def test_a_full_budget_leaves_room_for_a_useful_reply(size, wanted, max_reply, exact):
    budget = budget_for(size, max_reply, wanted)
    setup = Setup(window=size, max_reply=max_reply, ruler=RulerSpec(kind="template" if exact else "estimate"))
    assert min(max_reply, 256) * 2 // 3 <= reply_room(setup, budget) <= size - budget


@pytest.mark.parametrize("window", [8192, 16384, 32768])
@pytest.mark.parametrize("limit", [512, 1024, 2048])
@pytest.mark.parametrize("kind", ["template", "estimate"])
def test_a_full_budget_leaves_room_for_the_thinking_limit_and_an_answer(window, limit, kind):
    setup = Setup(window=window, profile=Profile(thinking_limit=limit), ruler=RulerSpec(kind=kind))
    for wanted in (None, window):
        budget = with_room_to_think(budget_for(window, setup.max_reply, wanted), window, setup)
        assert reply_room(setup, budget) >= limit + ANSWER_TOKENS
        assert budget > window / 2
