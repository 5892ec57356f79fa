"""The fold from events to a context, and the rules that the property tests judge requests by."""

import pytest

from miniagent.errors import MiniagentError
from miniagent.history.events import Added, Compaction, Replacement, Reply, Request, Setup
from miniagent.history.fold import fold, turns
from miniagent.history.messages import Call, Entry, Message, Usage
from miniagent.history.rules import paired, unanswered, well_ordered
from tests.support import says, user

USAGE = Usage(prompt_tokens=9)


def compaction(*spans):
    note = (Entry(message=says("note")),)
    replacements = tuple(Replacement(start=start, stop=stop, entries=note) for start, stop in spans)
    return Compaction(layer="test", before=2, after=1, what="", replacements=replacements)


def exchange(*texts):
    events = []
    for text in texts:
        events += [Added(message=user(text)), Request(), Reply(message=says(text.upper()), usage=USAGE)]
    return events


def contents(messages):
    return [message.content for message in messages]


def test_a_compaction_changes_the_context_and_never_the_history():
    context = fold([*exchange("a", "b", "c"), compaction((1, 3), (4, 5))])
    assert contents(context.messages) == ["a", "note", "B", "note", "C"]
    assert [entry.source for entry in context.entries] == [0, None, 3, None, 5]
    assert contents(context.history) == ["a", "A", "b", "B", "c", "C"]


def test_what_was_sent_ends_at_the_first_replacement():
    assert fold(exchange("a", "b")).sent == 3
    assert fold([*exchange("a", "b"), compaction((1, 2))]).sent == 1
    assert fold([*exchange("a", "b"), compaction((3, 4))]).sent == 3


def test_usage_holds_only_until_a_compaction():
    assert fold(exchange("a")).usage == USAGE
    assert fold([*exchange("a"), compaction((1, 2))]).usage is None


def test_a_reply_that_was_not_kept_leaves_no_mark():
    context = fold(
        [Added(message=user("a")), Request(), Reply(message=says("half"), kept=False, usage=USAGE)]
    )
    assert contents(context.history) == ["a"]
    assert context.usage is None


@pytest.mark.parametrize("spans", [[(1, 9)], [(2, 1)], [(0, 2), (1, 3)], [(2, 3), (0, 1)]])
def test_replacements_must_be_in_the_context_and_in_order(spans):
    with pytest.raises(MiniagentError, match="not in the context"):
        fold([*exchange("a", "b"), compaction(*spans)])


def test_a_draft_leaves_its_context_alone():
    context = fold(exchange("a"))
    context.draft().apply(compaction((0, 2)))
    assert contents(context.messages) == ["a", "A"]


def test_each_turn_has_what_its_request_held():
    first, second = turns([*exchange("a"), Setup(model="m"), compaction((1, 2)), *exchange("b")])
    assert (first.number, first.setup.model, first.compactions) == (1, "", [])
    assert contents(first.messages) == ["a"]
    assert (second.number, second.setup.model, len(second.compactions)) == (2, "m", 1)
    assert contents(second.messages) == ["a", "note", "b"]
    assert second.reply.message.content == "B"


def messages(shorthand):
    """`s` and `u` are roles, `a12` is a reply with the calls 1 and 2, and `t1` is the result of call 1."""
    made = []
    for word in shorthand.split():
        role = {"s": "system", "u": "user", "a": "assistant", "t": "tool"}[word[0]]
        calls = tuple(Call(id=number, name="bash", arguments="{}") for number in word[1:])
        made.append(
            Message(role=role, call_id=word[1:]) if role == "tool" else Message(role=role, calls=calls)
        )
    return made


@pytest.mark.parametrize("shorthand", ["", "u a", "u a1 t1", "u a12 t2 t1 a1 t1 u"])
def test_paired(shorthand):
    assert paired(messages(shorthand))


@pytest.mark.parametrize("shorthand", ["u a1", "u t1", "u a12 t1 a", "u a1 u t1", "u a1 t2", "u a1 t1 t1"])
def test_not_paired(shorthand):
    assert not paired(messages(shorthand))


@pytest.mark.parametrize("shorthand", ["u", "s u", "s u a1 t1 a u"])
def test_well_ordered(shorthand):
    assert well_ordered(messages(shorthand))


@pytest.mark.parametrize("shorthand", ["", "s", "s a", "s s u", "u s", "u u", "s u a u u"])
def test_not_well_ordered(shorthand):
    assert not well_ordered(messages(shorthand))


@pytest.mark.parametrize(
    ("shorthand", "left"), [("u", ""), ("u a123 t2", "13"), ("u a1 t1", ""), ("u a1 u", "")]
)
def test_unanswered_calls_are_the_last_replys(shorthand, left):
    assert [call.id for call in unanswered(messages(shorthand))] == list(left)
