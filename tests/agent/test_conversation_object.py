"""What every frontend can do with a conversation."""

import pytest

from miniagent.agent.conversation import open_agent
from miniagent.agent.frontend import Silent
from miniagent.agent.launch import Place
from miniagent.config import Settings
from miniagent.errors import MiniagentError
from tests.fake_server import FakeServer
from tests.support import DONE, bash, cli, confined, text_of


def test_a_model_that_cannot_be_had_leaves_the_conversation_as_it_was(project):
    with (
        FakeServer([DONE, DONE]) as server,
        open_agent(Settings(base_url=server.url), Place(project), Silent()) as conversation,
    ):
        conversation.send("First.")
        with pytest.raises(MiniagentError):
            conversation.switch_model("scripted")
        assert conversation.send("Second.").status == "done"
    assert server.requests[1]["model"] == "scripted-server"
    assert "First." in text_of(server.requests[1])
    assert cli("replay", conversation.path).exit_code == 0


@confined
def test_read_only_mode_holds_the_check_too(project):
    with (
        FakeServer([bash("ls"), DONE]) as server,
        open_agent(
            Settings(base_url=server.url, check_retries=0), Place(project, mode="read_only"), Silent()
        ) as conversation,
    ):
        assert conversation.send("Look.", check="touch made").status == "rejected"
    assert list(project.iterdir()) == []
