"""Small logs in each format, written to show its quirks."""

import json


def write(path, log):
    """A list of records is one a line; anything else is one indented document."""
    lines = "".join(json.dumps(record) + "\n" for record in log) if isinstance(log, list) else None
    path.write_text(lines or json.dumps(log, indent=1))
    return path


def cc_user(uuid, parent, content, **more):
    message = {"role": "user", "content": content}
    return {"type": "user", "uuid": uuid, "parentUuid": parent, "message": message, **more}


def cc_reply(uuid, parent, id, block, fresh=3, read=0, written=0, output=1, **more):
    usage = {
        "input_tokens": fresh,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "output_tokens": output,
    }
    message = {"id": id, "role": "assistant", "model": "claude", "content": [block], "usage": usage}
    return {"type": "assistant", "uuid": uuid, "parentUuid": parent, "message": message, **more}


def said(text):
    return {"type": "text", "text": text}


def use(id):
    return {"type": "tool_use", "id": id, "name": "Read", "input": {"file_path": f"{id}.py"}}


def answer(id):
    return [{"type": "tool_result", "tool_use_id": id, "content": [said(f"text of {id}")]}]


CLAUDE_CODE = [
    {"type": "file-history-snapshot"},
    cc_user("1", None, "Fix the parser.", cwd="/project", timestamp="2026-01-01T10:00:00Z"),
    cc_reply("2", "1", "m1", {"type": "thinking", "thinking": "Read both."}, read=1000, written=200),
    cc_reply("3", "2", "m1", use("a"), read=1000, written=200, output=9),
    cc_user("4", "3", answer("a"), toolUseResult="text of a"),
    cc_reply("5", "3", "m1", use("b"), read=1000, written=200, output=40),
    cc_user("s1", None, "Look around.", isSidechain=True),
    cc_reply("s2", "s1", "side", said("Nothing."), read=90000, isSidechain=True),
    {"type": "progress", "uuid": "6", "parentUuid": "5"},
    cc_user("7", "6", answer("b"), timestamp="2026-01-01T10:05:00Z"),
    {
        "type": "system",
        "subtype": "compact_boundary",
        "uuid": "8",
        "parentUuid": None,
        "logicalParentUuid": "7",
        "compactMetadata": {"preTokens": 1500},
    },
    cc_user("9", "8", "Both files were read.", isCompactSummary=True),
    cc_reply("10", "9", "m2", said("Fixed."), read=400),
]


def item(**payload):
    return {"type": "response_item", "payload": payload}


def codex_says(role, text):
    return item(type="message", role=role, content=[{"type": "input_text", "text": text}])


def codex_count(total, last):
    info = {
        "total_token_usage": {"input_tokens": total},
        "last_token_usage": {"input_tokens": last, "cached_input_tokens": 50, "output_tokens": 7},
        "model_context_window": 9000,
    }
    return {"type": "event_msg", "payload": {"type": "token_count", "info": info}}


CODEX = [
    {"type": "session_meta", "payload": {"id": "x", "cwd": "/p", "base_instructions": {"text": "Be brief."}}},
    {"type": "session_meta", "payload": {"id": "y", "cwd": "/q", "base_instructions": {"text": "Be brief."}}},
    codex_says("developer", "No network."),
    codex_says("user", "<environment_context>zsh</environment_context>"),
    {"type": "turn_context", "payload": {"model": "gpt"}},
    codex_says("user", "Fix the parser."),
    {"type": "event_msg", "payload": {"type": "user_message", "message": "Fix the parser."}},
    {"type": "event_msg", "payload": {"type": "token_count", "info": None}},
    item(type="reasoning", summary=[], content=None, encrypted_content="xx"),
    item(type="custom_tool_call", call_id="a", name="apply_patch", input="*** Begin Patch"),
    codex_count(100, 100),
    item(type="custom_tool_call_output", call_id="a", output="Success."),
    codex_count(100, 100),
    item(type="function_call", call_id="b", name="shell", arguments='{"cmd": "ls"}'),
    item(type="function_call_output", call_id="b", output="a.py"),
    codex_count(300, 200),
    {
        "type": "compacted",
        "payload": {
            "message": "",
            "replacement_history": [
                codex_says("user", "Fix the parser.")["payload"],
                {"type": "compaction", "encrypted_content": "xx"},
            ],
        },
    },
    codex_says("assistant", "Fixed."),
    codex_count(380, 80),
]


def pi_entry(id, parent, role, content, **more):
    message = {"role": role, "content": content, **more}
    return {"type": "message", "id": id, "parentId": parent, "message": message}


def pi_reply(id, parent, block, fresh, stop="stop"):
    usage = {"input": fresh, "cacheRead": 100, "cacheWrite": 10, "output": 5}
    return pi_entry(id, parent, "assistant", [block], usage=usage, stopReason=stop, model="gemma")


def pi_call(id):
    return {"type": "toolCall", "id": id, "name": "bash", "arguments": {"command": "ls"}}


PI = [
    {"type": "session", "version": 3, "id": "s", "cwd": "/p"},
    pi_entry("1", None, "user", [said("Fix the parser.")]),
    pi_reply("2", "1", said("A dead end."), 1),
    pi_reply("3", "1", pi_call("a"), 2),
    pi_entry("4", "3", "toolResult", [said("a.py")], toolCallId="a"),
    pi_reply("5", "4", pi_call("b"), 3, stop="aborted"),
    pi_entry("6", "5", "bashExecution", None, command="pwd", output="/p"),
    pi_entry("7", "6", "user", "Go on."),
    {
        "type": "compaction",
        "id": "8",
        "parentId": "7",
        "summary": "Listed.",
        "firstKeptEntryId": "7",
        "tokensBefore": 500,
    },
    pi_reply("9", "8", said("Fixed."), 4),
]


def pi_edit(id, parent, target, content):
    replacement = content and {"content": content}
    return {
        "type": "context_edit",
        "id": id,
        "parentId": parent,
        "targetId": target,
        "replacement": replacement,
    }


PI_TOOLS = [{"name": name, "description": "", "parameters": {}} for name in ("bash", "edit")]
PI_EDITED = [
    PI[0],
    pi_entry("0", None, "system", "", sections={"preamble": "Be brief.", "cwd": "/p"}, toolsAdded=PI_TOOLS),
    pi_entry("1", "0", "user", "Fix the parser."),
    pi_reply("2", "1", pi_call("a"), 1),
    pi_entry("3", "2", "toolResult", [said("a.py")], toolCallId="a"),
    pi_reply("4", "3", pi_call("b"), 2),
    pi_entry("5", "4", "toolResult", [said("b.py")], toolCallId="b"),
    pi_edit("6", "5", "2", None),
    pi_edit("7", "6", "5", [said("(pruned)")]),
    pi_entry("8", "7", "system", "", sections={"cwd": None}, toolsRemoved=[{"name": "edit"}]),
    pi_reply("9", "8", said("Fixed."), 3),
]


def step_finish(fresh):
    tokens = {"input": fresh, "output": 5, "reasoning": 2, "cache": {"read": 100, "write": 10}}
    return {"type": "step-finish", "tokens": tokens}


def tool_part(id, **state):
    return {"type": "tool", "tool": "read", "callID": id, "state": {"input": {"filePath": "a.py"}, **state}}


OPENCODE = {
    "info": {"id": "s", "directory": "/p"},
    "messages": [
        {"info": {"role": "user"}, "parts": [said("Fix the parser.")]},
        {
            "info": {"role": "assistant", "modelID": "pickle", "tokens": step_finish(2)["tokens"]},
            "parts": [
                {"type": "step-start"},
                tool_part("a", status="completed", output="text of a"),
                step_finish(1),
                {"type": "step-start"},
                tool_part("b", status="error", error="File not found"),
                step_finish(2),
                {"type": "patch"},
            ],
        },
        {"info": {"role": "user"}, "parts": [{"type": "compaction", "auto": True}]},
        {"info": {"role": "assistant", "summary": True}, "parts": [said("Read a."), step_finish(900)]},
        {"info": {"role": "assistant", "tokens": step_finish(3)["tokens"]}, "parts": [said("Fixed.")]},
    ],
}


def executed(id, content, **more):
    return {
        "source": "agent",
        "message": f"Executed Bash {id}",
        "reasoning_content": "List first.",
        "tool_calls": [{"tool_call_id": id, "function_name": "Bash", "arguments": {"command": "ls"}}],
        "observation": {"results": [{"source_call_id": id, "content": content}]},
        **more,
    }


ATIF = {
    "schema_version": "ATIF-v1.2",
    "agent": {"name": "claude-code", "version": "2", "model_name": "kimi"},
    "steps": [
        {"source": "user", "message": "Fix the parser."},
        {"source": "agent", "message": "", "metrics": {"prompt_tokens": 0, "completion_tokens": 0}},
        {
            "source": "agent",
            "message": "Looking.",
            "reasoning_content": "List first.",
            "metrics": {"prompt_tokens": 100, "completion_tokens": 9},
        },
        executed("a", 'a.py\n\n[stdout]\na.py\n[metadata] {"x": 1}'),
        executed("b", "gone\n\n[error] tool reported failure"),
        executed("c", "c.py", metrics={"prompt_tokens": 200, "completion_tokens": 4}),
        {"source": "user", "message": "This session is being continued from a previous conversation."},
        {"source": "agent", "message": "Fixed.", "metrics": {"prompt_tokens": 50}},
    ],
}

CALL = {"id": "a", "type": "function", "function": {"name": "bash", "arguments": '{"command": "ls"}'}}
MESSAGES = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": [said("修复 it."), {"type": "image_url", "image_url": {"url": "data:,"}}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "a", "name": "bash", "content": "a.py"},
    {"role": "assistant", "content": "Fixed."},
]


def mini_reply(command, prompt_tokens):
    served = {"usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 5}}
    return {"role": "assistant", "content": f"THOUGHT: Look.\n\n{command}", "extra": {"response": served}}


MINI_SWE_AGENT = {
    "trajectory_format": "mini-swe-agent-1",
    "info": {"config": {"model": {"model_name": "gemini"}, "environment": {"cwd": "/testbed"}}},
    "messages": [
        {"role": "system", "content": "One command a reply."},
        {"role": "user", "content": "Fix the parser."},
        mini_reply("```bash\nls\n```", 100),
        {"role": "user", "content": "<returncode>0</returncode>\n<output>\na.py\n</output>"},
        mini_reply("```bash\nls\n```\n```bash\npwd\n```", 200),
        {"role": "user", "content": "Please always provide EXACTLY ONE action."},
        mini_reply("```bash\ngit diff\n```", 300),
        {"role": "user", "content": "diff --git a/a.py b/a.py"},
    ],
}


def oh_served(name, prompt_tokens, *call_ids):
    calls = [{**CALL, "id": id} for id in call_ids]
    message = {"role": "assistant", "content": f"Said in {name}.", "tool_calls": calls}
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 5}
    return {"id": name, "model": "llama", "choices": [{"message": message}], "usage": usage}


def oh_action(id, served, call_id, action="run", **arguments):
    metadata = {"function_name": "execute_bash", "tool_call_id": call_id, "model_response": served}
    return {"id": id, "source": "agent", "action": action, "args": arguments, "tool_call_metadata": metadata}


def oh_output(id, call_id, content):
    return {
        "id": id,
        "source": "agent",
        "observation": "run",
        "content": content,
        "extras": {"metadata": {"exit_code": 1}},
        "tool_call_metadata": {"tool_call_id": call_id},
    }


FORGET = {"forgotten_events_start_id": 3, "forgotten_events_end_id": 6, "summary": "Listed twice."}
OPENHANDS = {
    "history": [
        {"id": 0, "source": "agent", "action": "system", "args": {"content": "Be brief.", "tools": []}},
        {"id": 1, "source": "user", "action": "message", "args": {"content": "Fix the parser."}},
        {"id": 2, "source": "user", "action": "recall", "args": {}},
        oh_action(3, oh_served("r1", 100, "a", "b"), "a"),
        oh_output(4, "a", "a.py"),
        oh_action(5, oh_served("r1", 100, "a", "b"), "b"),
        oh_output(6, "b", "b.py"),
        oh_action(7, oh_served("r2", 200, "c"), "c"),
        oh_output(8, "c", "c.py"),
        {"id": 9, "source": "agent", "action": "condensation", "args": FORGET},
        oh_action(10, oh_served("r3", 150, "d"), "d", "finish", final_thought="Fixed."),
    ]
}


def sdk_event(id, kind, source="agent", **fields):
    return {"id": id, "kind": kind, "source": source, **fields}


OPENHANDS_SDK = [
    sdk_event("e0", "SystemPromptEvent", system_prompt=said("Be brief."), tools=[{"kind": "TerminalTool"}]),
    sdk_event(
        "e1", "MessageEvent", "user", llm_message={"role": "user", "content": [said("Fix the parser.")]}
    ),
    sdk_event(
        "e2",
        "ActionEvent",
        thought=[said("Looking.")],
        tool_name="terminal",
        tool_call_id="a",
        tool_call={"id": "a", "name": "terminal", "arguments": '{"command": "ls"}'},
        llm_response_id="r1",
    ),
    sdk_event(
        "e3", "ObservationEvent", "environment", tool_call_id="a", observation={"content": [said("a.py")]}
    ),
    sdk_event("e4", "Condensation", "environment", forgotten_event_ids=["e2", "e3"], summary="Listed."),
    sdk_event("e5", "MessageEvent", llm_message={"role": "assistant", "content": [said("Fixed.")]}),
]


def cc_attachment(uuid, parent, rendered=None, **attachment):
    record = {"type": "attachment", "uuid": uuid, "parentUuid": parent, "attachment": attachment}
    return record | ({"rendered": [{"content": rendered}]} if rendered else {})


READ_TOOL = {"name": "Read", "description": "Reads.", "input_schema": {"type": "object"}}
SHAPE = {
    "system": [said("You are an agent."), said("Be brief.")],
    "tools": [READ_TOOL, {"name": "Later", "input_schema": {}, "defer_loading": True}],
}
CLAUDE_CODE_2 = [
    cc_user("1", None, [said("<system-reminder>Be tidy.</system-reminder>"), said("Fix the parser.")]),
    cc_attachment("2", "1", "<system-reminder>It is Monday.</system-reminder>", type="date"),
    cc_attachment("3", "2", type="prompt_snapshot", systemPrompt=["Be brief."]),
    {"type": "api-request-shape", "shapeHash": "h", "shape": SHAPE},
    {"type": "api-request", "shapeHash": "h"},
    cc_reply("4", "3", "m1", use("a"), read=1000),
    cc_user("5", "4", answer("a")),
    cc_attachment(
        "6", "5", type="prompt_snapshot", systemPrompt=["Be brief."], tools=[{"schema": READ_TOOL}]
    ),
    cc_reply("7", "6", "m2", use("b"), read=1200),
    cc_user("8", "7", answer("b")),
    {
        "type": "system",
        "subtype": "compact_boundary",
        "uuid": "9",
        "logicalParentUuid": "8",
        "compactMetadata": {
            "preTokens": 1300,
            "preservedMessages": {"anchorUuid": "10", "uuids": ["7", "8"]},
        },
    },
    cc_user("10", "9", "Read a.", isCompactSummary=True),
    cc_user("11", "10", "<command-name>/compact</command-name>"),
    cc_user("12", "11", "<local-command-stdout>Compacted</local-command-stdout>"),
    cc_user("13", "12", "<command-message>review</command-message>\n<command-args>the lexer</command-args>"),
    cc_user("14", "13", "Review this: the lexer", isMeta=True),
    cc_reply("15", "14", "m3", said("Fine."), read=400),
]


def opencode_2_reply(fresh, *content):
    tokens = {"input": fresh, "output": 5, "reasoning": 0, "cache": {"read": 100, "write": 0}}
    return {
        "id": "m",
        "type": "assistant",
        "model": {"id": "qwen"},
        "content": list(content),
        "tokens": tokens,
    }


def opencode_2_call(id, **state):
    return {"type": "tool", "id": id, "name": "read", "state": {"input": {"path": id}, **state}}


OPENCODE_2 = {
    "info": {"id": "s", "location": {"directory": "/p"}},
    "messages": [
        {"id": "m", "type": "user", "text": "Fix the parser."},
        opencode_2_reply(
            11,
            opencode_2_call("a", status="completed", content=[said("text of a")]),
            opencode_2_call("b", status="error", error={"message": "File not found"}),
        ),
        {"id": "m", "type": "synthetic", "text": "A job has ended."},
        {
            "id": "m",
            "type": "compaction",
            "status": "completed",
            "summary": "Read a.",
            "metadata": {"recent": "[User]: Fix the parser."},
        },
        opencode_2_reply(13, said("Fixed.")),
    ],
}

LOGS = {
    "openhands": OPENHANDS,
    "mini-swe-agent": MINI_SWE_AGENT,
    "claude-code": CLAUDE_CODE,
    "codex": CODEX,
    "pi": PI,
    "opencode": OPENCODE,
    "opencode-2": OPENCODE_2,
    "atif": ATIF,
    "messages": {"model": "qwen", "messages": MESSAGES},
}
