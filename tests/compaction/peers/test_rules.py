"""The peers' rules against the figures that their own code gives."""

import json
from functools import partial

import pytest

from miniagent.compaction.engine import Resources, compact
from miniagent.compaction.peers import clearing, codex, corecoder, estimators, opencode, pi
from miniagent.compaction.peers.triggers import gap
from miniagent.compaction.registry import make_policy
from miniagent.history.archive import Archive
from miniagent.history.events import Added, Reply
from miniagent.history.fold import fold
from miniagent.history.messages import Call, Message, Usage
from miniagent.tokens.counter import RequestCounter
from miniagent.tokens.estimate import Estimate
from miniagent.wire.chat import from_wire

ROLES = {"U": "user", "A": "assistant", "C": "assistant", "T": "tool", "R": "tool"}


def resources(budget=8000):
    return Resources(
        budget, RequestCounter(Estimate()), Archive(write=False), lambda prompt, limit: "summary"
    )


def letters(roles):
    return [Message(role=ROLES[letter], content=str(at)) for at, letter in enumerate(roles)]


def after(strategy, messages, **tuning):
    context = fold(Added(message=message) for message in messages)
    for compaction in compact(context, make_policy(strategy, tuning), resources()):
        context.apply(compaction)
    return context.entries


def pi_message(data):
    """Pi's own message form."""
    content = data.get("content", data.get("summary", data.get("command", "") + data.get("output", "")))
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    calls = [p for p in parts if p["type"] == "toolCall"]
    return Message(
        role={"assistant": "assistant", "toolResult": "tool"}.get(data["role"], "user"),
        content="".join(part.get("text", "") for part in parts),
        reasoning="".join(part.get("thinking", "") for part in parts),
        calls=[Call(id=p["id"], name=p["name"], arguments=json.dumps(p["arguments"])) for p in calls],
        raw={"content": [part for part in parts if part["type"] == "image"]},
    )


def pi_total(usage):
    return usage["totalTokens"] or sum(usage[key] for key in ("input", "output", "cacheRead", "cacheWrite"))


def estimate_corecoder_messages(case):
    for version, expected in case["expected"].items():
        rule = corecoder.trigger(corecoder.CoreCoderSettings(corecoder_version=version[1:]))
        assert sum(rule.estimate(from_wire(message)) for message in case["messages"]) == expected


def estimate_pi_messages(case):
    assert estimators.pi_message(pi_message(case["message"])) == case["expected"]


def context_size_pi(case):
    # A failed reply, or one without usage, is no anchor: Pi estimates it with what follows.
    messages = [pi_message(message) for message in case["messages"]]
    events = []
    for data, message in zip(case["messages"], messages, strict=True):
        total = pi_total(data["usage"]) if data.get("stopReason") == "toolUse" else 0
        events.append(
            Reply(message=message, usage=Usage(prompt_tokens=total)) if total else Added(message=message)
        )
    context, rule = fold(events), pi.trigger(pi.PiSettings())
    anchors = [at for at, event in enumerate(events) if isinstance(event, Reply)]
    now = gap(context, lambda stop: 0)
    if anchors:
        now = now._replace(results=messages[anchors[-1] + 1 :])
    assert rule.read(now, lambda: sum(map(rule.estimate, messages))) == case["expected"]["tokens"]


def trigger_corecoder(case):
    rule = corecoder.trigger(corecoder.CoreCoderSettings(corecoder_version="0.4.0"))
    assert list(rule.lines(case["window"], 0).values()) == case["lines"]
    for probe in case["probes"]:
        # One long line, which no layer can shorten, and which every layer keeps.
        last = Message(role="user", content="x" * 3 * probe["estimate"])
        context = fold(Added(message=m) for m in [*[Message(role="user")] * (probe["messages"] - 1), last])
        layers, held = (
            make_policy("corecoder", {"corecoder_version": "0.4.0"}).layers[1:],  # after the loop's own
            resources(case["window"]),
        )
        entered = [
            number
            for number, layer in enumerate(layers, 1)
            if layer.due(context, held) and (number == 1 or layer.step(context, held))
        ]
        assert entered == probe["layers"]


def fires(rule, tokens, window, output=0):
    return any(rule.past(tokens, line) for line in rule.lines(window, output).values())


def trigger_pi(case):
    tuning = pi.PiSettings() if case["reserve"] is None else pi.PiSettings(pi_reserve=case["reserve"])
    assert fires(pi.trigger(tuning), case["tokens"], case["window"]) == case["fires"]


def trigger_opencode(case):
    tuning = opencode.OpenCodeSettings(
        opencode_input_limit=case["input_limit"], opencode_reserve=case["reserved"]
    )
    size = case["window"], case["max_output"]
    assert (tuning.usable(*size), tuning.tail(*size)) == (case["usable"], case["tail_budget"])
    for probe in case["probes"]:
        used = probe["tokens"]
        total = used["total"] or used["input"] + used["output"] + sum(used["cache"].values())
        assert fires(opencode.trigger(tuning), total, *size) == probe["fires"]


def trigger_codex(case):
    rule = codex.trigger(codex.CodexSettings(codex_limit=case["configured_limit"]))
    assert rule.lines(case["window"] or 0, 0).get("summarise") == case["limit"]
    assert fires(rule, case["tokens"], case["window"] or 0) == case["fires"]


def cut_point_pi(case):
    messages = [Message(role=ROLES[w[0]], content="abcd" * int(w[1:])) for w in case["entries"].split()]
    expected = case["expected"]["firstKeptEntryIndex"], case["expected"]["turnStartIndex"]
    assert pi.cut_point(messages, case["start"], case["keep"]) == expected


def snip_corecoder(case):
    message = Message(role=case["role"], content=case["content"])
    (entry,) = after("corecoder", [message], corecoder_snip=0.0001)
    assert entry.message.content == (case["expected"] or case["content"])


def split_corecoder(case):
    assert corecoder.split(letters(case["roles"]), case["keep_recent"]) == case["first_kept"]


def truncate_codex(case):
    assert codex.truncated(case["text"], case["max_tokens"]) == (case["expected"] or case["text"])


def snip_learn_claude_code(case):
    entries = after("snip", letters(case["roles"]), snip_messages=case["max_messages"])
    assert [e.message.content if e.source is None else e.source for e in entries] == case["expected"]


def micro_learn_claude_code(case):
    results = [Message(role="tool", content="x" * size) for batch in case["result_lengths"] for size in batch]
    cleared = [entry.message.content == clearing.CLEARED for entry in after("micro", results)]
    assert cleared == [flag for batch in case["replaced"] for flag in batch]


CHECKS = [
    *(estimate_corecoder_messages, estimate_pi_messages, context_size_pi, trigger_corecoder, trigger_pi),
    *(trigger_opencode, trigger_codex, cut_point_pi, snip_corecoder, split_corecoder, truncate_codex),
    *(snip_learn_claude_code, micro_learn_claude_code),
]


@pytest.fixture
def vectors(shared):
    def expand(value):
        return value["$repeat"] * value["times"] if "$repeat" in value else value

    return json.loads((shared / "peers/vectors.json").read_bytes(), object_hook=expand)


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_every_vector(vectors, check):
    cases = vectors["groups"][check.__name__]["cases"]
    assert cases
    for case in cases:
        check(case)


@pytest.mark.parametrize("name", estimators.ESTIMATORS)
def test_every_estimate(vectors, name):
    group = "estimate_" + name.replace("-0", "_v0").replace("-", "_")
    found = {key: estimators.ESTIMATORS[name](text) for key, text in vectors["texts"].items()}
    assert found == vectors["groups"][group]["cases"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", [0, 0, 0, 0, 0, 0, 0]),
        ("ab", [0, 0, 1, 1, 1, 0, 1]),
        ("x" * 1500, [500, 441, 375, 375, 375, 375, 375]),
        ("abc;" * 25, [33, 29, 25, 25, 25, 25, 25]),
        (";" * 14, [4, 5, 4, 4, 4, 3, 4]),
        ("中文字", [1, 2, 1, 1, 3, 4, 3]),
        ("😀" * 5, [1, 1, 3, 3, 5, 15, 5]),
    ],
    ids=range(7),
)
def test_sample_estimates(text, expected):
    assert [estimate(text) for estimate in estimators.ESTIMATORS.values()] == expected


def test_sample_lines():
    assert list(corecoder.trigger(corecoder.CoreCoderSettings()).lines(90, 0).values()) == [45, 62, 81]
    edges = [
        (pi.trigger(pi.PiSettings()), 24_577),
        (opencode.trigger(opencode.OpenCodeSettings()), 36_864),
        (codex.trigger(codex.CodexSettings()), 36_864),
    ]
    for trigger, first in edges:
        at = partial(fires, trigger, window=40_960, output=4096)
        assert (at(first - 1), at(first)) == (False, True)
    assert fires(pi.trigger(pi.PiSettings()), 0, 8000)
    assert opencode.OpenCodeSettings().usable(8000, 4096) == 3904
    assert (
        opencode.OpenCodeSettings(opencode_input_limit=40_960, opencode_reserve=1000).tail(40_960, 4096)
        == 9990
    )


def test_sample_cuts():
    for keep, first in [(110, 5), (111, 3)]:
        expected = {"firstKeptEntryIndex": first, "turnStartIndex": 0}
        cut_point_pi({"entries": "U10 A20 T100 A20 T100 A10", "start": 0, "keep": keep, "expected": expected})
    split_corecoder({"roles": "UATTATTATTATT", "keep_recent": 8, "first_kept": 4})
    truncate_codex(
        {"text": "一二三四五六七八九十", "max_tokens": 4, "expected": "一二…4 tokens truncated…九十"}
    )
    snipped = "line\nline\nline\n... (300 lines, snipped to save context) ...\nline\nline\nline"
    snip_corecoder({"role": "tool", "content": "line\r\n" * 300, "expected": snipped})
    expected = [0, 1, 2, 3, 4, "[snipped 2 messages]", 7, 8, 9, 10]
    snip_learn_claude_code({"roles": "UUCRRCRCRCR", "max_messages": 7, "expected": expected})
    lengths, replaced = [[120, 121, 5, 500, 500, 500]], [[False, True, False, False, False, False]]
    micro_learn_claude_code({"result_lengths": lengths, "replaced": replaced})
