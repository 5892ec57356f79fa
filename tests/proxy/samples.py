"""Requests in Messages and Responses, with ids, signatures and fields that nobody knows."""

import copy

from tests.proxy.conversing import IMAGE_URL, PIXELS
from tests.support import prose

MARKER = {"type": "ephemeral", "ttl": "1h"}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXELS}, "novel": 1}
INPUT_IMAGE = {"type": "input_image", "image_url": IMAGE_URL, "detail": "original"}
FIELDS = {"messages": "messages", "responses": "input"}


def messages_turn(number, output=None):
    thinking = {"type": "thinking", "thinking": f"Thought {number}", "signature": f"signed-{number}"}
    ids = [f"toolu_{number}a", f"toolu_{number}b"]
    calls = [
        {"type": "tool_use", "id": key, "name": "run", "input": {"step": key}, "novel": 1} for key in ids
    ]
    outputs = [output or prose(12, number), [{"type": "text", "text": "ok"}]]
    results = [
        {"type": "tool_result", "tool_use_id": key, "content": content, "is_error": False}
        for key, content in zip(ids, outputs, strict=True)
    ]
    reply = [
        thinking,
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "text", "text": "Next."},
        *calls,
    ]
    return [{"role": "assistant", "content": reply}, {"role": "user", "content": results}]


def responses_turn(number, output=None):
    summary, key = [{"type": "summary_text", "text": f"Thought {number}"}], f"call_{number}"
    said = [{"type": "output_text", "text": "Next.", "annotations": []}]
    return [
        {
            "type": "reasoning",
            "id": f"rs_{number}",
            "summary": summary,
            "encrypted_content": f"sealed{number}",
        },
        {
            "type": "message",
            "id": f"msg_{number}",
            "role": "assistant",
            "phase": "commentary",
            "content": said,
        },
        {"type": "function_call", "id": f"fc_{number}", "call_id": key, "name": "run", "arguments": "{ }"},
        {
            "type": "function_call_output",
            "id": f"o_{number}",
            "call_id": key,
            "output": output or prose(12, number),
        },
    ]


TURNS = {"messages": messages_turn, "responses": responses_turn}
OPENINGS = {
    "messages": {
        "model": "m",
        "max_tokens": 500,
        "novel": {"a": [1.5]},
        "system": [{"type": "text", "text": "Be brief.", "cache_control": MARKER}],
        "tools": [
            {"name": "run", "input_schema": {"type": "object"}},
            {"type": "web_search_1", "name": "web"},
        ],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Fix it."}, {"type": "novel", "x": 1}]},
            {"role": "system", "content": "The folder is /a.", "novel": 1},
        ],
    },
    "responses": {
        "model": "m",
        "novel": {"a": [1.5]},
        "instructions": "Be brief.",
        "tools": [{"type": "function", "name": "run", "parameters": {}}, {"type": "web_search"}],
        "input": [
            {"type": "message", "id": "msg_a", "role": "user", "content": "<cwd>/a</cwd>"},
            {"role": "developer", "content": [{"type": "input_text", "text": "Use tools."}]},
            {"type": "compaction", "encrypted_content": "sealed"},
            {"role": "user", "content": "Fix it."},
        ],
    },
}


def request(route, *turns):
    opening, field = OPENINGS[route], FIELDS[route]
    return copy.deepcopy(opening | {field: [*opening[field], *(item for turn in turns for item in turn)]})
