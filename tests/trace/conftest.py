import pytest

from miniagent.trace.importers import open_log
from tests.trace.logs import write


@pytest.fixture
def load(tmp_path):
    return lambda log: open_log(write(tmp_path / "log", log))
