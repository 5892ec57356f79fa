"""Calls in a reply's text: which run, which are only spoken of, and which are asked for again."""

import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from miniagent.history.profile import Profile
from miniagent.model.repair import repair
from miniagent.toolbox.schema import SCHEMAS, TOOLS
from miniagent.wire import chat
from tests.support import call, says

JSON = '{"name": "bash", "arguments": {"command": "ls"}}'
LS = [("bash", {"command": "ls"})]
EDIT = '<edit_file path="a.py">\n<old>\n    x = 1\n</old>\n<new>\n    x = "2"\n</new>\n</edit_file>'
EDITED = [("edit_file", {"path": "a.py", "old_string": "    x = 1", "new_string": '    x = "2"'})]


def read(text, **options):
    message, broken = repair(says(text), SCHEMAS, 1, **options)
    return message, [(made.name, json.loads(made.arguments)) for made in message.calls], broken


@pytest.mark.parametrize(
    "text",
    [
        f"I would like to see the files first\n<tool_call>\n{JSON}\n</tool_call>",
        f"Let me look at what an example folder holds\n\n<tool_call>{JSON}</tool_call>",
        '[TOOL_CALLS]bash[ARGS]{"command": "ls"}',
        f"Looking.[TOOL_CALLS] [{JSON}]",
        '<|channel|>commentary to=functions.bash <|constrain|>json<|message|>{"command": "ls"}<|call|>',
        "<|channel|>analysis<|message|>List.<|end|><|start|>assistant to=functions.bash"
        '<|channel|>commentary json<|message|>{"command": "ls"}',
        '<|tool_call>call:bash{command:<|"|>ls<|"|>}<tool_call|>',
        '<function=bash>{"command": "ls"}</function>',
        "I will look.\n<bash>\nls\n</bash>",
        '<bash command="ls"/>',
    ],
)
def test_each_known_syntax_runs(text):
    message, calls, _ = read(text)
    assert calls == LS
    assert "<" not in message.content


def test_harmonys_final_channel_is_an_answer():
    text = "<|channel|>analysis<|message|>Easy.<|end|><|start|>assistant<|channel|>final<|message|>Four."
    message, calls, broken = read(text)
    assert (message.reasoning, message.content, calls, broken) == ("Easy.", "Four.", [], False)


@pytest.mark.parametrize(
    "text",
    [
        '<function_calls>\n<invoke name="bash">\n<parameter name="command">ls</parameter>',
        '<minimax:tool_call>\n<invoke name="bash">',
        "Next:\n<｜tool▁calls▁begin｜>bash",
        '<action>{"name": "bash", "command": "ls"}</action> and so on',
        'I will list them.\nbash(command="ls")',
        f"I will list them.\n{JSON}",
        '[TOOL_CALLS]bash[ARGS]{"command": "l',
        "<bash>rm -r build/old",
        '<edit_file path="a.py">\n<old>\nx\n</old>\n<new>\ny',
        '<edit_file path="a.py">\n<old>x</old>\n<new>y</new>\n<old>z</old>\n</edit_file>',
    ],
)
def test_what_looks_like_a_call_is_never_an_answer(text):
    _, calls, broken = read(text)
    assert (calls, broken) == ([], True)


@pytest.mark.parametrize(
    "text",
    [
        "Use `<bash>ls</bash>` for that.",
        "The page now has a <toolbar> in it.",
        "Run bash (version 5) for this.",
    ],
)
def test_a_mention_is_an_answer(text):
    message, calls, broken = read(text)
    assert (message.content, calls, broken) == (text, [], False)


@pytest.mark.parametrize(
    "invented",
    [
        "\n<tool_response>\na.py\n</tool_response>\n<bash>rm a.py</bash>",
        "\nIt shows a.py.\n<bash>rm a.py</bash>",
    ],
)
def test_what_follows_a_call_is_dropped(invented):
    message, calls, _ = read(f"Looking.\n<bash>ls</bash>{invented}")
    assert (message.content, calls) == ("Looking.", LS)


def test_calls_after_an_edit_run_since_they_need_no_result():
    assert read(f"{EDIT}\nNow a check.\n<bash>ls</bash>")[1] == EDITED + LS


def test_a_fence_quotes_only_for_a_model_with_native_calls():
    text = f"Here is the fix:\n```xml\n{EDIT}\n```"
    assert read(text)[1] == []
    message, calls, _ = read(text, fences_quote=False)
    assert (message.content, calls) == ("Here is the fix:", EDITED)


code = st.lists(
    st.sampled_from(["x", " ", "    ", "\n", '"', "\\n", "<", ">", "&", "é", "<div>", "{}"]), min_size=1
).map("".join)


@given(code, code)
def test_a_plain_edit_reads_back_as_it_was_written(old, new):
    assume(old.strip())
    made = call("edit_file", path="my file.py", old_string=old, new_string=new)
    (written,) = chat.prompt([says("", made)], TOOLS, Profile(calls="plain"))["messages"]
    assert read(written["content"], fences_quote=False)[1] == [("edit_file", json.loads(made.arguments))]
