import pytest

from tests.workspace.jobs import Talk


@pytest.fixture
def talk(project):
    talk = Talk(project)
    yield talk
    talk.changes.close()


@pytest.fixture
def small_limits(monkeypatch):
    """An ignored folder of over three entries is not stored."""
    monkeypatch.setattr("miniagent.workspace.snapshots.leaving_out.MAX_ENTRIES", 3)
