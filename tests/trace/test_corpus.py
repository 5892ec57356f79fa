"""The importers on real logs, against figures taken from the raw files by other means."""

import gzip
import json

import pytest

from miniagent.history.events import Compaction, Reply, Sidechain
from miniagent.history.fold import fold
from miniagent.history.rules import paired
from miniagent.trace.export import as_messages
from miniagent.trace.importers import open_log


def raw(path):
    text = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()
    return (
        [json.loads(line) for line in text.split("\n") if line] if ".jsonl" in path.name else json.loads(text)
    )


def claude_code(log, side=False):
    replies = (r["message"] for r in log if r["type"] == "assistant" and r["isSidechain"] == side)
    usage = {message["id"]: message["usage"] for message in replies}
    return [sum(n for key, n in counts.items() if key.endswith("input_tokens")) for counts in usage.values()]


def codex(log):
    start = next(at for at, record in enumerate(log) if record["payload"].get("type") == "reasoning")
    counts = (record["payload"].get("info") for record in log[start:])
    return [info["last_token_usage"]["input_tokens"] for info in counts if info]


def pi(log):
    usage = (record["message"]["usage"] for record in log if "usage" in record.get("message", ()))
    return [counts["input"] + counts["cacheRead"] + counts["cacheWrite"] for counts in usage]


def opencode(log):
    usage = (message["info"]["tokens"] for message in log["messages"] if "tokens" in message["info"])
    return [counts["input"] + sum(counts["cache"].values()) for counts in usage]


def atif(log):
    return [step["metrics"]["prompt_tokens"] for step in log["steps"] if "metrics" in step]


def openhands(log):
    return [counts["prompt_tokens"] for counts in log[0]["metrics"]["token_usages"]]


def mini_swe_agent(log):
    return [m["extra"]["response"]["usage"]["prompt_tokens"] for m in log["messages"] if "extra" in m]


def sizes(trace):
    return [event.usage.prompt_tokens for event in trace.events if isinstance(event, Reply) and event.usage]


@pytest.mark.parametrize("expected", [claude_code, codex, pi, opencode, atif, openhands, mini_swe_agent])
def test_every_turn_has_the_size_that_its_log_reported(shared, expected):
    name = expected.__name__.replace("_", "-")
    paths = list((shared / "corpus/native" / name).glob("*.json*"))
    assert paths
    for path in paths:
        trace = open_log(path)
        assert trace.header.source == f"import:{name}"
        assert sizes(trace) == [size for size in expected(raw(path)) if size]
        assert paired(fold(trace.events).history)


def test_inline_sidechains_keep_their_own_usage(shared):
    for path in (shared / "corpus/native/claude-code").glob("inline-*"):
        sides = [event for event in open_log(path).events if isinstance(event, Sidechain)]
        found = [usage.prompt_tokens for side in sides for usage in side.usage]
        assert sorted(found) == sorted(claude_code(raw(path), side=True))


@pytest.mark.parametrize(
    ("native", "converted"),
    [
        ("claude-code/4d5611e5-241a-462a-8d15-5122611a9569.jsonl.gz", "claude-code--spotter-4d5611e5"),
        ("codex/rollout-toolpath-python.jsonl.gz", "codex--toolpath-python"),
        ("pi/before-compaction.jsonl.gz", "pi--before-compaction"),
        ("atif/make-doom-for-mips.trajectory.json.gz", "claude-code--make-doom-for-mips"),
        ("openhands/ponylang__ponyc-4595.output.jsonl.gz", "openhands--ponyc-4595"),
        ("openhands/ponylang__ponyc-4588.output.jsonl.gz", "openhands--ponyc-4588"),
        ("mini-swe-agent/django__django-12273.traj.json.gz", "mini-swe-agent--django-12273"),
        ("mini-swe-agent/pytest-dev__pytest-7236.traj.json.gz", "mini-swe-agent--pytest-7236"),
    ],
)
def test_results_and_compactions_match_the_corpus_own_conversion(shared, native, converted):
    trace = open_log(shared / "corpus/native" / native)
    session = raw(shared / f"corpus/sessions/{converted}.json.gz")
    results = [m for m in fold(trace.events).history if m.role == "tool" and not m.synthetic]
    assert sorted(m.content.strip() for m in results) == sorted(
        m["content"].strip() for m in session["messages"] if m["role"] == "tool"
    )
    assert [event.before for event in trace.events if isinstance(event, Compaction)] == [
        cut["tokens_before"] for cut in session.get("compactions", ())
    ]


def test_sessions_come_back_unchanged(shared):
    for path in (shared / "corpus/sessions").iterdir():
        trace, session = open_log(path), raw(path)
        assert as_messages(trace) == session["messages"]
        assert sizes(trace) == [entry["prompt_tokens"] for entry in session.get("usage", ())]
