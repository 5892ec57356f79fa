"""An imported request holds what the agent really sent, and the user's words are only those typed."""

import copy
import json

import pytest

from miniagent.errors import MiniagentError
from miniagent.history.events import Compaction, Summary
from miniagent.history.fold import fold, turns
from miniagent.history.rules import paired
from miniagent.trace.importers import open_log
from tests.trace import logs
from tests.trace.logs import cc_user, codex_count, codex_says, write
from tests.trace.reading import cuts, history, last_request, of, sizes, typed


def tool_names(trace):
    return [[tool["function"]["name"] for tool in turn.setup.tools] for turn in turns(trace.events)]


def commands(trace):
    return [json.loads(call.arguments)["command"] for m in fold(trace.events).history for call in m.calls]


@pytest.mark.parametrize(
    ("preserved", "expected"),
    [
        ({"preservedMessages": {"anchorUuid": "10", "uuids": ["7", "8"]}}, ["Read a.", "", "text of b"]),
        (
            {"preservedSegment": {"anchorUuid": "10", "headUuid": "7", "tailUuid": "8"}},
            ["Read a.", "", "text of b"],
        ),
        ({"preservedMessages": {"anchorUuid": "9", "uuids": ["4", "5"]}}, ["", "text of a", "Read a."]),
    ],
)
def test_claude_code_keeps_the_messages_that_its_boundary_lists(load, preserved, expected):
    log = copy.deepcopy(logs.CLAUDE_CODE_2)
    log[10]["compactMetadata"] = preserved
    assert last_request(load(log))[1:4] == expected


def test_claude_codes_own_commands_and_reminders_are_not_the_users_words(load):
    log = [*logs.CLAUDE_CODE_2, cc_user("16", "15", "<bash-input>ls</bash-input>")]
    messages = fold(load(log).events).history
    assert typed(messages) == ["Fix the parser.", logs.CLAUDE_CODE_2[14]["message"]["content"]]
    assert messages[-1].origin == "shell"


@pytest.mark.parametrize(
    ("shapes", "prompt"), [(True, "You are an agent.\n\nBe brief."), (False, "Be brief.")]
)
def test_claude_codes_prompt_tools_and_attachments_are_in_its_requests(load, shapes, prompt):
    trace = load([record for record in logs.CLAUDE_CODE_2 if shapes or "shapeHash" not in record])
    assert [text for _, text in history(trace)[:4]] == [
        prompt,
        "<system-reminder>Be tidy.</system-reminder>",
        "Fix the parser.",
        "<system-reminder>It is Monday.</system-reminder>",
    ]
    assert tool_names(trace) == [["Read"]] * 3
    assert cuts(trace) == [(1300, 403)]


@pytest.mark.parametrize("marked", [True, False])
def test_codexs_summary_is_no_turn_and_its_environment_is_not_the_users(load, marked):
    summary = codex_says("assistant", "Listed.") | {"metadata": {"compaction_output": marked}}
    resent = [*logs.CODEX[2:4], logs.CODEX[5], codex_says("user", "Here is a summary:\nListed.")]
    compacted = {
        "message": "Here is a summary:\nListed.",
        "replacement_history": [r["payload"] for r in resent],
    }
    compaction = [summary, codex_count(600, 300), {"type": "compacted", "payload": compacted}]
    trace = load([*logs.CODEX[:16], *compaction, logs.CODEX[-2], codex_count(680, 80)])
    assert sizes(trace) == [100, 200, 80]
    assert [event.usage.prompt_tokens for event in of(trace, Summary)] == [300]
    assert ("assistant", "Listed.") not in history(trace)
    assert len(last_request(trace)) == 4
    assert typed(list(turns(trace.events))[-1].messages) == ["Fix the parser."]


def test_codexs_answer_before_a_compaction_stays_a_turn(load):
    trace = load([*logs.CODEX, {"type": "compacted", "payload": {"message": "It said: Fixed."}}])
    assert history(trace)[-1] == ("assistant", "Fixed.")


def test_pis_prompt_and_tools_follow_its_system_messages(load):
    trace = load(logs.PI_EDITED)
    assert [turn.messages[0].content for turn in turns(trace.events)] == [
        *["Be brief.\n\n/p"] * 2,
        "Be brief.",
    ]
    assert tool_names(trace) == [["bash", "edit"], ["bash", "edit"], ["bash"]]


def test_pis_edits_change_the_context_and_not_the_history(load):
    trace = load(logs.PI_EDITED)
    assert last_request(trace)[1:] == ["Fix the parser.", "", "(pruned)"]
    assert [text for role, text in history(trace) if role == "tool"] == ["a.py", "b.py"]
    assert {event.layer for event in of(trace, Compaction)} == {"edit"}


def test_a_result_that_pi_took_out_leaves_its_call_answered(load):
    trace = load([*logs.PI_EDITED[:7], logs.pi_edit("6", "5", "3", None)])
    messages = fold(trace.events).messages
    assert paired(messages)
    assert "a.py" not in [message.content for message in messages]


@pytest.mark.parametrize("bare", [False, True])
def test_mini_swe_agents_commands_are_calls(load, bare):
    log = logs.MINI_SWE_AGENT
    trace = load({"messages": log["messages"]} if bare else log)
    messages = fold(trace.events).history
    assert commands(trace) == ["ls", "git diff"]
    assert [message.role for message in messages[2:]] == [
        "assistant",
        "tool",
        "assistant",
        "user",
        "assistant",
        "tool",
    ]
    assert messages[2].content == "THOUGHT: Look."
    assert typed(messages) == ["Fix the parser."]
    assert sizes(trace) == [100, 200, 300]


def test_mini_swe_agents_second_version(load):
    items = [{"type": "function_call", "call_id": "b", "name": "bash", "arguments": '{"command": "pwd"}'}]
    messages = [
        {"role": "user", "content": "Fix the parser."},
        {"role": "assistant", "content": None, "tool_calls": [logs.CALL]},
        {"role": "tool", "tool_call_id": "a", "content": "a.py"},
        {"object": "response", "output": items, "usage": {"input_tokens": 70}},
        {"type": "function_call_output", "call_id": "b", "output": "/p"},
        {"role": "user", "content": "Be quick.", "extra": {"interrupt_type": "UserInterruption"}},
        {"role": "assistant", "content": "<x>submit</x>", "extra": {"actions": [{"command": "submit"}]}},
        {"role": "exit", "content": "the patch"},
    ]
    trace = load({"trajectory_format": "mini-swe-agent-1.1", "messages": messages})
    assert commands(trace) == ["ls", "pwd", "submit"]
    assert [text for role, text in history(trace) if role == "tool"] == ["a.py", "/p", "the patch"]
    assert typed(fold(trace.events).history) == ["Fix the parser.", "Be quick."]


@pytest.mark.parametrize("log", [logs.OPENHANDS, logs.OPENHANDS["history"]], ids=["evaluation", "events"])
def test_openhands(load, log):
    trace = load(log)
    assert sizes(trace) == [100, 200, 150]
    assert commands(trace) == ["ls"] * 3
    assert last_request(trace) == [
        "Be brief.",
        "Fix the parser.",
        "Listed twice.",
        "Said in r2.",
        "c.py\n[Command finished with exit code 1]",
    ]
    assert history(trace)[-1] == ("assistant", "Said in r3.\nFixed.")


def test_an_evaluation_of_many_runs_says_that_it_reads_the_first(load):
    trace = load([logs.OPENHANDS] * 3)
    assert trace.header.notes["repaired"] == {"runs after the file's first, left out": 2}


def test_a_folder_of_openhands_events(tmp_path):
    with pytest.raises(MiniagentError, match="is a folder"):
        open_log(tmp_path)
    (tmp_path / "events").mkdir()
    for number, event in enumerate(logs.OPENHANDS_SDK, 99_997):
        write(tmp_path / "events" / f"event-{number:05}-{event['id']}.json", event)
    usages = [{"response_id": "r1", "prompt_tokens": 90}]
    write(tmp_path / "base_state.json", {"stats": {"usage_to_metrics": {"agent": {"token_usages": usages}}}})
    trace = open_log(tmp_path)
    assert [text for _, text in history(trace)] == [
        "Be brief.",
        "Fix the parser.",
        "Looking.",
        "a.py",
        "Fixed.",
    ]
    assert last_request(trace) == ["Be brief.", "Fix the parser.", "Listed."]
    assert sizes(trace) == [90, None]
