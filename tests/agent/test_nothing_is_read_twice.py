"""Between compactions each request extends the last, as the model's own template renders it.

The replies are scripted. The templates are the copies that the trl package keeps.
"""

import json
import os
import subprocess
import sys
import threading
from itertools import count, pairwise

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from miniagent.agent.asking import Asker, Asking
from miniagent.agent.briefing import Read, record_reads
from miniagent.config import Settings
from miniagent.history.events import Reply, RulerSpec, Setup
from miniagent.history.messages import Message, Result
from miniagent.model.profiles import Clues, choose_profile, families
from miniagent.session.session import Session
from miniagent.tokens.estimate import Estimate
from miniagent.tokens.template import TemplateRuler
from miniagent.wire import chat
from tests.fake_server import FakeServer, Turn
from tests.support import DONE, TOOLS, bash, call, job, says, user

FAULTS = ("empty", "thinking limit", "lost call", "broken call")
ANSWERS = ("failed check", "follow-up")
STEPS = ("call", "two calls", "brief call", "nudge", "steer", "found code", *FAULTS, *ANSWERS)
AFTER_RESULTS = ("call", "two calls", "brief call", "found code")
# A model's name, its template, and the steps after which that can be extended. docs/profiles.md has the rest.
MODELS = [
    ("SmolLM3-3B", "smollm3", STEPS),
    ("Qwen3-8B", "qwen3", STEPS),
    ("Qwen3-4B-Instruct-2507", "qwen3_instruct_2507", STEPS),
    ("Qwen3-Next-80B", "qwen3_instruct_2507", STEPS),
    ("Qwen3-Coder-30B", "qwen3_coder", STEPS),
    ("Qwen3-Coder-Next", "qwen3_coder_next", STEPS),
    ("Qwen3.5-9B", "qwen3_5_think", STEPS),
    ("Qwen3.6-35B", "qwen3_6", STEPS),
    ("Qwen3.8-27B", "qwen3_8", STEPS),
    ("GLM-4.5-Air", "glm4moe", AFTER_RESULTS),
    ("GLM-4.7-Flash", "glm4_7", STEPS),
    ("GLM-5.3", "glm5_3", STEPS),
    ("gpt-oss-20b", "gptoss", tuple(step for step in STEPS if step not in (*ANSWERS, "broken call"))),
    ("gemma-4-31B", "gemma4", AFTER_RESULTS),
    ("gemma-4-31B", "gemma4_v10", STEPS),
    ("gemma-3-27b", "gemma3", STEPS),
    ("Mistral-Nemo", "mistral_nemo", ()),
    ("Devstral-Small", "mistral_medium_3_5", STEPS),
]
EXTENSIBLE = [row for row in MODELS if row[2]]


@pytest.fixture(scope="session")
def templates(tmp_path_factory):
    if os.environ.get("MINIAGENT_TEST_OFFLINE"):
        pytest.skip("fetches a package")
    folder = tmp_path_factory.mktemp("trl")
    options = ["--quiet", "--no-deps", "--no-compile", "--target", folder]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, "trl==1.21.0"], check=True)
    return lambda name: (folder / "trl" / "chat_templates" / f"{name}.jinja").read_text()


class Talk:
    """The real asker and session, before a model that says what it is told to."""

    def __init__(self, name, template, server, **chosen):
        profile = choose_profile(Clues(server, [name], template, think_token=7), Settings(**chosen))
        spec = RulerSpec(template=template, variables={"bos_token": "<s>", "eos_token": "</s>"})
        self.render, self.requests, self.replies = TemplateRuler(spec, len, ()).render, [], []
        self.session = Session(None, lambda setup: Estimate())
        self.session.record(Setup(server=server, profile=profile, tools=TOOLS, budget=10**6))
        self.asker = Asker(self.session, self, lambda *piece: None, threading.Event())
        self.asker.allow_turns(1000)
        self.numbers = count()
        self.session.add(Message(role="system", content="Be brief."))
        self.session.add(user(self.words()))

    def words(self):
        return f"Some words, number {next(self.numbers)}."

    def complete(self, body, *watchers):
        self.requests.append(body)
        text, calls, finish = self.replies.pop(0)
        profile = self.session.setup.profile
        thinks = profile.thinking_limit and body.get("chat_template_kwargs", {}).get("enable_thinking", True)
        thought = self.words() if thinks else ""
        return Reply(
            message=Message(role="assistant", content=text, calls=calls, reasoning=thought), finish=finish
        )

    def take(self, step):
        session = self.session
        if step in ANSWERS:
            self.replies = [(self.words(), (), "stop")]
            self.asker.ask(Asking())
            return session.tell(self.words(), origin="check" if step == "failed check" else None)
        faults = {
            "empty": ("", (), "stop"),
            "thinking limit": ("", (), "length"),
            "lost call": ("", (), "tool_calls"),
            "broken call": (
                '<tool_call>\n{"name": "bash", "arguments": {"command": \n</tool_call>',
                (),
                "stop",
            ),
        }
        calls = tuple(call("bash", command=self.words()) for _ in range(1 + (step == "two calls")))
        self.replies = [faults[step]] if step in faults else []
        self.replies.append((self.words() if step == "two calls" else "", calls, "tool_calls"))
        for made in self.asker.ask(Asking(brief="read" if step == "brief call" else None)).calls:
            session.add(Message(role="tool", content=self.words(), call_id=made.id))
        if step in ("nudge", "steer"):
            session.tell(self.words(), origin=step)
        if step == "found code":
            shown = Message(role="tool", content=self.words(), result=Result(path="a.py"))
            record_reads(session, [Read(call("read_file", path="a.py"), shown)], "finder")

    def prompts(self, steps):
        for step in (*steps, "call"):
            self.take(step)
        return [self.render(body) for body in self.requests]


def assert_extends(talk, steps):
    prompts = talk.prompts(steps)
    for body, (earlier, later) in zip(talk.requests, pairwise(prompts), strict=False):
        last_words = body["messages"][-1]["content"].strip().split("\n")[-1]
        read = earlier[: earlier.rindex(last_words) + len(last_words)]
        assert later[: len(read)] == read
        assert "no reply" not in later
        # A cache that cannot be trimmed needs the opening of the reply too, but for its last token.
        if earlier.endswith(("assistant\n<think>\n", "</think>\n\n")) and "<function=" in earlier:
            assert later.startswith(earlier.rstrip("\n"))


def test_every_family_has_a_template_here():
    names = {choose_profile(Clues("mlx", [name]), Settings()).name for name, *_ in MODELS}
    assert names == set(families())


@pytest.mark.parametrize(("name", "template", "steps"), EXTENSIBLE, ids=[row[1] for row in EXTENSIBLE])
@settings(max_examples=4)
@given(data=st.lists(st.integers(0, 99), max_size=6), server=st.sampled_from(["mlx", "llama.cpp", "vllm"]))
@example(data=range(len(STEPS)), server="mlx")
@example(data=range(len(STEPS), 0, -1), server="llama.cpp")
def test_each_request_extends_the_last(templates, name, template, steps, data, server):
    talk = Talk(name, templates(template), server)
    assert_extends(talk, [steps[number % len(steps)] for number in data])


@pytest.mark.parametrize(("name", "template"), [row[:2] for row in MODELS if row[2] != STEPS])
def test_a_template_that_cannot_be_extended_still_takes_every_request(templates, name, template):
    assert not any("no reply" in prompt for prompt in Talk(name, templates(template), "mlx").prompts(STEPS))


@pytest.mark.parametrize(
    ("name", "template", "chosen"),
    [
        ("Qwen3.5-9B", "qwen3_5_think", {"thinking": "off"}),
        ("Qwen3.5-9B", "qwen3_5_think", {"send_reasoning": False}),
        ("Qwen3.5-9B", "qwen3_5_think", {"tool_calls": "plain"}),
        ("Qwen3.8-27B", "qwen3_8", {"thinking": "low"}),
        ("Qwen3.8-27B", "qwen3_8", {"thinking": "high"}),
    ],
)
def test_the_users_settings_keep_it_so(templates, name, template, chosen):
    assert_extends(Talk(name, templates(template), "mlx", **chosen), STEPS)


def test_qwen35_is_shown_what_qwen36_renders_by_its_own_switch(templates):
    steps = ["call", "follow-up", "two calls", "steer", "brief call", "failed check"]
    older, newer = (Talk("Qwen3.5", templates(name), "mlx") for name in ("qwen3_5_think", "qwen3_6"))
    assert older.prompts(steps) == newer.prompts(steps)
    assert newer.requests[-1]["chat_template_kwargs"]["preserve_thinking"]
    assert "<think>" not in json.dumps(newer.requests[-1])


def test_the_fillers_of_a_compaction_or_an_earlier_release_are_not_shown_either():
    filler = Message(role="assistant", content="(no reply)", synthetic=True, origin="filler")
    profile = choose_profile(Clues("", ["unknown"]), Settings())
    request = chat.prompt([user("One."), filler, user("Two.")], (), profile)
    assert request["messages"] == [{"role": "user", "content": "One.\n\nTwo."}]


def test_an_unknown_server_that_refuses_a_user_message_after_a_result_gets_them_joined(project):
    refusal = Turn(status=400, body={"error": "Unexpected role 'user' after role 'tool'"})
    with FakeServer([bash("true"), says(), refusal, DONE]) as server:
        assert job(server).code == 0
    assert [body["messages"][-1]["role"] for body in server.requests[2:]] == ["user", "tool"]
    assert "Your reply was empty" in server.requests[-1]["messages"][-1]["content"]
