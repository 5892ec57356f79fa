"""What 0.1.0 stored, from scripted runs. These fixtures are never remade: they stand for users' files."""

import json
import shutil
from pathlib import Path

import pytest

from miniagent.history.events import Setup
from miniagent.session.replay import replay
from miniagent.trace.store import read_trace
from miniagent.trace.upgrade import upgrade
from tests.fake_server import FakeServer
from tests.formats.stored import unpack_job
from tests.study import stand_in
from tests.support import DONE, Run, cli, read

HERE = Path(__file__).parent
TRACES = [
    HERE / "trace-1.jsonl",
    *sorted(HERE.glob("traces-1/*")),
    *sorted(HERE.glob("study-1*/cells/*/*.0.jsonl")),
]


@pytest.mark.parametrize("path", TRACES, ids=lambda path: path.stem)
def test_a_trace_opens_whole_and_every_request_rebuilds(path):
    trace = read_trace(path)
    assert not trace.altered
    assert len(trace.events) == len(path.read_bytes().splitlines())
    rows = replay(trace)
    assert {row.request for row in rows} == {"match"}
    assert not [row.turn for row in rows if row.mismatch]


def test_the_fixtures_hold_every_layer():
    layers = {
        event.layer for path in TRACES for event in read_trace(path).events if event.type == "compaction"
    }
    assert layers >= {"ledger", "L1", "L2", "L3", "truncate", "handoff"}


@pytest.fixture
def stored_job(home, tmp_path, monkeypatch):
    project, trace = unpack_job("undoable-1.tar.gz", home, tmp_path)
    monkeypatch.chdir(project)
    return project, trace


@pytest.mark.parametrize(
    ("stored", "retired"),
    [("", ""), ('"note_share"', '"long_gone"'), ('"strategy": "ledger"', '"strategy": "long_gone"')],
)
def test_a_job_undoes_and_resumes_whatever_became_of_its_strategy(stored_job, stored, retired):
    project, trace = stored_job
    trace.write_text(trace.read_text().replace(stored, retired))
    assert cli("undo").exit_code == 0
    assert "a - b" in (project / "calc.py").read_text()
    assert (project / "0.txt").exists()
    assert not (project / "new.txt").exists()
    with FakeServer([read("calc.py"), DONE]) as server:
        run = Run("-p", "Look again.", "--yes", "--base-url", server.url, command="resume")
    assert run.code == 0
    assert run.of(Setup)[-1].strategy == "ledger"
    assert {row.request for row in replay(read_trace(trace))} == {"match"}


def test_a_finished_study_is_reported_and_gets_no_new_cell(project):
    shutil.copytree(HERE / "study-1-ledger", out := project / "out")
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    with stand_in.server() as server:
        command = stand_in.study(server.url, HERE / "study-1-ledger-tasks", out)
        report = json.loads(cli(*command, "--arm", "ledger@1500,one-line").stdout)
        refused = cli(*command, "--arm", "truncate@1500")
    assert report["arms"]["ledger@1500"]["damage"]["count"] == 1
    assert refused.exit_code == 2
    assert "no cell can be added" in refused.stderr
    assert not server.requests
    assert {path: path.read_bytes() for path in before} == before


def test_what_format_1_said_in_words_becomes_fields():
    text = "[undo] The user took back your last changes to: a.py, b and c.py and 2 more"
    line = {"type": "message", "message": {"role": "user", "content": text, "synthetic": True}}
    assert upgrade(line, 1)["message"]["paths"] == ["a.py", "b and c.py"]
    setup = upgrade({"type": "setup", "temperature": 0.3, "text_calls": True}, 1)
    assert Setup(**setup).profile.sampling == {"temperature": 0.3}
    assert Setup(**setup).profile.calls == "json"
    assert upgrade(setup, 1) == setup
