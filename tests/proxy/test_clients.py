"""Real clients against a scripted server that refuses over 8,192 tokens."""

import contextlib
import json
import subprocess

import openai
import pytest

from miniagent.task.check import accept
from miniagent.task.prepare import prepare
from miniagent.task.spec import load_task
from miniagent.trace.catalog import known
from tests import clients
from tests.fake_server import FakeServer
from tests.support import DONE, bash, cli, opt_in, proxy

TASK, TESTS = load_task("tasks/parse_date_verbose"), "python3 -m unittest -v 2>&1"
TOOL = {"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}


def sed(change):
    """A fix that is made only if the failure and the line that it changes both reached the model."""

    def reply(body):
        seen = "AssertionError" in str(body["messages"][-1]) and change.split("/")[1] in str(body["messages"])
        return bash(f"sed -i.old '{change}' dateparse.py" if seen else "echo blind")

    return reply


@contextlib.contextmanager
def small_server(smol, last=DONE):
    fixes = [
        sed("s/month, day, year = map/day, month, year = map/"),
        sed("s/month = MONTHS.index/month = 1 + MONTHS.index/"),
    ]
    script = [bash("cat dateparse.py"), bash(TESTS), fixes[0], bash(TESTS), fixes[1], bash(TESTS), last]
    with FakeServer(
        script, count=lambda body: smol.text(json.dumps([body["messages"], body.get("tools")]))
    ) as server:
        answer = server.answer
        # Only the prompt counts against the window here, so a client's reply limit is no cause of failure.
        server.window, server.answer = 8192, lambda body: answer(body | {"max_tokens": None})
        yield server


def with_openai(url, work, home):
    client, messages = openai.OpenAI(base_url=url, api_key="none"), [{"role": "user", "content": TASK.prompt}]
    with contextlib.suppress(openai.BadRequestError):
        while (
            reply := client.chat.completions.create(model="m", messages=messages, tools=[TOOL])
            .choices[0]
            .message
        ).tool_calls:
            (made,) = reply.tool_calls
            done = subprocess.run(
                json.loads(made.function.arguments)["command"], shell=True, cwd=work, capture_output=True
            )
            messages += [reply, {"role": "tool", "tool_call_id": made.id, "content": done.stdout.decode()}]


@pytest.mark.parametrize("name", ["openai", "mini-swe-agent", "pi"])
@pytest.mark.parametrize("through", [False, True], ids=["direct", "proxy"])
def test_a_client_overflows_alone_and_finishes_through_the_proxy(smol, project, home, name, through):
    peers = name != "openai" and opt_in("MINIAGENT_TEST_PEERS")
    prepare(TASK, project)
    last = bash("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT") if name == "mini-swe-agent" else DONE
    with small_server(smol, last) as server, contextlib.ExitStack() as stack:
        url = stack.enter_context(proxy(server.url, "--budget", 7000)).url if through else server.url
        if peers:
            command, env = clients.command(name, peers, home, url, TASK.prompt), clients.environment(home)
            subprocess.run(command, env=env, stdin=subprocess.DEVNULL, timeout=300)
        else:
            with_openai(url, project, home)
    assert (bool(server.refused), bool(server.script)) == (not through, not through)
    if through:
        ((trace, _),) = known()
        assert accept(TASK, project).passed
        assert cli("replay", trace).exit_code == 0
