import contextlib
from dataclasses import replace

import pytest

from miniagent.history.archive import Archive
from miniagent.toolbox.access import Access
from miniagent.toolbox.permissions import Answer, Nobody, Permissions
from miniagent.toolbox.toolbox import Toolbox
from miniagent.workspace.sandbox import METHODS, Sandbox, works
from tests.support import call


@pytest.fixture
def toolbox(project, home):
    archive = Archive()
    archive.folder.mkdir(parents=True)
    with contextlib.closing(Sandbox(project, hidden=[home], readable=[archive.folder])) as sandbox:
        yield Toolbox(Access(sandbox, archive))


@pytest.fixture
def use(toolbox):
    """Call a tool, and get what the model would be told."""
    return lambda name, **arguments: toolbox.run(call(name, **arguments), 1).message.content


@pytest.fixture(params=METHODS)
def method(request, monkeypatch):
    """Each way to confine commands that works on this machine."""
    if not works(request.param):
        pytest.skip(f"{request.param} does not work here")
    monkeypatch.setattr("miniagent.workspace.sandbox.method", lambda: request.param)
    return request.param


class ScriptedUser(Nobody):
    def __init__(self):
        self.answers, self.asked = [], []

    def approve(self, call, action):
        self.asked.append(action)
        return Answer(self.answers.pop(0) if self.answers else "no")


@pytest.fixture
def user(toolbox):
    """Somebody who is asked, and gives the `answers` and then says no."""
    toolbox.access = replace(toolbox.access, user=ScriptedUser(), permissions=Permissions("ask"))
    return toolbox.access.user
