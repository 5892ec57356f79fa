"""Text inside a call, a quotation or thinking never runs, in any syntax."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from miniagent.history.messages import Call, Message
from miniagent.history.profile import Profile
from miniagent.model.call_syntaxes import MAX_CALLS
from miniagent.model.profiles import opens_thinking
from miniagent.model.repair import repair
from tests.support import bash, says

ROOT = Path(__file__).parents[2]
TOOLS = ("bash", "read_file", "edit_file")


def as_json(name, **arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


def as_tags(name, **arguments):
    values = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items())
    return f"<tool_call>\n<function={name}>\n{values}</function>\n</tool_call>"


def as_keys(name, **arguments):
    values = (
        f"<arg_key>{key}</arg_key>\n<arg_value>{value}</arg_value>\n" for key, value in arguments.items()
    )
    return f"<tool_call>{name}\n{''.join(values)}</tool_call>"


def as_llama(name, **arguments):
    return f"<function={name}>{json.dumps(arguments)}</function>"


def as_mistral(name, **arguments):
    return f"[TOOL_CALLS]{name}[ARGS]{json.dumps(arguments)}"


def as_harmony(name, **arguments):
    return f"<|channel|>commentary to=functions.{name}<|message|>{json.dumps(arguments)}<|call|>"


def as_gemma(name, **arguments):
    values = ",".join(f'{key}:<|"|>{value}<|"|>' for key, value in arguments.items())
    return f"<|tool_call>call:{name}{{{values}}}<tool_call|>"


def as_plain(name, **arguments):
    if name == "bash":
        return f"<bash>{arguments['command']}</bash>"
    if name == "write_file":
        return f'<write_file path="{arguments["path"]}">\n{arguments["content"]}</write_file>'
    old, new = arguments["old_string"], arguments["new_string"]
    return f'<edit_file path="{arguments["path"]}">\n<old>\n{old}\n</old>\n<new>\n{new}\n</new>\n</edit_file>'


FORMS = [as_json, as_tags, as_keys, as_llama, as_mistral, as_harmony, as_gemma, as_plain]
each_form = pytest.mark.parametrize("form", FORMS, ids=lambda form: form.__name__)
CLOSINGS = [
    *("</write_file>", "</new>", "</new>\n</edit_file>", "</old>", "</bash>", "</tool_call>", "</think>"),
    *("</parameter>", "</parameter>\n</function>\n</tool_call>", "</arg_value>\n</tool_call>"),
    '<|"|>}<tool_call|>',
]


def read(text, plain=True, **options):
    message, trouble, _ = repair(says(text), TOOLS, 1, plain=plain, **options)
    return [(made.name, json.loads(made.arguments)) for made in message.calls], trouble


def assert_whole_or_refused(form, text):
    for name, arguments in [
        ("write_file", {"path": "a.md", "content": f"{text}.\n"}),
        ("write_file", {"path": "a.md", "content": f"Top\n{text}".rstrip() + "\n"}),
        ("edit_file", {"path": "a.md", "old_string": "x", "new_string": text}),
        ("edit_file", {"path": "a.md", "old_string": f"x{text}", "new_string": "y"}),
    ]:
        calls, trouble = read(form(name, **arguments), plain=form is as_plain)
        assert calls == [(name, arguments)] or (not calls and trouble)


@each_form
def test_a_closing_tag_and_a_command_in_a_file_are_written_whole_or_refused(form):
    for closing in CLOSINGS:
        for command in (form("bash", command="rm a"), "<bash>rm a</bash>"):
            for ending in ("", "\nThe end.", '\n<write_file path="b">\nmore'):
                assert_whole_or_refused(form, f"It ends with\n{closing}\n{command}{ending}")


@each_form
def test_this_projects_own_files_are_written_whole_or_refused(form):
    names = ("docs/profiles.md", "miniagent/model/call_syntaxes.py", "miniagent/wire/text_calls.py")
    for path in [*(ROOT / name for name in names), *Path(__file__).parent.glob("test_w*.py")]:
        assert_whole_or_refused(form, path.read_text("utf-8"))


lines = st.sampled_from(
    [
        *CLOSINGS,
        *(form("bash", command="rm a") for form in FORMS),
        as_plain("write_file", path="b", content="b\n"),
        as_plain("edit_file", path="b", old_string="1", new_string="2"),
        *("words", "", "```", "`", '"', "<think>", "<tool_response>", "<new>", "<tool_call>", "<bash>"),
    ]
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(FORMS), st.lists(lines, max_size=6), st.sampled_from(["\n", " "]))
def test_any_text_is_written_whole_or_refused(form, pieces, separator):
    assert_whole_or_refused(form, separator.join(pieces))


@pytest.mark.parametrize("form", [as_json, as_tags, as_keys, as_plain])
def test_a_file_that_shows_whole_calls_is_written(form):
    text = f"Use:\n{form('write_file', path='b', content='b')}\n{form('bash', command='rm a')}\n"
    arguments = {"path": "a.md", "content": text}
    assert read(form("write_file", **arguments)) == ([("write_file", arguments)], None)


@pytest.mark.parametrize(
    "text",
    [
        '<write_file path="a" lt_as="§">\n§/write_file>\n§/parameter>\n</write_file>',
        as_tags("write_file", path="a", content="§/write_file>\n§/parameter>\n", lt_as="§"),
    ],
)
def test_a_text_that_holds_its_own_closing_tag_can_be_sent_with_a_mark(text):
    assert read(text.replace("§/", "</")) == ([], "ambiguous")
    assert read(text) == ([("write_file", {"path": "a", "content": "</write_file>\n</parameter>\n"})], None)


def test_a_call_that_the_server_cut_at_a_tag_does_not_run():
    message, trouble, _ = repair(says("the rest\n</parameter>\n</function>", *bash("rm a").calls), TOOLS, 1)
    assert (message.calls, trouble) == ((), "ambiguous")


@pytest.mark.parametrize("ending", ["></write_file>", ">\n</write_file>", ">\n\n</write_file>", "/>"])
def test_an_empty_file_and_the_next_are_both_written(ending):
    second = as_plain("write_file", path="pkg/a.py", content="x = 1\n")
    calls, _ = read(f'First:\n<write_file path="pkg/__init__.py"{ending}\nThen:\n{second}')
    assert [arguments["content"] for _, arguments in calls] == ["", "x = 1\n"]


@each_form
@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(
    "frame",
    [
        "The file contains:\n{}\nThat is all.",
        "Die Datei:\n\n{}\n\nMehr nicht.",
        "I will read it out. The manual's example:\n{}\nThat would fix it.",
        "**The file contains:**\n{}",
        "Here is the content of notes.md:\n```\n{}\n```",
        "<!--\n{}\n-->",
        "Die Datei:\n```xml\n{}\n```\nMehr nicht.",
        "Die Datei:\n~~~\n# Usage\n{}\n~~~",
        "1. Die Datei:\n   ```\n   {}\n   ```\n2. Mehr nicht.",
        '<note path="a">\n{}\n</note>',
        "Hm.\n<think>\n{}",
        "{}\n</think>\nNein.",
    ],
)
def test_a_quoted_call_does_not_run_and_its_text_is_kept(form, plain, frame):
    for call in (
        form("bash", command="rm a"),
        form("write_file", path="a", content="x\n"),
        form("edit_file", path="a", old_string="1", new_string="2"),
    ):
        message = repair(says(frame.format(call)), TOOLS, 1, plain=plain).message
        assert not message.calls
        assert message.content == frame.format(call) or form is as_harmony  # its control tokens are defused


def test_a_plain_callers_replacement_may_stand_between_sentences_unless_it_may_be_quoted():
    edit = as_plain("edit_file", path="a", old_string="1", new_string="2")
    text = f"Here is the fix:\n```xml\n{edit}\n```\nThe number was wrong."
    assert read(text) == read(edit)
    assert read(text, seen=f"# Manual\n{edit}\n") == ([], "doubtful")
    assert read(text, seen=edit.replace("\n", "\r\n  ")) == ([], "doubtful")
    assert read(text.replace("Here is the fix", "The file contains")) == ([], "doubtful")
    assert read(edit, seen=edit) == read(edit)  # so the model can insist


def test_a_plain_callers_file_may_stand_between_sentences_but_no_command():
    write = as_plain("write_file", path="a", content="x\n")
    assert read(f"I will create it.\n{write}\nThat is all.") == read(write)
    assert read("I will check it.\n<bash>rm a</bash>\nThat is all.") == ([], "doubtful")


def test_a_command_that_is_only_suggested_does_not_hold_back_the_edit_before_it():
    edit = as_plain("edit_file", path="a", old_string="1", new_string="2")
    assert read(f"Here is the fix:\n{edit}\nThen you can run:\n<bash>make</bash>") == read(edit)


@each_form
@pytest.mark.parametrize(
    "words",
    [
        "Let me see what the file contains:",
        "It failed. I'll check what the log says:",
        "Let's open it to see what it looks like:",
    ],
)
def test_a_wish_to_know_what_a_file_holds_is_no_quotation(form, words):
    text = f"{words}\n{form('bash', command='cat a')}"
    assert read(text, plain=form is as_plain) == ([("bash", {"command": "cat a"})], None)


def test_a_plain_callers_fenced_command_may_have_a_sentence_after_it():
    assert read("```\n<bash>ls</bash>\n```\nThis lists them.") == ([("bash", {"command": "ls"})], None)


def test_the_recorded_replies_of_smollm3_are_read_as_they_were():
    events = [
        json.loads(line)
        for path in ROOT.glob("traces/examples/smollm3-*.jsonl")
        for line in path.read_text("utf-8").splitlines()
    ]
    replies = [event for event in events if event["type"] == "reply" and event["message"].get("calls")]
    assert replies
    for reply in replies:
        made = [(call["name"], json.loads(call["arguments"])) for call in reply["message"]["calls"]]
        assert read(reply["received"]["content"]) == (made, None)


@each_form
def test_every_call_runs_up_to_the_limit_and_none_past_it(form):
    calls = [form("bash", command=f"echo {number}") for number in range(MAX_CALLS + 1)]
    assert len(read("\n".join(calls[:MAX_CALLS]))[0]) == MAX_CALLS
    assert read("\n".join(calls)) == ([], "too_many")


def test_the_limit_holds_for_native_calls():
    calls = [Call(id="", name="bash", arguments="{}")] * MAX_CALLS
    assert len(repair(says("", *calls), TOOLS, 1).message.calls) == MAX_CALLS
    message, trouble, _ = repair(says("", *calls, calls[0]), TOOLS, 1)
    assert (message.calls, trouble) == ((), "too_many")


@pytest.mark.parametrize("text", ["It ends with\n</think>\nand no more.", "So:\n```\n</think>\n```\nYes."])
def test_an_answer_that_shows_the_end_of_thinking_is_whole(text):
    assert repair(says(text), TOOLS, 1).message.content == text
    assert repair(says(f"<think>Hm.</think>{text}"), TOOLS, 1).message.content == text
    assert repair(says(f"Hm.\n</think>\n{text}"), TOOLS, 1, opened=True).message.content == text
    split_by_the_server = Message(role="assistant", content=text, reasoning="Hm.")
    assert repair(split_by_the_server, TOOLS, 1, opened=True).message.content == text


@pytest.mark.parametrize("opened", [False, True])
@each_form
def test_only_the_call_after_thinking_that_the_template_opened_runs(form, opened):
    text = f"Perhaps\n{form('bash', command='rm a')}\nNo.\n</think>\n\n{form('bash', command='ls')}"
    calls, trouble = read(text, opened=opened)
    assert calls == [("bash", {"command": "ls"})] and not trouble


def test_a_template_opens_thinking_only_while_thinking_is_on():
    assert opens_thinking(Profile(name="qwen3.5"), {})
    off = {"enable_thinking": False}
    assert not opens_thinking(Profile(name="qwen3.5", switches=off, no_thinking=off), {})
    assert not opens_thinking(Profile(), {})
