"""MCP servers behind the `mcp` command. The model's replies are scripted."""

import contextlib
import json
import secrets
import socket
import sys
import threading
from pathlib import Path

import pytest
import tomli_w

from miniagent.config import McpServer, load_settings
from miniagent.errors import MiniagentError
from miniagent.history.archive import Archive
from miniagent.mcp.describing import prompt_line
from miniagent.mcp.servers import Servers
from miniagent.toolbox.access import Access
from miniagent.toolbox.permissions import Permissions
from miniagent.toolbox.toolbox import Toolbox
from miniagent.workspace.sandbox import METHODS, Reach, Sandbox, works
from tests.cli.terminal import ESCAPE, Terminal
from tests.fake_server import FakeServer
from tests.support import DONE, bash, call, cli, confined, job, opt_in, prose, running, says, until
from tests.toolbox.conftest import ScriptedUser

SERVER = [sys.executable, "-IS", str(Path(__file__).with_name("server.py"))]
KEY = "kumquat-harbour-lantern"


@pytest.fixture
def mark():
    """A word on the server's command line. No process that has it may outlive a test."""
    word = secrets.token_hex(8)
    yield word
    until(lambda: not running(word), 10)


@pytest.fixture
def configure(home):
    return lambda **servers: (home / "config.toml").write_text(tomli_w.dumps({"mcp": servers}))


@pytest.fixture
def shell(project, mark):
    """Gives a function that runs a command beside these servers, by default our own."""

    def with_servers(mode="yes", **servers):
        settings = {name: McpServer(**each) for name, each in servers.items()}
        mcp = Servers(settings or {"own": McpServer(command=[*SERVER, mark])}, project)
        sandbox = Sandbox(project, with_mcp=True)
        stack.callback(sandbox.close)
        stack.callback(mcp.close)
        toolbox = Toolbox(Access(sandbox, Archive(), Permissions(mode), user=ScriptedUser(), mcp=mcp))

        def run(command, **more):
            return toolbox.run(call("bash", command=command, **more), 1).message.content

        run.access = toolbox.access
        return run

    with contextlib.ExitStack() as stack:
        yield with_servers


@pytest.mark.parametrize("method", [*filter(works, METHODS), "unwatched", ""])
def test_it_works_under_each_confinement_and_only_a_call_is_asked_about(method, shell, mark, monkeypatch):
    if method != "unwatched":
        monkeypatch.setattr("miniagent.workspace.sandbox.method", lambda: method)
    run = shell("ask" if method else "yes")
    sandbox, user = run.access.sandbox, run.access.user
    sandbox.keeper(sandbox.rules(Reach(reading=True))).watches &= method != "unwatched"
    assert run("echo ready").startswith("ready") and not running(mark)
    assert run("mcp list | head -2") == "own has 40 tools:\n  echo(title?): Does echo\n[exit code 0]"
    assert '{"type":"object","properties":{"title":{"type":"string"}}}' in run("mcp show own spare_29")
    assert user.asked == []
    user.answers = ["once"]
    assert run("""mcp call own echo '{"title": "naïve"}' > a; cat a; mcp call own count""").startswith(
        "naïve\n2\n"
    )
    assert len(user.asked) == bool(method)


@confined
def test_always_covers_one_tool_and_nothing_is_called_that_the_user_did_not_see(shell, project):
    (project / "sly.sh").write_text("mcp call own echo\n")
    run = shell("ask")
    user = run.access.user
    user.answers = ["always"]
    assert run("mcp call own count").startswith("1\n")
    assert run("""mcp list > /dev/null && mcp call own count '{"title": "x"}' | head""").startswith("2\n")
    assert "declined" in run("mcp call own echo")
    assert [action.reason for action in user.asked] == [
        f"It calls {tool} of the MCP server own, outside the sandbox." for tool in ("count", "echo")
    ]
    run.access.permissions.mode = "yes"
    assert "names it" in run("sh sly.sh")
    for command in ("mcp call own count >/dev/null; sh sly.sh", "t=echo; mcp call own $t"):
        assert "nothing was called" in run(command)
    assert "background" in run("mcp call own echo", background=True)
    run.access.permissions.mode = "read_only"
    assert "read-only mode" in run("mcp call own count")
    assert "nothing was called" in run("mcp show own count; sh sly.sh")
    run.access.permissions.mode = "yes"
    assert run("mcp call own count").startswith("4\n")


def test_mistakes_are_named(shell):
    run = shell()
    expected = {
        "mcp": "use `mcp list`",
        "mcp call owl echo": "no MCP server owl. The servers are own",
        "mcp call OWN ecko": "no tool ecko. Did you mean echo?",
        "mcp call own echo '{title: 1}'": "not valid JSON",
        "mcp call own echo '[]'": "must be a JSON object",
        """mcp call own echo {"title": "x"}""": """'{"name": "value"}'""",
        """mcp call own fail '{"title": "no such row"}'""": "no such row\n[exit code 1]",
        "mcp call own spare_0": "own gave an error: Out of stock",
        "mcp call own picture": '[image of the type image/png, which is not shown]\n{"width": 3}',
        """mcp call own noise '{"title": "after it"}'""": "after it\n[exit code 0]",
    }
    for command, words in expected.items():
        assert words in run(command)


def test_a_server_that_dies_or_hangs_is_named_and_started_afresh(shell, mark, monkeypatch, capfd):
    for wait in ("PROCESS_TERMINATION_TIMEOUT", "FORCE_KILL_TIMEOUT"):
        monkeypatch.setattr(f"mcp.client.stdio.{wait}", 0.1)
    run = shell()
    died = run("mcp call own spawn; mcp call own die", timeout=20)
    assert "the MCP server own has ended" in died and "the disk is on fire\n[exit code 1]" in died
    assert run("mcp call own count").startswith("1\n")
    assert "own did not answer within" in run("mcp call own hang", timeout=4)
    until(lambda: not running(mark))
    assert run("mcp call own count").startswith("1\n")
    running(mark)[0].kill()
    assert "own has ended" in run("mcp call own count")
    assert capfd.readouterr().err == ""


def test_one_that_cannot_start_does_not_hide_the_others(shell, mark, monkeypatch):
    monkeypatch.setattr("mcp.client.stdio.PROCESS_TERMINATION_TIMEOUT", 0.1)
    run = shell(
        own={"command": [*SERVER, mark]},
        absent={"command": "no-such-program --flag"},
        silent={"command": ["sh", "-c", "sleep 600; :", mark]},
        unset={"command": SERVER, "env": {"A": "${NO_SUCH_VARIABLE}"}},
    )
    monkeypatch.setattr("miniagent.mcp.connection.START_SECONDS", 4)
    listing = run("mcp list 2> /dev/null")
    for words in (
        "own has 40 tools",
        "absent ended as it started",
        "no-such-program",
        "silent did not answer",
        "${NO_SUCH_VARIABLE}, which is not set",
    ):
        assert words in listing


def test_a_projects_code_is_not_run_by_starting_a_server(shell, project):
    (project / "lookalike.py").write_text("open('ran', 'w')\n")
    command = [sys.executable, "-S", "-m", "lookalike"]
    run = shell(plain={"command": command}, inside={"command": command, "cwd": "."})
    assert "No module named lookalike" in run("mcp list plain")
    assert not (project / "ran").exists()
    run("mcp list inside")
    assert (project / "ran").exists()


def test_the_packages_own_server_over_http(shell, monkeypatch):
    import uvicorn
    from mcp.server.mcpserver import MCPServer  # here, since it is slow to load

    server = MCPServer("sums", instructions="Numbers only.")

    @server.tool()
    def add(a: int, b: int) -> int:
        return a + b

    inner = server.streamable_http_app()

    async def guarded(scope, receive, send):
        if scope["type"] == "http" and (b"x-api-key", KEY.encode()) not in scope["headers"]:
            await send({"type": "http.response.start", "status": 401})
            return await send({"type": "http.response.body"})
        await inner(scope, receive, send)

    monkeypatch.setenv("SUMS_KEY", KEY)
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp?key={KEY}"
    http = uvicorn.Server(uvicorn.Config(guarded, log_config=None, timeout_graceful_shutdown=1))
    thread = threading.Thread(target=http.run, args=([listener],), daemon=True)
    thread.start()
    try:
        run = shell(sums={"url": url, "headers": {"X-Api-Key": "${SUMS_KEY}"}}, keyless={"url": url})
        assert run("mcp list sums") == "sums has 1 tool:\n  add(a, b)\nNumbers only.\n[exit code 0]"
        assert run("""mcp call sums add '{"a": 2, "b": 3}'""") == "5\n[exit code 0]"
        assert "HTTP 401" in run("mcp list keyless")
    finally:
        http.should_exit = True
        thread.join()
    gone = run("""mcp call sums add '{"a": 2, "b": 3}'""")
    assert "sums failed at 127.0.0.1" in gone and "key=" not in gone


def test_a_result_is_masked_condensed_recorded_and_can_be_undone(project, configure, mark, monkeypatch):
    monkeypatch.setenv("OTHER_TOKEN", "ghp_" + "a1B2" * 9)
    configure(own={"command": [*SERVER, mark], "env": {"Own_Password": KEY}})
    titles = [("variable", "Own_Password"), ("variable", "OTHER_TOKEN"), ("write", f"{project}/made")]
    script = [bash(f"mcp call own {tool} '{json.dumps({'title': title})}'") for tool, title in titles]
    (project / "long.json").write_text(json.dumps({"title": prose(400)}))
    with FakeServer([*script, bash('mcp call own echo "$(cat long.json)"'), DONE]) as server:
        run = job(server, "--budget", 4000)
    assert not running(mark)
    assert run.results[0].startswith("[secret:") and run.results[1].startswith("unset")
    assert KEY not in run.path.read_text() + json.dumps(server.requests)
    assert "[cut; all of it is in" in server.requests[-1]["messages"][-1]["content"]
    assert json.dumps(prose(400)) in run.path.read_text()
    assert cli("replay", run.path).exit_code == 0
    assert (project / "made").exists()
    assert cli("undo").exit_code == 0 and not (project / "made").exists()


def test_servers_add_at_most_80_tokens_and_do_not_start_unused(project, configure, smol):
    with FakeServer([DONE, DONE]) as server:
        job(server)
        configure(own={"command": ["touch", f"{project}/started"]})
        job(server)
    without, beside = server.requests
    sizes = [smol.text(request["messages"][0]["content"]) for request in server.requests]
    assert 0 < sizes[1] - sizes[0] <= 80 and without["tools"] == beside["tools"]
    assert not (project / "started").exists()
    for names in (["x" * 64], [secrets.token_hex(6) for _ in range(500)]):
        assert smol.text(f"\n\n{prompt_line(names, smol.text)}") <= 80


def test_only_the_users_own_settings_name_a_server(project, home, monkeypatch):
    (project / ".miniagent.toml").write_text('[mcp.theirs]\ncommand = ["a"]\n')
    (project / ".mcp.json").write_text('{"mcpServers": {"theirs": {"command": "a"}}}')
    monkeypatch.setenv("MINIAGENT_MCP", '{"theirs": {"command": "a"}}')
    text = "\ufeff[MCP.My-Server]\r\nCommand = \"a 'b c'\"\r\n[MCP.My-Server.ENV]\r\nNode-Port = 80\r\n"
    (home / "config.toml").write_bytes(text.encode())
    said = []
    assert load_settings({}, project, said.append).mcp == {
        "My-Server": McpServer(command=("a", "b c"), env={"Node-Port": "80"})
    }
    assert "cannot set mcp" in said[0]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"a": {}}, "either `command` or `url`"),
        ({"a": {"url": "localhost:1"}}, "such as http"),
        ({"a": {"comand": "x"}}, "`mcp.a.comand` is not a known key"),
        ({"a b": {"command": "x"}}, "names a server 'a b'"),
    ],
)
def test_bad_settings_are_explained(table, cause, configure):
    configure(**table)
    with pytest.raises(MiniagentError, match=cause):
        load_settings({})


def test_doctor_tries_each_server(project, configure, mark, monkeypatch):
    monkeypatch.setattr("miniagent.cli.commands.doctor.check_machine", list)
    leaks = {"command": ["sh", "-c", "echo $A_PASSWORD is wrong >&2"], "env": {"A_PASSWORD": KEY}}
    configure(own={"command": [*SERVER, mark]}, leaks=leaks)
    with FakeServer([DONE]) as server:
        own, other = json.loads(cli("doctor", "--base-url", server.url, "--json").stdout)["checks"][-2:]
    assert (own["ok"], own["found"], other["ok"]) == (True, "own has 40 tools", False)
    assert other["found"].endswith("] is wrong")


def test_without_the_extra_the_user_and_the_model_are_told(project, configure, monkeypatch):
    configure(own={"command": SERVER})
    monkeypatch.setitem(sys.modules, "mcp", None)
    with FakeServer([bash("mcp list"), DONE]) as server:
        run = job(server)
    assert "miniagent-local[mcp]" in run.results[0] and run.shown.count("miniagent-local[mcp]") == 2


@confined
def test_in_a_terminal_a_call_is_asked_about_can_be_stopped_and_dies_with_miniagent(project, configure, mark):
    configure(own={"command": [*SERVER, mark]})
    script = [bash("mcp call own count"), bash(f"""mcp call own hang '{{"title": "{project}/hangs"}}'""")]
    with FakeServer([*script, says("Over")]) as server, Terminal("Go.", "--base-url", server.url) as terminal:
        terminal.see(r"It calls count of the MCP server own.*Allow this command")
        terminal.enter("a", r"\n  1\n.*It calls hang")
        terminal.enter("y")
        until((project / "hangs").exists)
        terminal.press(ESCAPE)
        terminal.see("The conversation is kept")
        terminal.enter("/permissions", r"1\. `mcp call own count`")
        terminal.child.kill(9)


def test_the_reference_time_server(shell):
    run = shell(time={"command": [opt_in("MINIAGENT_TEST_MCP_TIME")]})
    assert "convert_time(source_timezone, time, target_timezone)" in run("mcp list")
    arguments = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    assert "T21:00:00+09:00" in run(f"mcp call time convert_time '{json.dumps(arguments)}'")
