"""What format 2 stores, from a scripted job that compacted. Like the other fixtures, it is never remade."""

from miniagent.session.replay import replay
from miniagent.trace.store import read_trace
from tests.fake_server import FakeServer
from tests.formats.stored import unpack_job
from tests.support import DONE, Run, cli, read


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
