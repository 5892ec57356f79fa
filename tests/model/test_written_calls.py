"""Calls in a reply's text: which run, which are only spoken of, and which are asked for again."""

import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from miniagent.history.profile import Profile
from miniagent.model.repair import repair
from miniagent.wire import chat
from tests.support import SCHEMAS, TOOLS, call, normalise, says

JSON = '{"name": "bash", "arguments": {"command": "ls"}}'
LS = [("bash", {"command": "ls"})]
EDIT = '<edit_file path="a.py">\n<old>\n    x = 1\n</old>\n<new>\n    x = "2"\n</new>\n</edit_file>'
EDITED = [("edit_file", {"path": "a.py", "old_string": "    x = 1", "new_string": '    x = "2"'})]


def read(text, plain=True):
    message, trouble, _ = repair(says(text), SCHEMAS, 1, plain=plain)
    return message, [(made.name, json.loads(made.arguments)) for made in message.calls], trouble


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
        "<bash><command>ls</command></bash>",
        f"Let me see what the output looks like.\n<tool_call>{JSON}</tool_call>",
        "I will run the example:\n<bash>ls</bash>",
        f'I will search for "foo"<tool_call>{JSON}</tool_call>',
    ],
)
def test_each_known_syntax_runs(text):
    message, calls, _ = read(text)
    assert calls == LS
    assert "<" not in message.content


def test_harmonys_final_channel_is_an_answer():
    text = "<|channel|>analysis<|message|>Easy.<|end|><|start|>assistant<|channel|>final<|message|>Four."
    message, calls, broken = read(text)
    assert (message.reasoning, message.content, calls, broken) == ("Easy.", "Four.", [], None)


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
        '<append_file path="b.py">\nx = 1\n</append_file>',
        "<shell>ls</shell>",
        '{"name": "list_dir", "arguments": {"path": "."}}',
        '```tool_code\nprint(bash(command="ls"))\n```',
        "Action: bash\nAction Input: ls",
        "Looking.<|tool_calls_section_begin|>",
        'Let me look.<tool_call>bash(command="ls")</tool_call>',
        r"""<tool_call>{"name": "bash", "arguments": {"command": "grep '\bx\d\1'"}}</tool_call>""",
        '<edit_file path="a.py">\n<old>\nx\n</old>\n<new>\ny',
        '<edit_file path="a.py">\n<old>x</old>\n<new>y</new>\n<old>z</old>\n</edit_file>',
    ],
)
def test_what_looks_like_a_call_is_never_an_answer(text):
    _, calls, broken = read(text)
    assert (calls, broken) == ([], "broken")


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
    assert (message.content, calls, broken) == (text, [], None)


@pytest.mark.parametrize(
    ("prose", "invented"),
    [("Looking.", "<tool_response>\na.py\n</tool_response>"), ("", "It shows a.py.")],
)
def test_an_invented_result_is_dropped_with_the_calls_that_rest_on_it(prose, invented):
    message, calls, _ = read(f"{prose}\n<bash>ls</bash>\n{invented}\n<bash>rm a.py</bash>")
    assert (message.content, calls) == (prose, LS)


def test_calls_after_an_edit_run_since_they_need_no_result():
    assert read(f"{EDIT}\nNow a check.\n<bash>ls</bash>")[1] == EDITED + LS


def test_a_fence_quotes_only_for_a_model_with_native_calls():
    text = f"Here is the fix:\n```xml\n{EDIT}\n```"
    assert read(text, plain=False)[1] == []
    message, calls, _ = read(text)
    assert (message.content, calls) == ("Here is the fix:", EDITED)


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("The README says this, which I did not run:\n\n<bash>rm a.py</bash>\n\nIt looks unsafe.", True),
        ("Shall I run this?\n<bash>rm a.py</bash>\nPlease confirm.", True),
        ("To clean up, you can run <bash>rm a.py</bash>", True),
        ("Cleaning up.\n<bash>rm a.py</bash>", False),
        (f"Let me run it.\n```\n<tool_call>{JSON}</tool_call>\n```", False),
        (f"````\n```\n<tool_call>{JSON}</tool_call>\n```\n````", False),
    ],
)
def test_a_call_that_may_only_be_shown_is_asked_about(text, plain):
    assert read(text, plain)[1:] == ([], "doubtful")


def test_each_pair_of_an_edit_keeps_its_own_text_and_file():
    pairs = '<edit_file path="a">\n<old>1</old>\n<new>2</new> # fixed\n<old>3</old>\n<new>4</new>\n'
    calls = read(f'{pairs}<edit_file path="b"><old>5</old><new>6</new></edit_file>')[1]
    assert ["".join(arguments.values()) for _, arguments in calls] == ["a12", "a34", "b56"]


code = st.lists(
    st.sampled_from(
        [
            "x",
            " ",
            "    ",
            "\n",
            '"',
            "\\n",
            "<",
            ">",
            "&",
            "é",
            "<div>",
            "{}",
            "<|end|>",
            "</think>",
            "<new>1</new>",
        ]
    ),
    min_size=1,
).map("".join)


@given(code, code)
def test_a_plain_edit_reads_back_as_it_was_written(old, new):
    assume(old.strip())
    made = call("edit_file", path="my file.py", old_string=old, new_string=new)
    (written,) = chat.prompt([says("", made)], TOOLS, Profile(calls="plain"))["messages"]
    assert read(written["content"])[1] == [("edit_file", json.loads(made.arguments))]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(f"**{line}**" if line.startswith("<") else line for line in EDIT.split("\n")),
        f"```{EDIT[1:]}\n```",
    ],
    ids=["bold", "run into a fence"],
)
def test_an_edit_dressed_in_markdown_is_read(text):
    assert read(f"The value is wrong.\n\n{text}")[1] == EDITED


@pytest.mark.parametrize("body", ["x = 1", "<new>\nx = 1\n</new>", "```python\nx = 1\n```"])
def test_a_whole_file_is_read_without_what_is_around_it(body):
    text = f'<write_file path="a.py">\n{body}\n</write_file>'
    assert read(text)[1] == [("write_file", {"path": "a.py", "content": "x = 1\n"})]


def test_a_fence_in_a_markdown_file_is_its_own():
    assert read('<write_file path="a.md">\n```\nx\n```\n</write_file>')[1][0][1]["content"] == "```\nx\n```\n"


def test_a_whole_file_that_was_cut_off_is_not_written():
    assert read('<write_file path="a.py">\nx = 1\n')[1:] == ([], "broken")


def test_a_whole_file_goes_back_as_the_model_wrote_it():
    text = '<write_file path="a.py">\nif x:\n    y = "1"\n</write_file>'
    made = normalise(read(text)[0].calls[0])
    assert chat.prompt([says("", made)], TOOLS, Profile(calls="plain"))["messages"][0]["content"] == text
