"""What a local server is given to read ahead, and when it is not. The replies are scripted."""

import threading

import pytest

from miniagent.agent.conversation import open_agent
from miniagent.agent.frontend import Silent
from miniagent.agent.launch import Place
from miniagent.config import Settings
from miniagent.history.events import Compaction, Request
from miniagent.trace.store import read_trace
from tests.fake_server import FakeServer, Turn
from tests.support import DONE, cli, prose, read, says, until

MLX = {"/v1/models": {"data": []}, "/health": {"status": "ok"}}
LLAMA = {"/props": {"default_generation_settings": {"n_ctx": 16000}}}


def talk(server, project, resume=None, **chosen):
    settings = Settings(**{"base_url": server.url, "profile": "qwen3.5"} | chosen)
    return open_agent(settings, Place(project, mode="read_only"), Silent(), resume=resume)


def test_the_system_prompt_is_read_while_the_user_types_and_is_no_turn(project):
    (project / ".env").write_text("API_TOKEN=k7Hq2Zp9Lm4Xw8Rt\n")
    (project / "AGENTS.md").write_text("Log in with k7Hq2Zp9Lm4Xw8Rt.")
    mcp = {"notes": {"command": ["true"]}}
    with FakeServer([DONE], routes=MLX) as server, talk(server, project, mcp=mcp) as conversation:
        (warm_up,) = until(lambda: server.warm_ups)
        conversation.send("Hello.")
    (real,) = server.requests
    assert warm_up["messages"][0] == real["messages"][0] and "k7Hq2" not in str(warm_up)
    assert all(warm_up[key] == real[key] for key in ("tools", "chat_template_kwargs", "model"))
    assert sum(isinstance(event, Request) for event in read_trace(conversation.path).events) == 1


def test_a_task_is_read_ahead_only_once_its_files_are_there(tmp_path):
    (tmp_path / "task/workspace").mkdir(parents=True)
    (tmp_path / "task/task.toml").write_text('prompt = "Go."\nsetup = "touch made.py"\ncheck = "sleep 0.5"\n')
    with FakeServer([DONE, DONE], routes=MLX) as server:
        cli("run", tmp_path / "task", "--base-url", server.url)
    (warm_up,) = server.warm_ups
    assert "made.py" in warm_up["messages"][0]["content"]
    assert warm_up["messages"][0] == server.requests[0]["messages"][0]


def test_a_real_request_ends_a_warm_up_and_does_not_wait_for_it(project):
    with FakeServer([DONE], routes=MLX) as server:
        server.warm_up = Turn(wait=threading.Event())
        with talk(server, project) as conversation:
            until(lambda: server.warm_ups)
            assert conversation.send("Hello.").status == "done"
            assert server.hung_up.wait(10)


@pytest.mark.parametrize(
    ("routes", "chosen", "is_local"), [({}, {}, True), (MLX, {"seed": 1}, True), (MLX, {}, False)]
)
def test_an_unknown_or_distant_server_and_a_seeded_run_get_none(
    project, monkeypatch, routes, chosen, is_local
):
    monkeypatch.setattr("miniagent.agent.warm_up.is_loopback", lambda url: is_local)
    with FakeServer([DONE], routes=routes) as server, talk(server, project, **chosen) as conversation:
        conversation.send("Hello.")
    assert not server.warm_ups


@pytest.mark.parametrize(("profile", "routes"), [("qwen3.5", MLX), ("qwen3", LLAMA)])
def test_a_resumed_history_is_read_as_far_as_the_cache_can_use_it(project, profile, routes):
    with FakeServer([read("absent"), DONE, DONE], routes=routes) as server:
        with talk(server, project, profile=profile) as conversation:
            until(lambda: server.warm_ups)
            conversation.send("Hello.")
        with talk(server, project, conversation.path, profile=profile) as resumed:
            resumed.warm_up()
            resumed.warm_up()
            until(lambda: server.warm_ups[1:])
            resumed.send("Again.")
            resumed.warm_up()
    _, warm_up = server.warm_ups
    if profile == "qwen3":
        assert warm_up["messages"][:-1] == server.requests[2]["messages"][:-1]
    else:
        assert warm_up["messages"] == server.requests[1]["messages"]


@pytest.mark.parametrize("strategy", ["ledger", "layered-plain"])
def test_a_rebuild_that_is_due_is_read_between_jobs_unless_it_needs_the_model(project, strategy):
    for number in range(3):
        (project / f"{number}.txt").write_text(prose(30, number))
    script = [*(read(f"{number}.txt") for number in range(3)), says(prose(120)), DONE]
    with (
        FakeServer(script, routes=MLX) as server,
        talk(server, project, budget=3000, strategy=strategy, thinking="off") as conversation,
    ):
        until(lambda: server.warm_ups)
        conversation.send("Read them.")
        conversation.warm_up()
        events = read_trace(conversation.path).events
        assert isinstance(events[-1], Compaction) == (strategy == "ledger")
        if strategy == "ledger":
            kept = len(conversation.agent.session.context.messages) - 1
            until(lambda: len(server.warm_ups[-1]["messages"]) == kept)
        conversation.send("Thanks.")
    assert cli("replay", conversation.path).exit_code == 0


@pytest.mark.parametrize("routes", [MLX, LLAMA])
def test_a_rewound_history_is_not_read_again_from_its_start_nor_with_a_refused_image(project, routes):
    (project / "a.png").write_bytes(b"\x89PNG")
    refusals = [Turn(status=400, body={"error": "image input is not supported"})] * (routes is LLAMA)
    with (
        FakeServer([*refusals, read("absent"), DONE, DONE], routes=routes) as server,
        talk(server, project, profile="qwen3") as conversation,
    ):
        until(lambda: server.warm_ups)
        conversation.send("See @a.png")
        conversation.send("Again.")
        conversation.rewind()
        conversation.warm_up()
        warm_up = until(lambda: server.warm_ups[1:])[0]
    assert warm_up["messages"][:-1] == server.requests[-1]["messages"][:-1]
