"""A strategy that compacts differently must say so, or replay and studies would take it for the old one."""

import json
import re
from pathlib import Path

import pytest

from miniagent.compaction.engine import Resources, compact
from miniagent.compaction.registry import make_policy, strategies
from miniagent.errors import TooLarge
from miniagent.history.archive import Archive
from miniagent.history.fold import Context, fold
from miniagent.lab.simulate import feed
from miniagent.tokens.counter import RequestCounter
from miniagent.tokens.estimate import Estimate
from miniagent.trace.store import read_trace
from miniagent.wire.chat import digest, to_wire
from tests.compaction.notes import filler, note_in
from tests.support import ROOT, user

GOLDEN = Path(__file__).with_name("revisions.json")
HISTORIES = ["traces-1/ledger.jsonl", "traces-1/proxy.jsonl", "trace-1.jsonl"]
SMALL = {"scale": "auto", "snip_messages": 6}  # or the peers would never act on histories so short


def requests_under(name, history, budget):
    policy, context = make_policy(name, SMALL), Context()
    archive = Archive(Path("/cut"), write=False)
    resources = Resources(
        budget, RequestCounter(Estimate()), archive, lambda messages, limit: "Files were read."
    )
    for message in history:
        if message.role == "assistant":
            try:
                for compaction in compact(context, policy, resources):
                    context.apply(compaction)
            except TooLarge:
                return
            context.sent = len(context.entries)
            yield [to_wire(sent) for sent in context.messages]
        context.append(message)


@pytest.mark.parametrize("name", strategies())
def test_a_revision_always_compacts_the_same_way(name):
    histories = [fold(read_trace(ROOT / "tests/formats" / file).events).history for file in HISTORIES]
    requests = [
        list(requests_under(name, history, budget)) for history in histories for budget in (1200, 2500)
    ]
    key, found = f"{name}@{strategies()[name].revision}", digest(requests)[:16]
    golden = json.loads(GOLDEN.read_text())
    assert key in golden, f'add "{key}": "{found}" to {GOLDEN.name}'
    assert golden[key] == found, f"{name} now gives {found}: raise the revision in its STRATEGY"


def test_the_strategy_in_the_docs_works():
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/compaction.md").read_text("utf-8"), re.DOTALL)[1]
    exec(code, names := {})
    policy = names["STRATEGY"].build(names["Settings"](last_turns=2))
    history = [user("Go."), *filler(12)]
    resources = Resources(2000, RequestCounter(Estimate()), Archive(Path("/cut"), write=False))
    (fed,) = feed(history, [len(history)], policy, resources)
    assert note_in(fed.context.messages) == "[Earlier turns were cut]"
    assert fed.context.messages[3:] == history[-4:]
