import contextlib

import pytest

from miniagent.history.archive import Archive
from miniagent.toolbox.access import Access
from miniagent.toolbox.toolbox import Toolbox
from miniagent.workspace.sandbox import Sandbox
from tests.support import call


@pytest.fixture
def toolbox(project, home):
    archive = Archive()
    with contextlib.closing(Sandbox(project, hidden=[home], readable=[archive.folder])) as sandbox:
        yield Toolbox(Access(sandbox, archive))


@pytest.fixture
def use(toolbox):
    """Call a tool, and get what the model would be told."""
    return lambda name, **arguments: toolbox.run(call(name, **arguments), 1).message.content
