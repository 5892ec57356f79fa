import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from miniagent.compaction.registry import strategies
from miniagent.errors import MiniagentError
from miniagent.history.events import Replacement
from miniagent.session.replay import replay
from miniagent.tokens.counter import RequestCounter
from miniagent.tokens.load import load_ruler
from miniagent.trace.store import Writer, read_trace, write_trace
from miniagent.wire import chat
from tests.fake_server import FakeServer
from tests.support import DONE, ROOT, SMOL, cli, job, prose, read
from tools import record_examples

SMOLLM3 = "HuggingFaceTB/SmolLM3-3B"
SMOLLM3_EXAMPLES = sorted((ROOT / "traces/examples").glob("smollm3-*.jsonl"))
EXAMPLES = sorted({*(ROOT / "traces/examples").glob("*.jsonl")} - {*SMOLLM3_EXAMPLES})


@pytest.fixture
def recorded(project, smol):
    """A run with a summary in it, and the server that it spoke to."""
    for number in range(6):
        (project / f"{number}.txt").write_text(prose(60, number))

    def count(body):
        return RequestCounter(smol).count(list(map(chat.from_wire, body["messages"])))

    with FakeServer([*(read(f"{number}.txt") for number in range(6)), DONE], count=count) as server:
        return job(server, "--tokenizer", SMOL, "--strategy", "layered-plain", "--budget", 2200), server


def checked(path, *options):
    result = cli("replay", path, "--json", *options)
    return result.exit_code, json.loads(result.stdout)


def test_every_check_passes_and_show_gives_the_exact_request(recorded):
    run, server = recorded
    code, report = checked(run.path)
    assert server.summaries
    assert code == 0
    assert report["totals"] == {check: {"match": 7} for check in ("request", "decisions", "count")}
    for number, body in enumerate(server.requests, 1):
        assert json.loads(cli("show", run.path, "--turn", number).stdout) == body
    assert "before turn" in cli("show", run.path, "--turn", 7).stderr


@pytest.mark.parametrize(
    ("kind", "nth", "change", "check", "turn"),
    [
        ("message", 3, lambda e: {"message": e.message.with_content("changed")}, "request", 3),
        ("reply", 1, lambda e: {"usage": e.usage.model_copy(update={"prompt_tokens": 1})}, "count", 2),
        ("summary", 0, lambda e: {"text": "Another summary."}, "decisions", None),
    ],
)
def test_a_change_is_caught_even_with_fresh_checksums(recorded, tmp_path, kind, nth, change, check, turn):
    events = recorded[0].events
    at = [at for at, event in enumerate(events) if event.type == kind][nth]
    write_trace(
        tmp_path / "t", [*events[:at], events[at].model_copy(update=change(events[at])), *events[at + 1 :]]
    )
    code, report = checked(tmp_path / "t")
    turn = turn or 1 + sum(event.type == "request" for event in events[:at])
    assert code == 1
    assert report["mismatched_turns"][0] == turn
    assert report["turns"][turn - 1][check] == "mismatch"


@pytest.mark.parametrize(("start", "finding"), [(None, "unverifiable"), (0, "mismatch"), (3, "mismatch")])
def test_another_revisions_compactions_are_still_held_to_the_rules(recorded, start, finding):
    trace = read_trace(recorded[0].path)
    at = next(
        at for at, event in enumerate(trace.events) if event.type == "compaction" and event.layer == "L2"
    )
    events = [
        e.model_copy(update={"revision": 99}) if e.type == "setup" else e for e in trace.events[: at + 1]
    ]
    if start is not None:
        dropped = Replacement(start=start, stop=start + 1)
        events[at] = events[at].model_copy(update={"replacements": (dropped,)})
    trace.events[:] = events
    assert replay(trace)[-1].decisions == finding


def test_a_change_that_no_request_shows_fails_its_checksum(recorded):
    path = recorded[0].path
    path.write_text(path.read_text().replace('"Done."', '"Undone."'))
    assert checked(path)[1]["mismatched_turns"] == [7]


def test_a_missing_tokenizer_is_unverifiable_and_never_a_match(recorded, monkeypatch):
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *arguments: None)
    code, report = checked(recorded[0].path)
    assert code == 0
    assert report["totals"]["count"] == report["totals"]["decisions"] == {"unverifiable": 7}


def test_an_estimate_is_unverifiable(project):
    with FakeServer([DONE]) as server:
        assert checked(job(server).path)[1]["totals"]["count"] == {"unverifiable": 1}


def test_a_trace_saved_by_an_editor_still_replays(recorded):
    path = recorded[0].path
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert checked(path)[0] == 0


@given(st.floats(0.1, 1))
def test_a_trace_cut_anywhere_opens_and_goes_on(smol, tmp_path, share):
    data = (ROOT / "traces/examples/scripted-layered.jsonl").read_bytes()
    (path := tmp_path / "cut").write_bytes(data[: int(len(data) * share)])
    assert not any(row.mismatch for row in replay(read_trace(path)))
    writer, trace = Writer.reopen(path)
    writer.append(trace.events[1:2])
    writer.close()
    again = read_trace(path)
    assert (len(again.events), again.torn, again.altered) == (len(trace.events) + 1, False, [])


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_the_examples_replay(smol, path):
    code, report = checked(path)
    setup = read_trace(path).setup
    current = setup.revision == strategies()[setup.strategy].revision
    assert code == 0
    assert set(report["totals"]["request"]) == {"match"}
    assert set(report["totals"]["decisions"]) == {"match" if current else "unverifiable"}
    assert report["scripted"] == path.stem.startswith("scripted")
    assert ("match" in report["totals"]["count"]) == path.stem.endswith("mlx")


@pytest.mark.parametrize("path", SMOLLM3_EXAMPLES, ids=lambda path: path.stem)
def test_every_count_that_smollm3s_server_gave_is_made_again(path):
    try:
        load_ruler(SMOLLM3)
    except MiniagentError as error:
        pytest.skip(str(error))
    code, report = checked(path, "--tokenizer", SMOLLM3)
    counted = [event for event in read_trace(path).events if event.type == "reply" and event.usage]
    assert code == 0
    assert set(report["totals"]["request"]) == {"match"}
    assert report["totals"]["count"]["match"] == len(counted) > 0


def test_the_readmes_trace_replays_with_its_decisions_checked():
    try:
        load_ruler(SMOLLM3)
    except MiniagentError as error:
        pytest.skip(str(error))
    _, report = checked(ROOT / "traces/examples/smollm3-3b-h11.jsonl", "--tokenizer", SMOLLM3)
    assert report["totals"]["decisions"] == {"match": 2}


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "t").write_text('{"type": "trace", "format": 99}\n')
    result = cli("replay", tmp_path / "t")
    assert result.exit_code == 2
    assert "upgrade miniagent" in result.stderr


@pytest.mark.parametrize("strategy", record_examples.LAYERS)
def test_the_job_in_the_package_reaches_every_layer_and_its_decisions_are_checked(smol, strategy):
    """When a strategy is revised, `python tools/record_examples.py package` makes these traces again."""
    code, report = checked(ROOT / f"traces/examples/scripted-package-{strategy}.jsonl")
    assert code == 0
    assert report["scripted"]
    assert set(report["totals"]["decisions"]) == set(report["totals"]["request"]) == {"match"}
    assert {layer for turn in report["turns"] for layer in turn["layers"]} >= record_examples.LAYERS[strategy]
