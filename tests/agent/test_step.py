"""The loop on its own, with scripted replies and no server."""

import contextlib
import threading

import pytest

from miniagent.agent.asking import Asker
from miniagent.agent.loop import Agent
from miniagent.errors import Cancelled
from miniagent.history.archive import Archive
from miniagent.history.events import Added, Setup
from miniagent.history.messages import Message
from miniagent.history.profile import Profile
from miniagent.model.client import Client
from miniagent.model.probe import Server
from miniagent.model.scripted import Scripted
from miniagent.session.session import Session
from miniagent.tokens.estimate import Estimate
from miniagent.toolbox.access import Access
from miniagent.toolbox.toolbox import Toolbox
from miniagent.wire import chat
from miniagent.workspace.sandbox import Sandbox
from miniagent.workspace.undo import Changes
from tests.fake_server import FakeServer, Turn
from tests.support import DONE, TOOLS, call, edit, read, says, user


@pytest.fixture
def agent_with(project):
    (project / "a.txt").write_text("one\n")
    with contextlib.closing(Sandbox(project)) as sandbox:

        def make(*replies, task="Change it.", on_text=lambda text, thinking: None):
            session = Session(None, lambda setup: Estimate())
            opening = [Message(role="system", content="Work."), user(task)]
            session.record(Setup(tools=TOOLS), *(Added(message=message) for message in opening))
            asker = Asker(session, Scripted(replies), on_text, threading.Event())
            return Agent(
                session, asker, Toolbox(Access(sandbox, Archive())), Changes(project, session.record)
            )

        yield make


def test_a_step_is_one_reply_and_its_calls(agent_with):
    agent = agent_with(read("a.txt"), DONE)
    assert agent.step() is None
    assert agent.session.context.history[-1].result.lines == (1, 1)
    assert agent.step().status == "done"


def test_the_inbox_reaches_the_next_request_as_the_users_words(agent_with):
    agent = agent_with(read("a.txt"), DONE)
    agent.step()
    agent.inbox.post("Leave b.txt alone.")
    agent.step()
    said = agent.session.context.history[-2]
    assert (said.role, said.content, said.synthetic) == ("user", "Leave b.txt alone.", False)


def test_a_steered_line_brings_the_files_that_it_marks(agent_with):
    agent = agent_with(read("a.txt"), DONE)
    agent.step()
    agent.inbox.post("See @a.txt.")
    agent.step()
    shown = agent.session.context.history[-2]
    assert (shown.content, shown.origin) == ("one\n", "briefing")


def test_words_that_come_during_the_answer_keep_the_job_open(agent_with):
    agent = agent_with(DONE, on_text=lambda text, thinking: agent.inbox.post("One more thing."))
    assert agent.step() is None


def test_calls_after_a_cancel_are_answered_and_not_run(agent_with, project):
    agent = agent_with(edit("a.txt", "one", "two"), on_text=lambda text, thinking: agent.cancel.set())
    assert agent.run().status == "interrupted"
    assert agent.session.context.history[-1].content == "Not run: the user interrupted."
    assert (project / "a.txt").read_text() == "one\n"


def test_a_cancel_hangs_up_on_a_server_that_has_not_begun_to_answer():
    cancel = threading.Event()
    with FakeServer([Turn(DONE, wait=threading.Event())], summary=None) as fake:
        threading.Thread(target=lambda: fake.asked.wait() and cancel.set()).start()
        with pytest.raises(Cancelled):
            Client(Server(fake.url)).complete({"messages": [], "stream": True}, print, cancel)
        assert fake.hung_up.wait(10)


def test_a_whole_exchange_as_a_model_with_plain_calls_sees_it(agent_with):
    change = call("edit_file", path="a.txt", old_string="one", new_string="two")
    reply = says("I will change it.", change).model_copy(update={"reasoning": "It says one."})
    agent = agent_with(reply, says("I changed a.txt."), task="Make a.txt say two.")
    assert agent.run().status == "done"
    profile = Profile(
        calls="plain", call_guide=" Write tags.", reasoning_field="content", system_in_task=True
    )
    assert chat.prompt(agent.session.context.messages, TOOLS, profile)["messages"] == [
        {
            "role": "user",
            "content": "Work. Write tags.\n\nThe user's request:\nMake a.txt say two.\n\n"
            "a.txt at this point:\n```\none\n```\n",
        },
        {
            "role": "assistant",
            "content": "<think>\nIt says one.\n</think>\n\nI will change it.\n"
            '<edit_file path="a.txt">\n<old>\none\n</old>\n<new>\ntwo\n</new>\n</edit_file>',
        },
        {"role": "user", "content": "<tool_response>\nEdited a.txt at line 1.\n</tool_response>"},
        {"role": "assistant", "content": "I changed a.txt."},
    ]
