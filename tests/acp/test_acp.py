"""`miniagent acp`, driven by the protocol package's own client. The model's replies are scripted."""

import asyncio
import contextlib
import signal
import subprocess
import threading
from uuid import uuid4

import acp
import pytest
from acp import schema

from miniagent.acp import editor_session
from miniagent.acp.markdown import escaped, visible
from miniagent.trace.store import read_trace
from tests.acp.client import Client, connected, spawned, until
from tests.fake_server import FakeServer, Turn
from tests.support import DONE, MINIAGENT, bash, cli, edit, prose, read, running, says, text_of

pytestmark = pytest.mark.anyio
NOTICES = {"notices": {}}


@pytest.fixture
def anyio_backend():
    return "asyncio"


def trace_of(client, home):
    return home / "traces" / f"{client.session}.jsonl"


async def test_a_job_streams_asks_edits_and_leaves_a_trace_that_replays(project, home, capfd):
    (project / "a.py").write_text("x = 1\ny = 2\n")
    answer = says("The value of x is now three, as you asked.").model_copy(update={"reasoning": "It is set."})
    client = Client("allow_once", "allow_once")
    with FakeServer(
        [read("a.py"), edit("a.py", "x = 1", "x = 3"), bash("echo '```' > b; cat b"), answer]
    ) as server:
        async with spawned(client, "--base-url", server.url, "--window", "16000") as process:
            await client.start(project, **NOTICES)
            assert await client.send("Set x to three.") == "end_turn"
    assert process.returncode == 0
    assert capfd.readouterr().err == ""
    assert client.welcome.agent_capabilities.load_session
    assert client.text() == answer.content
    assert len(client.of("agent_message_chunk")) > 1
    assert client.text("agent_thought_chunk") == "It is set."
    _, edited, ran = calls = client.calls()
    assert [(call["kind"], call["status"]) for call in calls] == [
        (kind, "completed") for kind in ("read", "edit", "execute")
    ]
    change = {
        "type": "diff",
        "path": str(project / "a.py"),
        "old_text": "x = 1\ny = 2\n",
        "new_text": "x = 3\ny = 2\n",
    }
    assert edited["content"] == [change]
    assert client.questions[0].content[-1].new_text == change["new_text"]
    assert ran["content"][0]["content"]["text"].startswith("````\n```\n")
    usage = client.of("usage_update")[-1]
    assert (usage.used, usage.size) == (server.count(server.requests[-1]), 16_000)
    assert cli("replay", trace_of(client, home)).exit_code == 0


@pytest.mark.parametrize(
    ("choices", "made", "stop"),
    [
        (["reject_once", "allow_once"], ["b"], "end_turn"),
        (["allow_always"], ["a", "b"], "end_turn"),
        (["withdrawn"], [], "cancelled"),
        (["error", "error"], [], "end_turn"),
    ],
)
async def test_nothing_is_changed_without_the_users_yes(project, choices, made, stop):
    with FakeServer([edit("a", "", "1"), edit("b", "", "2"), DONE]) as server:
        async with connected(Client(*choices), project, server.url) as client:
            assert await client.send("Go.") == stop
    assert sorted(path.name for path in project.iterdir()) == made
    assert len(client.questions) == len(choices)
    assert [call["status"] for call in client.calls()].count("completed") == len(made)


async def test_the_mode_can_be_changed_between_jobs(project):
    with FakeServer(
        [edit("a", "", "1"), DONE, edit("b", "", "2"), says("I cannot."), says("I changed nothing.")]
    ) as server:
        async with connected(Client(), project, server.url) as client:
            for mode in ("yes", "read_only"):
                await client.agent.set_session_mode(session_id=client.session, mode_id=mode)
                await client.send("Go.")
    assert [path.name for path in project.iterdir()] == ["a"]


@pytest.mark.parametrize("during", ["a request", "a command", "a question"])
async def test_cancel_stops_the_job_and_the_conversation_goes_on(project, during):
    word = uuid4().hex
    first = (
        Turn(wait=threading.Event())
        if during == "a request"
        else bash(f"touch x; echo begun; sleep 60; : {word}")
    )
    client = Client("wait" if during == "a question" else "allow_once")
    reached = {
        "a request": lambda: server.requests,
        "a command": lambda: any(
            "```\nbegun" in str(call.get("content")).replace("\\n", "\n") for call in client.calls()
        ),
        "a question": lambda: client.questions,
    }
    with FakeServer([first, says("Still here.")]) as server:
        async with connected(client, project, server.url):
            job = client.begin("Go.")
            await until(reached[during])
            await client.agent.cancel(session_id=client.session)
            assert await asyncio.wait_for(job, 20) == "cancelled"
            assert not running(word)
            assert {call["status"] for call in client.calls()} <= {"failed"}
            await client.agent.cancel(session_id=client.session)  # too late, and so without effect
            assert await client.send("Hello?") == "end_turn"
    assert client.text().endswith("Still here.\n\n> No file was changed\n\n")


@pytest.mark.parametrize("number", [None, signal.SIGTERM])
async def test_when_the_editor_goes_so_does_the_command(project, home, number):
    word, client = uuid4().hex, Client()
    with FakeServer([bash(f"touch begun; sleep 60; : {word}")]) as server:
        async with spawned(client, "--base-url", server.url, "--yes") as process:
            await client.start(project)
            job = client.begin("Go.")
            await until((project / "begun").exists)
            if number:
                process.send_signal(number)
            else:
                process.stdin.close()
            assert await process.wait() == (128 + number if number else 0)
            await asyncio.gather(job, return_exceptions=True)
    assert not running(word)
    assert read_trace(trace_of(client, home)).events[-1].status == "interrupted"


async def test_an_earlier_session_is_listed_shown_and_continued(project, tmp_path):
    with FakeServer([edit("a", "", "1"), says("Made a."), says("I made a.")]) as server:
        async with connected(Client(), project, server.url, "yes") as first:
            await first.send("Make a.")
        async with connected(Client(), project, server.url) as client:
            (listed,) = (await client.agent.list_sessions(cwd=str(project))).sessions
            assert (listed.session_id, listed.title) == (first.session, "Make a.")
            assert not (await client.agent.list_sessions(cwd=str(tmp_path))).sessions
            with pytest.raises(acp.RequestError, match="belongs to another folder"):
                await client.agent.load_session(cwd=str(tmp_path), session_id=first.session, mcp_servers=[])
            await client.agent.load_session(cwd=str(project), session_id=first.session, mcp_servers=[])
            assert client.text("user_message_chunk") == "Make a."
            assert client.text() == "Made a."
            assert client.calls()[0]["content"] == [
                {"type": "diff", "path": str(project / "a"), "new_text": "1"}
            ]
            client.session = first.session
            await client.send("What did you do?")
            assert "Made a." in text_of(server.requests[-1])
            await client.send("/undo")
    assert not (project / "a").exists()


async def test_commands_are_offered_and_never_reach_the_model(project):
    script = [*(bash(f"echo '{prose(40, seed)}' > f{seed}; cat f{seed}") for seed in range(4)), DONE]
    with FakeServer(script) as server:
        async with connected(Client(), project, server.url, "yes", {"compaction": {}}) as client:
            await until(lambda: client.of("available_commands_update"))
            for text in (
                "/undo",
                "Go.",
                "/diff",
                "/context",
                "/compact keep the plan",
                "/new x",
                "/Undo",
            ):
                assert await client.send(text) == "end_turn"
    contents = [message["content"] or "" for request in server.requests for message in request["messages"]]
    assert not [text for text in contents if text.startswith("/")]
    for words in (
        "Nothing has been asked",
        "```diff",
        "budget",
        "The commands here are",
        "Undo of",
    ):
        assert words in client.text()
    assert client.of("compaction_update")
    assert not list(project.iterdir())


async def test_an_undo_that_meets_the_users_own_work_asks_first(project):
    with FakeServer([edit("a", "", "1\n"), edit("b", "", "2\n"), DONE]) as server:
        async with connected(Client("reject_once", "allow_once"), project, server.url, "yes") as client:
            await client.send("Go.")
            (project / "a").write_text("mine\n")
            await client.send("/undo")
            assert (project / "b").exists()
            await client.send("/undo")
            assert not (project / "b").exists()
            await client.send("/redo")
    assert (project / "a").read_text() == "mine\n"
    assert (project / "b").read_text() == "2\n"


async def test_mentions_and_selections_reach_the_model(project):
    (project / "my notes.txt").write_text("The port is 81.\n")
    (project / "big.py").write_text(prose(60))
    link = schema.ResourceContentBlock(
        type="resource_link", name="n", uri=(project / "my notes.txt").as_uri()
    )
    selection, whole = (
        schema.EmbeddedResourceContentBlock(
            type="resource", resource={"uri": (project / "big.py").as_uri() + lines, "text": text}
        )
        for lines, text in (("#L3:4", "chosen lines"), ("", prose(60)))
    )
    with FakeServer([says("Seen.")]) as server:
        async with connected(Client(), project, server.url) as client:
            await client.send("Compare", link, "with", selection, " in ", whole, ".")
    asked = server.requests[0]["messages"][1]["content"]
    assert asked.startswith('Compare @"my notes.txt" with big.py (lines 3 to 4) in @big.py.\n\n')
    assert "chosen lines" in asked
    assert prose(60) not in asked
    assert "The port is 81." in text_of(server.requests[0])


async def test_own_commands_rewinding_and_switching(project, home):
    (project / ".claude/commands").mkdir(parents=True)
    (project / ".claude/commands/make.md").write_text("---\ndescription: Make a file\n---\nMake $ARGUMENTS.")
    picture = schema.ImageContentBlock(type="image", data="iVBORw0KGgo=", mime_type="image/png")
    models = {"/v1/models": {"data": [{"id": "Qwen3-8B"}, {"id": "Qwen3-4B"}]}}
    with FakeServer([edit("a", "", "1\n"), DONE, DONE], routes=models) as server:
        async with connected(Client(), project, server.url, "yes", model="Qwen3-8B") as client:
            await until(lambda: client.of("available_commands_update"))
            for text in ("/thinking off", "/make a", "/diff --stat", "/rewind", "/model", "/model Qwen3-4B"):
                assert await client.send(text) == "end_turn"
            await client.send("Look.", picture)
    offered = client.of("available_commands_update")[0].available_commands
    assert ("make", "Make a file") in [(command.name, command.description) for command in offered]
    first, _, last = server.requests
    assert first["messages"][1]["content"] == "Make a."
    assert [each["chat_template_kwargs"] for each in (first, last)] == [{"enable_thinking": False}] * 2
    assert last["model"] == "Qwen3-4B"
    assert [part["type"] for part in last["messages"][1]["content"]] == ["text", "image_url"]
    for words in ("a | +1 -0, added", "Rewound 1 request", "/make a", "/model Qwen3-4B"):
        assert words in client.text()
    assert not (project / "a").exists()
    assert cli("replay", trace_of(client, home)).exit_code == 0


async def test_a_key_in_an_edited_file_is_masked_in_its_diff(project):
    key = "sk-" + "a1B2c3D4" * 5
    (project / "a.py").write_text(f'KEY = "{key}"\nx = 1\n')
    with FakeServer([edit("a.py", "x = 1", "x = 2"), DONE]) as server:
        async with connected(Client("allow_once"), project, server.url) as client:
            await client.send("Go.")
    assert (project / "a.py").read_text() == f'KEY = "{key}"\nx = 2\n'
    assert key not in str([client.updates, client.questions])


async def test_the_turn_limit_and_a_servers_refusal_are_told_apart(project):
    refusal = Turn(status=401, body={"error": {"message": "Wrong key"}})
    with FakeServer([bash("true"), refusal, says("Back.")]) as server:
        async with connected(Client(), project, server.url, "yes", max_turns=1) as client:
            assert await client.send("Go.") == "max_turn_requests"
            with pytest.raises(acp.RequestError, match="Wrong key"):
                await client.send("Go on.")
            assert await client.send("Again.") == "end_turn"
    assert "The limit of 1 turn" in client.text()


async def test_bad_requests_name_their_cause(project):
    image = schema.ImageContentBlock(type="image", data="", mime_type="image/png")
    with FakeServer() as server:
        async with connected(Client(), project, server.url) as client:
            agent, here = client.agent, str(project)
            for request, cause in [
                (client.send(image), "not a PNG"),
                (client.send("  "), "is empty"),
                (agent.new_session(cwd="relative", mcp_servers=[]), "absolute path of a folder"),
                (agent.prompt(session_id="x", prompt=[]), "no session 'x'"),
                (agent.load_session(cwd=here, session_id="../x", mcp_servers=[]), "no conversation"),
                (agent.set_session_mode(session_id=client.session, mode_id="copy"), "no mode 'copy'"),
            ]:
                with pytest.raises(acp.RequestError, match=cause):
                    await request
            (project / ".miniagent.toml").write_text("budget = [")
            with pytest.raises(acp.RequestError, match=r"\.miniagent\.toml"):
                await agent.new_session(cwd=here, mcp_servers=[])
    assert not server.requests


async def test_sessions_take_turns_with_miniagents_own_server(project, monkeypatch):
    open_agent, loaded, counts, loading = editor_session.open_agent, [], [], threading.Event()

    @contextlib.contextmanager
    def with_own_server(settings, *arguments, **options):
        loaded.append(settings)
        counts.append(len(loaded))
        loading.wait()
        with open_agent(
            settings.model_copy(update={"base_url": server.url}), *arguments, **options
        ) as opened:
            opened.settings = settings
            yield opened
        loaded.pop()

    monkeypatch.setattr(editor_session, "open_agent", with_own_server)
    monkeypatch.setattr(editor_session, "recorded_settings", lambda *unused: loaded[0])
    with FakeServer([says("One."), says("Two."), says("Three.")]) as server:
        async with connected(Client(), project, None) as client:
            job = client.begin("Never sent.")
            await until(lambda: loaded)
            await client.agent.cancel(session_id=client.session)
            assert await job == "cancelled"
            loading.set()
            first, second = client.session, (await client.agent.new_session(cwd=str(project))).session_id
            for client.session in (first, second, first):
                await client.send("Go.")
    assert counts == [1, 1, 1]
    assert [message["content"] for message in server.requests[-1]["messages"][1:]] == ["Go.", "One.", "Go."]


def test_without_pipes_it_says_how_it_is_meant_to_be_started():
    done = subprocess.run([*MINIAGENT, "acp"], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 2
    assert "an editor starts this command" in done.stderr


def test_text_from_outside_stays_text_in_markdown():
    assert escaped("pkg/__init__.py, a_b *c* [d](e) <f>") == r"pkg/\_\_init\_\_.py, a_b \*c\* \[d\](e) \<f>"
    assert visible("ls\u202e\x1b[8m; rm") == r"ls\u202e\x1b[8m; rm"
