"""However a reply is cut into pieces, an editor gets its mended text, and never a call's markup."""

import pytest

from miniagent.acp.streamed_reply import StreamedReply
from miniagent.history.messages import Message
from miniagent.model.repair import repair

CALL = '{"name": "bash", "arguments": {"command": "ls"}}'
REPLIES = [
    "Use `a < b`, List<int> and [1, 2].\n```python\nx = 1\n```\nThat is all.",
    f"I will look.\n<tool_call>\n{CALL}\n</tool_call>",
    f"<think>Where is it?</think>\n\nLooking.<tool_call>{CALL}</tool_call>",
    "Looking.\n<function=bash><parameter=command>ls</parameter></function>",
    f"Looking.\n[TOOL_CALLS][{CALL}]",
    f"```json\n{CALL}\n```",
    CALL,
    '{"answer": 3}',
    "A call looks like `<tool_call>`, and then JSON follows.",
]


@pytest.mark.parametrize("size", [1, 3, 20, 1000])
@pytest.mark.parametrize("text", REPLIES)
def test_what_is_shown_is_the_mended_reply(text, size):
    shown = {True: "", False: ""}
    reply = StreamedReply(lambda piece, thinking: shown.update({thinking: shown[thinking] + piece}))
    for start in range(0, len(text), size):
        reply.add(text[start : start + size], False)
    mended = repair(Message(role="assistant", content=text), ["bash"], 1).message
    reply.finish(mended.content, mended.reasoning)
    assert shown[False].strip() == mended.content
    assert shown[True].strip() == mended.reasoning


def test_ordinary_code_is_not_held_back():
    shown = []
    StreamedReply(lambda piece, thinking: shown.append(piece)).add(REPLIES[0], False)
    assert shown == [REPLIES[0]]
