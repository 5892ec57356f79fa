"""What 0.2.0 stored, from scripted runs. Like the other fixtures, these are never remade."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from miniagent.config import load_settings
from miniagent.paths import user_file
from miniagent.session.replay import replay
from miniagent.trace.store import read_trace
from tests.fake_server import FakeServer
from tests.formats.stored import unpack_job
from tests.study import stand_in
from tests.support import DONE, Run, cli, read

HERE = Path(__file__).parent
TRACES = [*sorted(HERE.glob("traces-2/*")), *sorted(HERE.glob("study-2/cells/*/*.0.jsonl"))]


@pytest.mark.parametrize("path", TRACES, ids=lambda path: path.stem)
def test_a_trace_opens_whole_and_every_request_rebuilds(path):
    trace = read_trace(path)
    assert trace.header.format == 2 and not trace.altered
    assert len(trace.events) == len(path.read_bytes().splitlines())
    rows = replay(trace)
    assert {row.request for row in rows} == {"match"}
    assert not [row.turn for row in rows if row.mismatch]


def test_every_setting_is_read():
    user_file().parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(HERE / "config-2.toml", user_file())
    stored = tomllib.loads(user_file().read_text())
    assert load_settings({}).model_dump(mode="json", include=set(stored)) == stored


def test_a_study_is_reported(project):
    shutil.copytree(HERE / "study-2", out := project / "out")
    with stand_in.server() as server:
        command = stand_in.study(server.url, HERE / "study-1-ledger-tasks", out)
        report = json.loads(cli(*command, "--arm", "ledger@1500,one-line").stdout)
    assert report["arms"]["one-line"]["damage"]["count"] == 1
    assert not server.requests


def test_a_job_with_fresh_attempts_and_a_take_back_undoes(home, tmp_path, monkeypatch):
    project, _ = unpack_job("attempts-2.tar.gz", home, tmp_path)
    monkeypatch.chdir(project)
    assert "x / 2" in (project / "calc.py").read_text()
    assert cli("undo").exit_code == 0
    assert (
        project / "calc.py"
    ).read_text() == "def double(x):\n    return x + 2\n\n\ndef half(x):\n    return x * 2\n"


def test_a_job_opens_whole_undoes_and_resumes(home, tmp_path, monkeypatch):
    project, path = unpack_job("undoable-2.tar.gz", home, tmp_path)
    monkeypatch.chdir(project)
    trace = read_trace(path)
    assert len(trace.events) == len(path.read_bytes().splitlines())
    assert {event.type for event in trace.events} >= {"compaction", "observed", "snapshot"}
    assert cli("undo").exit_code == 0
    assert "a - b" in (project / "calc.py").read_text()
    assert (project / "0.txt").exists()
    assert not (project / "new.txt").exists()
    with FakeServer([read("calc.py"), DONE]) as server:
        assert Run("-p", "Look again.", "--yes", "--base-url", server.url, command="resume").code == 0
    assert {row.request for row in replay(read_trace(path))} == {"match"}
